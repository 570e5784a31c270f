package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// traced is what is kept of a GPU's trace, to set it beside others.
type traced struct {
	trace      *gpu.Trace
	start      time.Time
	assessment diagnose.Assessment
}

// Ranks is what the traces of a job's ranks show together.
type Ranks struct {
	Count int `json:"count"`
	// Name is this GPU's among them, and Last that of the one which the others wait for, if any.
	Name     string  `json:"name"`
	Last     *string `json:"last"`
	LastRank *int    `json:"last_rank"`
	Doubtful bool    `json:"doubtful"`
	Detail   string  `json:"detail"`

	// told marks a rank that the text tells in full.
	told bool
}

func (g GPU) ranks() *Ranks { return cmp.Or(g.Profile, &Profile{}).Ranks }

// rankedJob is the ranks of one job.
type rankedJob []*GPU

// joinRanks finds the jobs among traces, and revises their GPUs.
func joinRanks(gpus []GPU) []rankedJob {
	files, ranks := ShortNames(each(gpus, func(g GPU) string { return g.Source.Path })), make([]diagnose.TracedRank, len(gpus))
	inFile := map[string]int{}
	for _, g := range gpus {
		inFile[g.Source.Path]++
	}
	for i, g := range gpus {
		if g.traced == nil {
			continue
		}
		label := g.Identity.label()
		switch shared := inFile[g.Source.Path] > 1; {
		case g.traced.trace.Rank != nil && !shared:
			label = fmt.Sprint("rank ", *g.traced.trace.Rank)
		case !shared:
			label = files[i]
		case len(inFile) > 1:
			label += " in " + files[i]
		}
		ranks[i] = diagnose.TracedRank{Label: label, Device: g.Identity.UUID, Trace: g.traced.trace, Start: g.traced.start}
	}
	return each(diagnose.JobsOf(ranks), func(places []int) rankedJob {
		members, own := each(places, func(i int) *GPU { return &gpus[i] }), each(places, func(i int) diagnose.TracedRank { return ranks[i] })
		c := diagnose.CompareRanks(own)
		for i, g := range members {
			a, r := g.traced.assessment, &Ranks{Count: len(own), Name: own[i].Label, Doubtful: c.Doubtful, Detail: c.Detail}
			if c.Last >= 0 {
				r.Last, r.LastRank = &own[c.Last].Label, own[c.Last].Trace.Rank
			}
			// Of the ranks that wait, one is told for each verdict.
			r.told = i == c.Last || !slices.ContainsFunc(members[:i], func(other *GPU) bool { return !other.Lags && other.Analysis.Bottleneck == g.Analysis.Bottleneck })
			c.Revise(i, &a)
			g.conclude(a)
			g.Profile.Ranks = r
		}
		return members
	})
}

func (j rankedJob) section() Section {
	columns := slices.Concat([]Column{{"Rank", WordColumn}, {"Verdict", KeyColumn}}, numberColumns("Step", "Waiting", "Exposed", "Overlapped", "In collectives"))
	table := tableBlockOf("Ranks", "ranks", columns, each(j, func(g *GPU) Row {
		t, step := g.traced.trace, absent
		if s := g.Profile.Steps; s != nil {
			step = stepTime(s.Mean)
		}
		c := g.Profile.Trace.Communication
		return rowOf(g.ranks().Name, g.Analysis.Bottleneck, step, percent(t.Share(t.Division.Gaps)), percent(c.Exposed), percent(c.Overlapped), Brief(c.Seconds))
	}), len(j))
	note := "Shares are of each rank's own span. A collective is exposed while no other kernel runs."
	if slices.ContainsFunc(j, func(g *GPU) bool { return !g.ranks().told }) && j[0].Source.Path != j[len(j)-1].Source.Path {
		note += " Ranks with the verdict of an earlier one are not told in full."
	}
	table.Figure.Note, table.Lines = note, append(table.Lines, strings.SplitAfter(note, ". ")...)
	lead := slices.MinFunc(j, func(a, b *GPU) int { return compareBlame(*a, *b) })
	sentences := strings.SplitAfterN(j[0].ranks().Detail+" ", ". ", 2)
	why := strings.Join(sentences[1:], "") + lead.Words() + ", on " + lead.ranks().Name + ". " + lead.Analysis.Detail
	return Section{
		Heading: fmt.Sprintf("%d ranks of one job", len(j)), Blocks: []Block{table},
		Answer: present(prose("Answer", strings.TrimSpace(sentences[0])), prose("Why", why), firstStep(lead.Recommendations)),
	}
}
