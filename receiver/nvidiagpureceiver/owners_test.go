package nvidiagpureceiver

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

const oneGPUsLabels = "gpu=3 hw.id=GPU-a hw.name= "

func TestEveryUseHasACounterFromZero(t *testing.T) {
	metrics := scraperFor(t, "{}").convert(oneGPU(func(g *monitor.GPU) {
		g.Time, g.Uses = map[diagnose.Verdict]time.Duration{}, diagnose.Account{diagnose.Waiting: 7.5, diagnose.Working: 2.5}
	}))
	want := map[string]float64{}
	for use, seconds := range map[string]float64{
		"free": 0, "held": 0, "waiting": 7.5, "copying": 0, "peers": 0, "throttled": 0, "working": 2.5, "broken": 0, "unseen": 0,
	} {
		want[oneGPUsLabels+"source=nvml use="+use] = seconds
	}
	assert.Equal(t, want, valuesOf(t, metrics, "gpuwhy.gpu.time"))
}

func TestAGPUWhoseTimeIsItsInstancesCountsOnlyItsSpareShare(t *testing.T) {
	metrics := scraperFor(t, "{}").convert(oneGPU(func(g *monitor.GPU) {
		g.Device.Partitioned, g.Accounts = true, []monitor.Account{{Uses: diagnose.Account{diagnose.Free: 2}}}
	}))
	assert.Subset(t, valuesOf(t, metrics, "gpuwhy.gpu.time"), map[string]float64{oneGPUsLabels + "source=nvml use=free": 2})
	assert.Empty(t, pointsNamed(metrics, "gpuwhy.bottleneck.time"))
}

func TestBothTimeCountersFollowTheirOwners(t *testing.T) {
	opened := map[string]time.Time{"old": time.Unix(1000, 0), "new": time.Unix(1050, 0)}
	account := func(job string, age time.Duration) monitor.Account {
		return monitor.Account{
			Owner: gpu.Owner{SlurmJob: job}, Opened: opened[job], Age: age,
			Time: map[diagnose.Verdict]time.Duration{diagnose.Idle: age}, Uses: diagnose.Account{diagnose.Held: age.Seconds()},
		}
	}
	for name, label := range map[string]string{"gpuwhy.gpu.time": "use=held", "gpuwhy.bottleneck.time": "verdict=idle"} {
		s := scraperFor(t, "{}")
		of := func(job string) string { return oneGPUsLabels + "slurm.job.id=" + job + " source=nvml " + label }

		metrics := s.convert(oneGPU(func(g *monitor.GPU) {
			g.Accounts = []monitor.Account{account("old", time.Minute), account("new", 10*time.Second)}
		}))
		assert.Subset(t, valuesOf(t, metrics, name), map[string]float64{of("old"): 60, of("new"): 0}, "a new owner reads 0 at first")
		for _, point := range pointsNamed(metrics, name) {
			assert.Equal(t, opened[text(point, "slurm.job.id")].UTC(), point.StartTimestamp().AsTime(), name)
		}

		metrics = s.convert(oneGPU(func(g *monitor.GPU) { g.Accounts = []monitor.Account{account("new", 40*time.Second)} }))
		assert.Subset(t, valuesOf(t, metrics, name), map[string]float64{of("new"): 40})
		assert.Contains(t, endedIn(metrics, name), of("old"))
	}
}

func TestACauseHasASeriesOnlyWhileItHolds(t *testing.T) {
	const name = "gpuwhy.bottleneck.cause"
	s, job := scraperFor(t, "{}"), gpu.Owner{SlurmJob: "42"}
	because := func(cause diagnose.Cause) []monitor.State {
		return oneGPU(func(g *monitor.GPU) {
			g.Cause, g.Owners, g.Accounts = cause, []gpu.Owner{job}, []monitor.Account{{Owner: job, Opened: time.Unix(1000, 0)}}
		})
	}
	series := func(cause string) string {
		return "cause=" + cause + " " + oneGPUsLabels + "slurm.job.id=42 source=nvml"
	}
	require.Empty(t, pointsNamed(s.convert(because("")), name))
	assert.Equal(t, map[string]float64{series("slow_peer"): 1}, valuesOf(t, s.convert(because(diagnose.SlowPeer)), name))

	metrics := s.convert(because(diagnose.TakesTurns))
	assert.Equal(t, map[string]float64{series("takes_turns"): 1}, valuesOf(t, metrics, name))
	assert.Equal(t, []string{series("slow_peer")}, endedIn(metrics, name))

	metrics = s.convert(because(""))
	assert.Empty(t, valuesOf(t, metrics, name))
	assert.Equal(t, []string{series("takes_turns")}, endedIn(metrics, name))
}
