package harness

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Server is a real Redis process. It keeps its port and folder across restarts.
type Server struct {
	*Process

	t         testing.TB
	port, dir string
	args      []string
	admin     *redis.Client
}

// Redis starts a server, with args added to its command line. It saves nothing
// unless told to. The binary is HITRING_REDIS_SERVER, or else redis-server.
func Redis(t testing.TB, args ...string) *Server {
	t.Helper()
	return startServer(t, "", args...)
}

// startServer takes config as well as args because a sentinel needs a file.
func startServer(t testing.TB, config string, args ...string) *Server {
	t.Helper()
	s := &Server{t: t, port: FreePort(t), dir: t.TempDir()}
	configFile := filepath.Join(s.dir, "redis.conf")
	if err := os.WriteFile(configFile, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	s.args = slices.Concat([]string{configFile, "--bind", host, "--port", s.port, "--dir", s.dir, "--logfile", "redis.log"}, args)
	if config == "" {
		s.args = slices.Insert(s.args, 1, "--save", "", "--repl-diskless-sync-delay", "0")
	}
	s.admin = s.Client()
	s.Start()
	return s
}

func serverBinary(t testing.TB) string {
	t.Helper()
	chosen := os.Getenv("HITRING_REDIS_SERVER")
	path, err := exec.LookPath(cmp.Or(chosen, "redis-server"))
	switch {
	case err == nil:
	case chosen != "" || os.Getenv("CI") == "true":
		t.Fatalf("this test needs redis-server: %v", err)
	default:
		t.Skip("redis-server is not installed; HITRING_REDIS_SERVER can name one")
	}
	return path
}

// Start runs a killed server again, and waits until it answers. It loads the
// snapshot of the last SAVE, or of a replica's last full sync, if there is one.
func (s *Server) Start() {
	s.t.Helper()
	cmd := exec.Command(serverBinary(s.t), s.args...)
	cmd.Stderr = s.t.Output()
	s.Process = Spawn(s.t, cmd)
	Await(s.t, "redis-server on "+s.Addr(), func() error {
		select {
		case <-s.Exited():
			log, _ := os.ReadFile(filepath.Join(s.dir, "redis.log")) // absent after a bad argument
			s.t.Fatalf("%v ended at once:\n%s", cmd, log)
		default:
		}
		return s.answers()
	})
}

// answers uses a client of its own, since a pool backs off after failed dials.
func (s *Server) answers() error {
	if err := accepts(s.Addr()); err != nil {
		return err
	}
	probe := redis.NewClient(&redis.Options{Addr: s.Addr()})
	defer probe.Close()
	if err := probe.Ping(s.t.Context()).Err(); !redis.IsAuthError(err) {
		return err
	}
	return nil
}

// Addr returns the server's host and port.
func (s *Server) Addr() string { return loopback(s.port) }

// Client returns a new client with default options.
func (s *Server) Client() *redis.Client {
	return closeWithTest(s.t, redis.NewClient(&redis.Options{Addr: s.Addr()}))
}

// Do runs a command, and fails the test if the server refuses it.
func (s *Server) Do(args ...any) {
	s.t.Helper()
	if err := s.admin.Do(s.t.Context(), args...).Err(); err != nil {
		s.t.Fatalf("%v on %s: %v", args, s.Addr(), err)
	}
}

// Info returns one field of INFO, or "" if the server does not give it.
func (s *Server) Info(section, field string) string {
	return s.admin.InfoMap(s.t.Context(), section).Item(section, field)
}

func closeWithTest[C io.Closer](t testing.TB, c C) C {
	t.Cleanup(func() { c.Close() })
	return c
}

func addrs(servers []*Server) []string {
	all := make([]string, len(servers))
	for i, s := range servers {
		all[i] = s.Addr()
	}
	return all
}
