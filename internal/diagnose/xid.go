package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

type remedy uint8

const (
	watch remedy = iota
	debugJob
	restartJob
	reset
	reboot
	checkCables
)

type xidKind struct {
	meaning string
	remedy  remedy
}

// xidKinds follows NVIDIA's Xid catalog.
var xidKinds = map[int]xidKind{
	13: {"an engine exception, such as an access out of range", debugJob},
	31: {"a page fault on an illegal address", debugJob},
	32: {"a bad command stream", debugJob},
	43: {"a job stopped after its own fault", debugJob},
	45: {"clean-up after a kill or an earlier error", debugJob},
	48: {"a double-bit memory error", reset},
	54: {"auxiliary power is missing", checkCables},
	62: {"an internal microcontroller halted", reset},
	63: {"a bad memory row or page was recorded", watch},
	64: {"a bad memory row or page could not be recorded", reset},
	69: {"an engine class error", debugJob},
	74: {"an NVLink error", reset},
	79: {"the GPU fell off the bus", reboot},
	92: {"a high rate of single-bit memory errors", watch},
	94: {"a memory error, contained to one job", restartJob},
	95: {"a memory error that was not contained", reset},

	109: {"a context switch timed out", reset},
	119: {"the GPU's firmware did not answer", reset},
	120: {"an error in the GPU's firmware", reset},
	140: {"an unrecovered memory error", reset},
	154: {"the driver changed its recovery advice", watch},
}

func kindOfXID(code int) xidKind {
	if kind, ok := xidKinds[code]; ok {
		return kind
	}
	if code >= 144 && code <= 150 {
		return xidKind{"an NVLink error", watch}
	}
	return xidKind{"an error that gpuwhy has no entry for", watch}
}

// XIDMeaning says in a few words what an XID stands for.
func XIDMeaning(code int) string { return kindOfXID(code).meaning }

// FindingXID is the name of the finding for XID events.
const FindingXID = "xid"

// ExplainXID says what an XID means and what to do. A job's own bug costs the
// GPU no health.
func ExplainXID(device gpu.Device, code int) Finding {
	c, kind := &card{Device: device}, kindOfXID(code)
	detail, title := fmt.Sprintf("XID %d: %s.", code, kind.meaning), fmt.Sprintf("Act on XID %d", code)
	switch kind.remedy {
	case debugJob:
		return fault(FindingXID, Info, 0, detail, title, "This is usually the job's own bug: run it under compute-sanitizer",
			"Suspect the GPU only if the error follows this card from job to job")
	case restartJob:
		return fault(FindingXID, Warning, 25, detail, title, "Restart the job that it hit; reset the GPU when convenient (gpuwhy release comes first)")
	case reset:
		return fault(FindingXID, Critical, 60, detail, title, resetAction(c), "If it comes back, send the vendor the output of nvidia-bug-report.sh")
	case reboot:
		return fault(FindingXID, Critical, 100, detail, title, "Drain the node and restart the machine", "If it comes back, check the card's seating and power")
	case checkCables:
		return fault(FindingXID, Critical, 55, detail, title, "Check the card's power cables")
	}
	return fault(FindingXID, Warning, 10, detail, title, "Read the kernel's line for it: dmesg | grep Xid")
}

// xidFinding sums up recent XIDs under the worst of them.
func xidFinding(device gpu.Device, lastSeen map[int]time.Time) []Finding {
	if len(lastSeen) == 0 {
		return nil
	}
	var worst Finding
	for i, code := range slices.Sorted(maps.Keys(lastSeen)) {
		if f := ExplainXID(device, code); i == 0 || f.points > worst.points {
			worst = f
		}
	}
	if len(lastSeen) > 1 {
		worst.Detail += fmt.Sprintf(" It is the worst of %d recent kinds.", len(lastSeen))
	}
	return []Finding{worst}
}
