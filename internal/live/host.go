package live

import (
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/host"
)

// Host adds the host's readings to NVML's rounds. A nil one adds none.
type Host struct {
	host.Options
	// OnlyWhileWaiting spares the jobs that lose no time.
	OnlyWhileWaiting bool

	reader *host.Reader
	// waitedAt holds when each GPU last lost time to waiting, by its id.
	waitedAt map[string]time.Time
}

const (
	// A GPU that waits for this share of its job's time is near to getting that for its verdict.
	notableWait = 0.15
	// The host is read for this long after, since waits come and go.
	lingers = time.Minute
)

func (h *Host) read(now time.Time, round []gpu.Observation) {
	if h == nil {
		return
	}
	if h.reader == nil {
		reader, err := host.NewReader(h.Options)
		if err != nil { // gpuwhy doctor says so
			return
		}
		h.reader = reader
	}
	h.reader.Read(now, round, func(o *gpu.Observation) bool {
		return !h.OnlyWhileWaiting || now.Sub(h.waitedAt[o.Device.ID()]) < lingers
	})
}

func (h *Host) follow(gpus []monitor.GPU) {
	if h == nil || !h.OnlyWhileWaiting {
		return
	}
	waitedAt := make(map[string]time.Time, len(h.waitedAt))
	for i := range gpus {
		g := &gpus[i]
		if id := g.Device.ID(); g.Diagnosis.Time.Share(diagnose.Waiting) >= notableWait {
			waitedAt[id] = g.Sample.Time
		} else if at, waited := h.waitedAt[id]; waited && g.Sample.Time.Sub(at) < lingers {
			waitedAt[id] = at
		}
	}
	h.waitedAt = waitedAt
}
