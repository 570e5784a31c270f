package kineto

import (
	"bytes"
	"regexp"
)

// Kineto prints its JSON without escaping it. So names and stacks hold quotes, backslashes and line breaks,
// and figures read N/A or inf. The layout around them is sound, and that is enough to find the values.

var (
	// An event's brace is followed by the next event, or by the end of the list.
	eventEnd = regexp.MustCompile(`\}\s*(?:,\s*\{\s*"|\]\s*(?:,\s*"|\}|$))`)
	// A name runs to the next key.
	nameEnd = regexp.MustCompile(`",\s*"\w+":`)
)

// brokenEvent returns the text of the invalid event at the window's start, which ends after its fault. It is nil if there is no end.
func brokenEvent(w *window, fault int) []byte {
	for {
		end := eventEnd.FindIndex(w.unread()[fault:])
		if end != nil && (fault+end[1] < len(w.unread()) || w.ended) {
			return w.unread()[:fault+end[0]+1]
		}
		if !w.more() {
			return nil
		}
	}
}

// salvage picks the values out of an invalid event. It is false where the damage is of another
// kind, since a stretch that is lost may have held kernels, and would pass for a gap.
func (e *event) salvage(d *decoder, text []byte) bool {
	if text[0] != '{' || bytes.Count(text, []byte(`"ph":`)) != 1 || bytes.IndexByte(text, 0) >= 0 {
		return false
	}
	*e = event{}
	valueAfter := func(key string) []byte {
		_, rest, _ := bytes.Cut(text, []byte(`"`+key+`":`))
		return bytes.TrimSpace(rest)
	}
	take := func(key string, field *[]byte) {
		if rest := valueAfter(key); len(rest) > 0 {
			*field, _ = d.start(rest).ReadValue() // an invalid one stays absent
		}
	}
	for _, key := range []string{"ph", "cat", "name", "pid", "tid", "ts", "dur"} {
		take(key, e.field([]byte(key)))
	}
	if categoryOf(e.category).hasArguments() {
		for _, key := range []string{"device", "correlation", "bytes", "grid"} {
			take(key, e.argument([]byte(key)))
		}
	}
	name := valueAfter("name")
	if end := nameEnd.FindIndex(name); end != nil && end[0] > 0 && name[0] == '"' {
		e.name = name[:end[0]+1]
	}
	return e.phase != nil && (!e.isSpan() || (e.category != nil && e.name != nil && e.ts != nil && e.dur != nil))
}
