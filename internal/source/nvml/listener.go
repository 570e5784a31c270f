package nvml

import (
	"sync"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

// listener collects the XID events of one GPU. It has an event set to itself,
// as one lost GPU can make the wait on a shared set fail for all.
type listener struct {
	index       int
	handle      ml.Device
	set         ml.EventSet
	broken      bool // the set must be made anew
	unsupported bool

	mu    sync.Mutex // drain can outlive its poll
	codes []int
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
	for range maxXIDsPerPoll {
		event, ret := getOf("nvmlEventSetWait_v2", l.set.Wait, 0)
		if ret != ml.SUCCESS {
			l.unsupported = unsupported(ret)
			l.broken = l.broken || ret != ml.ERROR_TIMEOUT
			return
		}
		l.mu.Lock()
		if event.EventType == ml.EventTypeXidCriticalError && len(l.codes) < maxXIDsPerPoll {
			l.codes = append(l.codes, int(event.EventData))
		}
		l.mu.Unlock()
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

func (l *listener) take() []int {
	l.mu.Lock()
	defer l.mu.Unlock()
	codes := l.codes
	l.codes = nil
	return codes
}

func (l *listener) close() {
	if l.set != nil {
		invokeFree("nvmlEventSetFree", l.set.Free)
		l.set = nil
	}
}
