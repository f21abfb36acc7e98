// Package display writes tables, JSON and redrawn frames, in which nothing that
// came from Redis can act on a terminal.
package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Printable reports whether s is UTF-8 in which every character shows.
func Printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) })
}

// Quote returns s as it is if it would be read as such, and otherwise as a Go
// string literal.
func Quote(s string) string {
	if !Printable(s) || strings.HasPrefix(s, `"`) || strings.TrimSpace(s) != s {
		return strconv.Quote(s)
	}
	return s
}

// Column is a heading, and the side of the column that its cells keep to.
type Column struct {
	Title string
	Right bool
}

// Table lays out rows under their headings, and quotes the cells that need it.
// Text of unknown width belongs in the last column.
func Table(columns []Column, rows [][]string) string {
	titles, widths := make([]string, len(columns)), make([]int, len(columns))
	for i, column := range columns {
		titles[i] = column.Title
	}
	rows = append([][]string{titles}, rows...)
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(Quote(cell)))
		}
	}
	var table strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			width := widths[i]
			if !columns[i].Right {
				width = -width
			}
			fmt.Fprintf(&line, "%*s  ", width, Quote(cell))
		}
		table.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return table.String()
}

// JSON writes value on one line. Beyond what JSON requires, it escapes the
// other characters that a terminal may obey.
func JSON(w io.Writer, value any) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r == '\n' || strconv.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}
