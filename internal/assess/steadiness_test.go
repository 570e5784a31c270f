package assess

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

func TestAnAnswerIsSteadyOnceItsVerdictAndSharesHaveHeld(t *testing.T) {
	judged := func(verdict diagnose.Verdict, account diagnose.Account) (a diagnose.Assessment) {
		a.Verdict, a.Time = verdict, account
		return a
	}
	for name, c := range map[string]struct {
		after func(seconds float64) diagnose.Assessment
		ends  time.Duration
	}{
		"free": {func(s float64) diagnose.Assessment { return judged(diagnose.Idle, diagnose.Account{diagnose.Free: s}) }, 4 * time.Second},
		"held": {func(s float64) diagnose.Assessment { return judged(diagnose.Idle, diagnose.Account{diagnose.Held: s}) }, 11 * time.Second},
		"a new verdict": {func(s float64) diagnose.Assessment {
			if s < 8 {
				return judged(diagnose.ComputeBound, diagnose.Account{diagnose.Working: s})
			}
			return judged(diagnose.MemoryBandwidthBound, diagnose.Account{diagnose.Working: s})
		}, 18 * time.Second},
		"a share that grows": {func(s float64) diagnose.Assessment {
			return judged(diagnose.DataStarved, diagnose.Account{diagnose.Working: min(s, 8), diagnose.Waiting: max(0, s-8)})
		}, LongestLook},
	} {
		var steadiness Steadiness
		elapsed := time.Second
		for elapsed < LongestLook && !steadiness.Take(elapsed, map[string]diagnose.Assessment{"gpu": c.after(elapsed.Seconds())}) {
			elapsed += time.Second
		}
		assert.Equal(t, c.ends, elapsed, name)
	}
}
