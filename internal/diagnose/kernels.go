package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// KernelDiagnosis is what limits one kernel of a trace.
type KernelDiagnosis struct {
	gpu.Kernel
	// Verdict is empty where the kernel has too few counter samples of its own.
	Verdict    Verdict
	Confidence float64
	Detail     string
}

// A kernel's first and last samples hold its ramps, so a few are not typical.
const fewestKernelSamples = 5

func judgeKernels(c *card, kernels []gpu.Kernel) []KernelDiagnosis {
	diagnoses := make([]KernelDiagnosis, len(kernels))
	for i, k := range kernels {
		diagnoses[i].Kernel = k
		if k.Class == gpu.Collective { // its counters show the wait for the other ranks
			continue
		}
		sample := k.Readings.Clone()
		if k.Samples < fewestKernelSamples {
			sample = sample.Only(gpu.KernelFill)
		}
		sample.Set(gpu.Busy, 100)
		alone := sumUp([]*moment{{Sample: sample, seconds: 1, busy: 100, active: 100}})
		var e evidence
		e.gather(c, &alone, witness{})
		e.fullClockSure = known(e.clock) // the GPU's own verdict deals with the clock
		if r := kindOfWork(&e); r == &fewBlocks || e.counters.present() {
			claim := r.explain(&e)
			diagnoses[i] = KernelDiagnosis{k, r.verdict, twoDecimals(claim.confidence), claim.detail}
		}
	}
	return diagnoses
}

// blame adds advice that names the kernel, the copy or the range behind the verdict.
func (a *Assessment) blame(t *gpu.Trace) {
	var named []Advice
	switch a.Verdict {
	case ComputeBound, MemoryBandwidthBound, Balanced, Underutilized, Unknown, PowerLimited, ClockLimited:
		named = a.blameKernel(t)
	case DataStarved:
		named = blameRange(t)
	case Stalled, TransferBound:
		d := t.Division
		if a.Verdict == Stalled || d.Collectives > d.HostToDevice+d.DeviceToHost+d.PeerToPeer {
			named = a.blameCollective(t)
		}
	}
	for i := range named {
		named[i].Priority = 3
		if len(a.Advice) > 0 {
			named[i].Priority = a.Advice[0].Priority
		}
	}
	if a.Verdict == TransferBound && named == nil {
		named = blameCopy(t, 1)
	} else if slices.Contains(a.Also, TransferBound) {
		named = append(named, blameCopy(t, 2)...)
	}
	a.Advice = slices.Concat(named, a.Advice)
}

func percentOf(part, whole time.Duration) float64 {
	return min(100, 100*part.Seconds()/whole.Seconds())
}

// plainName can stand in a command with no quoting.
var plainName = regexp.MustCompile(`^\w[\w.]*$`)

func (a *Assessment) blameKernel(t *gpu.Trace) []Advice {
	kernels := slices.DeleteFunc(slices.Clone(a.Kernels), func(k KernelDiagnosis) bool { return k.Class == gpu.Collective || k.Time <= 0 })
	if len(kernels) == 0 || t.Division.Kernels <= 0 {
		return nil
	}
	k := kernels[max(0, slices.IndexFunc(kernels, func(k KernelDiagnosis) bool { return k.Verdict == a.Verdict }))]
	if a.Verdict == Underutilized && k.Verdict != Underutilized { // launch-bound: the count matters, not the time
		k = slices.MaxFunc(kernels, func(x, y KernelDiagnosis) int { return cmp.Compare(x.Launches, y.Launches) })
	}
	advice := Advice{Title: "Start with the kernel " + k.Name, Explanation: fmt.Sprintf("It takes %.0f%% of the kernels' time, in %d launches of %s.",
		percentOf(k.Time, t.Division.Kernels), k.Launches, Brief(k.Time/time.Duration(k.Launches)))}
	if k.Detail != "" {
		advice.Explanation += " " + k.Detail
	}
	name := "<name>"
	if plainName.MatchString(k.Name) {
		name = k.Name
	}
	advice.Actions = []string{"See inside it: ncu --set full --launch-count 1 --kernel-name " + name + " <command>"}
	return []Advice{advice}
}

func (a *Assessment) blameCollective(t *gpu.Trace) []Advice {
	i := slices.IndexFunc(a.Kernels, func(k KernelDiagnosis) bool { return k.Class == gpu.Collective })
	if i < 0 {
		return nil
	}
	k := a.Kernels[i]
	return []Advice{{Title: "Start with the collective " + k.Name,
		Explanation: fmt.Sprintf("It runs for %.0f%% of the time, in %d launches.", percentOf(k.Time, t.Span), k.Launches),
		Actions:     []string{"Compare its time on each rank: the rank where it is shortest arrives last, and holds up the others"}}}
}

var directionPhrases = map[gpu.Direction]string{
	gpu.HostToDevice: "from host to device", gpu.DeviceToHost: "from device to host", gpu.PeerToPeer: "between GPUs",
}

// Under this many bytes, a copy's time is its fixed cost and not the link's speed.
const smallCopy = 64 << 10

func blameCopy(t *gpu.Trace, priority int) []Advice {
	exposed := map[gpu.Direction]time.Duration{
		gpu.HostToDevice: t.Division.HostToDevice, gpu.DeviceToHost: t.Division.DeviceToHost, gpu.PeerToPeer: t.Division.PeerToPeer,
	}
	var c gpu.Copies
	for _, copies := range t.Copies {
		if exposed[copies.Direction] > exposed[c.Direction] {
			c = copies
		}
	}
	if c.Count == 0 {
		return nil
	}
	size, unit := humanize.ComputeSI(float64(c.Bytes))
	advice := Advice{Priority: priority, Title: "Start with the copies " + directionPhrases[c.Direction], Explanation: fmt.Sprintf(
		"%d of them move %.1f %sB at %.1f GB/s, and keep kernels off the GPU for %s.",
		c.Count, size, unit, float64(c.Bytes)/c.Time.Seconds()/1e9, Brief(exposed[c.Direction]))}
	if c.PageableTime >= c.Time/4 {
		advice.Explanation += fmt.Sprintf(" %.0f%% of their time goes to pageable host memory, which is slower and blocks the host.", percentOf(c.PageableTime, c.Time))
		advice.Actions = []string{"Pin the host buffers: cudaMallocHost, tensor.pin_memory() or DataLoader(pin_memory=True)"}
	}
	if c.Bytes/int64(c.Count) < smallCopy {
		advice.Actions = append(advice.Actions, "Join the small copies into a few large ones")
	}
	if advice.Actions == nil {
		advice.Actions = []string{"The link is the limit for these: send fewer bytes, or start them earlier on another stream"}
	}
	return []Advice{advice}
}

func blameRange(*gpu.Trace) []Advice { return nil }
