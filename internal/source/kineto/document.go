package kineto

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	// maxBytesBeforeEvents keeps a large file of other JSON from being read to its end.
	maxBytesBeforeEvents = 256 << 20
	// maxSeeks bounds the searches for a key, as each may be followed by a long value that is read in vain.
	maxSeeks = 100
)

// document walks a trace's outer object and its list of events. The values in them are the decoder's to read.
type document struct {
	window
	decoder decoder
	take    func(*event) error

	metadata
	// hasSchema says that a key of Kineto's was seen.
	hasSchema, hasEvents, isList bool
	// salvaged counts the invalid events, and firstSalvaged is the place of the first.
	salvaged      int
	firstSalvaged string
	notes         []string
}

func (d *document) read() error {
	var err error
	switch c, _ := d.next(); c {
	case '[': // as PyTorch wrote it until 2021
		d.isList, err = true, d.readList()
	case '{':
		err = d.readMembers()
	}
	if _, follows := d.next(); err == nil && follows && d.hasEvents {
		err = d.secondTrace()
	}
	return err
}

// readList leaves alone a list of anything but objects.
func (d *document) readList() error {
	d.advance(1)
	if c, _ := d.next(); c != '{' {
		return nil
	}
	return d.readEvents()
}

func (d *document) readMembers() error {
	d.advance(1)
	// After a value that is invalid or too long, there is no telling how deep a key lies.
	lost, seeks, sought := false, 0, slices.Clone(usedKeys)
	for !d.isExecutionTrace && (d.hasEvents || d.offset() < maxBytesBeforeEvents) {
		if lost {
			if seeks++; seeks > maxSeeks {
				return d.invalid(0)
			}
			if !d.seekKey(sought) {
				d.advance(len(d.unread()))
				return nil
			}
		}
		c, ok := d.next()
		if !ok {
			return d.endsOutsideEvents()
		}
		if c == '}' {
			d.advance(1)
			return nil
		}
		key, err := d.readKey()
		if c, _ := d.next(); err == nil && key == "traceEvents" && c == '[' {
			d.advance(1)
			if err := d.readEvents(); err != nil {
				return err
			}
			continue
		}
		if err == nil {
			sought = slices.DeleteFunc(sought, func(quoted string) bool { return quoted == `"`+key+`"` && key != "traceEvents" })
			err = d.readValue(func(values *decoder) error { return d.metadata.read(values, key) })
		}
		switch {
		case err == nil:
			continue
		case ranOut(err) && d.ended:
			return d.endsOutsideEvents()
		case !ranOut(err) && !lost:
			d.notes = append(d.notes, "The trace is invalid JSON near "+d.place(0)+", outside its events. That value is left out.")
		}
		lost = true
		d.advance(min(1, len(d.unread())))
	}
	return nil
}

func (d *document) seekKey(keys []string) bool {
	if d.hasEvents {
		return d.seek(d.limit, keys...)
	}
	return d.seek(maxBytesBeforeEvents, keys...)
}

func (d *document) readValue(read func(*decoder) error) error {
	n, err := d.decoder.decode(&d.window, read)
	if err == nil {
		d.advance(n)
	}
	return err
}

var errNoKey = errors.New("not a key")

// readKey takes a key and its colon.
func (d *document) readKey() (key string, err error) {
	err = d.readValue(func(values *decoder) error {
		value, err := values.ReadValue()
		key = string(unquoted(value))
		return err
	})
	if err != nil {
		return "", err
	}
	switch c, ok := d.next(); {
	case !ok:
		return "", io.ErrUnexpectedEOF
	case c != ':':
		return "", errNoKey
	}
	d.advance(1)
	d.hasSchema = d.hasSchema || key == "schemaVersion" || key == "deviceProperties"
	return key, nil
}

// endsOutsideEvents lets a file pass that lacks only what follows its events.
func (d *document) endsOutsideEvents() error {
	d.advance(len(d.unread()))
	if !d.hasEvents && d.hasSchema {
		return d.cutOff()
	}
	d.notes = append(d.notes, "The trace is cut off at "+d.place(0)+". Its events are whole, but the GPU's name, the rank or the date may be missing.")
	return nil
}

func (d *document) invalid(at int) error {
	return fmt.Errorf("it is invalid JSON at %s, where it reads %.40q; events may be lost there, so copy or export it again", d.place(at), d.unread()[at:])
}

// cutOff gives no partial answer: a trace is not in order of time, so the kernels that are lost would pass for gaps.
func (d *document) cutOff() error {
	return fmt.Errorf("it is cut off at %s, and the kernels that are lost would pass for gaps; "+
		"wait until PyTorch has written it, or copy it whole", d.place(len(d.unread())))
}

func (d *document) secondTrace() error {
	return fmt.Errorf("more follows the trace at %s; give each trace as a file of its own", d.place(0))
}
