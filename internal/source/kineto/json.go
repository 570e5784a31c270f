package kineto

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// Kineto repeats keys, and writes paths in whatever encoding they have.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// decoder reads JSON that is in memory. Its values are slices of that text.
type decoder struct {
	jsontext.Decoder
	text bytes.Buffer
}

func (d *decoder) start(text []byte) *decoder {
	d.text = *bytes.NewBuffer(text)
	d.Reset(&d.text, lenient...)
	return d
}

// decode runs read on the window's unread bytes, and again on more of them while it runs out. It returns how many it took.
func (d *decoder) decode(w *window, read func(*decoder) error) (int, error) {
	for {
		err := read(d.start(w.unread()))
		n := int(d.InputOffset())
		needsMore := ranOut(err) || n == len(w.unread()) // a number may go on
		if !needsMore || !w.more() {
			return n, err
		}
	}
}

func ranOut(err error) bool {
	return err != nil && (errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF))
}

var errNoObject = errors.New("not an object")

// object calls member with each key of an object. That must read the key's value.
func (d *decoder) object(member func(key []byte) error) error {
	if token, err := d.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '{' {
		return errNoObject
	}
	for d.PeekKind() != '}' {
		key, err := d.ReadValue()
		if err == nil {
			err = member(unquoted(key))
		}
		if err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}

// into reads a value, and stores it if there is a place for it.
func (d *decoder) into(field *[]byte) error {
	value, err := d.ReadValue()
	if field != nil {
		*field = value
	}
	return err
}

// unquoted leaves escapes as they are, and any value that is not a string.
func unquoted(value []byte) []byte {
	if len(value) >= 2 && value[0] == '"' {
		return value[1 : len(value)-1]
	}
	return value
}

// textOf is a string's content, with its escapes resolved.
func textOf(value []byte) []byte {
	if bytes.IndexByte(value, '\\') >= 0 {
		if text, err := jsontext.AppendUnquote(nil, value); err == nil {
			return text
		}
	}
	return unquoted(value)
}
