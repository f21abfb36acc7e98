// Package web_test drives `hitring serve` from outside, as clients and a browser do.
package web_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

// service is a running `hitring serve`.
type service struct {
	*harness.Process
	t     *testing.T
	redis *harness.Server
	url   string
	token string
}

const gateToken = "porter"

func serve(t *testing.T, token string, args ...string) *service {
	t.Helper()
	return serveOn(t, harness.Redis(t), token, args...)
}

func serveOn(t *testing.T, redis *harness.Server, token string, args ...string) *service {
	t.Helper()
	addr := net.JoinHostPort("127.0.0.1", harness.FreePort(t))
	s := &service{t: t, redis: redis, url: "http://" + addr, token: token}
	args = append([]string{"serve", "--name", "web", "--listen", addr, "--redis", "redis://" + s.redis.Addr()}, args...)
	cmd := exec.Command(harness.Command(t), args...)
	cmd.Env = []string{"HITRING_TOKEN=" + token}
	if token != "" {
		cmd.Env = append(cmd.Env, "HITRING_GATE_TOKEN="+gateToken)
	}
	cmd.Stderr = t.Output()
	s.Process = harness.Spawn(t, cmd)
	harness.Await(t, "serve to listen", func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return s
}

func (s *service) request(method, target, body string) *http.Request {
	s.t.Helper()
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.url+target, strings.NewReader(body))
	require.NoError(s.t, err)
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Authorization", "Bearer "+s.token)
	return r
}

func (s *service) post(target, body string) *http.Request {
	s.t.Helper()
	return s.request(http.MethodPost, target, body)
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r reply) reader() io.ReadCloser { return io.NopCloser(bytes.NewReader(r.body)) }

func (s *service) send(r *http.Request) reply {
	s.t.Helper()
	response, err := (&http.Client{Timeout: harness.Patience}).Do(r)
	require.NoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return reply{status: response.StatusCode, header: response.Header, body: body}
}

func (s *service) get(target string) reply { return s.send(s.request(http.MethodGet, target, "")) }

func (s *service) hit(body string) {
	s.t.Helper()
	got := s.send(s.request(http.MethodPost, "/v1/hits", body))
	require.Equal(s.t, http.StatusNoContent, got.status, string(got.body))
}
