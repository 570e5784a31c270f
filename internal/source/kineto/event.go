package kineto

// event holds the values of an event that are of use, as they are written. They last until the next event is read.
type event struct {
	phase, category, name, pid, tid, ts, dur []byte
	device, correlation, bytes, grid         []byte // of its args
}

func (e *event) field(key []byte) *[]byte {
	switch string(key) {
	case "ph":
		return &e.phase
	case "cat":
		return &e.category
	case "name":
		return &e.name
	case "pid":
		return &e.pid
	case "tid":
		return &e.tid
	case "ts":
		return &e.ts
	case "dur":
		return &e.dur
	}
	return nil
}

func (e *event) argument(key []byte) *[]byte {
	switch string(key) {
	case "device":
		return &e.device
	case "correlation":
		return &e.correlation
	case "bytes":
		return &e.bytes
	case "grid":
		return &e.grid
	}
	return nil
}

func (e *event) read(d *decoder) error {
	*e = event{}
	return d.object(func(key []byte) error {
		if string(key) != "args" || (e.category != nil && !categoryOf(e.category).hasArguments()) || d.PeekKind() != '{' {
			return d.into(e.field(key))
		}
		return d.object(func(key []byte) error { return d.into(e.argument(key)) })
	})
}

// isSpan tells an event with a duration from flows, instants and the names of threads.
func (e *event) isSpan() bool { return string(e.phase) == `"X"` }
