package kineto

import "github.com/gpuwhy/gpuwhy/internal/trace"

const (
	// Threads past maxThreads share one number.
	maxThreads       = 1 << 16
	maxThreadIDBytes = 64
)

// threads numbers the pairs of pid and tid, which may be any text. A trace is of one process.
type threads struct {
	numbers map[string]int64
	key     []byte
}

func (t *threads) of(e *event) trace.Thread {
	clipped := func(id []byte) []byte { return id[:min(len(id), maxThreadIDBytes)] }
	t.key = append(append(append(t.key[:0], clipped(unquoted(e.pid))...), 0), clipped(unquoted(e.tid))...)
	number, known := t.numbers[string(t.key)]
	if !known && len(t.numbers) < maxThreads {
		if t.numbers == nil {
			t.numbers = map[string]int64{}
		}
		number = int64(len(t.numbers) + 1)
		t.numbers[string(t.key)] = number
	}
	return trace.Thread{ID: number}
}
