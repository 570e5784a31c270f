package assess

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/simulate"
)

// nodesOf deals a job's GPUs to logs of two each, whose loggers are out of step.
func nodesOf(job *gpu.Recording) (nodes []*gpu.Recording) {
	for tracks := range slices.Chunk(job.Tracks, 2) {
		for i := range tracks {
			tracks[i].Device.Index = i
		}
		node := &gpu.Recording{Tracks: tracks, Dated: true}
		nodes = append(nodes, delayed(node, time.Duration(len(nodes))*170*time.Millisecond))
	}
	return nodes
}

func delayed(log *gpu.Recording, by time.Duration) *gpu.Recording {
	for _, track := range log.Tracks {
		for i := range track.Samples {
			track.Samples[i].Time = track.Samples[i].Time.Add(by)
		}
	}
	return log
}

func slowedJob() []*gpu.Recording {
	job, _ := simulate.Fleet(1, 8, simulate.SlowClock)
	return nodesOf(job)
}

// compared returns the stragglers, and the comparisons by name.
func compared(t *testing.T, nodes ...*gpu.Recording) (stragglers []string, byName map[string]Comparison) {
	logs := Logs{Window: diagnose.DefaultWindow}
	defer logs.Close()
	for i, node := range nodes {
		_, err := logs.Judge(fmt.Sprint("node", i), node)
		require.NoError(t, err)
	}
	byName = map[string]Comparison{}
	for c := range logs.Compare(t.Context()) {
		byName[c.Name] = c
		for i, a := range c.Assessments {
			if len(a.Outliers) > 0 {
				stragglers = append(stragglers, c.Name+" "+c.Tracks[i].Device.Label())
			}
		}
	}
	return stragglers, byName
}

func TestLogsOfNodesGiveTheStragglersThatOneLogWould(t *testing.T) {
	found := 0
	for seed := range uint64(8) {
		for oddity := simulate.NoOddity; oddity <= simulate.SecondJob; oddity++ {
			job, _ := simulate.Fleet(seed, 8, oddity)
			var want []string
			for i, a := range Recording(job, diagnose.DefaultWindow) {
				if len(a.Outliers) > 0 {
					want = append(want, fmt.Sprint("node", i/2, " GPU ", i%2))
				}
			}
			got, comparisons := compared(t, nodesOf(job)...)
			assert.Equal(t, want, got, "seed %d, oddity %d", seed, oddity)
			assert.Contains(t, comparisons["node0"].Note, "Compared for stragglers with the 3 other logs")
			found += len(got)
		}
	}
	assert.GreaterOrEqual(t, found, 8)
}

func TestOnlyDatedLogsOfOtherGPUsAtTheSameTimeAreCompared(t *testing.T) {
	for name, change := range map[string]func(a, b *gpu.Recording){
		"later":   func(_, b *gpu.Recording) { delayed(b, time.Hour) },
		"next":    func(a, b *gpu.Recording) { delayed(b, a.Length()-3*time.Second) },
		"undated": func(a, b *gpu.Recording) { a.Dated, b.Dated = false, false },
		"profile": func(_, b *gpu.Recording) { b.Profiled = true },
		"copy":    func(a, b *gpu.Recording) { *b = *a },
		"UUID":    func(a, b *gpu.Recording) { a.Tracks[0].Device.UUID, b.Tracks[1].Device.UUID = "GPU-1", "GPU-1" },
		"host":    func(a, b *gpu.Recording) { a.Tracks[0].Device.Host, b.Tracks[0].Device.Host = "n1", "n1" },
	} {
		nodes := slowedJob()
		_, comparisons := compared(t, nodes[:2]...)
		require.Len(t, comparisons, 2)
		change(nodes[0], nodes[1])
		_, comparisons = compared(t, nodes[:2]...)
		assert.Empty(t, comparisons, name)
	}
}

func TestWithoutATemporaryFileLogsAreJudgedAloneAndSaySo(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	nodes := slowedJob()
	stragglers, comparisons := compared(t, nodes...)
	assert.Empty(t, stragglers)
	assert.Regexp(t, "^Not compared.*TMPDIR", comparisons["node3"].Note)
}

func TestAGPUIsNamedByItsHostOrElseByItsLog(t *testing.T) {
	log := datedLog{name: "a.csv"}
	for host, label := range map[string]string{"n1": "GPU 0 on n1", "": "GPU 0 on a.csv", "task 1": "GPU 0 on task 1 of a.csv"} {
		assert.Equal(t, label, log.amongOthers(gpu.Device{Host: host}).Label())
	}
}

func TestASavedLogReadsBackAsItWas(t *testing.T) {
	job, _ := simulate.Fleet(1, 3, simulate.NoOddity)
	job.Tracks[0].XIDs = []gpu.XID{{Time: simulate.Start, Code: 79}}
	job.Tracks[0].Samples[3] = gpu.Sample{Time: job.Tracks[0].Samples[3].Time, Span: time.Second, BusyTrace: []float32{0, 50}}
	samples := job.Tracks[1].Samples
	job.Tracks[1].Outages = []gpu.Outage{{First: samples[9].Time, Last: samples[12].Time, Polls: 4, Err: gpu.NewFailure("lost", "gone")}}
	job.Tracks[1].Samples = append(samples[:9], samples[13:]...)
	gone := 0
	log := savedLog{spool: &spool{}}
	var want, got []string
	for round := range log.save(job.Rounds()) {
		want = append(want, fmt.Sprint(round))
	}
	defer log.spool.file.Close()
	for r := log.read(log.devices); r.next(); {
		got = append(got, fmt.Sprint(r.round))
		if errors.Is(r.round[1].Err, gpu.ErrGone) {
			gone++
		}
	}
	require.NoError(t, log.err)
	assert.Equal(t, want, got)
	assert.Equal(t, 4, gone)
}
