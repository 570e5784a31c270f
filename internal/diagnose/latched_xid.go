package diagnose

import (
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// latchedXID follows a source that shows no failed polls and no recovery action, but only the code of the latest XID,
// which stays until that source restarts. A GPU counts as broken from a grave one until it works again.
type latchedXID struct {
	code, workedSince int
	power             float64
}

// NeedsReset reports whether a GPU is of no use after an XID, until it or its machine is restarted.
func NeedsReset(xid int) bool { return kindOfXID(xid).remedy >= reset }

// apply returns an error for a GPU that is lost.
func (l *latchedXID) apply(code int, s *gpu.Sample) error {
	power := s.Value(gpu.Power)
	// The readings of a lost GPU may stand still at those of its last work.
	works := kernelBusy(s) >= steadyJob && code == l.code && known(power+l.power) && power != l.power
	if code != l.code {
		l.code, l.workedSince = code, 0
	}
	if l.power = power; works {
		l.workedSince++
	}
	switch {
	case code == 0 || works || l.workedSince >= fewestSamples || !NeedsReset(code):
		return nil
	case kindOfXID(code).remedy == reboot || s.Empty():
		return fmt.Errorf("it is lost since XID %d: %s", code, XIDMeaning(code))
	}
	s.Set(gpu.RecoveryAction, 1)
	return nil
}
