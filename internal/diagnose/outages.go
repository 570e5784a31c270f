package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// FindingUnreadable is the name of the finding for a GPU that gives no readings now.
const FindingUnreadable = "unreadable"

const (
	// A GPU for which the driver gives an error in this many samples on end is unreadable.
	failuresToUnreadable = 3
	// A sound driver can hold up every call for a dozen seconds.
	longestPause = 20
)

var errNoReadings = errors.New("it gave no readings")

// outageLog follows the times in which a GPU gives no readings.
type outageLog struct {
	everRead bool
	// isReport: nothing waits on the finding, so one word of the driver's is enough.
	isReport bool
	// Of the row of failures that the latest sample is in.
	failures int
	seconds  float64
	cause    error

	// Of those that made the GPU unreadable, and ended.
	ended        int
	endedSeconds float64
	endedCause   error
}

func (l *outageLog) fail(err error, step float64) {
	l.failures, l.seconds = l.failures+1, l.seconds+firstKnown(step, 0)
	// An error says more than the silence that follows it.
	if l.failures == 1 || !errors.Is(err, gpu.ErrNoAnswer) {
		l.cause = cmp.Or(err, errNoReadings)
	}
}

// read ends a row of failures, and reports whether the GPU had been unreadable.
func (l *outageLog) read() (cameBack bool) {
	if cameBack = l.unreadable(); cameBack {
		l.ended, l.endedSeconds, l.endedCause = l.ended+1, l.endedSeconds+l.seconds, l.cause
	}
	l.failures, l.seconds, l.everRead = 0, 0, true
	return cameBack
}

var (
	lossWords   = regexp.MustCompile(`(?i)\blost\b|off the bus|device handle|No devices|no GPUs`)
	driverWords = regexp.MustCompile(`(?i)mismatch|differ in version|communicate with|not loaded`)
)

// end takes the driver's last word for final, as nvidia-smi exits on it.
func (l *outageLog) end() {
	if l.failures > 0 && !errors.Is(l.cause, errNoReadings) && !errors.Is(l.cause, gpu.ErrNoAnswer) {
		l.failures = max(l.failures, failuresToUnreadable)
	}
}

func (l *outageLog) unreadable() bool {
	switch {
	case l.failures == 0:
		return false
	case errors.Is(l.cause, gpu.ErrNoAnswer):
		return l.seconds >= longestPause && l.failures > 1
	case l.isReport && lossWords.MatchString(l.cause.Error()):
		return true
	}
	return l.failures >= failuresToUnreadable || !l.everRead || (l.failures > 1 && l.seconds >= longestPause)
}

func sentence(err error) string { return strings.TrimRight(err.Error(), ". ") + "." }

func (l *outageLog) detail(live bool, watched float64) string {
	detail := "The GPU cannot be read: " + sentence(l.cause)
	if !live && l.everRead {
		detail += fmt.Sprintf(" It went after %s, and was gone for the last %s.", Brief(duration(max(0, watched-l.seconds))), Brief(duration(l.seconds)))
	}
	return detail
}

func (l *outageLog) findings(c *card, live bool, watched float64) (found []Finding) {
	const findXID = "Look for its XID: dmesg | grep Xid"
	switch {
	case l.unreadable():
		actions := []string{findXID, resetAction(c), "If that fails, restart the machine"}
		if driverWords.MatchString(l.cause.Error()) {
			actions = []string{"The driver was upgraded or unloaded, and the card is most likely sound: reload the kernel modules, or restart the machine"}
		} else if lossWords.MatchString(l.cause.Error()) {
			actions = []string{findXID, "Drain the node and restart the machine: a GPU that is off the bus cannot be reset"}
		}
		return []Finding{fault(FindingUnreadable, Critical, 100, l.detail(live, watched), "Get the GPU back", actions...)}
	case !live && l.failures > 0 && (l.seconds >= failuresToUnreadable || !l.everRead):
		found = append(found, fault("no_answer", Warning, 15, "At the end the GPU gave no readings: "+sentence(l.cause)+" A sound driver can pause for some seconds.",
			"Look again", fmt.Sprintf("Watch it for %d s or more: a GPU that stays silent so long has hung", longestPause+10)))
	}
	// A live GPU's findings are about now, so that an alert ends with its cause. Its account keeps the time.
	if live || l.ended == 0 {
		return found
	}
	return append(found, fault("outage", Warning, 20,
		fmt.Sprintf("The GPU was lost for %s of %s, and came back. The error was: %s", Brief(duration(l.endedSeconds)), Brief(duration(watched)), sentence(l.endedCause)),
		"Find why the GPU was lost", findXID, "Check the jobs that ran on it: they lost their contexts"))
}
