package faults_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

func TestTLS(t *testing.T) {
	t.Parallel()
	pemFile, roots := selfSigned(t)
	port := harness.FreePort(t)
	server := harness.Redis(t, "--tls-port", port, "--tls-cert-file", pemFile, "--tls-key-file", pemFile, "--tls-auth-clients", "no")
	trusting := func(roots *x509.CertPool) writer {
		rdb := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + port, TLSConfig: &tls.Config{RootCAs: roots}})
		t.Cleanup(func() { rdb.Close() })
		return newWriter(t, rdb, byHand)
	}

	w := trusting(roots)
	require.NoError(t, w.Add("k", 42))
	flush(t, w)
	restart(server)
	flush(t, w)
	awaitCount(t, trusting(roots), "k", 42)

	wary := trusting(x509.NewCertPool())
	wary.Hit("k")
	err := wary.Flush(t.Context())
	require.ErrorIs(t, err, aggregator.ErrUnavailable)
	require.ErrorAs(t, err, new(x509.UnknownAuthorityError))
	require.EqualValues(t, 1, wary.Stats().Pending)
}

// selfSigned returns a file with a certificate for loopback and its key, and a
// pool that trusts it.
func selfSigned(t *testing.T) (pemFile string, roots *x509.CertPool) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)

	text := slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	pemFile, roots = filepath.Join(t.TempDir(), "redis.pem"), x509.NewCertPool()
	require.NoError(t, os.WriteFile(pemFile, text, 0o600))
	require.True(t, roots.AppendCertsFromPEM(text))
	return pemFile, roots
}
