package nvml

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

const (
	// patient is a timeout that no healthy call reaches on a loaded machine.
	patient = time.Minute
	// impatient is the timeout of the tests that wait for one.
	impatient = time.Second
)

var epoch = time.Unix(1_700_000_000, 0)

// rig polls a source while it sets the stand-in's clock, so nothing depends on real time.
type rig struct {
	t        *testing.T
	driver   *standin.Driver
	scenario string
	source   *Source
}

// play runs test in a process of its own.
func play(t *testing.T, scenario string, test func(*rig)) {
	t.Helper()
	t.Parallel()
	standin.Run(t, scenario+"\nclock 0\n", func(driver *standin.Driver) {
		test(&rig{t: t, driver: driver, scenario: scenario})
	})
}

func (r *rig) open(options Options) {
	r.t.Helper()
	var err error
	r.source, err = Open(r.t.Context(), options)
	require.NoError(r.t, err)
	r.t.Cleanup(r.source.Close)
}

func timeAt(second float64) time.Time { return epoch.Add(time.Duration(second * float64(time.Second))) }

// set puts the stand-in at a second of the scenario, with more lines for now.
func (r *rig) set(second float64, lines ...string) {
	scenario := fmt.Sprintf("%s\nclock %g\n", r.scenario, second)
	for _, line := range lines {
		scenario += line + "\n"
	}
	r.driver.Play(scenario)
}

func (r *rig) tryPoll(second float64, lines ...string) ([]gpu.Observation, error) {
	r.t.Helper()
	if r.source == nil {
		r.open(Options{Timeout: patient})
	}
	r.set(second, lines...)
	return r.source.Poll(r.t.Context(), timeAt(second))
}

func (r *rig) poll(second float64, lines ...string) []gpu.Observation {
	r.t.Helper()
	observations, err := r.tryPoll(second, lines...)
	require.NoError(r.t, err)
	for _, o := range observations {
		require.Equal(r.t, timeAt(second), o.Sample.Time)
	}
	return observations
}

// sample polls and returns the first GPU's readings.
func (r *rig) sample(second float64, lines ...string) *gpu.Sample {
	r.t.Helper()
	o := r.poll(second, lines...)[0]
	require.NoError(r.t, o.Err)
	return &o.Sample
}

func (r *rig) eventually(condition func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patient); !condition(); time.Sleep(10 * time.Millisecond) {
		require.True(r.t, time.Now().Before(deadline), "the condition never held")
	}
}

type readings map[gpu.Reading]float64

func assertReadings(t *testing.T, want readings, s *gpu.Sample) {
	t.Helper()
	for r, value := range want {
		assert.InDelta(t, value, s.Value(r), 1e-5*max(1, value), "reading %d", r)
	}
}

func assertAbsent(t *testing.T, s *gpu.Sample, absent ...gpu.Reading) {
	t.Helper()
	for _, r := range absent {
		assert.False(t, s.Has(r), "reading %d is %g", r, s.Value(r))
	}
}

func codesOf(o gpu.Observation) []int {
	var codes []int
	for _, xid := range o.XIDs {
		codes = append(codes, xid.Code)
	}
	return codes
}
