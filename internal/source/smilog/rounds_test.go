package smilog

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const roundsHeader = "timestamp, utilization.gpu [%], memory.used [MiB]\n"

// roundRows writes 40 rounds with no index. Each GPU reads its own number as its utilisation.
func roundRows(gpus int, at func(round, index int) time.Duration) []string {
	var rows []string
	for round := range 40 {
		for index := range gpus {
			stamp := logStart.Add(at(round, index)).Format("2006/01/02 15:04:05.000")
			rows = append(rows, fmt.Sprintf("%s, %d %%, %d MiB\n", stamp, index, 1000*(index+1)))
		}
	}
	return rows
}

func paced(between, within time.Duration) func(round, index int) time.Duration {
	return func(round, index int) time.Duration {
		return time.Duration(round)*between + time.Duration(index)*within
	}
}

func assertDealt(t *testing.T, log *Log, gpus, rounds int) {
	t.Helper()
	require.Len(t, log.Tracks, gpus)
	for i, track := range log.Tracks {
		assert.Equal(t, slices.Repeat([]float64{float64(i)}, rounds), values(track, gpu.Busy))
	}
}

func TestGPUsAreCountedWithoutAnIndex(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		gpus int
		at   func(round, index int) time.Duration
	}{
		"eight at once":       {8, paced(100*ms, 0)},
		"two, 30 ms apart":    {2, paced(time.Second, 30*ms)},
		"no gap after rounds": {4, paced(40*ms, 10*ms)},
		"slow and no gap":     {4, paced(400*ms, 100*ms)},
		"one, fast":           {1, paced(ms, 0)},
		"one, slow":           {1, paced(time.Minute, 0)},
		"one with two hiccups": {1, func(round, _ int) time.Duration {
			return time.Duration(round)*100*ms + time.Duration(min(2, round/4))*600*ms
		}},
		"a hiccup within a round": {8, func(round, index int) time.Duration {
			if round*8+index > 43 {
				return time.Duration(round)*time.Second + 900*ms
			}
			return time.Duration(round) * time.Second
		}},
	} {
		t.Run(name, func(t *testing.T) {
			assertDealt(t, read(t, roundsHeader+strings.Join(roundRows(c.gpus, c.at), ""), Options{}), c.gpus, 40)
		})
	}
}

func TestASpoiltRoundDoesNotShiftTheOthers(t *testing.T) {
	gapped, even := paced(time.Second, time.Millisecond), paced(40*time.Millisecond, 10*time.Millisecond)
	for name, c := range map[string]struct {
		at          func(round, index int) time.Duration
		replacement string
	}{
		"row missing":            {gapped, ""},
		"row incomplete":         {gapped, "2026/11/23 14:5\n"},
		"row incomplete, no gap": {even, "2026/11/23 14:5\n"},
	} {
		for _, spoilt := range []int{0, 20, 21, 23, 159} {
			t.Run(fmt.Sprint(name, " ", spoilt), func(t *testing.T) {
				rows := roundRows(4, c.at)
				rows[spoilt] = c.replacement
				assertDealt(t, read(t, roundsHeader+strings.Join(rows, ""), Options{}), 4, 39)
			})
		}
	}
}

func TestGPUCountOverridesTheGuess(t *testing.T) {
	text := "utilization.gpu [%]\n" + strings.Repeat("0 %\n1 %\n2 %\n", 5)
	require.Len(t, read(t, text, Options{}).Tracks, 1)
	assertDealt(t, read(t, text, Options{GPUs: 3}), 3, 5)
}

func TestGPUsAreToldApartByUUID(t *testing.T) {
	log := read(t, "uuid, utilization.gpu [%]\n"+strings.Repeat("GPU-b, 0 %\nGPU-a, 1 %\n", 3), Options{})
	assertDealt(t, log, 2, 3)
	assert.Equal(t, "GPU-b", log.Tracks[0].Device.UUID)
}
