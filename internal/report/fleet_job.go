package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/fleet"
)

// FleetJob is one pod, workload or Slurm job over all its nodes.
type FleetJob struct {
	Name   string      `json:"job"`
	Source FleetSource `json:"source"`
	Nodes  []string    `json:"nodes"`
	Hours
	// Culprit is null unless one GPU holds the job back. The three after it are that GPU's, or else those of the one that lost most.
	Culprit         *Culprit         `json:"culprit"`
	Bottleneck      string           `json:"bottleneck"`
	Cause           *string          `json:"cause"`
	Recommendations []Recommendation `json:"recommendations"`
	Timeline        []Stretch        `json:"timeline"`
	GPUs            []GPU            `json:"gpus"`

	lines []ledgerLine
	// lead is the GPU that the verdict is of.
	lead int
}

// Culprit is the GPU that a job waits for.
type Culprit struct {
	Node string `json:"node"`
	GPU  int    `json:"gpu"`
	UUID string `json:"uuid"`
	// Hours is what it cost the whole job.
	Hours  float64 `json:"gpu_hours"`
	Detail string  `json:"detail"`
}

// NewFleetJob sums up a job.
func NewFleetJob(server string, job *fleet.Job, prices Prices) *FleetJob {
	j := &FleetJob{Name: job.Name, Source: newFleetSource(server, job.Coverage), lines: linesOfLedger(&job.Ledger, prices), Bottleneck: string(diagnose.Unknown)}
	j.Hours, j.Timeline, j.Recommendations = hoursOf(j.lines), timelineOf(job), []Recommendation{}
	j.GPUs = OfRecording("Prometheus", "", &job.Judged.Recording, job.Judged.Assessments)
	j.Nodes = setOf(each(j.GPUs, func(g GPU) string { return g.Identity.Host }))
	lost := func(g GPU) float64 { return g.Analysis.account.Total() - g.Analysis.account[diagnose.Working] }
	for i, g := range j.GPUs {
		if lost(g) > lost(j.GPUs[j.lead]) {
			j.lead = i
		}
	}
	if j.findCulprit(); len(j.GPUs) > 0 {
		lead := j.GPUs[j.lead]
		j.Bottleneck, j.Cause, j.Recommendations = lead.Analysis.Bottleneck, lead.Analysis.Cause, lead.Recommendations
	}
	return j
}

// findCulprit takes the GPU that the ledger blames most, or else one that the judge saw others spin for.
func (j *FleetJob) findCulprit() {
	most := 0.0
	for i, g := range j.GPUs {
		id := g.Identity
		hours, _ := sumOf(slices.DeleteFunc(slices.Clone(j.lines), func(l ledgerLine) bool {
			return l.Blame.Node != id.Host || l.Blame.GPU != id.Index || (l.Blame.Lag == "" && l.Use != diagnose.Broken)
		}))
		if broke := g.Analysis.account[diagnose.Broken] > 0; (!g.Lags && !broke) || (j.Culprit != nil && hours <= most) {
			continue
		}
		details := slices.Concat(each(g.Outliers, func(o Outlier) string { return o.Detail }), g.Analysis.Warnings, []string{g.Analysis.Detail})
		j.Culprit, j.lead, most = &Culprit{id.Host, id.Index, id.UUID, cmp.Or(hours, j.ByUse.Peers), details[0]}, i, hours
	}
}

// Document leads with the culprit, and tells one GPU of each state in full.
func (j *FleetJob) Document() *Document {
	heading := fmt.Sprintf("%s: %s on %s, over %s", j.Name, english.Plural(len(j.GPUs), "GPU", ""), english.Plural(len(j.Nodes), "node", ""), Brief(j.Source.To.Sub(j.Source.From).Seconds()))
	s := Section{Heading: heading, Notes: j.Source.Notes}
	culprit := "No single GPU holds the job back."
	if len(j.GPUs) > 0 {
		all := gpuSection(j.GPUs)
		s.Subjects, s.Summary = all.Subjects, all.Summary
		s.Told = []*Subject{j.GPUs[j.lead].Subject()}
		if s.Subjects[j.lead] = s.Told[0]; s.Summary != nil {
			s.Summary.Rows[j.lead].Subject = s.Told[0]
		}
		for i, g := range j.GPUs {
			if i != j.lead && slices.ContainsFunc(g.Faults, func(f Finding) bool { return f.Severity != string(diagnose.Info) }) {
				s.Told = append(s.Told, s.Subjects[i])
			}
		}
	}
	if c := j.Culprit; c != nil {
		culprit = fmt.Sprintf("%s, which cost the job %s GPU hours. %s", j.GPUs[j.lead].Identity.label(), hoursText(c.Hours), c.Detail)
	}
	timeline := tableBlockOf("Timeline", "stretches", []Column{{"From", WordColumn}, {"For", NumberColumn}, {"GPUs", NumberColumn}, {"Mostly", KeyColumn}, {"Use", ProseColumn}},
		each(j.Timeline, Stretch.row), len(j.Timeline))
	s.Blocks = present(prose("Lost", j.lostText()), prose("Culprit", culprit), prose("Verdict", j.Bottleneck+filled(", because of %s", *cmp.Or(j.Cause, new("")))),
		prose("Seen", j.Source.text()+"."), kindsBlock(j.lines), timeline)
	return &Document{Title: heading, Sections: []Section{s}, Data: j, Records: ledgerRecords(j.Source, j.lines), Outcomes: each(j.GPUs, GPU.outcome)}
}
