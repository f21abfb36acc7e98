// Package fleet_test runs docker-compose.yml on a real engine.
package fleet_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

// commandTimeout allows for compiling the image on a busy machine.
const commandTimeout = 6 * time.Minute

// fleet is a compose project of the test's own.
type fleet struct {
	t       *testing.T
	project string
	tool    []string // the command that is Compose
	env     []string
	apps    [3]app
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{t: t, project: "hitringtest" + strings.ToLower(rand.Text()[:8])}
	f.skipUnlessRunnable()
	token := rand.Text()
	f.env = []string{"HITRING_TOKEN=" + token, "HITRING_NAME=fleet"}
	for i := range f.apps {
		port := harness.FreePort(t)
		f.env = append(f.env, fmt.Sprintf("HITRING_APP%d_PORT=%s", i+1, port))
		f.apps[i] = app{service: fmt.Sprint("app", i+1), addr: "127.0.0.1:" + port, token: token}
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(f.run(f.compose("logs", "--no-color", "--tail", "30")...))
		}
		_, err := f.run(f.compose("down", "--volumes", "--rmi", "local")...)
		assert.NoError(t, err)
	})
	f.must(f.compose("up", "--detach", "--build")...)
	for _, a := range f.apps {
		harness.Await(t, a.service+" to reach Redis", func() error {
			_, err := a.count(t.Context())
			return err
		})
	}
	return f
}

// skipUnlessRunnable pulls nothing, so that a test run needs no registry.
func (f *fleet) skipUnlessRunnable() {
	if !f.works("docker", "info") {
		f.t.Skip("no compose fleet: no Docker engine answers")
	}
	if f.tool = []string{"docker", "compose"}; !f.works(f.compose("version")...) {
		if f.tool = []string{"docker-compose"}; !f.works(f.compose("version")...) {
			f.t.Skip("no compose fleet: Docker Compose is not installed")
		}
	}
	for _, image := range []string{
		cmp.Or(os.Getenv("HITRING_REDIS_IMAGE"), "redis:8-alpine"),
		cmp.Or(os.Getenv("HITRING_GO_IMAGE"), "golang:1.26"),
		cmp.Or(os.Getenv("HITRING_BASE_IMAGE"), "alpine:3"),
	} {
		if image != "scratch" && !f.works("docker", "image", "inspect", image) {
			f.t.Skipf("no compose fleet: pull %s, or see scripts/standin-images", image)
		}
	}
}

func (f *fleet) compose(args ...string) []string {
	return slices.Concat(f.tool, []string{"--project-name", f.project, "--file", "docker-compose.yml"}, args)
}

func (f *fleet) container(service string) string {
	return f.must(f.compose("ps", "--quiet", service)...)
}

// run returns a command's standard output. It still works during cleanup.
func (f *fleet) run(command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = harness.Root(f.t), append(os.Environ(), f.env...), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(command, " "), err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

func (f *fleet) works(command ...string) bool {
	_, err := f.run(command...)
	return err == nil
}

func (f *fleet) must(command ...string) string {
	f.t.Helper()
	stdout, err := f.run(command...)
	require.NoError(f.t, err)
	return stdout
}
