package report

import (
	"cmp"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Comparison is what changed on one GPU between two recordings.
type Comparison struct {
	// Speed is the job's, and so the same for each of its GPUs.
	Speed          Speed `json:"speed"`
	Before         Side  `json:"before"`
	After          Side  `json:"after"`
	VerdictChanged bool  `json:"verdict_changed"`
	// Division is in shares of the trace's time or, where either has no trace, of the time under each verdict.
	Division []Change `json:"time_division"`
	// Uses and Classes are empty unless both are traces. They are in ms for each step, where the speed is by steps, or else in all.
	Uses     []Change       `json:"uses"`
	Classes  []Change       `json:"kernel_classes"`
	Evidence []Change       `json:"evidence"`
	Kernels  []KernelChange `json:"kernels"`

	earlier, later GPU
}

// Side is one of the two recordings.
type Side struct {
	Source   Source   `json:"source"`
	Identity Identity `json:"gpu"`
	Analysis Analysis `json:"analysis"`
	Steps    *Steps   `json:"steps"`

	run run
}

// Change is one figure. A side that lacks it is null.
type Change struct {
	Name   string   `json:"name"`
	Unit   string   `json:"unit"`
	Before *float64 `json:"before"`
	After  *float64 `json:"after"`
}

// KernelChange is one kernel. A side where it is not among the top kernels is null.
type KernelChange struct {
	Name   string  `json:"name"`
	Before *Kernel `json:"before"`
	After  *Kernel `json:"after"`
}

func (g GPU) side() Side {
	side := Side{g.Source, g.Identity, g.Analysis, g.Steps, g.run}
	if g.traced != nil && g.Profile.Steps != nil {
		side.Steps = &g.Profile.Steps.Steps
	}
	return side
}

func compare(before, after GPU, speed Speed) Comparison {
	c := Comparison{
		Speed: speed, Before: before.side(), After: after.side(), earlier: before, later: after,
		VerdictChanged: before.Analysis.Bottleneck != after.Analysis.Bottleneck,
		Evidence:       changes(before.Analysis.Evidence, after.Analysis.Evidence), Kernels: []KernelChange{},
		Uses: []Change{}, Classes: []Change{},
	}
	if before.traced == nil || after.traced == nil {
		c.Division = changesOfTime(before.timeByVerdict(), after.timeByVerdict())
		return c
	}
	perStep := speed.Basis != nil && *speed.Basis == "steps" && before.Profile.Steps != nil && after.Profile.Steps != nil
	usesBefore, classesBefore := before.timeByUseAndClass(perStep)
	usesAfter, classesAfter := after.timeByUseAndClass(perStep)
	c.Uses, c.Classes = changesOfTime(usesBefore, usesAfter), changesOfTime(classesBefore, classesAfter)
	shares := func(p Part) Fact { return Fact{p.Name, round(100*p.Share, 2), "%"} }
	c.Division = changes(each(before.trace().Division, shares), each(after.trace().Division, shares))
	for _, k := range before.trace().Kernels {
		c.Kernels = append(c.Kernels, KernelChange{Name: k.Name, Before: &k})
	}
	for _, k := range after.trace().Kernels {
		if i := slices.IndexFunc(c.Kernels, func(c KernelChange) bool { return c.Name == k.Name && c.After == nil }); i >= 0 {
			c.Kernels[i].After = &k
		} else {
			c.Kernels = append(c.Kernels, KernelChange{Name: k.Name, After: &k})
		}
	}
	longer := func(c KernelChange) float64 {
		return max(cmp.Or(c.Before, c.After).Seconds, cmp.Or(c.After, c.Before).Seconds)
	}
	slices.SortStableFunc(c.Kernels, func(a, b KernelChange) int { return cmp.Compare(longer(b), longer(a)) })
	return c
}

func (g GPU) trace() *Trace { return cmp.Or(g.Profile, &Profile{}).Trace }

func (g GPU) timeByVerdict() (facts []Fact) {
	total := 0.0
	for _, phase := range g.Phases {
		i := slices.IndexFunc(facts, func(f Fact) bool { return f.Name == phase.Bottleneck })
		if i < 0 {
			i, facts = len(facts), append(facts, Fact{Name: phase.Bottleneck, Unit: "%"})
		}
		facts[i].Value, total = facts[i].Value+phase.Seconds, total+phase.Seconds
	}
	for i := range facts {
		facts[i].Value = round(100*facts[i].Value/max(total, 1e-9), 2)
	}
	return facts
}

func (g GPU) timeByUseAndClass(perStep bool) (uses, classes []Fact) {
	t, unit := g.traced.trace, "ms"
	division := t.Division
	if perStep {
		division, unit = t.Steps.Typical, "ms a step"
	}
	account := accountOf(division)
	for _, use := range usesToTell(account) {
		uses = append(uses, Fact{use.String(), round(1000*account[use], 4), unit})
	}
	// A step has the classes in the same proportions as all of the trace.
	scale := 1000 * float64(division.Kernels) / float64(max(1, t.Division.Kernels))
	for _, c := range g.trace().Classes {
		if c.Name != string(gpu.Collective) { // that is the use "peers"
			classes = append(classes, Fact{c.Name, round(scale*c.Seconds, 4), unit})
		}
	}
	return uses, classes
}

// changesOfTime knows that what one side does not list took none of its time.
func changesOfTime(before, after []Fact) []Change {
	all := changes(before, after)
	for i := range all {
		all[i].Before, all[i].After = cmp.Or(all[i].Before, new(0.0)), cmp.Or(all[i].After, new(0.0))
	}
	return all
}

func changes(before, after []Fact) []Change {
	all := each(before, func(f Fact) Change { return Change{Name: f.Name, Unit: f.Unit, Before: &f.Value} })
	for _, f := range after {
		if i := slices.IndexFunc(all, func(c Change) bool { return c.Name == f.Name }); i >= 0 {
			all[i].After = &f.Value
		} else {
			all = append(all, Change{Name: f.Name, Unit: f.Unit, After: &f.Value})
		}
	}
	return all
}
