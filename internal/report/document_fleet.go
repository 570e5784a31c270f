package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// hoursText has about three digits.
func hoursText(hours float64) string {
	switch {
	case hours >= 100:
		return humanize.FormatFloat("#,###.", hours)
	case hours >= 1:
		return fmt.Sprintf("%.1f", hours)
	case hours > 0 && hours < 0.005:
		return "<0.01"
	case hours == 0:
		return "0"
	}
	return fmt.Sprintf("%.2f", hours)
}

// costCell has no currency, as the prices had none.
func costCell(cost *float64) string {
	if cost == nil {
		return absent
	}
	if *cost > 0 && *cost < 10 {
		return fmt.Sprintf("%.2f", *cost)
	}
	return humanize.FormatFloat("#,###.", *cost)
}

func (s FleetSource) text() string {
	const minute = "2006-01-02 15:04"
	return fmt.Sprintf("%s to %s %s, from the series of %s on %s", s.From.Format(minute), s.To.Format(minute), s.To.Format("MST"), strings.Join(s.Series, " and "), s.Server)
}

// kinds is in the order of the table.
var kinds = []struct{ name, meaning string }{
	{diagnose.Working.String(), "kernels ran"},
	{unallocated, "no job had the GPU"},
	{unused, "allocated or held, with nothing to do"},
	{diagnose.Waiting.String(), "a job's GPU waited for its host"},
	{diagnose.Copying.String(), "copies ran, and no kernel"},
	{diagnose.Peers.String(), "it waited for another GPU"},
	{diagnose.Throttled.String(), "the price of a clock that was held down"},
	{diagnose.Broken.String(), "lost, or in need of a reset"},
	{diagnose.Unseen.String(), "no reading shows the use"},
}

func kindsBlock(lines []ledgerLine) Block {
	var rows []Row
	var division []Share
	total, _ := sumOf(lines)
	for _, kind := range kinds {
		if hours, cost := sumOf(slices.DeleteFunc(slices.Clone(lines), func(l ledgerLine) bool { return l.kind() != kind.name })); hours > 0 {
			rows = append(rows, rowOf(kind.name, hoursText(hours), percent(hours/total), costCell(cost), kind.meaning))
			division = withShare(division, kind.name, hoursText(hours)+" h", hours/total)
		}
	}
	block := tableBlockOf("Hours", "uses", slices.Concat([]Column{{"Use", KeyColumn}}, numberColumns("GPU hours", "Share", "Cost"), []Column{{"Meaning", ProseColumn}}), rows, len(rows))
	if block.Figure != nil {
		block.Figure.Division = division
	}
	return block
}

// The page lists this many owners, and a terminal fewer. The JSON and the CSV have all.
const ownersOnAPage, ownersInText, fixesTold = 100, 8, 5

func hoursBlock[T any](label, title string, items []T, parts func(T) (string, Hours)) Block {
	rows := each(firstRows(items, ownersOnAPage), func(item T) Row {
		name, h := parts(item)
		a := h.account
		cell := func(hours float64) string {
			if hours < 0.005 {
				return absent
			}
			return hoursText(hours)
		}
		return rowOf(name, hoursText(a.Total()), hoursText(h.Lost), costCell(h.LostCost), cell(a[diagnose.Free]+a[diagnose.Held]), cell(a[diagnose.Waiting]+a[diagnose.Copying]),
			cell(a[diagnose.Peers]), cell(a[diagnose.Throttled]), cell(a[diagnose.Broken]))
	})
	block := tableBlockOf(label, "hours", append([]Column{{title, NameColumn}}, numberColumns("Hours", "Lost", "Its cost", "no work", "waiting", "peers", "throttled", "broken")...), rows, ownersInText)
	if len(items) > ownersInText {
		block.Lines = append(block.Lines, fmt.Sprintf("and %d more, in --csv", len(items)-ownersInText))
	}
	if len(items) > ownersOnAPage {
		block.Figure.Note = fmt.Sprintf("The first %d of %d; --csv has all.", ownersOnAPage, len(items))
	}
	return block
}

func (o OwnerHours) parts() (string, Hours) {
	return *cmp.Or(o.Name, new("(nobody)")) + filled(" (%s)", strings.Join(nonEmpty(o.SlurmUser, o.SlurmAccount), ", ")), o.Hours
}

func (h Hours) lostText() string {
	seen := h.seen()
	if seen == 0 {
		return "No reading shows what these GPUs did."
	}
	text := fmt.Sprintf("%s of %s GPU hours (%s)", hoursText(h.Lost), hoursText(seen), percent(h.Lost/seen))
	if h.LostCost != nil {
		text += ", which cost " + costCell(h.LostCost) + " at your prices"
	}
	return text + "."
}

func (h Hours) underusedText() string {
	const caveat = "Only some cards can show underuse, so working is not the same as well used."
	if h.Underused < 0.005 {
		return "None shows. " + caveat
	}
	return fmt.Sprintf("An estimated %s of the working hours left most of the chip unused. They are not counted as lost. %s", hoursText(h.Underused), caveat)
}

// adviceOf tells the first fixes that have at least so many hours.
func adviceOf(fixes []Fix, least float64) (advice []Recommendation) {
	for _, f := range firstRows(fixes, fixesTold) {
		amount := hoursText(f.Hours) + " GPU hours"
		if f.Cost != nil {
			amount += ", which cost " + costCell(f.Cost)
		}
		if f.Hours >= least {
			advice = append(advice, Recommendation{min(3, len(advice)+1), f.Title, amount + ". " + f.Detail, f.Actions})
		}
	}
	return advice
}

// Document leads with the lost hours, and ends with what to fix first.
func (f *Fleet) Document() *Document {
	heading := fmt.Sprintf("%s on %s, over %s", english.Plural(f.GPUs, "GPU", ""), english.Plural(f.Nodes, "node", ""), Brief(f.Source.To.Sub(f.Source.From).Seconds()))
	seen := fmt.Sprintf("%.1f%% of these GPUs' time: %s.", 100*f.SeenShare, f.Source.text())
	s := Section{Heading: heading, Notes: f.Source.Notes, Answer: []Block{prose("Lost", f.lostText())}, Blocks: []Block{prose("Seen", seen), prose("Underused", f.underusedText()), kindsBlock(f.lines)}}
	if len(f.Models) > 1 {
		s.Blocks = append(s.Blocks, hoursBlock("Models", "Model", f.Models, func(m ModelHours) (string, Hours) { return fmt.Sprintf("%s (%d)", m.Model, m.GPUs), m.Hours }))
	}
	if len(f.Teams) < len(f.Owners) {
		s.Blocks = append(s.Blocks, hoursBlock("Teams", "Namespace or account", f.Teams, OwnerHours.parts))
	}
	s.Blocks = present(append(s.Blocks, hoursBlock("Owners", "Owner", f.Owners, OwnerHours.parts))...)
	const worthAFix = 0.002
	if s.Advice = adviceOf(f.Fixes, worthAFix*f.account.Total()); len(s.Advice) > 0 {
		s.Answer = append(s.Answer, prose("Fix first", s.Advice[0].Title+". "+s.Advice[0].Explanation))
	}
	return &Document{Title: heading, Sections: []Section{s}, Data: f, Records: ledgerRecords(f.Source, f.lines)}
}

// ledgerRecords has a row for each owner, model, use and blamed GPU. Its hours add up to all that were watched.
func ledgerRecords(source FleetSource, lines []ledgerLine) Records {
	return recordsOf(lines, func(l ledgerLine) []Field {
		index := ""
		if l.Blame.Some {
			index = numeral(&l.Blame.GPU)
		}
		return []Field{
			textField("from", source.From.Format(time.RFC3339)), textField("to", source.To.Format(time.RFC3339)),
			textField("owner", l.Owner.Name), textField("namespace", l.Owner.Namespace),
			textField("slurm_user", l.Owner.SlurmUser), textField("slurm_account", l.Owner.SlurmAccount), textField("gpu_model", l.Model),
			textField("use", l.Use.String()), textField("kind", l.kind()), numberField("gpu_hours", decimal(rounded(l.hours, 6))),
			numberField("cost", decimal(rounded(l.hours*l.price, 2))), numberField("underused_gpu_hours", decimal(rounded(l.underused, 6))),
			textField("blamed_node", l.Blame.Node), numberField("blamed_gpu", index),
		}
	})
}
