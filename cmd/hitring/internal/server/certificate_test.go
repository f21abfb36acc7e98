package server

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestARenewedCertificateIsTakenUpAndABrokenOneIsNot(t *testing.T) {
	file := filepath.Join(t.TempDir(), "both.pem")
	issue := func(t *testing.T) []byte {
		public, private, err := ed25519.GenerateKey(nil)
		require.NoError(t, err)
		cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
		require.NoError(t, err)
		key, err := x509.MarshalPKCS8PrivateKey(private)
		require.NoError(t, err)
		both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
		require.NoError(t, os.WriteFile(file, both, 0o600))
		return cert
	}
	synctest.Test(t, func(t *testing.T) {
		first := issue(t)
		config, err := tlsConfig(Config{CertFile: file, KeyFile: file, Logger: quiet})
		require.NoError(t, err)
		inAMinute := func() []byte {
			time.Sleep(time.Minute)
			pair, err := config.GetCertificate(nil)
			require.NoError(t, err)
			return pair.Certificate[0]
		}
		require.NoError(t, os.Truncate(file, 100))
		require.Equal(t, first, inAMinute())
		renewed := issue(t)
		require.Equal(t, renewed, inAMinute())
	})
}
