package proxies_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

const requests, allowed = 200, 25

// site is an application, and the fleet that limits its visitors.
type site struct {
	*fleet
	t      *testing.T
	app    string
	served atomic.Int64
}

func newSite(t *testing.T) *site {
	s := &site{fleet: newFleet(t), t: t}
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.NotContains(t, fmt.Sprint(r.URL, r.Header), gateToken)
		s.served.Add(1)
	}))
	t.Cleanup(app.Close)
	s.app = app.Listener.Addr().String()
	return s
}

// config returns a snippet with this site's addresses and token. Nothing else changes.
func (s *site) config(language, listen string, gates [2]string) string {
	_, port, _ := net.SplitHostPort(listen)
	return strings.NewReplacer(
		"127.0.0.1:8080", gates[0], "127.0.0.1:8081", gates[1], "127.0.0.1:3000", s.app, "GATE_TOKEN", gateToken,
		"listen 80;", "listen "+listen+";", ":80 {", ":"+port+" {",
	).Replace(snippet(s.t, "proxies.md", language))
}

func (s *site) run(dir, listen, program string, args ...string) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
	start(s.t, cmd, listen)
}

// tricks are headers with which a visitor might get past the gate, trip it, or choose a key.
var tricks = []http.Header{
	{},
	{"Authorization": {"Bearer " + token}},
	{"Authorization": {"Basic YW5uOnB3"}, "Origin": {"https://else.example"}, "Sec-Fetch-Site": {"cross-site"}},
	{"X-Forwarded-For": {"192.0.2.1", "192.0.2.2, 192.0.2.3"}, "X-Real-Ip": {"192.0.2.4"}, "Forwarded": {"for=192.0.2.5"}},
	{"X-Forwarded-For": {"192.0.2.6"}, "Connection": {"X-Forwarded-For"}},
	{"X-Forwarded-Uri": {"/?rules=999/s"}, "X-Forwarded-Host": {"else.example"}, "X-Forwarded-Method": {"DELETE"}},
}

func (s *site) visit(method, url string, header http.Header) *http.Response {
	r := httptest.NewRequestWithContext(s.t.Context(), method, url, strings.NewReader("body"))
	r.RequestURI, r.Host, r.Header = "", "shop.example", header.Clone()
	response, err := (&http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}).Do(r)
	if !assert.NoError(s.t, err) {
		return &http.Response{Body: http.NoBody}
	}
	return response
}

// flood sends all requests at once, to the proxies in turn.
func (s *site) flood(path string, proxies ...string) {
	var (
		wg       sync.WaitGroup
		mu       sync.Mutex
		statuses = make(map[int]int)
	)
	for i := range requests {
		wg.Go(func() {
			method := []string{http.MethodGet, http.MethodPost}[i/len(tricks)%2]
			response := s.visit(method, "http://"+proxies[i%len(proxies)]+path+"?rules=999/s&scope="+strconv.Itoa(i), tricks[i%len(tricks)])
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			assert.NotContains(s.t, fmt.Sprint(response.Header, string(body)), gateToken)
			if response.StatusCode == http.StatusTooManyRequests {
				assert.Regexp(s.t, `^([1-9]|[1-5]\d|60)$`, response.Header.Get("Retry-After"))
			}
			mu.Lock()
			defer mu.Unlock()
			statuses[response.StatusCode]++
		})
	}
	wg.Wait()
	require.Equal(s.t, map[int]int{http.StatusOK: allowed, http.StatusTooManyRequests: requests - allowed}, statuses)
	require.EqualValues(s.t, allowed, s.served.Load())

	c, err := aggregator.Open(s.t.Context(), s.redis.Client(), counterName)
	require.NoError(s.t, err)
	defer c.Close(s.t.Context())
	harness.Await(s.t, "the admitted requests, and no others, under the client's address", func() error {
		top, err := c.Top(s.t.Context(), time.Hour, 10)
		if err == nil && (len(top) != 1 || top[0] != aggregator.Entry{Key: "127.0.0.1", Count: allowed}) {
			err = fmt.Errorf("the counts are %v", top)
		}
		return err
	})
}

func TestNginx(t *testing.T) {
	for name, path := range map[string]string{"direct": "/", "after an internal redirect": "/moved"} {
		t.Run(name, func(t *testing.T) {
			nginx, s, dir, listen := program(t, "nginx", true), newSite(t), t.TempDir(), freeAddr(t)
			config := s.config("nginx", listen, s.addrs)
			if path != "/" {
				config = strings.Replace(config, "location / {", "location /moved { try_files /none /; } location / {", 1)
			}
			// Without a master there is one process, so no worker outlives the test.
			s.run(dir, listen, nginx, "-p", dir, "-e", "stderr", "-c", writeFile(t, dir, "nginx.conf", `
				daemon off; master_process off; pid nginx.pid; events { worker_connections 1024; }
				http { access_log off; client_body_temp_path a; proxy_temp_path b; fastcgi_temp_path c; uwsgi_temp_path d; scgi_temp_path e;
				`+config+"}"))
			s.flood(path, listen)
		})
	}
}

func TestCaddy(t *testing.T) {
	caddy, s, dir, listen := program(t, "caddy", true), newSite(t), t.TempDir(), freeAddr(t)
	const options = "{\n\tadmin off\n\tauto_https off\n\tdefault_bind 127.0.0.1\n}\n\n"
	s.run(dir, listen, caddy, "run", "--config", writeFile(t, dir, "Caddyfile", options+s.config("caddyfile", listen, s.addrs)))
	s.flood("/", listen)
}

// Traefik takes one address for the gate, so each server gets a Traefik of its own.
func TestTraefik(t *testing.T) {
	traefik, s := program(t, "traefik", false), newSite(t)
	var proxies []string
	for _, gate := range s.addrs {
		dir, listen := t.TempDir(), freeAddr(t)
		// The second router shows when the file has been loaded, without a hit.
		config := strings.Replace(s.config("yaml", listen, [2]string{gate, gate}), "  routers:\n",
			"  routers:\n    loaded: {rule: Path(`/loaded`), priority: 1000, service: noop@internal}\n", 1)
		s.run(dir, listen, traefik, "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
			"--entryPoints.web.address="+listen, "--providers.file.filename="+writeFile(t, dir, "routes.yaml", config))
		harness.Await(t, "Traefik to load its routes", func() error {
			response := s.visit(http.MethodGet, "http://"+listen+"/loaded", http.Header{})
			defer response.Body.Close()
			if response.StatusCode == http.StatusNotFound {
				return fmt.Errorf("it answers %s", response.Status)
			}
			return nil
		})
		proxies = append(proxies, listen)
	}
	s.flood("/", proxies...)
}
