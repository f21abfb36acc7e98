// Package examples_test keeps the guides in step with their programs.
package examples_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	update = flag.Bool("update", false, "copy the programs into the guides")

	// A quote is a paragraph that ends with a link to a source file, and then a block of Go.
	quote = regexp.MustCompile("(?s)(\\]\\(\\.\\./\\.\\./examples/([^)]+)\\):\n\n```go\n)(.*?)```\n")
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestEachProgramIsQuotedWholeInItsGuide(t *testing.T) {
	const guides = "../docs/guides/"
	programs, err := filepath.Glob("*/main.go")
	require.NoError(t, err)
	pages, err := filepath.Glob(guides + "*.md")
	require.NoError(t, err)
	require.Len(t, pages, len(programs)+1, "each program has a page, and there is the index")

	for _, main := range programs {
		name := filepath.Dir(main)
		path := guides + name + ".md"
		page := read(t, path)
		assert.Contains(t, read(t, guides+"README.md"), "("+name+".md)")
		assert.Contains(t, page, "(../../examples/"+name+"/main.go):\n")

		quotes, want := quote.FindAllStringSubmatch(page, -1), page
		assert.Len(t, quotes, strings.Count(page, "```go"), "%s has Go that is not a quote", path)
		for _, q := range quotes {
			source := read(t, q[2])
			assert.NotContains(t, source, "hitring/examples", "%s has to work in a module of its own", q[2])
			want = strings.Replace(want, q[0], q[1]+source+"```\n", 1)
		}
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(want), 0o600))
		} else {
			assert.Equal(t, want, page, "to mend %s, run in examples: go test . -update", path)
		}
	}
}
