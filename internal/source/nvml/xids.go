package nvml

import (
	"maps"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// maxXIDsPerPoll bounds what a storm costs, for each GPU and each of the two channels.
	maxXIDsPerPoll = 256
	// maxCodes is more than the driver has.
	maxCodes = 512
	// pairingWindow is how long one channel's XID waits for the same report from the other.
	pairingWindow = 5 * time.Second
)

// Storm reports whether a poll's XIDs of one GPU reach the bound, so that more may have been left out.
func Storm(xids []gpu.XID) bool { return len(xids) >= maxXIDsPerPoll }

// keepXID drops repeats once the list is at its bound, but never the first of a code, nor its first fatal one.
func keepXID(xids []gpu.XID, xid gpu.XID) []gpu.XID {
	repeats := func(old gpu.XID) bool { return old.Code == xid.Code && old.Fatal == xid.Fatal }
	if len(xids) >= maxXIDsPerPoll+maxCodes || Storm(xids) && slices.ContainsFunc(xids, repeats) {
		return xids
	}
	return append(xids, xid)
}

// xidMerger counts an XID once though NVML and the kernel log both report it.
// Neither gives an id, so reports of the same code pair off.
type xidMerger struct{ unpaired map[int]surplus }

type surplus struct {
	count int // positive where NVML is ahead, negative where the kernel log is
	at    time.Time
}

func (l *xidMerger) merge(now time.Time, fromNVML, fromKernel []gpu.XID) []gpu.XID {
	if l.unpaired == nil {
		l.unpaired = map[int]surplus{}
	}
	var xids []gpu.XID
	add := func(reports []gpu.XID, side int) {
		for _, xid := range reports {
			xid.Time = now
			waiting := l.unpaired[xid.Code].count
			l.unpaired[xid.Code] = surplus{waiting + side, now}
			if waiting*side >= 0 {
				xids = append(xids, xid)
			} else if xid.Fatal {
				xids = markFatal(xids, xid)
			}
		}
	}
	add(fromNVML, 1)
	add(fromKernel, -1)
	// Only now, so that a duplicate in the next poll is paired however far apart polls are.
	maps.DeleteFunc(l.unpaired, func(_ int, s surplus) bool { return s.count == 0 || now.Sub(s.at).Abs() >= pairingWindow })
	return xids
}

// markFatal gives the kernel's word to NVML's report of the same XID. If an earlier poll
// has delivered that, the XID counts twice, which is better than to lose the word.
func markFatal(xids []gpu.XID, fatal gpu.XID) []gpu.XID {
	twin := slices.IndexFunc(xids, func(xid gpu.XID) bool { return xid.Code == fatal.Code && !xid.Fatal })
	if twin < 0 {
		return append(xids, fatal)
	}
	xids[twin].Fatal = true
	return xids
}
