package live

import (
	"slices"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

const (
	// An upset that comes again within this time is the same one.
	sameUpset = time.Minute
	// Time daemons slew the clock by far less in a round.
	smallestClockStep = 2 * time.Second
)

var driverCounters = []gpu.Reading{gpu.Energy, gpu.ECCCorrected, gpu.ECCUncorrected, gpu.PCIeReplays, gpu.NVLinkErrors, gpu.PowerCapTime}

// notices logs the upsets that leave the GPUs readable, but explain a break in their series.
type notices struct {
	logger  *zap.Logger
	last    map[[2]string]time.Time // by message and GPU
	listed  []string
	samples map[string]*gpu.Sample // of the last round, by id
	rounds  int
}

func newNotices(logger *zap.Logger) *notices {
	return &notices{logger: logger, last: map[[2]string]time.Time{}}
}

func (n *notices) say(now time.Time, level zapcore.Level, message, subject string, field zap.Field) {
	key := [2]string{message, subject}
	if last, said := n.last[key]; !said || now.Sub(last) >= sameUpset {
		n.logger.Log(level, message, field)
	}
	n.last[key] = now
}

// ofClock takes the time since the last round, as each clock has it.
func (n *notices) ofClock(now time.Time, wall, monotonic time.Duration) {
	if step := wall - monotonic; step.Abs() >= smallestClockStep {
		n.say(now, zap.InfoLevel, "The clock has stepped, or the machine slept; verdicts and GPU time do not follow it", "", zap.Duration("by", step))
	}
}

func (n *notices) ofRound(now time.Time, round []monitor.GPU) {
	listed, samples := make([]string, len(round)), make(map[string]*gpu.Sample, len(round))
	for i := range round {
		g, old := &round[i], n.samples[round[i].Device.ID()]
		label := g.Device.Label()
		listed[i], samples[g.Device.ID()] = label, &g.Sample
		if nvml.Storm(g.XIDs) {
			n.say(now, zap.WarnLevel, "A GPU is in a storm of XIDs, and some may go uncounted", label, zap.String("gpu", label))
		}
		if old != nil && slices.ContainsFunc(driverCounters, func(r gpu.Reading) bool { return g.Sample.Value(r) < old.Value(r) }) {
			n.say(now, zap.InfoLevel, "A GPU's counters have wrapped or were reset", label, zap.String("gpu", label))
		}
	}
	n.rounds++
	if n.rounds == 2 { // some functions are first wanted when there are two samples
		if lacking := nvml.Lacking(); len(lacking) > 0 {
			n.logger.Info("The driver lacks some functions; older ones are used, or those readings are absent", zap.Strings("functions", lacking))
		}
	}
	if n.rounds > 1 && !slices.Equal(listed, n.listed) {
		n.logger.Info("The GPUs or their MIG instances have changed", zap.Strings("now", listed))
	}
	n.listed, n.samples = listed, samples
}
