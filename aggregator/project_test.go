package aggregator_test

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/hitring/hitring"

// modulesOf returns the modules that importing a package compiles.
func modulesOf(t *testing.T, pkg string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", module+"/"+pkg).Output()
	require.NoError(t, err)
	return string(out)
}

func TestImportersCompileOnlyWhatTheyUse(t *testing.T) {
	for _, pkg := range []string{"aggregator", "limit", "middleware"} {
		modules := modulesOf(t, pkg)
		assert.Contains(t, modules, "go-redis")
		assert.NotRegexp(t, "prometheus|kong|miniredis|testify", modules, pkg)
	}
	assert.Empty(t, strings.Fields(strings.ReplaceAll(modulesOf(t, "local"), module, "")))
}

func TestTheREADMEShowsTheCompiledExample(t *testing.T) {
	readme, err := os.ReadFile("../README.md")
	require.NoError(t, err)
	example, err := os.ReadFile("readme_test.go")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllSubmatch(readme, -1)
	require.NotEmpty(t, blocks)
	words := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	for _, block := range blocks {
		assert.Contains(t, words(example), words(block[1]))
	}
}

// layers lists the library from the top down. A package may import only those in
// later rows. A folder that is not named belongs to the nearest one above it that is.
var layers = [][]string{
	{"cmd", "examples", "hitringtest", "internal/sim"},
	{"middleware", "metrics"},
	{"limit"},
	{"limit/internal/queue"},
	{"limit/internal/usage"},
	{"limit/internal/window"},
	{"limit/internal/calendar", "limit/internal/fleet", "limit/internal/line"},
	{"aggregator"},
	{"internal/node"},
	{"internal/cache", "internal/query", "internal/scan", "internal/membership", "internal/health"},
	{"internal/sender"},
	{"internal/lookup"},
	{"internal/buffer"},
	{"internal/outbox"},
	{"store", "local"},
	{"internal/level"},
	{"internal/ring", "internal/clock", "internal/errs"},
}

// placeOf returns the name under which layers has a package, and its row. The row is -1 if it has none.
func placeOf(pkg string) (name string, row int) {
	for name = pkg; name != "."; name = path.Dir(name) {
		if row = slices.IndexFunc(layers, func(row []string) bool { return slices.Contains(row, name) }); row >= 0 {
			return name, row
		}
	}
	return pkg, -1
}

func TestImportsPointDown(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"/...").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), module+"/internal/node ")
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		pkg := strings.TrimPrefix(paths[0], module+"/")
		name, row := placeOf(pkg)
		if !assert.GreaterOrEqual(t, row, 0, "%s needs a place in layers", pkg) {
			continue
		}
		for _, imported := range paths[1:] {
			imported, own := strings.CutPrefix(imported, module+"/")
			if other, otherRow := placeOf(imported); own && other != name {
				assert.Greater(t, otherRow, row, "%s imports %s, which is not below it", pkg, imported)
				if slices.Contains([]string{"cmd", "examples", "middleware", "metrics"}, name) {
					assert.NotRegexp(t, "^(internal/|store$)", imported, "%s may use only the public API", pkg)
				}
			}
		}
	}
}
