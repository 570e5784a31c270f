package report

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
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

// TraceSteps is about the steps of a trace, as the GPU ran them.
type TraceSteps struct {
	Steps
	// Marker names the ranges that mark them. It is null for a pattern of kernels.
	Marker  *string `json:"marker"`
	Kernels int     `json:"kernels_per_step"`
	// Time is the account of the mean step, in seconds.
	Time Time `json:"time"`

	account diagnose.Account
}

func newTraceSteps(s *gpu.TraceSteps) *TraceSteps {
	if s == nil {
		return nil
	}
	account := accountOf(s.Typical)
	return &TraceSteps{*newSteps(steps.Summarize(s.Steps)), orNil(s.Marker), s.Kernels, *newTime(account), account}
}

func accountOf(d gpu.Division) diagnose.Account {
	return diagnose.Account{
		diagnose.Working: (d.Kernels + d.WithinDevice).Seconds(), diagnose.Peers: d.Collectives.Seconds(),
		diagnose.Copying: d.Copying().Seconds(), diagnose.Waiting: d.Gaps.Seconds(),
	}
}

func (s *TraceSteps) block() Block {
	if s == nil {
		return Block{}
	}
	found := fmt.Sprintf("They are repeats of a pattern of %s, which may be a step or a part of one.", english.Plural(s.Kernels, "kernel", ""))
	if s.Marker != nil {
		found = `The ranges "` + *s.Marker + `" mark them.`
	}
	uses := each(usesToTell(s.account), func(use diagnose.Use) string { return use.String() + " " + stepTime(new(1000*s.account[use])) })
	if s.Count == 1 {
		return prose("Steps", fmt.Sprintf(`1 step of %s, "%s": %s.`, stepTime(s.Mean), *s.Marker, strings.Join(uses, ", ")))
	}
	typical := "A typical step: "
	if *s.Mean > wideRange**s.Median {
		typical = "A few steps stall. With their time spread over all, a step has: "
	}
	return Block{Label: "Steps", Items: []Item{{Text: s.text() + " " + found}, {Text: typical + strings.Join(uses, ", ") + "."}}}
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
	if s.WarmUp > 0 {
		count += fmt.Sprintf("; after %d of warm-up", s.WarmUp)
	}
	return fmt.Sprintf("%s, %s each (%s).", count, stepTime(s.Mean), strings.Join(spread, ", "))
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
	if ms != nil && *ms < 0.1 {
		return figure(new(*ms*1000)) + " us"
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
