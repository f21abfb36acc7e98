package display

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

const (
	cursorUp        = "\x1b[%dA"
	eraseLine       = "\r\x1b[2K"
	eraseBelow      = "\x1b[J"
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// Size returns the columns and rows of w, if it is a terminal that can be redrawn.
func Size(w io.Writer) (width, height int, ok bool) {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, 0, false
	}
	width, height, err := term.GetSize(int(file.Fd()))
	return width, height, err == nil && width > 0 && height > 1
}

// Screen shows a frame that changes.
type Screen struct {
	Out   io.Writer
	drawn int // lines in the last frame
}

// Draw puts frame in place of the last one, cut to fit the terminal. Anywhere
// else it follows the last one, after a blank line.
func (s *Screen) Draw(frame string) error {
	lines := strings.Split(strings.TrimSuffix(frame, "\n"), "\n")
	if _, height, ok := Size(s.Out); ok {
		lines = lines[:min(len(lines), height-1)]
		frame = wrapOff + eraseLine + strings.Join(lines, "\n"+eraseLine) + "\n" + eraseBelow + wrapOn
		if s.drawn > 0 {
			frame = fmt.Sprintf(cursorUp, s.drawn) + frame
		}
	} else if s.drawn > 0 {
		frame = "\n" + frame
	}
	s.drawn = len(lines)
	_, err := io.WriteString(s.Out, frame)
	return err
}
