package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hitring/hitring/aggregator"
)

// maxPooledBytes keeps one huge body from pinning its memory.
const maxPooledBytes = 1 << 20

// form describes the objects that a path takes in its body.
type form[T any] struct {
	article, noun string // "a", "hit"
	example       string
	fields        []string
	required      int // so many of the first fields
	most          int // in an array; 0 if it takes none
	blank         T   // the defaults
	set           func(object *T, field string, v value) error

	decoders sync.Pool
}

// decoder reads a body token by token, which allocates nothing but the strings,
// and lets no null or repeated field pass for a default.
type decoder[T any] struct {
	*form[T]
	body    bytes.Buffer
	tokens  jsontext.Decoder
	objects []T
	array   bool
}

// read passes use the objects of a request's body, which are valid until it returns.
func (f *form[T]) read(w http.ResponseWriter, r *http.Request, use func(objects []T, array bool) error) error {
	d, ok := f.decoders.Get().(*decoder[T])
	if !ok {
		d = &decoder[T]{form: f}
	}
	defer func() {
		if d.body.Cap() <= maxPooledBytes {
			f.decoders.Put(d)
		}
	}()
	if err := readBody(w, r, &d.body); err != nil {
		return err
	}
	if err := d.decode(); err != nil {
		return err
	}
	return use(d.objects, d.array)
}

// decode consumes d.body.
func (d *decoder[T]) decode() error {
	if bom := "\uFEFF"; bytes.HasPrefix(d.body.Bytes(), []byte(bom)) {
		d.body.Next(len(bom))
	}
	// readObject finds repeated names for less than the tokenizer would spend.
	d.tokens.Reset(&d.body, jsontext.AllowDuplicateNames(true))
	d.objects = d.objects[:0]

	first, err := d.tokens.ReadToken()
	switch d.array = d.most > 0 && first.Kind() == '['; {
	case errors.Is(err, io.EOF):
		err = badInput("the body is empty; send %s %s, such as %s", d.article, d.noun, d.example)
	case err != nil:
		err = notJSON(err)
	case d.array:
		err = d.readArray()
	default:
		err = d.readObject(first.Kind())
	}
	if err != nil || len(bytes.Trim(d.tokens.UnreadBuffer(), " \t\r\n")) == 0 {
		return err
	}
	err = badInput("more follows the JSON value that ends at byte %d", d.tokens.InputOffset())
	if d.most > 0 {
		err = fmt.Errorf("%w; send several %ss as one array", err, d.noun)
	}
	return err
}

func (d *decoder[T]) readArray() error {
	for {
		next, err := d.tokens.ReadToken()
		switch {
		case err != nil:
			return notJSON(err)
		case next.Kind() == ']':
			return nil
		case len(d.objects) == d.most:
			return tooMuch("an array is at most %d %ss; split it", d.most, d.noun)
		}
		position := len(d.objects) + 1
		if err := d.readObject(next.Kind()); err != nil {
			return fmt.Errorf("%s %d: %w", d.noun, position, err)
		}
	}
}

// readObject reads the rest of a value whose first token was of the given kind.
func (d *decoder[T]) readObject(opening jsontext.Kind) error {
	if opening != '{' {
		return badInput("%s %s is an object, such as %s; found %v", d.article, d.noun, d.example, opening)
	}
	d.objects = append(d.objects, d.blank)
	var seen uint // a bit for each field
	for d.tokens.PeekKind() != '}' {
		if err := d.readField(&d.objects[len(d.objects)-1], &seen); err != nil {
			return err
		}
	}
	if _, err := d.tokens.ReadToken(); err != nil {
		return notJSON(err)
	}
	if missing := bits.TrailingZeros(^seen); missing < d.required {
		return badInput("the field %q is missing", d.fields[missing])
	}
	return nil
}

func (d *decoder[T]) readField(object *T, seen *uint) error {
	quoted, err := d.tokens.ReadValue()
	if err != nil {
		return notJSON(err)
	}
	name := value(quoted).unquoted()
	for i, field := range d.fields {
		if field != string(name) {
			continue
		}
		if *seen&(1<<i) != 0 {
			return badInput("the field %q is given twice", field)
		}
		*seen |= 1 << i
		v, err := d.tokens.ReadValue()
		if err != nil {
			return notJSON(err)
		}
		return d.set(object, field, value(v))
	}
	last := len(d.fields) - 1
	return badInput(`unknown field %.100s; %s %s has "%s" and %q`, quoted, d.article, d.noun, strings.Join(d.fields[:last], `", "`), d.fields[last])
}

// value is JSON that the tokenizer has found valid. It lasts until the next read.
type value []byte

func (v value) isString() bool { return v[0] == '"' }

// unquoted returns the text of a string.
func (v value) unquoted() []byte {
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, v)
	return text
}

func (v value) text(field string) (string, error) {
	if !v.isString() {
		return "", badInput("%q is a string, not %.100s", field, v)
	}
	return string(v.unquoted()), nil
}

// textUpTo returns a string of 1 to so many bytes.
func (v value) textUpTo(field string, most int) (string, error) {
	text, err := v.text(field)
	if err == nil && (text == "" || len(text) > most) {
		return "", badInput("%q has 1 to %d bytes, not %d", field, most, len(text))
	}
	return text, err
}

// hits returns the field "n".
func (v value) hits() (int64, error) {
	n, err := strconv.ParseInt(string(v), 10, 64)
	if err != nil || n < 0 || n > aggregator.MaxAdd {
		return 0, badInput(`"n" is a number from 0 to 2^40 in plain digits, not %.100s`, v)
	}
	return n, nil
}

func notJSON(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return badInput("the body is not JSON in UTF-8: %v at byte %d", syntax.Err, syntax.ByteOffset)
	}
	return badInput("the body is not JSON in UTF-8: %v", err)
}
