package diagnose

import (
	"cmp"
	"slices"
	"strings"
)

// The first words of the actions that have an opposite.
const (
	raiseLimit, lowerLimit = "Raise the power limit ", "Lower the power limit "
	liftLock, lockClock    = "Lift a clock lock: ", "For even step times, lock the clock "
	raiseBatch, lowerBatch = "Raise the batch size", "Lower the batch size"
	shareGPU, stopSharing  = "Put more work on it", "Give each process a GPU of its own"
	needLessMemory         = "See whether the model fits"
)

var opposites = [][2]string{
	{raiseLimit, lowerLimit}, {liftLock, lockClock}, {raiseBatch, lowerBatch}, {shareGPU, stopSharing},
	{raiseBatch, needLessMemory}, {shareGPU, needLessMemory}, {shareGPU, lowerBatch},
}

func contradicts(a, b string) bool {
	return slices.ContainsFunc(opposites, func(pair [2]string) bool {
		return (strings.HasPrefix(a, pair[0]) && strings.HasPrefix(b, pair[1])) || (strings.HasPrefix(a, pair[1]) && strings.HasPrefix(b, pair[0]))
	})
}

// rankAdvice gathers the advice of all parts, the most urgent first, one for each title.
func (a *Assessment) rankAdvice() {
	var all []Advice
	for _, f := range a.Faults {
		if f.Severity == Critical { // broken hardware comes before any tuning
			all = append(all, f.Advice())
		}
	}
	// A broken GPU is not idle by choice, and is no place for more work.
	switch {
	case len(all) == 0:
		all = append(all, a.Advice...)
	case a.Verdict != Idle && a.Verdict != LightLoad && a.Verdict != Unknown:
		all = append(all, slices.DeleteFunc(slices.Clone(a.Advice), func(advice Advice) bool { return advice.Priority == 3 })...)
	}
	for _, o := range a.Outliers {
		all = append(all, o.advice)
	}
	for _, f := range slices.Concat(a.Faults, a.Patterns) {
		all = append(all, f.Advice())
	}
	slices.SortStableFunc(all, func(x, y Advice) int { return cmp.Compare(x.Priority, y.Priority) })
	a.Recommendations = nil
	for _, advice := range all {
		i := slices.IndexFunc(a.Recommendations, func(kept Advice) bool { return kept.Title == advice.Title })
		if i < 0 && advice.Title != "" {
			a.Recommendations = append(a.Recommendations, advice)
		} else if i >= 0 && len(advice.Actions) > len(a.Recommendations[i].Actions) {
			a.Recommendations[i].Actions = advice.Actions
		}
	}
	// More power is more heat.
	if slices.ContainsFunc(a.Faults, func(f Finding) bool { return f.advice.Title == titleCool && f.points > 0 }) {
		a.Recommendations = slices.DeleteFunc(a.Recommendations, func(advice Advice) bool { return advice.Title == titleRaiseLimit })
	}
	a.Recommendations = withoutContradictions(a.Recommendations)
}

// withoutContradictions drops each action that undoes a more urgent one.
func withoutContradictions(ranked []Advice) []Advice {
	var kept []string
	for i := range ranked {
		advice := &ranked[i]
		advice.Actions = slices.DeleteFunc(slices.Clone(advice.Actions), func(action string) bool {
			return slices.ContainsFunc(kept, func(earlier string) bool { return contradicts(earlier, action) })
		})
		kept = append(kept, advice.Actions...)
		if advice.Title == titleRaiseLimit && !slices.ContainsFunc(advice.Actions, func(action string) bool { return strings.HasPrefix(action, raiseLimit) }) {
			advice.Actions = nil
		}
	}
	return slices.DeleteFunc(ranked, func(advice Advice) bool { return len(advice.Actions) == 0 })
}
