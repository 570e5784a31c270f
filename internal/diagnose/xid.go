package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func kindOfXID(code int) xidKind {
	for _, kind := range xidKinds {
		if slices.Contains(kind.codes, code) {
			return kind
		}
	}
	return xidKind{meaning: "an error that gpuwhy has no entry for", remedy: watch}
}

// XIDMeaning says in a few words what an XID stands for.
func XIDMeaning(code int) string { return kindOfXID(code).meaning }

// FindingXID is the name of the finding for XID events.
const FindingXID = "xid"

// ExplainXID says what an XID means and what to do. A job's own bug costs the GPU no health.
func ExplainXID(device gpu.Device, xid gpu.XID) Finding {
	c := new(card)
	c.identify(&device)
	return explainXID(c, xid)
}

func explainXID(c *card, xid gpu.XID) Finding {
	kind := kindOfXID(xid.Code)
	if xid.Fatal && kind.remedy < checkCables {
		kind.meaning, kind.remedy = kind.meaning+", which the kernel calls fatal", reset
	}
	finding := func(severity Severity, points int, actions ...string) Finding {
		return fault(FindingXID, severity, points, fmt.Sprintf("XID %d: %s.", xid.Code, kind.meaning), fmt.Sprintf("Act on XID %d", xid.Code), actions...)
	}
	const followsCard = "Suspect the GPU only if the error follows this card from job to job"
	switch kind.remedy {
	case ignore:
		return finding(Info, 0, "Nothing needs doing, unless it keeps coming")
	case debugJob:
		return finding(Info, 0, "This is usually the job's own bug: run it under compute-sanitizer", followsCard)
	case rerunJob:
		return finding(Info, 0, "Start the job that it hit again", followsCard)
	case restartJob:
		return finding(Warning, 25, "Restart the job that it hit; reset the GPU when convenient (gpuwhy release comes first)")
	case checkCables:
		return finding(Critical, 55, "Check the card's power cables")
	case reset:
		return finding(Critical, 60, resetAction(c), "If it comes back, send the vendor the output of nvidia-bug-report.sh")
	case restartVM:
		return finding(Critical, 60, "Restart the virtual machine")
	case reboot:
		return finding(Critical, 100, "Drain the node and restart the machine", "If it comes back, check the card's seating and power")
	default:
		return finding(Warning, 10, "Read the kernel's line for it: dmesg | grep Xid")
	}
}

const (
	// The driver has fewer kinds of XID than this.
	mostXIDs = 512
	// A GPU that has worked for this long after an XID has had its reset.
	freshXID = 24 * time.Hour
)

// xidLog holds the latest XID of each code: those that came while the GPU was watched, and those from before.
type xidLog struct{ watched, earlier map[int]gpu.XID }

// note forgets old XIDs on a live GPU. A recording counts one wherever it came, as it may be why the work ended.
func (l *xidLog) note(o *gpu.Observation, live bool) (changed bool) {
	before := len(l.watched)
	if live && before > 0 {
		maps.DeleteFunc(l.watched, func(_ int, xid gpu.XID) bool { return o.Sample.Time.Sub(xid.Time).Abs() > History })
	}
	for _, xid := range o.XIDs {
		into := &l.earlier
		if !xid.BeforeStart {
			into, xid.Time = &l.watched, o.Sample.Time
		}
		if *into == nil {
			*into = map[int]gpu.XID{}
		}
		// A milder line of the same code does not hide a fatal one.
		if kept, seen := (*into)[xid.Code]; (seen || len(*into) < mostXIDs) && (xid.Fatal || !kept.Fatal) {
			(*into)[xid.Code] = xid
		}
	}
	return len(o.XIDs) > 0 || len(l.watched) != before
}

func (l *xidLog) findings(c *card, now time.Time) (found []Finding) {
	if f, _, ok := worstXID(c, l.watched); ok {
		found = append(found, f)
	}
	f, xid, ok := worstXID(c, l.earlier)
	if !ok {
		return found
	}
	age := max(0, now.Sub(xid.Time))
	f.Name, f.Detail = "xid_since_boot", fmt.Sprintf("%s ago, before gpuwhy looked: %s", Brief(age), f.Detail)
	if f.Severity == Critical {
		f.advice.Actions = slices.Concat([]string{"If the GPU was reset since, nothing needs doing; otherwise:"}, f.advice.Actions)
	}
	if f.Severity == Critical && age < freshXID {
		f.Severity, f.points = Warning, 15
	} else {
		f.Severity, f.points = Info, 0
	}
	return append(found, f)
}

func worstXID(c *card, byCode map[int]gpu.XID) (worst Finding, xid gpu.XID, ok bool) {
	if len(byCode) == 0 {
		return worst, xid, false
	}
	codes := slices.Sorted(maps.Keys(byCode))
	for i, code := range codes {
		if f := explainXID(c, byCode[code]); i == 0 || f.points > worst.points {
			worst, xid = f, byCode[code]
		}
	}
	if len(codes) > 1 {
		worst.Detail += fmt.Sprintf(" It is the worst of %d recent kinds: %s.", len(codes), strings.ReplaceAll(strings.Trim(fmt.Sprint(codes[:min(8, len(codes))]), "[]"), " ", ", "))
	}
	return worst, xid, true
}
