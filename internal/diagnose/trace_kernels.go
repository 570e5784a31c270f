package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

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

// plainName can stand in a command with no quoting.
var plainName = regexp.MustCompile(`^\w[\w.]*$`)

// plainWord can too, and is long enough to tell a kernel.
var plainWord = regexp.MustCompile(`[\w:]{12,}`)

// adviseOnKernels adds what the kernels' names and counters show, as urgent as the rule that leads makes it.
func (a *Assessment) adviseOnKernels(c *card, lead *rule) {
	t := c.trace
	if t.Division.Kernels <= 0 || lead.verdict == Stalled {
		return
	}
	a.Advice = append(a.Advice, lessUrgent(adviseOnTransfers(t))...)
	kernelsLimit := lead.from == kernels && !lead.isLoss() || lead.use == Throttled
	byClass := adviseOnClasses(t, c, kernelsLimit && lead.verdict != Underutilized)
	if !kernelsLimit {
		a.Advice = append(a.Advice, byClass...)
		return
	}
	kernels := slices.DeleteFunc(slices.Clone(a.Kernels), func(k KernelDiagnosis) bool { return k.Class == gpu.Collective || k.Own <= 0 })
	if len(kernels) == 0 {
		a.Advice = append(byClass, a.Advice...)
		return
	}
	k := kernels[max(0, slices.IndexFunc(kernels, func(k KernelDiagnosis) bool { return k.Verdict == a.Verdict }))]
	top := adviseOnKernel(t, k)
	if k.Verdict == "" && len(byClass) > 0 {
		top.Title, top.Priority = "Look inside the kernel "+k.Name, 3
		a.Advice = slices.Concat(byClass, a.Advice, []Advice{top})
		return
	}
	all := slices.Concat(byClass, a.Advice)
	for _, advice := range all {
		top.Priority = min(top.Priority, advice.Priority)
	}
	a.Advice = slices.Insert(all, 0, top)
}

func adviseOnKernel(t *gpu.Trace, k KernelDiagnosis) Advice {
	explanation := fmt.Sprintf("It takes %s of the time, in %s of %s.", percentOf(t, k.Own), english.Plural(k.Launches, "launch", "launches"), Brief(k.Time/time.Duration(k.Launches)))
	name := "<name>"
	if word := plainWord.FindString(k.Name); !strings.Contains(k.Name, k.Function) && word != "" {
		name = "regex:" + word + " --kernel-name-base demangled" // many kernels share a wrapper's name
	} else if plainName.MatchString(k.Function) {
		name = k.Function
	}
	action := "See inside it: ncu --set full --launch-count 1 --kernel-name " + name + " <command>"
	if k.Name == gpu.GraphKernel {
		action = "See the graph's kernels one by one: nsys profile --cuda-graph-trace=node <command>"
	}
	return Advice{3, "Start with the kernel " + k.Name, strings.TrimSpace(explanation + " " + k.Detail), []string{action}}
}
