package tui

import (
	"context"
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
)

// job is slow work, done off the screen's loop, whose text fills a pane.
type job struct {
	started time.Time
	cancel  context.CancelFunc // nil unless it runs
	text    string
	err     error
}

type jobDone struct {
	job  *job
	text string
	err  error
}

func (j *job) running() bool { return j.cancel != nil }

func (j *job) start(ctx context.Context, work func(context.Context) (string, error)) tea.Cmd {
	if j.running() {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	*j = job{started: time.Now(), cancel: cancel}
	return func() tea.Msg {
		defer cancel()
		text, err := work(ctx)
		return jobDone{j, text, err}
	}
}

func (j *job) lines(doing string, width int) []string {
	if j.running() {
		return flow(fmt.Sprintf("%s… %.0f s", doing, time.Since(j.started).Seconds()), width)
	}
	lines := flow(j.text, width)
	if j.err != nil {
		lines = append(lines, styled(red, flow("Error: "+j.err.Error(), width))...)
	}
	return lines
}

func (m *model) readHistory() tea.Cmd {
	if m.History == nil {
		return nil
	}
	return m.history.start(m.ctx, m.History)
}

func (m *model) historyPane() []string {
	if m.History == nil {
		return flow("There is no history to show here.", m.width)
	}
	return m.history.lines("Reading the history", m.width)
}

// noBenchmark says why none can run, or is "".
func (m *model) noBenchmark() string {
	switch {
	case m.Replay != nil:
		return "This is a replay, and a benchmark needs a live GPU."
	case m.Benchmark == nil:
		return "Benchmarks are not available here."
	case len(m.frame.rows) == 0:
		return "There is no GPU to run a benchmark on."
	}
	return ""
}

// startBenchmark runs one at a time: two would share the bus and the power supply.
func (m *model) startBenchmark() tea.Cmd {
	if m.noBenchmark() != "" || m.benchmarking() {
		return nil
	}
	index, run := m.frame.rows[m.cursor()].device.Index, m.Benchmark
	m.benchmarks[index], m.offsets[benchmarkTab] = &job{}, 0
	return m.benchmarks[index].start(m.ctx, func(ctx context.Context) (string, error) { return run(ctx, index) })
}

func (m *model) benchmarking() bool {
	for _, j := range m.benchmarks {
		if j.running() {
			return true
		}
	}
	return false
}

func (m *model) stopBenchmark() {
	for _, j := range m.benchmarks {
		if j.running() {
			j.cancel()
		}
	}
}

func (m *model) benchmarkPane() (fixed, scrolling []string) {
	if reason := m.noBenchmark(); reason != "" {
		return nil, flow(reason, m.width)
	}
	rows := m.show(m.frame.rows[m.cursor():][:1])
	index := rows[0].device.Index
	fixed = slices.Concat(table(overviewColumns, rows, 0, m.width), []string{""})
	switch j := m.benchmarks[index]; {
	case j != nil:
		return fixed, j.lines(fmt.Sprint("Benchmarking GPU ", index), m.width)
	case m.benchmarking():
		return fixed, flow("A benchmark is running on another GPU.", m.width)
	}
	return fixed, flow(fmt.Sprintf("Press b to benchmark GPU %d. That loads it fully, and slows any job on it.", index), m.width)
}
