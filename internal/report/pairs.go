package report

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Compare pairs the GPUs of two recordings by UUID, or else by host and index. It follows a job that moved.
// Each side's notes name its GPUs that found no partner.
func Compare(before, after []GPU) ([]Comparison, error) {
	was, is := pair(before, after)
	if len(was) == 0 {
		return nil, errors.New("the two have no GPU in common, by UUID or by index; record the same GPUs both times")
	}
	noteUnpaired(was, before)
	noteUnpaired(is, after)
	comparisons, speed := make([]Comparison, len(was)), newSpeed(was[0].run, is[0].run)
	// Of several GPUs, the one that works most sets the pace.
	most := time.Duration(-1)
	for i, g := range was {
		if g.traced != nil && is[i].traced != nil && g.traced.trace.Division.Kernels > most {
			speed, most = speedOfTraces(g.traced.trace, is[i].traced.trace), g.traced.trace.Division.Kernels
		}
	}
	for i := range was {
		comparisons[i] = compare(was[i], is[i], speed)
	}
	return comparisons, nil
}

// pair returns partners at the same places.
func pair(before, after []GPU) (was, is []GPU) {
	if was, is := working(before), working(after); moved(was, is) {
		return was, is
	}
	for _, same := range []func(a, b Identity) bool{
		func(a, b Identity) bool { return sameUUID(a, b) || (a.UUID+b.UUID == "" && samePlace(a, b)) },
		samePlace,
		func(a, b Identity) bool { return sameIndex(a, b) || (len(before) == 1 && len(after) == 1) },
	} {
		free := slices.Clone(after)
		for _, b := range before {
			if i := slices.IndexFunc(free, func(a GPU) bool { return same(a.Identity, b.Identity) }); i >= 0 {
				was, is = append(was, b), append(is, free[i])
				free = slices.Delete(free, i, i+1)
			}
		}
		if len(was) > 0 {
			break
		}
	}
	return was, is
}

func sameUUID(a, b Identity) bool { return a.UUID != "" && a.UUID == b.UUID }

func samePlace(a, b Identity) bool { return a.Host == b.Host && sameIndex(a, b) }

func sameIndex(a, b Identity) bool { return a.Index == b.Index && a.Instance == b.Instance }

func working(gpus []GPU) []GPU {
	return slices.DeleteFunc(slices.Clone(gpus), func(g GPU) bool { return g.Analysis.Bottleneck == string(diagnose.Idle) })
}

// moved holds where as many GPUs work as before, but not the same: a scheduler gives a job any that are free.
func moved(before, after []GPU) bool {
	return len(before) == len(after) && slices.ContainsFunc(before, func(b GPU) bool {
		return !slices.ContainsFunc(after, func(a GPU) bool { return samePlace(a.Identity, b.Identity) || sameUUID(a.Identity, b.Identity) })
	})
}

func noteUnpaired(paired, all []GPU) {
	var left []string
	for _, g := range all {
		if !slices.ContainsFunc(paired, func(p GPU) bool { return p.Identity == g.Identity }) {
			left = append(left, g.Identity.label()+", "+g.Analysis.Bottleneck)
		}
	}
	if len(left) == 0 {
		return
	}
	note := "Not compared, as no GPU of the other file pairs with it: " + strings.Join(left, "; ") + "."
	for i := range paired {
		paired[i].Source.Notes = append(slices.Clip(paired[i].Source.Notes), note)
	}
}
