package nvml

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

// follower polls into a backlog, and keeps the rounds that come out.
type follower struct {
	*rig
	backlog *Backlog
	rounds  [][]gpu.Observation
}

func (r *rig) follow() *follower {
	r.open(Options{Timeout: patient})
	f := &follower{rig: r, backlog: NewBacklog(r.source)}
	f.backlog.grace = patient
	return f
}

// pollAll returns the number of rounds that are still held.
func (f *follower) pollAll(from, until, every float64, lines ...string) int {
	for second := from; second <= until; second += every {
		f.rounds = append(f.rounds, f.backlog.Add(f.t.Context(), f.poll(second, lines...))...)
	}
	return len(f.backlog.held)
}

// samples flushes the backlog, and returns the first GPU's.
func (f *follower) samples() (samples []*gpu.Sample) {
	f.backlog.start()
	f.rounds = slices.Concat(f.rounds, f.backlog.await(f.t.Context(), patient), f.backlog.Flush(f.t.Context()))
	for _, round := range f.rounds {
		samples = append(samples, &round[0].Sample)
	}
	return samples
}

func TestEveryStepReachesItsOwnSampleOnceFromFewCalls(t *testing.T) {
	for _, interval := range []float64{0.25, 0.5, 1, 4, 10} {
		t.Run(fmt.Sprint(interval), func(t *testing.T) {
			play(t, "trace\nbusy 1 2 3 4 5 6 7 every 0.1666666667", func(r *rig) {
				f := r.follow()
				f.pollAll(0, 40, interval)
				assert.LessOrEqual(t, r.driver.Calls()["nvmlDeviceGetSamples"], 2*9, "go-nvml asks for the count first")

				samples, steps := f.samples(), 0
				require.Len(t, samples, int(40/interval)+1)
				for i, s := range samples {
					require.Equal(t, timeAt(float64(i)*interval), s.Time)
					for _, busy := range s.BusyTrace {
						require.EqualValues(t, steps%7+1, busy, "sample %d", i)
						steps++
					}
					assert.InDelta(t, 6*float64(i)*interval, steps, 1, "sample %d", i)
				}
				assert.Equal(t, 240, steps)
			})
		})
	}
}

func TestABurstBetweenTwoPollsIsSeenWithItsPower(t *testing.T) {
	const burst = "busy 0\npower 40\nenergy 0 +40/s\nat 5.5-6 busy 100\nat 5.5 energy +280/s\nat 6 energy +40/s"
	play(t, burst, func(r *rig) {
		f := r.follow()
		f.pollAll(5, 7, 2)
		samples := f.samples()
		assert.Empty(t, samples[0].BusyTrace, "the buffer reaches back to before the first poll")
		assert.Equal(t, []float32{0, 0, 0, 100, 100, 100, 0, 0, 0, 0, 0, 0}, samples[1].BusyTrace)
		assertReadings(t, readings{gpu.Busy: 25, gpu.Power: 100}, samples[1])
		assertAbsent(t, samples[1], gpu.MemoryBusy)
	})
}

func TestASampleTellsOfOneSpanWhereverThePollsFall(t *testing.T) {
	for offset := 0.0; offset < 0.5; offset += 1.0 / 16 {
		t.Run(fmt.Sprint(offset), func(t *testing.T) {
			play(t, standin.Scenario(t, "a30")+"latency * 0", func(r *rig) {
				f := r.follow()
				f.pollAll(offset, 9, 0.5)
				// The card rests at about 40 W, and works at 140 W with its memory busy 45% of the time.
				for _, s := range f.samples() {
					busy := s.Value(gpu.Busy) / 97
					assert.InDelta(t, 40+100*busy, s.Value(gpu.Power), 20, "at %g%% busy", s.Value(gpu.Busy))
					assert.InDelta(t, 45*busy, s.Value(gpu.MemoryBusy), 2, "at %g%% busy", s.Value(gpu.Busy))
				}
			})
		})
	}
}

func TestTheBufferKeepsItsPastAndImpossibleStepsAreLeftOut(t *testing.T) {
	play(t, "power 50", func(r *rig) {
		f := r.follow()
		f.pollAll(0, 3, 1, "busy 90")
		f.pollAll(4, 4, 1, "busy 686103")
		f.pollAll(5, 5, 1, "busy 10")
		samples := f.samples()
		assert.Equal(t, slices.Repeat([]float32{90}, 6), samples[3].BusyTrace)
		assert.Empty(t, samples[4].BusyTrace)
		assertAbsent(t, samples[4], gpu.Busy)
		assert.Equal(t, slices.Repeat([]float32{10}, 6), samples[5].BusyTrace)
	})
}

func TestNewsDoesNotWaitForTheNextDrain(t *testing.T) {
	play(t, "gpus 2\nbusy 90", func(r *rig) {
		f := r.follow()
		assert.Zero(t, f.pollAll(0, 0, 1), "the first round")
		assert.Zero(t, f.pollAll(1, 2, 1), "the first verdict")
		assert.Equal(t, 2, f.pollAll(3, 4, 1))
		assert.Zero(t, f.pollAll(5, 5, 1, "gpu 1 xid 13"))
		assert.Equal(t, 1, f.pollAll(6, 6, 1, "gpu 1 xid 13 2"), "a repeat")
		assert.Zero(t, f.pollAll(7, 7, 1, "gpu 1 fail * GPU_IS_LOST"))
		for _, s := range f.samples()[1:] {
			assert.Len(t, s.BusyTrace, 6)
		}
	})
}

func TestGPUsWithNoBufferAreNotHeldBack(t *testing.T) {
	play(t, "trace\nbusy 90\nfail nvmlDeviceGetSamples NOT_SUPPORTED", func(r *rig) {
		assert.Zero(t, r.follow().pollAll(0, 14, 1))
		assert.Equal(t, 1, r.driver.Calls()["nvmlDeviceGetSamples"])
	})
}

func TestAHangInTheSampleBufferStopsNoOtherReading(t *testing.T) {
	play(t, "gpus 2\nbusy 90\npower 50", func(r *rig) {
		const hang = "gpu 0 hang nvmlDeviceGetSamples"
		f := r.follow()
		r.source.timeout = 3 * impatient
		f.pollAll(0, 12, 1, hang)
		require.Len(t, f.rounds, 13)
		for _, round := range f.rounds[1:] {
			assertReadings(t, readings{gpu.Busy: 90, gpu.Power: 50}, &round[0].Sample)
			assert.Empty(t, round[0].Sample.BusyTrace)
			assert.Len(t, round[1].Sample.BusyTrace, 6)
		}

		r.set(12)
		r.eventually(library.gpus[0].samples.idle)
		f.pollAll(13, 14, 1)
		assert.Len(t, f.samples()[13].BusyTrace, 6, "time that the polls stood for is not counted again")
	})
}

func TestStepsArePlacedByTheirStampsAndSurviveAStepOfTheClock(t *testing.T) {
	stamped := func(shift time.Duration, from, until float64) (steps []step) {
		for second := from; second <= until; second += 0.25 {
			steps = append(steps, step{timeAt(second).Add(shift), second})
		}
		return steps
	}
	var b busySteps
	traceAt := func(second float64) []float32 {
		o := gpu.Observation{Sample: gpu.Sample{Time: timeAt(second)}}
		o.Sample.Set(gpu.Busy, 0)
		b.refine(&o, true)
		return o.Sample.BusyTrace
	}
	traceAt(1.1)
	b.add(stamped(0, 0, 3), timeAt(2.1), time.Second) // a slow call has steps from after its poll
	assert.Equal(t, []float32{1.25, 1.5, 1.75, 2}, traceAt(2.1))
	b.add(stamped(0, 0, 4), timeAt(4.2), 0)
	assert.Equal(t, []float32{2.25, 2.5, 2.75, 3}, traceAt(3.2))
	assert.Equal(t, []float32{3.25, 3.5, 3.75, 4}, traceAt(4.2))

	b.add(stamped(-time.Hour, 3, 5), timeAt(5), 0)
	assert.Equal(t, []float32{4.25, 4.5, 4.75, 5}, traceAt(5))
}
