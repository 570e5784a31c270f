package kineto

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// readEvents starts after the list's bracket.
func (d *document) readEvents() error {
	if d.hasEvents {
		return d.secondTrace()
	}
	d.hasEvents = true
	var e event
	read := e.read
	for {
		switch c, ok := d.next(); {
		case !ok:
			return d.cutOff()
		case c == ']':
			d.advance(1)
			return nil
		}
		n, err := d.decoder.decode(&d.window, read)
		if err != nil {
			if n, err = d.salvage(&e, err); err != nil {
				return err
			}
		}
		if err := d.take(&e); err != nil {
			return err
		}
		d.advance(n)
	}
}

// salvage reads an event that the decoder refused, and returns its length.
func (d *document) salvage(e *event, cause error) (int, error) {
	at := 0
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](cause); ok {
		at = int(syntax.ByteOffset)
	}
	var text []byte
	if !ranOut(cause) {
		text = brokenEvent(&d.window, at)
	}
	switch {
	case text == nil && d.ended:
		return 0, d.cutOff()
	case ranOut(cause):
		return 0, fmt.Errorf("the event at %s is over %d MiB, the most that gpuwhy reads; record without record_shapes", d.place(0), maxValueBytes>>20)
	case text == nil || !e.salvage(&d.decoder, text):
		return 0, d.invalid(at)
	}
	if d.salvaged++; d.salvaged == 1 {
		d.firstSalvaged = d.place(at)
	}
	return len(text), nil
}
