package trace

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// blamed describes the gaps of 11 steps in a range "Train". Each has a gap of that length from its start, and then a kernel of 10 ms.
func blamed(t *testing.T, gap time.Duration, host func(b *script, step int, start time.Duration)) (lines []string) {
	b := newScript(t)
	b.annotate("Train", 0, 11*(gap+10*ms))
	for i := range 11 {
		start := time.Duration(i) * (gap + 10*ms)
		host(b, i, start)
		b.launch("gemm", start+gap, start+gap+10*ms)
	}
	for _, g := range b.finish().Gaps {
		lines = append(lines, fmt.Sprintf("%s %v %q%s", g.Activity, g.Time/10, g.Range, g.Inner))
	}
	return lines
}

func TestWhatAGapIsBlamedOn(t *testing.T) {
	const loader = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
	type host = func(b *script, step int, start time.Duration)
	within := func(thread Thread, kind RangeKind, took time.Duration, names ...string) host {
		return func(b *script, _ int, start time.Duration) {
			for i, name := range names { // the outermost first
				b.AddRange(Range{between(start, start+took-time.Duration(i)), thread, []byte(name), kind})
			}
		}
	}
	call := func(kind CallKind, from, to time.Duration) host {
		return func(b *script, _ int, start time.Duration) {
			b.AddCall(Call{Interval: between(start+from, start+to), Thread: mainThread, Kind: kind})
		}
	}
	for name, c := range map[string]struct {
		gap  time.Duration
		host host
		want []string
	}{
		"the user's name for the loader": {20 * ms, within(mainThread, Annotation, 15*ms, "Data loading", loader),
			[]string{`data_loading 15ms "Data loading"`, `host_code 5ms ""`}},
		"the loader alone":     {20 * ms, within(mainThread, Annotation, 19500*us, loader), []string{`data_loading 19.5ms "` + loader + `"`, `dispatch 500µs ""`}},
		"a part of loading":    {20 * ms, within(mainThread, Annotation, 20*ms, "load batch", "decode"), []string{`data_loading 20ms "decode"`}},
		"a loader's frame":     {20 * ms, within(mainThread, Frame, 20*ms, "torch/utils/data/x.py(7): f"), []string{`data_loading 20ms "torch/utils/data/x.py(7): f"`}},
		"a prefetching thread": {20 * ms, within(sideThread, Annotation, 20*ms, "load batch"), []string{`host_code 20ms ""`}},
		"a compiler":           {20 * ms, within(mainThread, Annotation, 20*ms, "XlaCompile:#module=a#", "XlaPass:#name=b#"), []string{`compiling 20ms "XlaCompile"`}},
		"compiled code":        {20 * ms, within(mainThread, Annotation, 20*ms, "Torch-Compiled Region"), []string{`host_code 20ms "Torch-Compiled Region"`}},
		"a checkpoint":         {20 * ms, within(mainThread, Annotation, 20*ms, "save_checkpoint"), []string{`checkpoint 20ms "save_checkpoint"`}},
		"a recomputation":      {20 * ms, within(mainThread, Annotation, 20*ms, "activation_checkpoint"), []string{`host_code 20ms "activation_checkpoint"`}},
		"an operator":          {20 * ms, within(mainThread, Operator, 20*ms, "aten::linalg_eigh", "aten::mul"), []string{`host_code 20ms ""aten::mul`}},
		"a name around the whole step": {20 * ms, within(mainThread, Annotation, 30*ms, "train_with_dataloader"),
			[]string{`host_code 20ms "train_with_dataloader"`}},
		"numbered ranges": {20 * ms, func(b *script, step int, start time.Duration) {
			b.annotate(fmt.Sprint("log ", step), start, start+19*ms)
		}, []string{`host_code 20ms "log N"`}},
		"short gaps":             {300 * us, within(mainThread, Annotation, 300*us, "load batch"), []string{`dispatch 300µs ""`}},
		"short gaps in a loader": {300 * us, within(mainThread, Annotation, 300*us, loader), []string{`data_loading 300µs "` + loader + `"`}},
		"a wait for a result":    {300 * us, call(SyncCall, -9*ms, 10*us), []string{`synchronizing 300µs ""`}},
		"an allocation":          {20 * ms, call(AllocationCall, 0, 20*ms), []string{`allocating 20ms ""`}},
	} {
		assert.Equal(t, c.want, blamed(t, c.gap, c.host), name)
	}
}

func TestAGapBeforeAKernelThatWasLaunchedIsNotTheHosts(t *testing.T) {
	b := newScript(t)
	for i := range time.Duration(10) {
		b.launchFrom(mainThread, i*10*us, "gemm", (1+10*i)*ms, (5+10*i)*ms)
	}
	assert.Equal(t, []gpu.Gaps{{Activity: gpu.Queued, Count: 9, Time: 54 * ms, Longest: 6 * ms}}, b.finish().Gaps)
}
