package kineto

import (
	"bytes"
	"regexp"
)

var eventsStart = regexp.MustCompile(`"traceEvents"\s*:\s*\[`)

// LooksLike tells a trace by the start of its file, unless other values fill that start.
// It also takes an execution trace, which is often invalid JSON, so that Read can name it.
func LooksLike(head []byte) bool {
	var d decoder
	found := false
	err := d.start(head).object(func(key []byte) error {
		value, err := d.ReadValue()
		found = found || string(key) == "traceEvents" || string(key) == "deviceProperties" || (string(key) == "schema" && isExecutionSchema(value))
		return err
	})
	invalidBeforeEvents := err != nil && !ranOut(err) && bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) && eventsStart.Match(head)
	return found || invalidBeforeEvents
}

// IsJSON reports whether the start of a file is one JSON object or list, or the start of one.
// A log that begins with a line of JSON is not.
func IsJSON(head []byte) bool {
	var d decoder
	if kind := d.start(head).PeekKind(); kind != '{' && kind != '[' {
		return false
	}
	_, err := d.ReadValue()
	return ranOut(err) || (err == nil && isBlank(head[d.InputOffset():]))
}

func isExecutionSchema(value []byte) bool { return bytes.Contains(value, []byte("chakra")) }

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }
