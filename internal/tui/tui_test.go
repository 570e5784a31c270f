package tui

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

var sgr = regexp.MustCompile("\x1b\\[[0-9;]*m")

const hostile = "显卡\x1b[2J\x1b]0;title\a\r\n\u202e❤️👩‍👩‍👧\xff%s"

func observation(index int, busy float64) gpu.Observation {
	o := gpu.Observation{Device: gpu.Device{Index: index, UUID: fmt.Sprint("GPU-", index), Name: "NVIDIA H100 80GB HBM3"}}
	for reading, value := range map[gpu.Reading]float64{gpu.Busy: busy, gpu.MemoryBusy: 0.95 * busy, gpu.Power: 3 * busy, gpu.PowerLimit: 700,
		gpu.Temperature: 60, gpu.MemoryUsed: 61 << 30, gpu.MemoryTotal: 80 << 30} {
		o.Sample.Set(reading, value)
	}
	return o
}

func fleet(count int) (round []gpu.Observation) {
	for i := range count {
		round = append(round, observation(i, 99))
	}
	return round
}

// watched is an 80x24 view of rounds that the real rules have judged.
func watched(t *testing.T, config Config, rounds ...[]gpu.Observation) *model {
	config.Window = diagnose.DefaultWindow
	m, judge := newModel(t.Context(), config, newBoard(config)), diagnose.NewJudge(diagnose.Options{Window: config.Window, Live: true})
	for i, round := range rounds {
		for j := range 12 {
			now, gpus := time.Unix(int64(12*i+j), 0), make([]monitor.GPU, len(round))
			for k := range round {
				round[k].Sample.Time = now
			}
			judge.Observe(round)
			for k, a := range judge.Current() {
				gpus[k] = monitor.GPU{Observation: round[k], Assessment: a}
			}
			m.board.take(monitor.State{GPUs: gpus})
		}
	}
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	m.Update(m.board.latest)
	return m
}

// after presses keys, finishes the work that they start, and returns the screen.
func (m *model) after(keys ...string) string {
	for _, key := range keys {
		m.screen()
		if work := m.press(key); work != nil {
			m.Update(work())
		}
	}
	return ansi.Strip(strings.Join(m.screen(), "\n"))
}

func TestEveryVerdictHasWords(t *testing.T) {
	for _, v := range diagnose.Verdicts {
		assert.NotEmpty(t, wordingOf(v).words, v)
	}
}

func TestSixteenGPUsFitWithTheAnswerAndTheAdvice(t *testing.T) {
	round := fleet(16)
	round[3] = gpu.Observation{Device: round[3].Device, Err: errors.New("it fell off the bus")}
	m := watched(t, Config{}, round)
	assert.Regexp(t, `\n  15 +Bandwidth-bound +A 100 +99% +▆{10,} +61/80 +297/700 +60\n`, m.after())
	assert.Regexp(t, `\n  3 +Cannot be read +F +0 +1 +- +- +- +-\n`, m.after())
	assert.Regexp(t, `(?s)\n  15 .*GPU 3: Cannot be read.*it fell off the bus.*\[P1\] Get the GPU back`, m.after("j", "j", "j"))
	assert.Contains(t, m.after("enter"), "dmesg | grep Xid")
}

func TestRowsOutOfSightAreAnnouncedAndCanBeReached(t *testing.T) {
	round := fleet(40)
	round[39].Err = errors.New("lost")
	m := watched(t, Config{}, round)
	assert.Contains(t, m.after(), "rows 1-16 of 40 ! in others")
	assert.Regexp(t, `> 39 +Cannot be read.*\n.*rows 25-40 of 40 \n`, m.after("G"))
}

func TestAnySizeAndAnyNameKeepTheLayout(t *testing.T) {
	round := fleet(3)
	round[0].Device.Name, round[0].Device.Driver = strings.Repeat(hostile, 9), hostile
	round[0].Processes = []gpu.Process{{PID: 1, Name: hostile}, {PID: 2}, {PID: 3}, {PID: 4}}
	round[1].Device.Instance, round[2].Err = "1/0", errors.New(hostile)
	history := func(context.Context) (string, error) { return strings.Repeat(hostile, 40), errors.New(hostile) }
	m := watched(t, Config{History: history, Benchmark: func(ctx context.Context, _ int) (string, error) { return history(ctx) }}, round)
	for _, key := range []string{"1", "enter", "pgdown", "esc", "G", "g", "2", "G", "3", "b", "4", "5"} {
		m.after(key)
		for _, width := range []int{0, 1, 2, 7, 30, 79, 80, 133, 500} {
			for _, height := range []int{0, 1, 2, 3, 7, 24, 90} {
				m.Update(tea.WindowSizeMsg{Width: width, Height: height})
				lines := m.screen()
				require.Len(t, lines, height*min(1, width))
				for _, line := range lines {
					require.LessOrEqual(t, ansi.StringWidth(line), width, line)
					line = sgr.ReplaceAllString(line, "")
					require.Equal(t, clean(line), line)
				}
			}
		}
	}
	m.width, m.height = 200, 40
	lines := strings.Split(m.after("1"), "\n")
	column := func(line, text string) int { return ansi.StringWidth(line[:strings.Index(line, text)]) }
	assert.Contains(t, lines[2], "显卡�[2J")
	assert.Equal(t, column(lines[1], "Verdict"), column(lines[2], "Bandwidth-bound"))
}

func TestAMissingReadingIsAGapAndAZeroIsABar(t *testing.T) {
	var r row
	for _, value := range []float64{0, math.NaN(), 50, 100} {
		r = newRow(monitor.GPU{Observation: observation(0, value)}, r.samples, r.peaks)
	}
	assert.Equal(t, []string{"    █", " ▁ ██"}, busy.chart(&r, 5, 16))
}

func TestPeaksOutlastTheLoadAndAnAbsence(t *testing.T) {
	m := watched(t, Config{}, fleet(2), fleet(1), []gpu.Observation{observation(0, 0), observation(1, 0)})
	assert.Regexp(t, `\n  1 .* 0% .* 0/700`, m.after())
	assert.Regexp(t, `\n  1 .* 99% .* 297/700`, m.after("5"))
}

func TestASelectionKeepsItsOrderWhenAGPUGoes(t *testing.T) {
	assert.Regexp(t, `°C\n> 2 .*\n  0 .*\n─`, watched(t, Config{GPUs: []int{2, 3, 0}}, fleet(4), fleet(3)).after())
}

func TestAFrozenScreenStaysAndADownSourceShowsNoOldReadings(t *testing.T) {
	m := watched(t, Config{}, fleet(1))
	down := m.frame
	down.err = errors.New("the driver is gone")
	m.after("p")
	m.Update(down)
	assert.Regexp(t, `(?s)FROZEN.*297/700`, m.after())
	m.after("p")
	m.Update(down)
	assert.Contains(t, m.after(), "the driver is gone")
	assert.NotContains(t, m.after(), "297/700")
}

func TestABenchmarkRunsOnlyOnItsKeyAndOffTheLoop(t *testing.T) {
	var ran []int
	m := watched(t, Config{Benchmark: func(ctx context.Context, index int) (string, error) {
		ran = append(ran, index)
		return "copy 1 GB/s", ctx.Err()
	}}, fleet(3))
	assert.Contains(t, m.after("b", "3", "enter", "j"), "Press b to benchmark GPU 1")
	work := m.press("b")
	assert.Contains(t, m.after(), "Benchmarking GPU 1")
	assert.Contains(t, m.after("j", "b"), "running on another GPU")
	assert.Empty(t, ran)

	m.after("esc", "k")
	m.Update(work())
	assert.Regexp(t, "copy 1 GB/s\nError: context canceled", m.after())
	assert.NotContains(t, m.after("b"), "Error")
	assert.Equal(t, []int{1, 1}, ran)

	m.Replay = &Recording{}
	assert.Contains(t, m.after("b"), "needs a live GPU")
	assert.Len(t, ran, 2)
}

func TestTheHistoryScrollsWithinItsText(t *testing.T) {
	var text string
	for i := range 100 {
		text += fmt.Sprintf("day %d\n", i)
	}
	m := watched(t, Config{History: func(context.Context) (string, error) { return text, nil }}, fleet(2))
	assert.Regexp(t, `(?s)\nday 0\n.*PgDn 78 more`, m.after("4"))
	assert.Regexp(t, `\nday 98\n.*PgDn 1 more`, m.after("G", "pgdown", "k"))
}

func replayed(t *testing.T, path string) *model {
	file, err := input.Open(t.Context(), path, input.Options{})
	require.NoError(t, err)
	defer file.Close()
	config := Config{Window: diagnose.DefaultWindow}
	judged, err := assess.Stream(file.Stream, config.Window)
	require.NoError(t, err)
	config.Replay = &Recording{Path: path, Tracks: judged.Tracks, Reports: report.OfRecording(file.Kind, path, &judged.Recording, judged.Assessments)}
	if !judged.Profiled {
		config.Replay.Player = &live.Replay{Path: path}
	}
	m := newModel(t.Context(), config, newBoard(config))
	m.width, m.height = 80, 24
	running := monitor.Start(m.board.sources(), zap.NewNop())
	t.Cleanup(func() { assert.NoError(t, running.Stop(context.Background())) })
	require.NoError(t, m.open())
	return m
}

func TestAReplaySkipsForwardAndStartsOver(t *testing.T) {
	path := testtools.WriteFile(t, "log", "utilization.gpu [%], utilization.memory [%]\n"+strings.Repeat("0 %, 0 %\n", 300)+strings.Repeat("99 %, 95 %\n", 301))
	synctest.Test(t, func(t *testing.T) {
		m := replayed(t, path)
		shown := func(keys ...string) string {
			m.after(keys...)
			synctest.Wait()
			m.Update(m.nextFrame())
			return m.after()
		}
		assert.Regexp(t, `(?s)REPLAY  0:00/10:00.*GPU 0: Idle`, m.after())
		assert.Contains(t, m.after("2"), "GPU 0: memory_bandwidth_bound", "the report is on the whole log")
		assert.Regexp(t, `(?s)REPLAY  7:00/10:00.*GPU 0: Bandwidth-bound`, shown(strings.Split("1fffffff", "")...))
		assert.Regexp(t, `7\d% Idle, 2\d% Bandwidth-bound`, m.after("5"))
		time.Sleep(185500 * time.Millisecond) // of the simulated clock: past the end of the log
		assert.Regexp(t, `(?s)REPLAY  0:04/10:00.* 0% +▁{5} *\n`, shown("1"))
	})
}

func TestAProfileIsShownWhole(t *testing.T) {
	m := replayed(t, testtools.Corpus(t, "nsys", "t4-1.sqlite.gz"))
	assert.Regexp(t, `(?s)REPLAY  whole.*Waiting for data +63% +[▁-▆]{20}`, m.after())
	assert.Contains(t, m.after("G"), "gemv2T_kernel_val")
}
