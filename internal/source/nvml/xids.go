package nvml

import (
	"maps"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// maxXIDsPerPoll bounds what a storm costs, for each GPU and each of the two channels.
	maxXIDsPerPoll = 256
	// pairingWindow is how long one channel's XID waits for the same report from the other.
	pairingWindow = 5 * time.Second
)

// Storm reports whether a poll's XIDs of one GPU reach the bound, so that more may have been left out.
func Storm(xids []gpu.XID) bool { return len(xids) >= maxXIDsPerPoll }

// xidMerger counts an XID once though NVML and the kernel log both report it.
// Neither gives an id, so reports of the same code pair off.
type xidMerger struct{ unpaired map[int]surplus }

type surplus struct {
	count int // positive where NVML is ahead, negative where the kernel log is
	at    time.Time
}

func (l *xidMerger) merge(now time.Time, fromNVML, fromKernel []int) []gpu.XID {
	if l.unpaired == nil {
		l.unpaired = map[int]surplus{}
	}
	var xids []gpu.XID
	add := func(codes []int, side int) {
		for _, code := range codes {
			waiting := l.unpaired[code].count
			if waiting*side >= 0 {
				xids = append(xids, gpu.XID{Time: now, Code: code})
			}
			l.unpaired[code] = surplus{waiting + side, now}
		}
	}
	add(fromNVML, 1)
	add(fromKernel, -1)
	// Only now, so that a duplicate in the next poll is paired however far apart polls are.
	maps.DeleteFunc(l.unpaired, func(_ int, s surplus) bool { return s.count == 0 || now.Sub(s.at).Abs() >= pairingWindow })
	return xids
}
