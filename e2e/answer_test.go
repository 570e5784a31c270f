package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// An episode is other readings, or none, on one GPU or with -1 on all.
type episode struct {
	gpu, from, to int
	readings      string
}

// halfAnHour is a synthetic log of two GPUs that are sound outside the episodes.
func halfAnHour(t *testing.T, episodes ...episode) string {
	var log strings.Builder
	log.WriteString("timestamp, index, utilization.gpu [%], utilization.memory [%], power.draw [W], power.limit [W], temperature.gpu, " +
		"clocks.sm, clocks.max.sm, clocks_throttle_reasons.active\n")
	for second := range 1800 {
		for gpu := range 2 {
			readings := "100, 40, 600, 700, 60, 1980, 1980, 0x0"
			for _, e := range episodes {
				if (e.gpu == gpu || e.gpu < 0) && second >= e.from && second < e.to {
					readings = e.readings
				}
			}
			if readings != "" {
				fmt.Fprintf(&log, "2026/03/02 14:%02d:%02d, %d, %s\n", second/60, second%60, gpu, readings)
			}
		}
	}
	return testtools.WriteFile(t, "gpu.csv", log.String())
}

func TestTheAnswerIsTheWorstThatHappened(t *testing.T) {
	t.Parallel()
	const hot, spins, waits = "100, 40, 400, 700, 90, 1100, 1980, 0x20", "100, 0, 110, 700, 40, 1980, 1980, 0x0", "30, 12, 250, 700, 50, 1980, 1980, 0x0"
	said := func(args ...string) string { return strings.Join(strings.Fields(gpuwhy(t, nil, args...).stdout), " ") }
	for want, episodes := range map[string][]episode{
		`Answer Both GPUs have the same verdict: Compute-bound`:                                                   nil,
		`Answer Both GPUs have the same verdict: Stalled \S+ for 15 min from 14:10:0.*Besides GPU 1: A straggler`: {{1, 100, 300, hot}, {-1, 600, 1500, spins}},
		`Answer Both GPUs: Waiting for data \S+ for \S+ (s|min) from 14:(09|10):`:                                 {{1, 100, 108, hot}, {-1, 600, 715, waits}},
		`Answer GPU 1 holds the job back.* from 14:15:00.*Besides GPU 0: Slowed by heat for 3 min from 14:01:40`:  {{0, 100, 280, hot}, {1, 900, 1400, hot}},
		`Answer GPU 1 has a critical fault \(unreadable\), from 14:15:00`:                                         {{1, 900, 1800, ""}},
		`Answer GPU 1: Cannot be read \S+ for 5 min from 14:15:00`:                                                {{1, 900, 1200, ""}},
		`Answer GPU 0: Stalled \S+ for 3 min from 14:10:00`:                                                       {{0, 600, 780, spins}, {1, 0, 1800, ""}},
		`and for up to \S+ (s|min) at other times`:                                                                {{-1, 100, 160, ""}, {-1, 300, 360, ""}, {-1, 500, 560, ""}, {-1, 700, 760, ""}, {-1, 900, 960, ""}},
		`Answer Both GPUs end in a stall, from 14:26:40\.`:                                                        {{-1, 1600, 1800, spins}},
		`Answer Both GPUs: Stalled \(stalled\) for 5 min from 14:10:00`:                                           {{-1, 600, 900, spins}},
		`Answer GPU 1[^.]*: Slowed by heat \S+ for 100 s from 14:15:00.*First step (Cool|Bring)`:                  {{0, 100, 130, hot}, {1, 900, 1000, hot}},
		`from 14:01:\d+ for 4\S* min data_starved.*from 14:(19|20):\d+ for 4\S* min data_starved`:                 {{0, 100, 340, waits}, {1, 1200, 1440, waits}},
		`from 14:05:00 for 4 min thermal_throttled, with a hole, until 14:19:00`:                                  {{-1, 300, 1140, hot}, {-1, 420, 1020, ""}},
	} {
		assert.Regexp(t, want, said("report", halfAnHour(t, episodes...)))
	}

	sound := halfAnHour(t)
	assert.Regexp(t, `gpu.csv ends at 14:14:59, 15 min before another log`, said("report", sound, halfAnHour(t, episode{-1, 900, 1800, ""})))
	assert.Regexp(t, `Answer GPU 1 has a critical fault.*GPU 1: still compute_bound, with a critical fault \(unreadable\).*GPU 0: still`,
		said("compare", sound, halfAnHour(t, episode{1, 900, 1800, ""})))
	assert.Contains(t, said("compare", sound, halfAnHour(t, episode{-1, 1600, 1800, spins})), "GPU 0, and GPU 1 like it: still compute_bound, but it ends in a stall")
}
