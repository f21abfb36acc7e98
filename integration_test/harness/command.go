package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var findRoot = sync.OnceValues(func() (string, error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/hitring/hitring").Output()
	return strings.TrimSpace(string(dir)), err
})

// Root returns the top folder of the repository.
func Root(t testing.TB) string {
	t.Helper()
	root, err := findRoot()
	if err != nil {
		t.Fatalf("finding the repository with go list: %v", err)
	}
	return root
}

// buildCommand gives each test package a folder of its own that lasts, so that
// packages do not race and a second run need not link again.
var buildCommand = sync.OnceValues(func() (string, error) {
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "integration_test", "harness", ".bin", filepath.Base(os.Args[0]))
	build := exec.Command("go", "build", "-buildvcs=false", "-o", dir+string(filepath.Separator), "./cmd/hitring")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return exec.LookPath(filepath.Join(dir, "hitring"))
})

// Command builds cmd/hitring, once in a test process, and returns its path.
func Command(t testing.TB) string {
	t.Helper()
	path, err := buildCommand()
	if err != nil {
		t.Fatalf("building cmd/hitring: %v", err)
	}
	return path
}
