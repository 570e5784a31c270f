package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Document says where the GPU time went, and then has each GPU's report. Its data is one object, whatever the number of GPUs.
func (j *Job) Document() *Document {
	d := OfGPUs(j.GPUs)
	d.Data, d.Sections = j, slices.Concat([]Section{j.totals()}, each(j.Phases, NamedPhase.section), d.Sections)
	return d
}

func (j *Job) totals() Section {
	total := 0.0
	for _, seconds := range j.GPUSeconds {
		total += seconds
	}
	byVerdict := Block{Label: "GPU time", Lines: each(longestFirst(j.GPUSeconds), func(verdict string) string {
		return fmt.Sprintf("%3.0f%%  %-9s %s", 100*j.GPUSeconds[verdict]/cmp.Or(total, 1), Brief(j.GPUSeconds[verdict]), verdict)
	})}
	energy := ""
	if j.Joules != nil {
		energy = humanize.SIWithDigits(*j.Joules/3600, 2, "Wh")
	}
	s := Section{Heading: "gpuwhy: the job ran for " + Brief(j.Seconds), Blocks: append(present(byVerdict, prose("Energy", energy)), j.Steps.blocks()...)}
	if len(j.GPUs) == 0 { // else their section has them
		s.Notes = j.Notes
	}
	return s
}

func (s *JobSteps) blocks() []Block {
	if s == nil {
		return nil
	}
	if s.Processes > 1 {
		return s.Steps.blocks(fmt.Sprintf(", in one of the %d processes that count steps", s.Processes))
	}
	return s.Steps.blocks("")
}

// section tells each verdict once, with the GPUs that have it.
func (p NamedPhase) section() Section {
	s := Section{Heading: "Phase " + p.Name + ", " + Brief(p.Seconds)}
	if p.Entries > 1 {
		s.Heading += fmt.Sprintf(" in %d visits", p.Entries)
	}
	indexes := map[string][]string{}
	var firsts []PhaseGPU
	for _, g := range p.GPUs {
		verdict := g.Analysis.Bottleneck
		if indexes[verdict] == nil {
			firsts = append(firsts, g)
		}
		indexes[verdict] = append(indexes[verdict], strconv.Itoa(g.Index))
	}
	s.Subjects = each(firsts, func(first PhaseGPU) *Subject {
		alike := indexes[first.Analysis.Bottleneck]
		subject := newSubject("GPU "+strings.Join(slices.Compact(slices.Clone(alike)), ","), first.Analysis, first.Recommendations)
		subject.Brief = true
		if len(alike) > 1 { // the account is the first one's alone
			ofFirst := func(label, text string) Block { return prose(label, filled("GPU %s. %s", alike[0], text)) }
			subject.Account = present(ofFirst("Time", accountText(first.Analysis.account)), ofFirst("Cause", first.Analysis.causeText()))
		}
		return subject
	})
	s.Told = s.Subjects
	return s
}

func (u *Usage) text() string {
	if u == nil {
		return ""
	}
	return strings.Join(nonEmpty(
		filled("busy %s%%", numeral(u.PeakUtilization)), filled("memory %s%%", numeral(u.PeakMemoryPercent)),
		filled("%s W", numeral(u.PeakPower)), filled("%s C", numeral(u.PeakTemperature)),
	), ", ")
}
