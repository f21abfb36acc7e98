package connect

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// TLSFiles are the paths of PEM files. All are optional.
type TLSFiles struct {
	CA        string // replaces the system's authorities
	Cert, Key string // identify the client
}

// load adds the files to config, which is nil if the URL does not ask for TLS.
func (f TLSFiles) load(config *tls.Config) error {
	switch {
	case f == TLSFiles{}:
		return nil
	case config == nil:
		return errors.New("TLS files need a URL that starts with rediss://")
	case (f.Cert == "") != (f.Key == ""):
		return errors.New("a client certificate and its key go together")
	}
	if f.CA != "" {
		pem, err := os.ReadFile(f.CA)
		if err != nil {
			return fmt.Errorf("reading the TLS authority: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no PEM certificate", f.CA)
		}
	}
	if f.Cert != "" {
		pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return fmt.Errorf("reading the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}
