package diagnose

import (
	"cmp"
	"slices"
)

// Health is about the hardware alone: a GPU that works flat out is healthy.
type Health struct {
	Score      int // 0 to 100
	Grade      string
	Deductions []Deduction
	// Unchecked lists what the source has no reading for, and so the score cannot vouch for.
	Unchecked []string
}

// Deduction is the cost of one fault.
type Deduction struct {
	Finding string
	Points  int
	Detail  string
}

// examine returns the faults, and nil for health where nothing could be checked.
func examine(h *hardware, known []Finding) ([]Finding, *Health) {
	faults, health := slices.Concat(known, checkLicence(h)), &Health{Score: 100}
	checked := slices.ContainsFunc(faults, func(f Finding) bool { return f.points > 0 || f.Name == FindingXID })
	for _, c := range checks {
		if !slices.ContainsFunc(c.readings, h.all.Has) {
			health.Unchecked = append(health.Unchecked, c.subject)
			continue
		}
		if h.lately != nil && !slices.ContainsFunc(c.readings, h.lately.Has) {
			health.Unchecked = append(health.Unchecked, c.subject)
		}
		faults, checked = append(faults, c.find(h)...), true
	}
	if !checked {
		return faults, nil
	}
	slices.SortStableFunc(faults, func(a, b Finding) int { return cmp.Compare(b.points, a.points) })
	for _, f := range faults {
		if f.points > 0 {
			health.Deductions = append(health.Deductions, Deduction{f.Name, f.points, f.Detail})
			health.Score = max(0, health.Score-f.points)
		}
	}
	health.Grade = grade(health.Score)
	return faults, health
}

func grade(score int) string {
	for i, floor := range []int{90, 75, 50, 25} {
		if score >= floor {
			return string(rune('A' + i))
		}
	}
	return "F"
}

// Advice returns what to do about the finding.
func (f Finding) Advice() Advice {
	advice := f.advice
	advice.Priority, advice.Explanation = f.Severity.priority(), f.Detail
	return advice
}

// markLoneECC adds an outlier to the one GPU of several that has uncorrected errors.
func markLoneECC(assessments []*Assessment) {
	var affected []*Assessment
	for _, a := range assessments {
		if slices.ContainsFunc(a.Faults, func(f Finding) bool { return f.Name == uncorrectedECC }) {
			affected = append(affected, a)
		}
	}
	if len(affected) == 1 && len(assessments) > 1 {
		// The others agree on zero, so there is no spread: the score is the least that stands out.
		affected[0].Outliers = append(affected[0].Outliers, Outlier{Metric: outlierECC, Severity: Critical, ZScore: standsOut,
			Detail: "The only GPU here with uncorrected memory errors. Likely cause: failing memory on this card."})
	}
}

// Lags tells an outlier that holds its job back from one that is only faulty.
func (o Outlier) Lags() bool { return o.Metric != outlierECC }
