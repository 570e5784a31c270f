package trace

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/steps"
)

func meanStep(t *testing.T, timeline *Timeline) time.Duration {
	t.Helper()
	require.NotNil(t, timeline.Steps)
	return time.Duration(1e9 * steps.Summarize(timeline.Steps.Steps).Mean).Round(us)
}

func TestStepsAreTimedOnTheGPUWhenTheHostRunsAhead(t *testing.T) {
	b := newScript(t)
	b.kernel("gemm", 0, 4*ms) // queued before the recording
	for i := range time.Duration(8) {
		b.annotate(fmt.Sprint("ProfilerStep#", int(i)), i*ms, (i+1)*ms)
		b.launchFrom(backwardThread, i*ms+us, "gemm", (4+4*i)*ms, (8+4*i)*ms)
	}
	b.annotate("ProfilerStep#8", 8*ms, 9*ms)
	timeline := b.finish()

	assert.Equal(t, 4*ms, meanStep(t, timeline))
	assert.Equal(t, "ProfilerStep#N", timeline.Steps.Marker)
	assert.Len(t, timeline.Steps.Groups, 8)
	assert.Equal(t, 4*ms, timeline.Steps.Groups[0].Time)
}

// training has steps of 10 ms: 2 of nothing, an embedding, 6 layers and a loss.
func training(t *testing.T, count int, marks func(b *script, step int, start time.Duration)) *script {
	b := newScript(t)
	for i := range count {
		start := time.Duration(i) * 10 * ms
		marks(b, i, start)
		b.launch("embed", start+2*ms, start+3*ms)
		for layer := range time.Duration(6) {
			b.annotate(fmt.Sprint("attention ", int(layer)), start+(3+layer)*ms-10*us, start+(4+layer)*ms-10*us)
			b.launch("gemm", start+(3+layer)*ms, start+(4+layer)*ms)
		}
		b.launch("loss", start+9*ms, start+10*ms)
	}
	return b
}

func TestWhatMarksAStep(t *testing.T) {
	for name, marker := range map[string]string{
		"step %d": "step N", "Iteration_%d": "Iteration_N", "frame %d": "frame N", "train_step%.0s": "train_step",
		"epoch 3, batch %d": "epoch 3, batch N", "Epoch %d": "", "layer %d": "", "forward%.0s": "",
	} {
		timeline := training(t, 12, func(b *script, step int, start time.Duration) {
			text := fmt.Sprintf(name, step)
			if name[len(name)-1] == 's' {
				text = fmt.Sprintf(name, "")
			}
			b.annotate(text, start, start+10*ms)
		}).finish()
		assert.Equal(t, 10*ms, meanStep(t, timeline), name)
		assert.Equal(t, marker, timeline.Steps.Marker, name)
		assert.Equal(t, 12, steps.Summarize(timeline.Steps.Steps).Count, name)
		assert.Equal(t, 8, timeline.Steps.Kernels, name)
		assert.Equal(t, gpu.Division{Kernels: 8 * ms, Gaps: 2 * ms}, timeline.Steps.Typical, name)
	}
}

func TestARareKernelDoesNotMakeTheStep(t *testing.T) {
	timeline := training(t, 100, func(b *script, step int, start time.Duration) {
		if step%20 == 0 {
			b.launch("norm_for_the_log", start, start+5*us)
		}
	}).finish()
	assert.Equal(t, 10*ms, meanStep(t, timeline))
}

func TestKernelsInNoOrderHaveNoSteps(t *testing.T) {
	b, random := newScript(t), rand.New(rand.NewPCG(5, 6))
	for i := range time.Duration(2000) {
		b.launch(fmt.Sprint("k", random.IntN(40)), i*ms, (i+1)*ms)
	}
	assert.Nil(t, b.finish().Steps)
}

func TestASlowWarmUpIsLeftOutOfTheSpan(t *testing.T) {
	b := newScript(t)
	b.annotate("step 0", 0, 510*ms)
	for i := range time.Duration(5) {
		b.launch("gemm", (1+100*i)*ms, (3+100*i)*ms)
	}
	for i := range time.Duration(20) {
		b.annotate(fmt.Sprint("step ", int(i)+1), (510+10*i)*ms, (520+10*i)*ms)
		b.launch("gemm", (511+10*i)*ms, (520+10*i)*ms)
	}
	timeline := b.finish()

	assert.Equal(t, gpu.SteadySteps, timeline.Extent)
	assert.InDelta(t, 0.9, timeline.Share(timeline.Division.Kernels), 1e-9)
	assert.Contains(t, timeline.Notes(gpu.Device{})[0], "after the warm-up")
}

func TestAStepThatIsMostlyOutsideTheGPUsWorkGetsANote(t *testing.T) {
	b := newScript(t)
	b.annotate("ProfilerStep#4", 0, 300*ms)
	b.launch("gemm", 200*ms, 300*ms)
	timeline := b.finish()
	assert.Equal(t, 300*ms, meanStep(t, timeline))
	assert.Contains(t, timeline.Notes(gpu.Device{})[0], "another 0.2 s")
}
