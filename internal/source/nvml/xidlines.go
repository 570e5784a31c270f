package nvml

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	xidOffTheBus      = 79
	xidRecoveryAction = 154
)

var (
	xidLine       = regexp.MustCompile(`NVRM: Xid \((?:PCI:)?([0-9a-fA-F:.]+)[^)]*\): (\d{1,6}),(.*)`)
	offTheBusLine = regexp.MustCompile(`NVRM: (?:The NVIDIA )?GPU (?:at )?(?:PCI:)?([0-9a-fA-F:.]+).*fallen off the bus`)
	fatalWord     = regexp.MustCompile(`[ ,]Fatal\b`)
	asksForReset  = regexp.MustCompile(`to 0x\w+ \([^)]*(?:Reset|Reboot)`)
	// The time since boot: /dev/kmsg's in microseconds, or dmesg's in seconds.
	bootStamp = regexp.MustCompile(`^\d+,\d+,(\d+),|\[ *(\d+\.\d{6})\]`)
)

type pciAddress struct{ domain, bus, device uint32 }

func (a pciAddress) busID() string { return fmt.Sprintf("%08X:%02X:%02X.0", a.domain, a.bus, a.device) }

// loggedXID is what one line of the kernel log says.
type loggedXID struct {
	gpu.XID
	busID string
	// unnumbered marks a line that tells of the fault with no XID.
	unnumbered bool
	sinceBoot  time.Duration // 0 if the line has no stamp
}

func parseXIDLine(line []byte) (logged loggedXID, ok bool) {
	if !bytes.Contains(line, []byte("NVRM: ")) {
		return logged, false
	}
	match := xidLine.FindSubmatch(line)
	if match != nil {
		logged.Code, _ = strconv.Atoi(string(match[2])) // at most six digits
		logged.Fatal = fatalWord.Match(match[3]) || logged.Code == xidRecoveryAction && asksForReset.Match(match[3])
	} else if match = offTheBusLine.FindSubmatch(line); match != nil {
		logged.Code, logged.unnumbered = xidOffTheBus, true
	} else {
		return logged, false
	}
	if stamp := bootStamp.FindSubmatch(line); stamp != nil {
		text := string(stamp[2]) + "s"
		if len(stamp[1]) > 0 {
			text = string(stamp[1]) + "us"
		}
		logged.sinceBoot, _ = time.ParseDuration(text) // too long a time is none
	}
	var address pciAddress
	_, err := fmt.Sscanf(string(match[1]), "%x:%x:%x", &address.domain, &address.bus, &address.device)
	logged.busID = address.busID()
	return logged, err == nil
}

// keepLatest keeps one XID of each code. A harmless one does not replace a fatal one,
// except where it says that the driver no longer asks for a reset.
func keepLatest(xids []gpu.XID, xid gpu.XID) []gpu.XID {
	for i, old := range xids {
		if old.Code == xid.Code {
			if xid.Fatal || !old.Fatal || xid.Code == xidRecoveryAction {
				xids[i] = xid
			}
			return xids
		}
	}
	return keepXID(xids, xid)
}

func byTime(a, b gpu.XID) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Code, b.Code)) }
