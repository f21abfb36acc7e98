package lines_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/cmd/hitring/internal/lines"
)

// read returns the keys, with "!N" in place of a skipped line N.
func read(ctx context.Context, r io.Reader) (found []string, err error) {
	err = lines.Read(ctx, r, lines.Handler{
		Key:  func(key string) error { found = append(found, key); return nil },
		Skip: func(line int64, _ error) { found = append(found, fmt.Sprint("!", line)) },
	})
	return found, err
}

func TestRead(t *testing.T) {
	clean, longest := []string{"a", "é b", "c"}, strings.Repeat("x", 1024)
	for name, c := range map[string]struct {
		input string
		want  []string
	}{
		"LF":             {"a\né b\nc\n", clean},
		"no last LF":     {"a\né b\nc", clean},
		"CRLF":           {"a\r\né b\r\nc\r\n", clean},
		"CR":             {"a\ré b\rc\r", clean},
		"blanks":         {"\n a\t\n\r\n \né b\u00a0\nc\n\n", clean},
		"UTF-8 BOM":      {"\uFEFFa\né b\nc\n", clean},
		"joined files":   {"\uFEFFa\n\uFEFFé b\nc\n", clean},
		"UTF-16LE":       {"\xff\xfea\x00\r\x00\n\x00\xe9\x00 \x00b\x00\n\x00c\x00", clean},
		"UTF-16BE":       {"\xfe\xff\x00a\x00\n\x00\xe9\x00 \x00b\x00\n\x00c", clean},
		"empty":          {"", nil},
		"raw bytes":      {"a\xff\na\xfe\n", []string{"a\xff", "a\xfe"}},
		"unmarked UTF16": {"a\x00\n\x00b\x00", []string{"!1", "!2"}},
		"longest key":    {longest + "\r\n" + longest + "x\r\n\r\nb\x00\r\nc", []string{longest, "!2", "!4", "c"}},
		"very long line": {"a\r" + strings.Repeat(longest, 20) + "\nb\n" + strings.Repeat(longest, 4) + "x", []string{"a", "!2", "b", "!4"}},
	} {
		for _, r := range []io.Reader{strings.NewReader(c.input), iotest.OneByteReader(strings.NewReader(c.input)), iotest.DataErrReader(strings.NewReader(c.input))} {
			got, err := read(t.Context(), r)
			require.NoError(t, err, name)
			assert.Equal(t, c.want, got, "%s through %T", name, r)
		}
	}
}

func TestAReadErrorIsNotTheEnd(t *testing.T) {
	broken := errors.New("broken")
	got, err := read(t.Context(), io.MultiReader(strings.NewReader("abc\nde"), iotest.ErrReader(broken)))
	require.ErrorIs(t, err, broken)
	assert.Equal(t, []string{"abc"}, got)
}

func TestAStopTakesWhatIsOnItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		r, w := io.Pipe()
		defer w.Close()
		go func() {
			fmt.Fprint(w, "a\nb")
			stop()
			time.Sleep(50 * time.Millisecond)
			fmt.Fprint(w, "c\nd")
		}()
		got, err := read(ctx, r)
		require.NoError(t, err)
		assert.Equal(t, []string{"a", "bc", "!3"}, got)
	})
}

func TestAStopEndsAnInputThatGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		stop()
		r, w := io.Pipe()
		go func() {
			defer w.Close()
			for range 100 {
				fmt.Fprint(w, "key\n")
				time.Sleep(90 * time.Millisecond)
			}
		}()
		got, err := read(ctx, r)
		require.NoError(t, err)
		assert.Len(t, got, 13, "the lines of one second, and the read that was under way")
		r.Close()
		time.Sleep(time.Minute)
	})
}

func TestALineAllocatesNothing(t *testing.T) {
	const count = 100_000
	input, keys := strings.Repeat("10.0.0.1\n", count), 0
	allocations := testing.AllocsPerRun(1, func() {
		keys = 0
		assert.NoError(t, lines.Read(t.Context(), strings.NewReader(input), lines.Handler{Key: func(string) error { keys++; return nil }}))
	})
	assert.Equal(t, count, keys)
	assert.Less(t, allocations, count/100.0)
}
