package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// WriteText writes where the GPU time went, and then each GPU's report.
func (j *Job) WriteText(w io.Writer) error {
	p := &page{}
	p.line("gpuwhy: the job ran for %s", brief(j.Seconds))
	total := 0.0
	for _, seconds := range j.GPUSeconds {
		total += seconds
	}
	p.table("GPU time", each(longestFirst(j.GPUSeconds), func(verdict string) string {
		return fmt.Sprintf("%3.0f%%  %-9s %s", 100*j.GPUSeconds[verdict]/cmp.Or(total, 1), brief(j.GPUSeconds[verdict]), verdict)
	})...)
	if j.Joules != nil {
		p.entry("Energy", humanize.SIWithDigits(*j.Joules/3600, 2, "Wh"))
	}
	for _, phase := range j.Phases {
		p.namedPhase(phase)
	}
	if len(j.GPUs) > 0 {
		p.line("")
		p.source(j.GPUs)
	}
	return p.writeTo(w)
}

// namedPhase tells each verdict once, with the GPUs that have it.
func (p *page) namedPhase(phase NamedPhase) {
	p.line("")
	if phase.Entries > 1 {
		p.line("Phase %s, %s in %d visits", phase.Name, brief(phase.Seconds), phase.Entries)
	} else {
		p.line("Phase %s, %s", phase.Name, brief(phase.Seconds))
	}
	for rest := slices.Clone(phase.GPUs); len(rest) > 0; {
		first, indexes := rest[0], []string{}
		rest = slices.DeleteFunc(rest, func(g PhaseGPU) bool {
			if g.Analysis.Bottleneck == first.Analysis.Bottleneck {
				indexes = append(indexes, fmt.Sprint(g.Index))
			}
			return g.Analysis.Bottleneck == first.Analysis.Bottleneck
		})
		p.verdict("  GPU "+strings.Join(slices.Compact(indexes), ","), first.Analysis)
		if len(indexes) == 1 {
			p.account(first.Analysis)
		} else {
			p.entry("Time", filled("GPU %s. %s", indexes[0], first.Analysis.timeText()))
		}
		for _, r := range first.Recommendations {
			p.line("  [P%d] %s", r.Priority, r.Title)
		}
	}
}

func (u *Usage) text() string {
	if u == nil {
		return ""
	}
	return strings.Join(slices.DeleteFunc([]string{
		filled("busy %s%%", numeral(u.PeakUtilization)), filled("memory %s%%", numeral(u.PeakMemoryPercent)),
		filled("%s W", numeral(u.PeakPower)), filled("%s °C", numeral(u.PeakTemperature)),
	}, func(part string) bool { return part == "" }), ", ")
}
