package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	Fixes           []Fix            `json:"fixes"`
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
	// Hours is what it cost the whole job, with any other slow GPUs of its node.
	Hours  float64 `json:"gpu_hours"`
	Detail string  `json:"detail"`
}

// NewFleetJob sums up a job.
func NewFleetJob(server string, job *fleet.Job, prices Prices) *FleetJob {
	j := &FleetJob{Name: job.Name, Source: newFleetSource(server, job.Coverage), lines: linesOfLedger(&job.Ledger, prices), Bottleneck: string(diagnose.Unknown)}
	j.Hours, j.Timeline, j.Recommendations = hoursOf(j.lines), timelineOf(job), []Recommendation{}
	j.Fixes = each(fixesOf(j.lines, &job.Ledger), func(f Fix) Fix {
		f.Actions = slices.DeleteFunc(f.Actions, func(action string) bool { return strings.Contains(action, "gpuwhy job ") }) // this is that report
		return f
	})
	j.GPUs = OfRecording("Prometheus", "", &job.Judged.Recording, job.Judged.Assessments)
	j.Nodes = setOf(each(j.GPUs, func(g GPU) string { return g.Identity.Host }))
	if len(j.GPUs) > 0 {
		j.lead = statesOf(j.GPUs)[0][0]
	}
	if j.findCulprit(); len(j.GPUs) > 0 {
		lead := j.GPUs[j.lead]
		j.Bottleneck, j.Cause, j.Recommendations = lead.Analysis.Bottleneck, lead.Analysis.Cause, lead.Recommendations
	}
	if j.account.Lead() == diagnose.Peers && j.account[diagnose.Broken] > 0 { // the culprit's own verdict is of the time before it broke
		j.Bottleneck = string(diagnose.Stalled)
	}
	return j
}

// findCulprit takes the GPU that the ledger blames most, or else one that the judge saw others spin for.
func (j *FleetJob) findCulprit() {
	most := 0.0
	for i, g := range j.GPUs {
		id := g.Identity
		hours, _ := sumOf(slices.DeleteFunc(slices.Clone(j.lines), func(l ledgerLine) bool {
			return l.Blame.Node != id.Host || (l.Blame.Lag == "" && (l.Use != diagnose.Broken || l.Blame.GPU != id.Index))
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
	var s Section
	if len(j.GPUs) > 0 {
		s = gpuSection(j.GPUs)
		if len(j.GPUs) == 1 {
			s.Answer = answerOf(j.GPUs, statesOf(j.GPUs), labelOf)
		}
	}
	const worthAFix = 0.05
	s.Heading, s.Notes, s.Advice = heading, slices.Concat(j.Source.Notes, s.Notes), adviceOf(j.Fixes, worthAFix*j.account.Total())
	// A GPU's verdict is about its work, and leaves out the pauses.
	if len(s.Advice) > 0 && (len(j.GPUs) == 0 || j.GPUs[j.lead].reasonToLead() < losesTime) {
		first := j.Fixes[0]
		s.Answer = []Block{prose("Answer", "The job loses "+percent(j.Lost/j.seen())+" of its GPU time."), prose("Why", first.Detail), firstStep(s.Advice)}
	}
	lost := j.lostText()
	if c := j.Culprit; c != nil {
		lost += fmt.Sprintf(" %s of them are due to %s.", hoursText(c.Hours), labelOf(slices.DeleteFunc(slices.Clone(j.GPUs), func(g GPU) bool {
			return g.Identity.Host != c.Node || (!g.Lags && g.Identity.Index != c.GPU)
		})))
	}
	timeline := tableBlockOf("Timeline", "stretches", []Column{{"From", WordColumn}, {"For", NumberColumn}, {"GPUs", NumberColumn}, {"Mostly", KeyColumn}, {"Use", ProseColumn}},
		each(j.Timeline, Stretch.row), len(j.Timeline))
	s.Blocks = present(prose("Lost", lost), prose("Seen", j.Source.text()+"."), timeline, kindsBlock(j.lines))
	return &Document{Title: heading, Sections: []Section{s}, Data: j, Records: ledgerRecords(j.Source, j.lines), Outcomes: each(j.GPUs, GPU.outcome)}
}
