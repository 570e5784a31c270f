package report

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/gpuwhy/gpuwhy/internal/steps"
)

// Steps is about the steps of a run. Its figures leave out the warm-up, and what is not known is null.
type Steps struct {
	Count            int      `json:"count"`
	WarmUp           int      `json:"warmup_count"`
	Mean             *float64 `json:"mean_ms"`
	Median           *float64 `json:"median_ms"`
	Deviation        *float64 `json:"stddev_ms"`
	P95              *float64 `json:"p95_ms"`
	PerSecond        *float64 `json:"steps_per_second"`
	SamplesPerSecond *float64 `json:"samples_per_second"`
	TokensPerSecond  *float64 `json:"tokens_per_second"`
}

// newSteps is nil for a run with no steps.
func newSteps(s steps.Summary) *Steps {
	if s.Count == 0 {
		return nil
	}
	ms := func(seconds float64) *float64 { return rounded(1000*seconds, 6) }
	return &Steps{
		s.Count, s.WarmUp, ms(s.Mean), ms(s.Median), ms(s.Deviation), ms(s.P95),
		rounded(1/s.Mean, 6), rounded(s.SamplesPerSecond, 6), rounded(s.TokensPerSecond, 6),
	}
}

// blocks says after the throughput whose it is.
func (s *Steps) blocks(whose string) []Block {
	if s == nil {
		return nil
	}
	return present(prose("Steps", s.text()), prose("Rate", after(s.throughputText(), whose)))
}

func (s *Steps) text() string {
	count := english.Plural(s.Count, "step", "")
	if s.Mean == nil {
		return count + ", too few to time."
	}
	spread := nonEmpty(filled("median %s", stepTime(s.Median)), filled("95%% within %s", stepTime(s.P95)), filled("standard deviation %s", stepTime(s.Deviation)))
	return fmt.Sprintf("%s; after %d of warm-up, %s each (%s).", count, s.WarmUp, stepTime(s.Mean), strings.Join(spread, ", "))
}

func (s *Steps) throughputText() string {
	return strings.Join(nonEmpty(
		filled("%s samples/s", figure(s.SamplesPerSecond)), filled("%s tokens/s", figure(s.TokensPerSecond)), filled("%s steps/s", figure(s.PerSecond)),
	), ", ")
}

func stepTime(ms *float64) string {
	if ms != nil && *ms >= 1000 {
		return figure(new(*ms/1000)) + " s"
	}
	return after(figure(ms), " ms")
}

// figure has at least three digits.
func figure(x *float64) string {
	switch {
	case x == nil:
		return ""
	case *x >= 100:
		return humanize.Commaf(round(*x, 0))
	}
	return fmt.Sprintf("%.3g", *x)
}
