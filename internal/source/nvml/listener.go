package nvml

import (
	"sync"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// maxEventsPerPoll is far more than a poll delivers, so that a storm does not delay the XID behind it.
const maxEventsPerPoll = 1 << 14

// listener collects the XID events of one GPU. It has an event set to itself,
// as one lost GPU can make the wait on a shared set fail for all.
type listener struct {
	index       int
	handle      ml.Device
	set         ml.EventSet
	broken      bool // the set must be made anew
	unsupported bool

	mu   sync.Mutex // drain can outlive its poll
	xids []gpu.XID
	// repeats counts, by code, the events of a storm that wait for a later poll.
	repeats map[int]int
}

func (l *listener) drain(rediscover bool) {
	if l.set != nil {
		l.collect()
	}
	if !l.unsupported && (l.set == nil || l.broken || rediscover) && l.register() {
		l.collect()
	}
}

func (l *listener) collect() {
	for range maxEventsPerPoll {
		event, ret := getOf("nvmlEventSetWait_v2", l.set.Wait, 0)
		if ret != ml.SUCCESS {
			l.unsupported = unsupported(ret)
			l.broken = l.broken || ret != ml.ERROR_TIMEOUT
			return
		}
		l.mu.Lock()
		if event.EventType == ml.EventTypeXidCriticalError {
			l.keep(int(event.EventData))
		}
		l.mu.Unlock()
	}
}

func (l *listener) keep(code int) {
	before := len(l.xids)
	l.xids = keepXID(l.xids, gpu.XID{Code: code})
	if len(l.xids) == before && len(l.repeats) < maxCodes {
		l.repeats[code] = min(l.repeats[code]+1, maxEventsPerPoll)
	}
}

// register reports whether it made a new set. The old one serves until then.
func (l *listener) register() bool {
	h, ret := library.handle(l.index)
	if ret != ml.SUCCESS {
		l.broken = true
		return false
	}
	if l.set != nil && !l.broken && h == l.handle {
		return false
	}
	set, ret := subscribe(h)
	l.unsupported = unsupported(ret)
	if ret != ml.SUCCESS {
		return false
	}
	l.close()
	l.handle, l.set, l.broken = h, set, false
	return true
}

func subscribe(h ml.Device) (ml.EventSet, ml.Return) {
	set, ret := get("nvmlEventSetCreate", library.api.EventSetCreate)
	if ret == ml.SUCCESS {
		ret = invoke("nvmlDeviceRegisterEvents", func() ml.Return { return h.RegisterEvents(ml.EventTypeXidCriticalError, set) })
		if ret != ml.SUCCESS {
			invokeFree("nvmlEventSetFree", set.Free)
		}
	}
	return set, ret
}

func (l *listener) take() []gpu.XID {
	l.mu.Lock()
	defer l.mu.Unlock()
	xids := l.xids
	l.xids = nil
	for code := range l.repeats {
		for ; l.repeats[code] > 0 && !Storm(l.xids); l.repeats[code]-- {
			l.xids = append(l.xids, gpu.XID{Code: code})
		}
	}
	return xids
}

func (l *listener) close() {
	if l.set != nil {
		invokeFree("nvmlEventSetFree", l.set.Free)
		l.set = nil
	}
}
