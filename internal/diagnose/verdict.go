// Package diagnose turns samples into verdicts, findings, health and advice.
// It is pure: no I/O and no clock. A reading that is missing is NaN here, so
// that it fails every comparison instead of passing for a zero.
package diagnose

import (
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// DefaultWindow is the stretch of time that a live verdict is about.
	DefaultWindow = 30 * time.Second
	// History is how far back live patterns and faults look, and so how long an XID costs health.
	History = 10 * time.Minute
)

// Diagnosis is a verdict with its reasons.
type Diagnosis struct {
	Verdict Verdict
	// Confidence is a rank from 0 to 1, not a probability. It reaches 0.8 only
	// where the readings rule the other verdicts out.
	Confidence float64
	Detail     string
	Cause      Cause
	// Rule names the rule that decided.
	Rule string
	// Readings holds the means over the time that the verdict is about.
	Readings gpu.Sample
	// Time is the account that the verdict, the cost and the advice's figures come from.
	Time Account
	// Instant marks too few samples for their time to mean anything.
	Instant  bool
	Evidence []Fact
	// Also lists the other verdicts that hold.
	Also []Verdict
	// Missing lists the readings that would settle the verdict or make it surer.
	Missing []Missing
	Cost    Cost
	Advice  []Advice
}

// Fact is one number that a verdict rests on.
type Fact struct {
	Name  string
	Value float64
	Unit  string
}

// Missing is a reading that the source lacks, and how to get it.
type Missing struct {
	Reading string
	How     string
}

// Cost estimates what is lost, in shares from 0 to 1. Nil is unknown.
type Cost struct {
	Waiting      *float64 // of time, on the host, copies or other GPUs
	ClockToPower *float64 // of the SM clock
	ClockToHeat  *float64
	ClockToOther *float64
}

// Advice is something to do. Priority 1 is the most urgent, 3 the least.
type Advice struct {
	Priority    int
	Title       string
	Explanation string
	Actions     []string
}

// Severity ranks a finding.
type Severity string

// The severities, mildest first.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

func (s Severity) rank() int { return map[Severity]int{Info: 1, Warning: 2, Critical: 3}[s] }

// priority is the rank of the advice for a finding of this severity.
func (s Severity) priority() int { return 4 - s.rank() }

// Finding is something to know besides the verdict: a pattern or a fault.
type Finding struct {
	Name     string
	Severity Severity
	Detail   string
	// Period is the time between repeats, for a pattern that has one.
	Period time.Duration
	// TimeLeft is the time until a trend reaches its limit.
	TimeLeft time.Duration

	points int // of health
	advice Advice
}

// Phase is a part of a recording with one verdict.
type Phase struct {
	Start    time.Time
	Duration time.Duration // less any holes in the data
	// PowerLimit, in watts, is set where the recording has work under several.
	PowerLimit float64
	Diagnosis
}

// Hole is a time with no sample.
type Hole struct {
	End     time.Time
	Seconds float64
}

// KeptHoles is how many of the longest an assessment lists.
const KeptHoles = 3

// Assessment is everything known about one GPU.
type Assessment struct {
	Diagnosis
	// Phases and Holes are empty for a live GPU.
	Phases []Phase
	Holes  []Hole
	// Rules names every rule that took some of the time. It is empty for a live GPU.
	Rules []string
	// EndsInStall marks a job that never came out of a stall, whatever it did before.
	EndsInStall bool
	// Kernels holds the top kernels of a trace.
	Kernels  []KernelDiagnosis
	Patterns []Finding
	Faults   []Finding
	Outliers []Outlier
	// Health is nil where no reading bears on it.
	Health *Health
	// Recommendations is the advice of all the above, ranked.
	Recommendations []Advice
}
