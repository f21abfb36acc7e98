package aggregator_test

import (
	"os"
	"os/exec"
	"regexp"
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
	block := regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindSubmatch(readme)
	require.NotNil(t, block)
	words := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	assert.Contains(t, words(example), words(block[1]))
}
