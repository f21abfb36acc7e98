// Package proxies_test runs what the docs print for reverse proxies and for Python,
// before two `hitring serve` processes.
package proxies_test

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

const counterName, token, gateToken = "visitors", "s3cret", "porter"

// fleet is two servers on one Redis, as a user with only the documented ACL.
type fleet struct {
	redis *harness.Server
	addrs [2]string
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	f := &fleet{redis: harness.Redis(t)}
	const user = "ACL SETUSER hitring-writer on"
	_, rights, _ := strings.Cut(doc(t, "operations.md"), user)
	rights, _, _ = strings.Cut(rights, "\n")
	var acl []any
	for word := range strings.FieldsSeq(user + rights) {
		acl = append(acl, word)
	}
	f.redis.Do(acl...)
	for i := range f.addrs {
		f.addrs[i] = freeAddr(t)
		// On a busy machine, the default timeout would pass for an outage.
		cmd := exec.Command(harness.Command(t), "serve", "--name", counterName, "--listen", f.addrs[i], "--limit-timeout", "30s")
		cmd.Env = []string{"HITRING_TOKEN=" + token, "HITRING_GATE_TOKEN=" + gateToken, "HITRING_REDIS_URL=redis://hitring-writer:change-me@" + f.redis.Addr()}
		start(t, cmd, f.addrs[i])
	}
	return f
}

func freeAddr(t *testing.T) string { return net.JoinHostPort("127.0.0.1", harness.FreePort(t)) }

// start waits until the process listens.
func start(t *testing.T, cmd *exec.Cmd, addr string) {
	t.Helper()
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	process := harness.Spawn(t, cmd)
	harness.Await(t, cmd.Path+" to listen", func() error {
		select {
		case <-process.Exited():
			t.Fatalf("%s ended at once", cmd)
		default:
		}
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// program finds what HITRING_NAME names, or else the name on PATH.
func program(t *testing.T, name string, neededInCI bool) string {
	t.Helper()
	variable := "HITRING_" + strings.ToUpper(name)
	path, err := exec.LookPath(cmp.Or(os.Getenv(variable), name))
	switch {
	case err == nil:
	case os.Getenv(variable) != "" || (neededInCI && os.Getenv("CI") == "true"):
		t.Fatalf("this test needs %s: %v", name, err)
	default:
		t.Skipf("%s is not installed; %s can name one", name, variable)
	}
	return path
}

func doc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", name))
	require.NoError(t, err)
	return string(text)
}

// snippet returns a doc's first block of code in some language.
func snippet(t *testing.T, name, language string) string {
	t.Helper()
	_, rest, found := strings.Cut(doc(t, name), "```"+language+"\n")
	require.True(t, found, "%s has no block of %s", name, language)
	code, _, _ := strings.Cut(rest, "```")
	return code
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
