package cli_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

// selfSigned writes a certificate for 127.0.0.1 that is its own authority.
func selfSigned(t *testing.T) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "hitring test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return write("CERTIFICATE", cert), write("PRIVATE KEY", private)
}

func TestServeHTTPS(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	c := cli{t: t, url: "redis://" + harness.Redis(t).Addr()}
	serve, url := c.serve("--listen-cert", cert, "--listen-key", key)
	authority, err := os.ReadFile(cert)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(authority))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	assert.Equal(t, http.StatusNoContent, send(t, client, http.MethodPost, url+"/v1/hits", `{"key":"a"}`))
	assert.Equal(t, http.StatusBadRequest, send(t, client, http.MethodGet, strings.Replace(url, "https", "http", 1)+"/livez", ""))
	serve.terminate()
	serve.exits(0)
	assert.Equal(t, "1", c.total())
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	port := harness.FreePort(t)
	server := harness.Redis(t, "--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert)
	url := "rediss://127.0.0.1:" + port
	cli{t: t, url: url, env: []string{"HITRING_TLS_CA=" + cert, "HITRING_TLS_CERT=" + cert, "HITRING_TLS_KEY=" + key}}.roundTrip()

	bare := cli{t: t, url: url}
	assert.Contains(t, bare.fails(exitUnavailable, "list"), "certificate")
	assert.Contains(t, bare.fails(exitUnavailable, "serve", "--name", "api", "--listen", "127.0.0.1:0"), "certificate")
	bare.fails(exitUnavailable, "list", "--tls-ca", cert) // the server wants a client certificate

	server.Do("config", "set", "tls-auth-clients", "no")
	assert.Equal(t, "199\n", bare.ok("count", "--window", "1h", "--tls-ca", cert))
}
