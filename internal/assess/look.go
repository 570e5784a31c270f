package assess

import (
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// DefaultHead is about 16 MiB of live readings, or a quarter of an hour of eight GPUs.
const DefaultHead = 1 << 14

// Look judges live rounds as it would a log of them: it holds the first ones back, to preview them.
type Look struct {
	Window time.Duration
	// Head is the number of observations to hold back.
	Head int
	// Wanted, if set, chooses the GPUs. It is asked as late as can be, so it may learn from the head.
	Wanted func(gpu.Device) bool

	held  [][]gpu.Observation
	count int
	judge *diagnose.Judge
}

// Observe takes a round, which the caller must not change afterwards.
func (l *Look) Observe(round []gpu.Observation) {
	if l.judge != nil {
		l.give(round, l.judge.Observe)
		return
	}
	l.held, l.count = append(l.held, round), l.count+len(round)
	if l.count >= l.Head {
		l.judge, l.held = l.judgeHead(), nil
	}
}

// Result returns the assessments by the device's id. Within the head, the look may go on afterwards.
func (l *Look) Result() map[string]diagnose.Assessment {
	if l.judge != nil {
		return l.judge.Finish()
	}
	return l.judgeHead().Finish()
}

func (l *Look) judgeHead() *diagnose.Judge {
	judge := diagnose.NewJudge(diagnose.Options{Window: l.Window})
	for _, round := range l.held {
		l.give(round, judge.Preview)
	}
	for _, round := range l.held {
		l.give(round, judge.Observe)
	}
	return judge
}

func (l *Look) give(round []gpu.Observation, to func([]gpu.Observation)) {
	if l.Wanted != nil {
		round = slices.DeleteFunc(slices.Clone(round), func(o gpu.Observation) bool { return !l.Wanted(o.Device) })
	}
	if len(round) > 0 {
		to(round)
	}
}
