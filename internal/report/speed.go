package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/steps"
)

// The changes of speed.
const (
	Faster       = "faster"
	Slower       = "slower"
	SameSpeed    = "same"
	UnknownSpeed = "unknown"
)

// Speed says how many times as fast the second run is. Where nothing measures that, all but Change and Detail is null.
type Speed struct {
	Ratio  *float64 `json:"ratio"`
	Low    *float64 `json:"low"`
	High   *float64 `json:"high"`
	Basis  *string  `json:"basis"`
	Change string   `json:"change"`
	Detail string   `json:"detail"`
	Notes  []string `json:"notes"`
}

// run is what a recording says of its job.
type run struct {
	recorded bool
	end      gpu.JobEnd
	duration time.Duration
	steps    steps.Summary
}

// OfJob leaves out the GPUs of a recorded run that were not its job's, unless all are wanted.
func OfJob(job *gpu.Job, gpus []GPU, all bool) []GPU {
	if job == nil {
		return gpus
	}
	own := slices.DeleteFunc(slices.Clone(gpus), func(g GPU) bool { return !slices.Contains(job.GPUs, g.Identity.UUID) })
	if all || len(own) == 0 {
		own = gpus
	}
	summary := steps.Summarize(job.Steps)
	for i := range own {
		g := &own[i]
		g.run, g.Steps = run{true, job.End, job.Duration, summary}, newSteps(summary)
		if others := len(gpus) - len(own); others > 0 {
			g.Source.Notes = append(slices.Clip(g.Source.Notes), fmt.Sprintf("GPUs that the job did not use, left out: %d.", others))
		}
	}
	return own
}

func (r run) finished() bool { return r.end == gpu.Finished && r.duration > 0 }

func newSpeed(before, after run) Speed {
	var s Speed
	if ratio, known := steps.Compare(before.steps, after.steps); known {
		s = speedOf(ratio, "steps", "step time")
		s.Notes = nonEmpty(unevenNote(s.Change, ratio), cmp.Or(
			sizeNote("samples", ratio, after.steps.SamplesPerSecond/before.steps.SamplesPerSecond),
			sizeNote("tokens", ratio, after.steps.TokensPerSecond/before.steps.TokensPerSecond)))
	} else if before.finished() && after.finished() {
		s = speedOf(steps.CompareDurations(before.duration, after.duration), "duration", "the job's duration")
	} else {
		s = Speed{Change: UnknownSpeed, Detail: "unknown: it takes two traces, or two runs of gpuwhy run --record that count steps or that finish"}
	}
	s.Notes = list(append(s.Notes, nonEmpty(before.endNote("first"), after.endNote("second"))...))
	return s
}

// speedOfTraces goes by the steps or, where those cannot be compared, by the time for the same kernels.
func speedOfTraces(before, after *gpu.Trace) (s Speed) {
	same := runSameKernels(before, after)
	var ratio steps.Ratio
	switch {
	case before.Steps != nil && after.Steps != nil && (areLikeSteps(before.Steps, after.Steps) || !same):
		was, is := steps.Summarize(before.Steps.Steps), steps.Summarize(after.Steps.Steps)
		var enough bool
		if ratio, enough = steps.Compare(was, is); !enough {
			ratio = steps.CompareFew(was, is)
		}
		s = speedOf(ratio, "steps", "step time")
		if s.Notes = nonEmpty(unevenNote(s.Change, ratio)); !enough {
			s.Notes = []string{"With so few steps the range is a guess; trace five or more."}
		}
		if !areLikeSteps(before.Steps, after.Steps) {
			s.Notes = append(s.Notes, fmt.Sprintf("A step may not be the same in both: it has %d kernels before and %d after, and no range marks it alike in both.",
				before.Steps.Kernels, after.Steps.Kernels))
		}
	case same:
		s = speedOf(steps.CompareOnce(before.Span, after.Span), "kernels", "the time for the same kernels")
	default:
		s = Speed{Change: UnknownSpeed, Detail: "unknown: the traces run different kernels, and steps were not found in both; " +
			"mark them with prof.step() or with numbered NVTX ranges"}
	}
	if before.Profiler != after.Profiler {
		s.Notes = append(s.Notes, "The traces are from different profilers, which slow the host by different amounts.")
	}
	s.Notes = list(s.Notes)
	return s
}

// areLikeSteps allows for a change that fuses or splits kernels. A pattern that is far shorter may be a layer.
func areLikeSteps(a, b *gpu.TraceSteps) bool {
	return (a.Marker != "" && b.Marker != "") || (a.Kernels <= 3*b.Kernels && b.Kernels <= 3*a.Kernels)
}

func runSameKernels(a, b *gpu.Trace) bool {
	near := func(x, y int) bool { return 50*max(x-y, y-x) <= max(x, y) }
	topIsIn := func(t, other *gpu.Trace) bool {
		return len(t.Kernels) > 0 && slices.ContainsFunc(other.Kernels, func(k gpu.Kernel) bool {
			return k.Name == t.Kernels[0].Name && near(k.Launches, t.Kernels[0].Launches)
		})
	}
	return near(a.Launch.Kernels, b.Launch.Kernels) && topIsIn(a, b) && topIsIn(b, a)
}

func (r run) endNote(which string) string {
	switch r.end {
	case gpu.Failed:
		return "The " + which + " run failed."
	case gpu.Killed:
		return "The " + which + " run was stopped by a signal."
	}
	return ""
}

func speedOf(r steps.Ratio, basis, basisText string) Speed {
	s := Speed{Ratio: rounded(r.Value, 4), Low: rounded(r.Low, 4), High: rounded(r.High, 4), Basis: &basis, Change: SameSpeed}
	decimals := 2
	if r.Low >= 1.5 {
		decimals = 1
	}
	span := fmt.Sprintf("%.*f to %.*f", decimals, r.Low, decimals, r.High)
	s.Detail = fmt.Sprintf("%.*f times as fast (%s), by %s", decimals, r.Value, span, basisText)
	switch {
	case r.Low > 1:
		s.Change = Faster
	case r.High < 1:
		s.Change, s.Detail = Slower, "slower, "+s.Detail
	case r.Value > wideRange || r.Value < 1/wideRange:
		s.Change, s.Detail = UnknownSpeed, "unsure: "+s.Detail
	default:
		s.Detail = fmt.Sprintf("no change (%s times as fast), by %s", span, basisText)
	}
	return s
}

// A range that reaches this multiple of its ratio hides a change that would matter.
const wideRange = 1.25

func unevenNote(change string, r steps.Ratio) string {
	if change == UnknownSpeed {
		return "The steps are too uneven to tell that from chance; record more of them."
	}
	if change == SameSpeed && r.High > wideRange*r.Value {
		return "The steps are too uneven to show a small change; record longer runs, or use a quieter machine."
	}
	return ""
}

// Batches of varying length differ by less than this on average.
const likeStepSize = 0.05

// sizeNote warns where a step no longer holds the same work, as after a change of the batch size.
func sizeNote(unit string, byStep steps.Ratio, byUnit float64) string {
	if size := byUnit / byStep.Value; math.Abs(size-1) > likeStepSize {
		return fmt.Sprintf("A step now has %.2f times as many %s. By %[2]s per second the job is %.2[3]f times as fast.", size, unit, byUnit)
	}
	return ""
}
