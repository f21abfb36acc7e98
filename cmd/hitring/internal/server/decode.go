package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hitring/hitring/aggregator"
)

// maxUnixSeconds is in the year 5138. A larger number is in some other unit.
const maxUnixSeconds = 1e11

// The fields of a hit, as bits.
const (
	fieldKey = 1 << iota
	fieldN
	fieldTime
)

// hitDecoder reads the body of POST /v1/hits. It goes token by token, which
// allocates nothing but the keys, and lets no null or repeated field pass for a
// default. It can be used again.
type hitDecoder struct {
	body    bytes.Buffer
	tokens  jsontext.Decoder
	scratch []byte
	hits    []aggregator.Hit
}

// decode consumes d.body. The hits are valid until the next call.
func (d *hitDecoder) decode() ([]aggregator.Hit, error) {
	if bom := "\uFEFF"; bytes.HasPrefix(d.body.Bytes(), []byte(bom)) {
		d.body.Next(len(bom))
	}
	// readHit finds repeated names for less than the tokenizer would spend.
	d.tokens.Reset(&d.body, jsontext.AllowDuplicateNames(true))
	d.hits = d.hits[:0]

	first, err := d.tokens.ReadToken()
	switch {
	case errors.Is(err, io.EOF):
		err = badInput(`the body is empty; send a hit, such as {"key": "home"}, or an array of hits`)
	case err != nil:
		err = notJSON(err)
	case first.Kind() == '[':
		err = d.readBatch()
	default:
		err = d.readHit(first.Kind())
	}
	if err != nil {
		return nil, err
	}
	if len(bytes.Trim(d.tokens.UnreadBuffer(), " \t\r\n")) > 0 {
		return nil, badInput("more follows the JSON value that ends at byte %d; send several hits as one array", d.tokens.InputOffset())
	}
	return d.hits, nil
}

func (d *hitDecoder) readBatch() error {
	for {
		next, err := d.tokens.ReadToken()
		switch {
		case err != nil:
			return notJSON(err)
		case next.Kind() == ']':
			return nil
		case len(d.hits) == maxBatch:
			return tooMuch("a batch is at most %d hits; split it", maxBatch)
		}
		if err := d.readHit(next.Kind()); err != nil {
			return fmt.Errorf("hit %d: %w", len(d.hits)+1, err)
		}
	}
}

// readHit reads the rest of a value whose first token was of the given kind.
func (d *hitDecoder) readHit(opening jsontext.Kind) error {
	if opening != '{' {
		return badInput(`a hit is an object, such as {"key": "home"}; found %v`, opening)
	}
	hit, seen := aggregator.Hit{N: 1}, 0
	for d.tokens.PeekKind() != '}' {
		if err := d.readField(&hit, &seen); err != nil {
			return err
		}
	}
	if _, err := d.tokens.ReadToken(); err != nil {
		return notJSON(err)
	}
	if seen&fieldKey == 0 {
		return badInput(`the field "key" is missing`)
	}
	d.hits = append(d.hits, hit)
	return nil
}

func (d *hitDecoder) readField(hit *aggregator.Hit, seen *int) error {
	name, err := d.tokens.ReadValue()
	if err != nil {
		return notJSON(err)
	}
	var field int
	switch string(d.unquote(name)) {
	case "key":
		field = fieldKey
	case "n":
		field = fieldN
	case "time":
		field = fieldTime
	default:
		return badInput(`unknown field %.100s; a hit has "key", "n" and "time"`, name)
	}
	if *seen&field != 0 {
		return badInput("the field %s is given twice", name)
	}
	*seen |= field

	value, err := d.tokens.ReadValue()
	if err != nil {
		return notJSON(err)
	}
	switch field {
	case fieldKey:
		if value.Kind() != '"' {
			return badInput(`"key" is a string, not %.100s`, value)
		}
		hit.Key = string(d.unquote(value))
	case fieldN:
		if hit.N, err = strconv.ParseInt(string(value), 10, 64); err != nil {
			return badInput(`"n" is a number from 0 to 2^40 in plain digits, not %.100s`, value)
		}
	case fieldTime:
		hit.Time, err = d.parseTime(value)
	}
	return err
}

func (d *hitDecoder) parseTime(value jsontext.Value) (time.Time, error) {
	if value.Kind() == '"' {
		// RFC 3339 allows a space for the T. The zero Time would mean now.
		text := strings.Replace(string(d.unquote(value)), " ", "T", 1)
		if t, err := time.Parse(time.RFC3339, text); err == nil && !t.IsZero() {
			return t, nil
		}
	} else if s, err := strconv.ParseFloat(string(value), 64); err == nil && s >= 0 && s < maxUnixSeconds {
		return time.Unix(int64(s), 0).UTC(), nil
	}
	return time.Time{}, badInput(`"time" is a recent time in Unix seconds or RFC 3339, such as "2026-05-04T12:00:00Z", not %.100s`, value)
}

// unquote returns the text of a string that the tokenizer has found valid. It
// lasts until the next read.
func (d *hitDecoder) unquote(quoted jsontext.Value) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	d.scratch, _ = jsontext.AppendUnquote(d.scratch[:0], quoted)
	return d.scratch
}

func notJSON(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return badInput("the body is not JSON in UTF-8: %v at byte %d", syntax.Err, syntax.ByteOffset)
	}
	return badInput("the body is not JSON in UTF-8: %v", err)
}
