package kineto

import (
	"encoding/json"

	"github.com/gpuwhy/gpuwhy/internal/trace"
)

// metadata is what a trace holds beside its events, before or after them.
type metadata struct {
	devices [trace.MaxGPUs]struct {
		ID       *int
		Name     string
		NumSms   int
		WarpSize int
	}
	// rank is nil outside a distributed job, and ranks is 0 where its size is not given.
	rank  *int
	ranks int
	host  string
	// baseTime is the Unix ns from which the events count, or 0.
	baseTime int64
	// isExecutionTrace marks the graph of operators that PyTorch can write beside a trace.
	isExecutionTrace bool
}

// usedKeys are the keys that are looked for once the JSON around them is lost.
var usedKeys = []string{`"traceEvents"`, `"deviceProperties"`, `"distributedInfo"`, `"baseTimeNanoseconds"`, `"host_name"`}

// maxRanks is far above any job's size.
const maxRanks = 1 << 24

// read takes the value of a key of the trace's object.
func (m *metadata) read(d *decoder, key string) error {
	if key == "distributedInfo" && d.PeekKind() == '{' {
		return m.readRank(d)
	}
	value, err := d.ReadValue()
	switch key {
	case "deviceProperties":
		_ = json.Unmarshal(value, &m.devices) // it fills what has the right type
	case "baseTimeNanoseconds":
		m.baseTime, _ = integer(value)
	case "host_name":
		if value.Kind() == '"' {
			m.host = string(textOf(value))
		}
	case "schema":
		m.isExecutionTrace = isExecutionSchema(value)
	}
	return err
}

// readRank goes key by key, as the list of a large job's groups that follows may be too long to read.
func (m *metadata) readRank(d *decoder) error {
	return d.object(func(key []byte) error {
		value, err := d.ReadValue()
		switch n, ok := integer(value); {
		case !ok || n > maxRanks:
		case string(key) == "rank":
			m.rank = new(int(n))
		case string(key) == "world_size":
			m.ranks = int(n)
		}
		return err
	})
}

// device returns the name and the number of SMs of a GPU, where they are given.
func (m *metadata) device(index int) (name string, sms int) {
	for _, d := range &m.devices {
		if d.ID != nil && *d.ID == index {
			return d.Name, min(max(0, d.NumSms), 1<<16)
		}
	}
	return "", 0
}
