// Package lines reads a stream that holds one key on each line.
package lines

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hitring/hitring/aggregator"
)

// maxLine bounds the memory that a line without an end can take. It leaves room
// for blanks around the longest key.
const maxLine = 4 * aggregator.MaxKey

var (
	errTooLong = fmt.Errorf("a key is at most %d bytes", aggregator.MaxKey)
	errNUL     = errors.New("it holds a NUL byte, so it is not text; convert the input to UTF-8")

	// ErrUnfinished is a line that a stop may have cut short.
	ErrUnfinished = errors.New("reading stopped in the middle of it")
)

// Handler takes what Read finds.
type Handler struct {
	// Key takes a key, which shares its memory with the lines around it. An
	// error ends the reading.
	Key func(key string) error
	// Skip takes the number of a line that cannot be a key, and the reason.
	Skip func(line int64, why error)
}

// Read hands h each line of r, until r ends or shortly after ctx does.
//
// A line ends with LF, CRLF or CR. Blanks around a key and blank lines are
// ignored. A byte order mark selects UTF-8 or UTF-16, and without one the bytes
// are taken as they come.
func Read(ctx context.Context, r io.Reader, h Handler) error {
	// The stop comes first, so that whatever the later stages hold is still counted.
	text := transform.NewReader(bufio.NewReaderSize(newStoppable(ctx, r), readSize), unicode.BOMOverride(transform.Nop))
	s := splitter{Handler: h, line: 1}
	buf := make([]byte, 2*maxLine)
	for held := 0; ; {
		n, readErr := text.Read(buf[held:])
		rest, err := s.split(string(buf[:held+n]), held)
		switch {
		case err != nil:
			return err
		case readErr == nil:
			held = copy(buf, rest)
		case !errors.Is(readErr, io.EOF):
			return fmt.Errorf("reading line %d: %w", s.line, readErr)
		case ctx.Err() != nil && strings.TrimSpace(rest) != "":
			h.Skip(s.line, ErrUnfinished)
			return nil
		default:
			return s.take(rest)
		}
	}
}

type splitter struct {
	Handler
	line    int64
	afterCR bool  // the last line ended with CR, so an LF right after it ends nothing
	flaw    error // of the current line
}

// split takes the whole lines in text, whose first seen bytes end none, and
// returns the rest.
func (s *splitter) split(text string, seen int) (rest string, err error) {
	start := 0
	for i := seen; i < len(text); i++ {
		switch c := text[i]; {
		case c > '\r':
		case c == 0:
			s.flaw = errNUL
		case c == '\n' && s.afterCR && i == start && s.flaw == nil:
			start, s.afterCR = i+1, false
		case c == '\n' || c == '\r':
			if err := s.take(text[start:i]); err != nil {
				return "", err
			}
			start, s.afterCR = i+1, c == '\r'
		}
	}
	if len(text)-start > maxLine {
		s.flaw = errTooLong
		return "", nil
	}
	return text[start:], nil
}

func (s *splitter) take(line string) error {
	// Files that were joined with cat have a byte order mark at each seam.
	key := strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF"))
	switch {
	case s.flaw != nil:
		s.Skip(s.line, s.flaw)
		s.flaw = nil
	case len(key) > aggregator.MaxKey || len(line) > maxLine:
		s.Skip(s.line, errTooLong)
	case key != "":
		if err := s.Key(key); err != nil {
			return fmt.Errorf("stopped before line %d: %w", s.line, err)
		}
	}
	s.line++
	return nil
}
