package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// traced is the trace that the samples were made from, or nil.
func (e *evidence) traced() *gpu.Trace {
	if !e.all.Has(gpu.CopyWait) {
		return nil
	}
	return e.card.trace
}

// inTrace is a rule's take that is about a trace.
func inTrace(take func(*gpu.Trace) float64) func(*evidence) float64 {
	return func(e *evidence) float64 {
		if t := e.traced(); t != nil {
			return take(t)
		}
		return 0
	}
}

// percentOf is the only form in which a text gives a part of a trace.
func percentOf(t *gpu.Trace, part time.Duration) string {
	if share := 100 * t.Share(part); share > 0 && share < 0.5 {
		return "under 1%"
	}
	return fmt.Sprintf("%.0f%%", 100*t.Share(part))
}

var gapsWithoutKernels, copiesWithoutKernels, fillsWithoutKernels = noKernel(gaps, Waiting), noKernel(copies, Copying), noKernel(kernels, Working)

func noKernel(from pool, use Use) rule {
	return rule{
		name: "no_kernel_" + use.String(), from: from, use: use, verdict: Unknown,
		take: inTrace(func(t *gpu.Trace) float64 { return takeIf(t.Launch.Kernels == 0) }),
		explain: func(e *evidence) *claim {
			return claimOf(unsure, "No kernel ran: the trace holds only copies or fills of memory, which take %s of its time.",
				percentOf(e.traced(), e.traced().Span-e.traced().Division.Gaps)).lacking(needKernels)
		},
	}
}

// launchTime is the part of some gaps that comes with launching kernels one by one.
func launchTime(g gpu.Gaps) time.Duration {
	if g.Activity == gpu.Loading {
		return 0
	}
	return g.Brief
}

func hostTime(g gpu.Gaps) time.Duration { return g.Time - launchTime(g) }

// gapsBy adds up a part of the gaps for each activity, the longest first. Each has the name of its longest range.
func gapsBy(t *gpu.Trace, part func(gpu.Gaps) time.Duration) (all []gpu.Gaps, sum time.Duration) {
	for _, g := range t.Gaps {
		g.Time = part(g)
		if i := slices.IndexFunc(all, func(kept gpu.Gaps) bool { return kept.Activity == g.Activity }); i >= 0 {
			all[i].Join(g)
		} else if g.Time > 0 {
			all = append(all, g)
		}
		sum += g.Time
	}
	slices.SortStableFunc(all, func(a, b gpu.Gaps) int { return cmp.Compare(b.Time, a.Time) })
	return all, sum
}

var launchGaps = rule{
	name: "launch_gaps", from: gaps, use: Waiting, verdict: Underutilized,
	take: inTrace(func(t *gpu.Trace) float64 {
		_, sum := gapsBy(t, launchTime)
		return float64(sum) / float64(max(1, t.Division.Gaps))
	}),
	explain: func(e *evidence) *claim {
		t := e.traced()
		all, sum := gapsBy(t, launchTime)
		work := t.WorkOf(isComputing)
		most := ""
		if percentOf(t, sum) != percentOf(t, t.Division.Gaps) {
			most = " and " + percentOf(t, sum) + " of the time"
		}
		c := claimOf(0.85, "Launch-bound: the GPU waits %s of the time,%s in gaps under 1 ms, between kernels of %s on average.",
			percentOf(t, t.Division.Gaps), most, Brief(work.Time/time.Duration(max(1, work.Launches))))
		if c.cause = Cause(gpu.Dispatch); all[0].Activity == gpu.Synchronizing {
			c.cause = Cause(gpu.Synchronizing)
		}
		if t.Profiler == gpu.PyTorchProfiler {
			c.adding("The profiler itself lengthens such gaps, most of all with with_stack=True.").confidence = 0.75
		}
		if all[0].Activity != gpu.Synchronizing || t.Share(sum-all[0].Time) >= notableGaps {
			c.advising(adviseLaunches(e))
		}
		for i, g := range all {
			if g.Activity == gpu.Synchronizing && i == 0 {
				c.advice = slices.Insert(c.advice, 0, adviseOnSyncs(1, t, g))
			} else if g.Activity == gpu.Synchronizing && t.Share(g.Time) >= notableGaps {
				c.advising(adviseOnSyncs(2, t, g))
			}
		}
		return c
	},
}

// Gaps of one activity are worth advice from this share of the span.
const notableGaps = 0.05

var tracedWaits = rule{
	name: "traced_waits", from: gaps, use: Waiting, verdict: DataStarved,
	take: inTrace(func(t *gpu.Trace) float64 {
		_, sum := gapsBy(t, hostTime)
		return takeIf(sum > 0)
	}),
	explain: func(e *evidence) *claim {
		t := e.traced()
		all, _ := gapsBy(t, hostTime)
		lead := all[0]
		c := claimOf(0.85, "The GPU waits %s of the time. For %s of the time %s.", percentOf(t, t.Division.Gaps), percentOf(t, lead.Time), gapsPhrase(t, lead))
		switch lead.Activity {
		case gpu.Queued:
			c.confidence = doubtful
		case gpu.HostCode:
			c.confidence = likely
		default:
			c.cause = Cause(lead.Activity)
		}
		if 4*lead.Longest >= 3*lead.Time {
			c.adding("Nearly all of that is one gap; a longer trace would show how often it comes.").atMost(mixed)
		}
		if steps := t.Steps; steps != nil && stepCount(t) > 2 && 2*float64(steps.Typical.Gaps)/float64(steps.Typical.Total()) < t.Share(t.Division.Gaps) {
			c.adding("Most of the waits are before or after the usual steps, of which each waits only %s in %s.", Brief(steps.Typical.Gaps), Brief(steps.Typical.Total()))
		}
		for i, g := range all {
			if g.Activity != gpu.Dispatch && (i == 0 || t.Share(g.Time) >= notableGaps) {
				advice := adviseOnGaps(t, g)
				if advice.Priority = min(2, 1+i); i == 0 {
					advice.Explanation += " " + ceilingPhrase(t)
				}
				c.advising(advice)
			}
		}
		return c
	},
}

var activityPhrases = map[gpu.Activity]string{
	gpu.Loading: "the host loads data", gpu.Compiling: "the host compiles or tunes kernels", gpu.LoadingKernels: "CUDA loads kernels at their first use", gpu.Checkpointing: "the host works on a checkpoint",
	gpu.Allocating: "the host allocates or frees memory", gpu.Synchronizing: "the host is in a call that blocks it", gpu.Dispatch: "the host prepares launches",
	gpu.HostCode: "the host runs its own code", gpu.Queued: "the next kernel is launched already, and waits for an event or for another process",
}

// gapsPhrase names a range where it holds most of an activity's gaps.
func gapsPhrase(t *gpu.Trace, sum gpu.Gaps) string {
	phrase := activityPhrases[sum.Activity]
	longest := t.Gaps[slices.IndexFunc(t.Gaps, func(g gpu.Gaps) bool { return g.Activity == sum.Activity })]
	lead := ", in"
	if 10*longest.Time < 9*sum.Time {
		lead = ", most of all in"
	}
	switch {
	case longest.Range != "":
		return phrase + lead + " " + quoted(longest.Range)
	case 2*sum.BetweenSteps > sum.Time:
		return phrase + ", between the ranges " + quoted(t.Steps.Marker)
	}
	return phrase
}

func quoted(name string) string { return `"` + name + `"` }

// ceilingPhrase counts copies and collectives as removable too: a fix of the host often hides them as well.
func ceilingPhrase(t *gpu.Trace) string {
	const mostTold = 100
	gain := 1 / t.Share(t.Division.Kernels+t.Division.WithinDevice)
	if gain > mostTold {
		return ""
	}
	gone := "wait and copy"
	if t.Division.Collectives > 0 {
		gone = "wait, copy and exposed collective"
	}
	return fmt.Sprintf("With every %s gone, the same kernels would run up to %s times as fast.", gone, twoDigitsUp(gain))
}

func isComputing(k gpu.KernelKind) bool { return k.Class != gpu.Collective }

func isArithmetic(k gpu.KernelKind) bool {
	return (k.Class == gpu.MatrixProduct || k.Class == gpu.Convolution || k.Class == gpu.Attention) && !k.Traits.Has(gpu.FewRows)
}

// isStreaming is true of the kernels that do little with each byte that they read.
func isStreaming(k gpu.KernelKind) bool {
	return isComputing(k) && k.Class != gpu.OtherKernel && !isArithmetic(k)
}

// arithmeticShare is of the time of the kernels whose class is known. It is NaN where those are too few to go by.
func (e *evidence) arithmeticShare() float64 {
	t := e.traced()
	if t == nil {
		return absent
	}
	arithmetic, streaming := t.WorkOf(isArithmetic).Time, t.WorkOf(isStreaming).Time
	if arithmetic+streaming == 0 || 3*(arithmetic+streaming) < t.Division.Kernels {
		return absent
	}
	return float64(arithmetic) / float64(arithmetic+streaming)
}

const (
	// One sort of kernel names the limit from this share of the time.
	leadingSort = 0.6
	// Starting and draining the chip take a few µs, so a kernel this short never has all of it at work.
	shortKernel = 8 * time.Microsecond
)

func shortKernelTime(t *gpu.Trace) (sum time.Duration) {
	for _, w := range t.Work {
		if isComputing(w.KernelKind) && w.Time < shortKernel*time.Duration(w.Launches) {
			sum += w.Time
		}
	}
	return sum
}

var shortKernels = kind("short_kernels", Underutilized,
	func(e *evidence) bool {
		t := e.traced()
		return t != nil && float64(shortKernelTime(t)) > leadingSort*float64(t.Division.Kernels)
	},
	func(e *evidence) *claim {
		return claimOf(0.55, "Kernels too short to fill the chip, under %s on average, take %s of the time.", Brief(shortKernel), percentOf(e.traced(), shortKernelTime(e.traced()))).
			lacking(needCounters).advising(adviseLaunches(e))
	})

var computeByClasses = kind("compute_by_classes", ComputeBound,
	func(e *evidence) bool { return e.arithmeticShare() >= leadingSort },
	func(e *evidence) *claim { return e.byClasses("arithmetic limits most of the work", isArithmetic) })

var memoryByClasses = kind("memory_by_classes", MemoryBandwidthBound,
	func(e *evidence) bool { return e.arithmeticShare() <= 1-leadingSort },
	func(e *evidence) *claim { return e.byClasses("memory bandwidth limits most of the work", isStreaming) })

var bothByClasses = kind("both_by_classes", Balanced,
	func(e *evidence) bool { return known(e.arithmeticShare()) },
	func(e *evidence) *claim {
		return e.byClasses("arithmetic limits some of the work and memory bandwidth the rest", isComputing).atMost(doubtful)
	})

func (e *evidence) byClasses(limit string, match func(gpu.KernelKind) bool) *claim {
	t := e.traced()
	c := claimOf(0.55, "By the kernels' names, %s: %s. A trace does not show how near to its peak the chip runs.", limit, classesPhrase(t, match))
	if unnamed := t.WorkOf(func(k gpu.KernelKind) bool { return k.Class == gpu.OtherKernel }).Time; 3*unnamed > t.Division.Kernels {
		c.adding("Kernels whose names tell nothing take %s.", percentOf(t, unnamed)).atMost(doubtful)
	}
	return c.lacking(needCounters)
}

// doubtingEdges keeps a trace of one or two steps from passing for a GPU that never waits.
func (c *claim) doubtingEdges(t *gpu.Trace) {
	if t == nil || t.Edges.Time < t.Span/4 {
		return
	}
	c.adding("This leaves out %s of the marked steps with no work, before the first kernel or after the last.", Brief(t.Edges.Time)).atMost(doubtful)
	if t.Edges.Activity != "" {
		advice := adviseOnGaps(t, t.Edges)
		advice.Priority, advice.Explanation = 2, "In much of that time "+activityPhrases[t.Edges.Activity]+"."
		c.advising(advice)
	}
}

var traceAlone = kind("trace_alone", Unknown,
	func(e *evidence) bool { return e.trace.present() || e.traced() != nil },
	func(*evidence) *claim {
		return claimOf(unsure, "The kernels' names do not say what they do, and a trace alone cannot tell whether compute or memory limits them.").lacking(needCounters)
	})
