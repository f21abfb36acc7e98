// Package export writes keys and their counts as CSV or JSON lines, as a stream.
// In both, a key of any bytes can be had back exactly.
package export

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/display"
)

// Format is a way to write entries. Its value is also its usual file extension.
type Format string

const (
	// CSV has the columns key, count and key_base64. A key that a spreadsheet might
	// take for a formula, number or date has an apostrophe before it. One that cannot
	// be printed is shown as a Go string, and has its bytes in key_base64.
	CSV Format = "csv"
	// JSONLines has an object for each key, with key_base64 if the key is not UTF-8.
	JSONLines Format = "jsonl"
)

// ParseFormat reads the name of a format.
func ParseFormat(text string) (Format, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "csv":
		return CSV, nil
	case "jsonl", "ndjson":
		return JSONLines, nil
	}
	return "", fmt.Errorf("%.40q is not a format: write csv or jsonl", text)
}

// ContentType returns the format's media type.
func (f Format) ContentType() string {
	if f == CSV {
		return "text/csv; charset=utf-8"
	}
	return "application/jsonl"
}

// Write writes entries until they end or fail, and returns how many it took. If
// the first fails, it writes nothing. After a later failure, the output has whole
// lines but lacks keys.
func (f Format) Write(w io.Writer, entries iter.Seq2[aggregator.Entry, error]) (n int64, err error) {
	out, appendLine := bufio.NewWriterSize(w, 64<<10), appendJSON
	if f == CSV {
		appendLine = appendCSV
		_, _ = out.WriteString("key,count,key_base64\n") // it fits the buffer
	}
	for entry, err := range entries {
		if err != nil {
			if n > 0 {
				_ = out.Flush() // the first error is the one to tell
			}
			return n, err
		}
		if _, err := out.Write(appendLine(out.AvailableBuffer(), entry)); err != nil {
			return n, err
		}
		n++
	}
	return n, out.Flush()
}

// appendCSV always quotes the key, which encoding/csv would not: in many countries
// a spreadsheet ends a bare cell at a semicolon, and a formula could follow.
func appendCSV(line []byte, e aggregator.Entry) []byte {
	shown, exact := e.Key, ""
	if !display.Printable(e.Key) {
		shown, exact = strconv.Quote(e.Key), base64.StdEncoding.EncodeToString([]byte(e.Key))
	}
	line = append(line, '"')
	if !staysText(shown) {
		line = append(line, '\'')
	}
	line = append(line, strings.ReplaceAll(shown, `"`, `""`)...)
	line = strconv.AppendInt(append(line, `",`...), e.Count, 10)
	return append(append(append(line, ','), exact...), '\n')
}

// valueInWords matches what begins with a letter, and is a value all the same.
var valueInWords = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i:true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/., ]*\d[-/.,: \d]*)$`)
})

// staysText reports whether a spreadsheet leaves a cell as it is.
func staysText(cell string) bool {
	first, _ := utf8.DecodeRuneInString(cell)
	return first == '/' || (unicode.IsLetter(first) && !valueInWords().MatchString(cell))
}

func appendJSON(line []byte, e aggregator.Entry) []byte {
	if display.Printable(e.Key) { // then Go and JSON quote alike
		line = strconv.AppendQuote(append(line, `{"key":`...), e.Key)
		return append(strconv.AppendInt(append(line, `,"count":`...), e.Count, 10), "}\n"...)
	}
	object := struct {
		Key    string `json:"key"`
		Base64 []byte `json:"key_base64,omitempty"`
		Count  int64  `json:"count"`
	}{Key: e.Key, Count: e.Count}
	if !utf8.ValidString(e.Key) {
		object.Base64 = []byte(e.Key)
	}
	buffer := bytes.NewBuffer(line)
	_ = display.JSON(buffer, object) // neither the value nor the buffer can fail
	return buffer.Bytes()
}
