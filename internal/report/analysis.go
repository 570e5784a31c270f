package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Analysis is the verdict with its reasons.
type Analysis struct {
	Bottleneck string    `json:"bottleneck"`
	Confidence float64   `json:"confidence"`
	Detail     string    `json:"detail"`
	Warnings   []string  `json:"warnings"`
	Evidence   []Fact    `json:"evidence"`
	Also       []string  `json:"also"`
	Missing    []Missing `json:"missing"`
	Cost       *Cost     `json:"cost,omitempty"`
	Cause      *string   `json:"cause"`
	// Time and Cost are absent for a model.
	Time *Time `json:"time,omitempty"`

	account diagnose.Account
}

// Fact is one number that a verdict rests on.
type Fact struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

// Missing is a reading that would settle the verdict or make it surer.
type Missing struct {
	Reading string `json:"reading"`
	How     string `json:"how"`
}

// Cost estimates what is lost, in shares from 0 to 1.
type Cost struct {
	Waiting      *float64 `json:"time_waiting"`
	ClockToPower *float64 `json:"clock_lost_to_power"`
	ClockToHeat  *float64 `json:"clock_lost_to_heat"`
	ClockToOther *float64 `json:"clock_lost_to_other"`
}

// Finding is a pattern or a fault.
type Finding struct {
	Name     string   `json:"name"`
	Severity string   `json:"severity"`
	Detail   string   `json:"detail"`
	Period   *float64 `json:"period_seconds,omitempty"`
	TimeLeft *float64 `json:"seconds_left,omitempty"`
}

// Outlier is a way in which the GPU lags the others of its job.
type Outlier struct {
	Metric   string  `json:"metric"`
	Severity string  `json:"severity"`
	ZScore   float64 `json:"z_score"`
	Detail   string  `json:"detail"`
}

// Recommendation is something to do. Priority 1 is the most urgent.
type Recommendation struct {
	Priority    int      `json:"priority"`
	Title       string   `json:"title"`
	Explanation string   `json:"explanation"`
	Actions     []string `json:"actions"`
}

// Health is about the hardware alone.
type Health struct {
	Score      int         `json:"score"`
	Grade      string      `json:"grade"`
	Deductions []Deduction `json:"deductions"`
	Unchecked  []string    `json:"unchecked"`
}

// Deduction is the cost of one fault.
type Deduction struct {
	Finding string `json:"finding"`
	Points  int    `json:"points"`
	Detail  string `json:"detail"`
}

func newAnalysis(a diagnose.Assessment) Analysis {
	analysis := Analysis{
		Bottleneck: string(a.Verdict), Confidence: a.Confidence, Detail: a.Detail, Warnings: []string{}, Cost: new(Cost(a.Cost)),
		Evidence: each(a.Evidence, func(f diagnose.Fact) Fact { return Fact(f) }),
		Also:     each(a.Also, func(v diagnose.Verdict) string { return string(v) }),
		Missing:  each(a.Missing, func(m diagnose.Missing) Missing { return Missing(m) }),
	}
	analysis.Time = newTime(a.Time)
	if !a.Instant {
		analysis.account = a.Time
	}
	if a.Cause != "" {
		analysis.Cause = new(string(a.Cause))
	}
	for _, f := range slices.Concat(a.Faults, a.Patterns) {
		if f.Severity != diagnose.Info {
			analysis.Warnings = append(analysis.Warnings, f.Detail)
		}
	}
	for _, o := range a.Outliers {
		analysis.Warnings = append(analysis.Warnings, o.Detail)
	}
	return analysis
}

func (a Analysis) causeText() string { return *cmp.Or(a.Cause, new("")) }

func (a Analysis) costText() string {
	if a.Cost == nil {
		return ""
	}
	return costText(diagnose.Cost(*a.Cost), a.account)
}

func newFinding(f diagnose.Finding) Finding {
	seconds := func(d time.Duration) *float64 {
		if d == 0 {
			return nil
		}
		return rounded(d.Seconds(), 3)
	}
	return Finding{f.Name, string(f.Severity), f.Detail, seconds(f.Period), seconds(f.TimeLeft)}
}

func newOutlier(o diagnose.Outlier) Outlier {
	return Outlier{o.Metric, string(o.Severity), o.ZScore, o.Detail}
}

func newRecommendation(a diagnose.Advice) Recommendation {
	return Recommendation{a.Priority, a.Title, a.Explanation, list(a.Actions)}
}

func newHealth(h *diagnose.Health) *Health {
	if h == nil {
		return nil
	}
	return &Health{h.Score, h.Grade, each(h.Deductions, func(d diagnose.Deduction) Deduction { return Deduction(d) }), list(h.Unchecked)}
}
