package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Time holds the seconds of each use, over all the time that was watched.
type Time struct {
	Free      float64 `json:"free"`
	Held      float64 `json:"held"`
	Waiting   float64 `json:"waiting"`
	Copying   float64 `json:"copying"`
	Peers     float64 `json:"peers"`
	Throttled float64 `json:"throttled"`
	Working   float64 `json:"working"`
	Broken    float64 `json:"broken"`
	Unseen    float64 `json:"unseen"`
}

func newTime(a diagnose.Account) *Time {
	of := func(use diagnose.Use) float64 { return seconds(a, use) }
	return &Time{
		Free: of(diagnose.Free), Held: of(diagnose.Held),
		Waiting: of(diagnose.Waiting), Copying: of(diagnose.Copying), Peers: of(diagnose.Peers),
		Throttled: of(diagnose.Throttled), Working: of(diagnose.Working),
		Broken: of(diagnose.Broken), Unseen: of(diagnose.Unseen),
	}
}

// seconds keeps microseconds, since a whole trace can be over in milliseconds.
func seconds(a diagnose.Account, use diagnose.Use) float64 { return round(a[use], 6) }

// quotedShare is the only form in which a report gives a use of the job's time. The judge's texts use it too.
func quotedShare(a diagnose.Account, use diagnose.Use) string {
	return fmt.Sprintf("%.0f%%", 100*a.Share(use))
}

// usesToTell returns the uses, the largest first, without those that would read as 0.
func usesToTell(a diagnose.Account) []diagnose.Use {
	uses := slices.DeleteFunc(slices.Clone(diagnose.Uses[:]), func(use diagnose.Use) bool {
		return seconds(a, use) <= 0 || (use.InJob() && quotedShare(a, use) == "0%")
	})
	slices.SortStableFunc(uses, func(x, y diagnose.Use) int { return cmp.Compare(a[y], a[x]) })
	return uses
}

// accountText gives a job's uses as shares and the others as durations, so that no share has two bases.
func accountText(a diagnose.Account) string {
	var inJob, outside []string
	for _, use := range usesToTell(a) {
		if use.InJob() {
			inJob = append(inJob, use.String()+" "+quotedShare(a, use))
		} else {
			outside = append(outside, use.String()+" "+Brief(a[use]))
		}
	}
	if len(inJob) == 0 {
		return filled("No job was seen: %s.", strings.Join(outside, ", "))
	}
	if len(inJob) == 1 && a[diagnose.Working] == a.Job() && 4*a.Job() < a[diagnose.Held]+a[diagnose.Free] {
		return "Kernels ran " + Brief(a.Job()) + " in all. Otherwise: " + strings.Join(outside, ", ") + "."
	}
	return "The job ran " + Brief(a.Job()) + ": " + strings.Join(inJob, ", ") + "." +
		filled(" Outside it: %s.", strings.Join(outside, ", "))
}

// waitsFor has the uses that add up to Cost.Waiting, and what the GPU waits for if not for its host.
var waitsFor = map[diagnose.Use]string{diagnose.Waiting: "", diagnose.Copying: " for copies", diagnose.Peers: " for other GPUs"}

// A smaller cost is not worth a mention.
const leastCost = 0.01

func costText(c diagnose.Cost, a diagnose.Account) string {
	var parts []string
	if c.Waiting != nil && *c.Waiting >= leastCost {
		parts = append(parts, waitingText(*c.Waiting, a))
	}
	for _, clock := range []struct {
		share  *float64
		lostTo string
	}{{c.ClockToPower, "the power cap"}, {c.ClockToHeat, "heat"}, {c.ClockToOther, "a slowdown"}} {
		if clock.share != nil && *clock.share >= leastCost {
			parts = append(parts, fmt.Sprintf("about %.0f%% of the clock to %s", 100**clock.share, clock.lostTo))
		}
	}
	return strings.Join(parts, "; ")
}

// waitingText quotes each of the account's waits, as their sum would read as a second figure for waiting.
func waitingText(sum float64, a diagnose.Account) string {
	waits := slices.DeleteFunc(usesToTell(a), func(use diagnose.Use) bool {
		_, isWait := waitsFor[use]
		return !isWait
	})
	switch len(waits) {
	case 0:
		return fmt.Sprintf("about %.0f%% of the time to waiting", 100*sum)
	case 1:
		return "about " + quotedShare(a, waits[0]) + " of the time to waiting" + waitsFor[waits[0]]
	}
	text := "about " + quotedShare(a, waits[0]) + " of the time to " + waits[0].String()
	for _, use := range waits[1:] {
		text += ", " + quotedShare(a, use) + " to " + use.String()
	}
	return text
}
