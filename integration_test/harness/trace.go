package harness

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Request is one line of a web server's access log.
type Request struct {
	Second int64 // Unix time
	Client string
}

// Trace returns real traffic in log order, from a file with a Unix second, a tab
// and a client on each line. HITRING_TRACE names the file. Without it, the test
// skips unless ../shared/data/access-trace.tsv is beside the repository.
func Trace(t testing.TB) []Request {
	t.Helper()
	chosen := os.Getenv("HITRING_TRACE")
	path := cmp.Or(chosen, filepath.Join(Root(t), "..", "shared", "data", "access-trace.tsv"))
	text, err := os.ReadFile(path)
	if chosen == "" && errors.Is(err, fs.ErrNotExist) {
		t.Skip("the access trace is absent; HITRING_TRACE can name it")
	}
	if err != nil {
		t.Fatal(err)
	}
	var requests []Request
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		var r Request
		if _, err := fmt.Sscan(line, &r.Second, &r.Client); err != nil {
			t.Fatalf("%s:%d: want a Unix second and a client: %v", path, i+1, err)
		}
		requests = append(requests, r)
	}
	return requests
}
