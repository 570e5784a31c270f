package smilog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const nodeColumns = "timestamp, index, utilization.gpu [%], temperature.gpu\n"

// nodesLog writes a busy and an idle node of two GPUs. mark may put something around a line of a node.
type nodesLog struct {
	step, offset time.Duration
	joined       bool // one node after the other
	mark         func(node, index int, line string) string
}

const nodeRounds = 60

func (n nodesLog) rows() string {
	var parts [2]strings.Builder
	for round := range nodeRounds {
		for row := range 4 {
			node, index, part := row/2, row%2, 0
			if n.joined {
				part = node
			}
			at := logStart.Add(time.Duration(round)*n.step + time.Duration(node)*n.offset).Format("2006/01/02 15:04:05.000")
			parts[part].WriteString(n.mark(node, index, fmt.Sprintf("%s, %d, %d %%, %d\n", at, index, 99-99*node, 70-35*node+round%2)))
		}
	}
	return parts[0].String() + parts[1].String()
}

func eachOrder(t *testing.T, mark func(node, index int, line string) string, test func(t *testing.T, n nodesLog)) {
	for _, step := range []time.Duration{time.Second, 2 * time.Minute} {
		for _, offset := range []time.Duration{0, 3 * time.Millisecond, -400 * time.Millisecond, 7 * time.Second} {
			for _, joined := range []bool{false, true} {
				t.Run(fmt.Sprint(step, offset, joined), func(t *testing.T) { test(t, nodesLog{step, offset, joined, mark}) })
			}
		}
	}
}

func TestNodesAreToldApartInAnyOrder(t *testing.T) {
	prefixed := func(format string) func(node, _ int, line string) string {
		return func(node, _ int, line string) string { return fmt.Sprintf(format, node) + line }
	}
	for name, c := range map[string]struct {
		header     string
		mark       func(node, index int, line string) string
		busy, idle string
	}{
		"host column":  {"hostname, " + nodeColumns, prefixed("n%d, "), "n0", "n1"},
		"instance":     {"instance, " + nodeColumns, prefixed("10.0.0.%d:9400, "), "10.0.0.0:9400", "10.0.0.1:9400"},
		"worker":       {"worker_id, " + nodeColumns, prefixed("%d, "), "worker 0", "worker 1"},
		"rank":         {"rank, " + nodeColumns, prefixed("%d, "), "rank 0", "rank 1"},
		"host and pod": {"pod, host, " + nodeColumns, prefixed("job, n%d, "), "n0", "n1"},
		"srun":         {" 0: " + nodeColumns + " 1: " + nodeColumns, prefixed("%2d: "), "task 0", "task 1"},
		"pdsh":         {"a0.lab: " + nodeColumns, prefixed("a%d.lab: "), "a0.lab", "a1.lab"},
		"UUIDs": {"uuid, " + nodeColumns, func(node, index int, line string) string { return fmt.Sprintf("GPU-%d%d, %s", node, index, line) },
			"node 1", "node 2"},
	} {
		t.Run(name, func(t *testing.T) {
			eachOrder(t, c.mark, func(t *testing.T, n nodesLog) {
				log := read(t, c.header+n.rows(), Options{})
				got := map[string]float64{}
				for _, track := range log.Tracks {
					require.Len(t, track.Samples, nodeRounds)
					got[fmt.Sprint(track.Device.Host, "/", track.Device.Index)] = track.Samples[0].Value(gpu.Busy)
					assert.WithinDuration(t, logStart, track.Samples[0].Time, n.offset.Abs())
				}
				assert.Equal(t, map[string]float64{c.busy + "/0": 99, c.busy + "/1": 99, c.idle + "/0": 0, c.idle + "/1": 0}, got)
				assert.True(t, log.Dated)
			})
		})
	}
}

func TestNodesThatNothingTellsApartAreRefused(t *testing.T) {
	eachOrder(t, func(_, _ int, line string) string { return line }, func(t *testing.T, n nodesLog) {
		_, err := ReadAll(strings.NewReader(nodeColumns+n.rows()), Options{})
		assert.ErrorContains(t, err, "several nodes, and nothing tells them apart; give each node a file")
		assert.ErrorContains(t, err, "--columns NAME=host")
	})
}

func TestEachNodeWithNoIndexHasItsOwnTurns(t *testing.T) {
	n := nodesLog{step: time.Second, mark: func(node, _ int, line string) string { return fmt.Sprintf("n%d, %s", node, line) }}
	log := read(t, "node, timestamp, note, utilization.gpu, temperature.gpu\n"+n.rows(), Options{})
	require.Len(t, log.Tracks, 4)
	assert.Equal(t, "GPU 1 on n1", log.Tracks[3].Device.Label())
}

func TestSeveralSamplesInOneSecondAreOneGPU(t *testing.T) {
	text := "timestamp, index, utilization.gpu, temperature.gpu\n"
	for i := range 200 {
		text += fmt.Sprintf("%s, 0, %d, %d\n", logStart.Add(time.Duration(i/5)*time.Second).Format(time.DateTime), i*i%97, 60+i%2)
	}
	log := read(t, text, Options{})
	require.Len(t, log.Tracks, 1)
	assert.Equal(t, 200, log.Rows)
}

func TestTheEndOfSummerTimeIsOneGPU(t *testing.T) {
	text := nodeColumns
	for minute := range 240 {
		text += fmt.Sprintf("2026/10/25 %02d:%02d:00, 0, 99, 70\n", []int{1, 2, 2, 3}[minute/60], minute%60)
	}
	assert.Len(t, read(t, text, Options{}).Tracks, 1)
}

func TestElapsedTimeThatStartsAgainIsAnotherRun(t *testing.T) {
	text := "elapsed_s,gpu_util\n"
	for i := range 40 {
		text += fmt.Sprintf("%d,%d\n", i%20, 99*(i/20))
	}
	log := read(t, text, Options{})
	require.Len(t, log.Tracks, 2)
	assert.Equal(t, []string{"run 1", "run 2"}, []string{log.Tracks[0].Device.Host, log.Tracks[1].Device.Host})
	assert.Contains(t, strings.Join(log.Notes, " "), "starts again")
}
