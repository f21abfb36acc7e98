// Package program runs a guide's program as a process, against a real Redis. Only
// tests use it.
package program

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

const (
	asProgram = "HITRING_EXAMPLE_MAIN"
	patience  = 30 * time.Second
)

// Main is a TestMain that lets the test binary stand in for the program, which saves building it.
func Main(m *testing.M, main func()) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

// Process is a program that is running, or has run.
type Process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr string // files
	Addr           string // where a server listens
}

// Options are what a program gets besides its Redis.
type Options struct {
	Args, Env []string
	Stdin     string
}

// Start starts the program. It is killed if it outlives the test.
func Start(t *testing.T, rdb *redis.Client, opts Options) *Process {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())

	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	cmd := exec.CommandContext(ctx, os.Args[0], opts.Args...)
	p := &Process{t: t, cmd: cmd, Addr: listener.Addr().String()}
	cmd.Env = slices.Concat(os.Environ(), opts.Env, []string{asProgram + "=1", "ADDR=" + p.Addr, "REDIS_ADDR=" + rdb.Options().Addr, "REDIS_PASSWORD=" + password})
	cmd.Stdin = strings.NewReader(opts.Stdin)
	cmd.Stdout, p.stdout = tempFile(t)
	cmd.Stderr, p.stderr = tempFile(t)
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // a test that cares has waited already
	})
	require.NoError(t, cmd.Start())
	return p
}

func tempFile(t *testing.T) (file *os.File, name string) {
	file, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	t.Cleanup(func() { file.Close() })
	return file, file.Name()
}

// Serve starts a program with the given environment, and waits until it listens.
func Serve(t *testing.T, rdb *redis.Client, env ...string) *Process {
	t.Helper()
	p := Start(t, rdb, Options{Env: env})
	awaitListener(t, "tcp", p.Addr)
	return p
}

func awaitListener(t *testing.T, network, addr string) {
	t.Helper()
	require.Eventually(t, func() bool {
		conn, err := net.Dial(network, addr)
		return err == nil && conn.Close() == nil
	}, patience, 10*time.Millisecond, "nothing listens on %s", addr)
}

// Handler passes requests on to the program, so that a test can treat it as one of its own handlers.
func (p *Process) Handler() http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: p.Addr})
	proxy.Transport = &http.Transport{DisableKeepAlives: true} // an unused connection would delay the program's shutdown
	return proxy
}

// Stdout returns what the program has printed so far.
func (p *Process) Stdout() string { return p.read(p.stdout) }

// Stderr returns what the program has logged so far.
func (p *Process) Stderr() string { return p.read(p.stderr) }

func (p *Process) read(file string) string {
	text, err := os.ReadFile(file)
	require.NoError(p.t, err)
	return string(text)
}

// Await waits until the program has printed some text.
func (p *Process) Await(text string) {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return strings.Contains(p.Stdout(), text) }, patience, 10*time.Millisecond, "%q was not printed", text)
}

// Wait waits for the program to end with the given exit code, and returns what it printed.
func (p *Process) Wait(code int) string {
	p.t.Helper()
	_ = p.cmd.Wait() // the exit code tells
	require.Equal(p.t, code, p.cmd.ProcessState.ExitCode(), p.Stderr())
	return p.Stdout()
}

// Stop interrupts the program, which has to end well, and returns what it printed.
func (p *Process) Stop() string {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(os.Interrupt))
	return p.Wait(0)
}

// Get sends a request to a handler, with headers as pairs of a name and a value.
func Get(h http.Handler, path string, headers ...string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	h.ServeHTTP(w, r)
	return w
}

// Statuses is Get several times over, and returns how often each status came.
func Statuses(times int, h http.Handler, path string, headers ...string) map[int]int {
	seen := make(map[int]int)
	for range times {
		seen[Get(h, path, headers...).Code]++
	}
	return seen
}
