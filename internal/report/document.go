package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Document is what a report says, chosen and worded once. A renderer only lays it out.
// It holds users' text as it came, so each renderer makes that inert in its own medium.
type Document struct {
	Title    string
	Sections []Section
	// Data and Records are for scripts: the whole report as a tree, and a row for each subject.
	Data     any
	Records  Records
	Outcomes []Outcome
}

// Section is about one source, or one part of a job or of a comparison.
type Section struct {
	Heading string
	Notes   []string
	// Answer is for a reader who reads nothing else. Unread names each input that the report lacks, and why.
	Answer []Block
	Unread []string
	Blocks []Block
	// Advice is for the whole section, and follows its blocks.
	Advice []Recommendation
	// Subjects has every GPU or model, and Told those that are worth telling in full, in the order for a reader.
	Subjects, Told []*Subject
	// Summary has a row for each subject, or is nil.
	Summary *Summary
	// IfEmpty stands in for the subjects where there are none.
	IfEmpty string
	// Repeats marks a file that says what an earlier one does. The text leaves it to the overview.
	Repeats bool
}

// Summary sets the subjects of a section side by side.
type Summary struct {
	Table
	// Lines is the table for a terminal.
	Lines []string
	// Legend names the verdicts or parts that the table draws.
	Legend []string
}

// Subject is a GPU or a model.
type Subject struct {
	Label, Name string
	// Identity has the ids and versions that a ticket needs.
	Identity []string

	// Words is the verdict as people say it.
	Verdict, Words string
	// Mark is a warning to show wherever the verdict stands alone.
	Mark *Item
	// Confidence is nil where the verdict is unknown.
	Confidence *float64
	Detail     string
	// Account says where the time went, and why.
	Account  []Block
	Facts    []Fact
	Evidence []Block
	Advice   []Recommendation
	// Alike has the other subjects in the same state, as the ranks of a job mostly are. Title names them with this one.
	// Others follows its name, to say so.
	Alike         []*Subject
	Title, Others string
	// Brief marks a subject that is told by its account and the titles of its advice alone.
	Brief bool

	Sheet Sheet
	// Timeline is nil for a model.
	Timeline *Timeline
}

// Block is one labelled thing that a report says.
type Block struct {
	Label string
	// Items is prose, and Lines are rows for a terminal, which must not be wrapped.
	Items []Item
	Lines []string
	// Verdicts is a list of them.
	Verdicts []string
	// Figure takes the place of all the above where there is room to draw.
	Figure *Figure
}

// Item is a paragraph, which may be about a named finding.
type Item struct{ Name, Severity, Text string }

// Figure is a division, a table or both.
type Figure struct {
	Title, Aside string
	Division     []Share
	Note         string
	Table        *Table
	// Folded marks a figure that few readers need.
	Folded bool
}

// Share is a named part of a whole. Fraction is from 0 to 1.
type Share struct {
	Name, Text string
	Fraction   float64
}

// Table has a cell for each column in each row. Name says what the rows are.
type Table struct {
	Name    string
	Columns []Column
	Rows    []Row
}

// Column heads the cells of one kind.
type Column struct {
	Title string
	Kind  ColumnKind
}

// ColumnKind says what a column holds.
type ColumnKind string

// The kinds of column.
const (
	WordColumn    ColumnKind = "word"
	NumberColumn  ColumnKind = "number"
	ProseColumn   ColumnKind = "prose"
	NameColumn    ColumnKind = "name"    // a user's name for something, of any length
	KeyColumn     ColumnKind = "key"     // a verdict or a part of a division
	SubjectColumn ColumnKind = "subject" // the label of the row's subject
	SparkColumn   ColumnKind = "spark"   // the row's subject over time
	SharesColumn  ColumnKind = "shares"  // a division
)

// Row is one line of a table. Subject is set in a summary.
type Row struct {
	Cells   []Cell
	Subject *Subject
}

// Cell is text, or a division. Tag is a warning beside it, and Hint explains it.
type Cell struct {
	Text, Hint string
	Tag        *Item
	Division   []Share
}

// Sheet is a subject as keys and values, for grep.
type Sheet struct {
	Title    string
	Readings []Pair
	// Verdict has its confidence with it.
	Verdict  string
	Warnings []string
	// Processes is empty for a model.
	Processes []string
}

// Pair is a key and its value.
type Pair struct{ Key, Value string }

// Timeline is what there is to draw of a GPU over time.
type Timeline struct {
	Clock   Clock
	Samples []gpu.Sample
	Phases  []Phase
	// Incidents are the listed stalls and throttles, which a drawing must show however brief they are.
	Incidents []Phase
	// Outlier marks a GPU that differs from the others of its job.
	Outlier bool
}

// absent stands in a table for what was not read.
const absent = "-"

// newSubject has what GPUs and models have alike.
func newSubject(label string, a Analysis, advice []Recommendation) *Subject {
	s := &Subject{
		Label: label, Title: label, Verdict: a.Bottleneck, Words: diagnose.Verdict(a.Bottleneck).Info().Words, Detail: a.Detail, Facts: a.Evidence, Advice: advice,
		Account: present(prose("Time", accountText(a.account)), prose("Cause", a.causeText())),
		Sheet:   Sheet{Title: label, Verdict: fmt.Sprintf("%s (%.0f%% confidence)", a.Bottleneck, 100*a.Confidence), Warnings: a.Warnings},
	}
	if a.Bottleneck != string(diagnose.Unknown) {
		s.Confidence = &a.Confidence
	}
	return s
}

func prose(label, text string) Block {
	if text == "" {
		return Block{}
	}
	return Block{Label: label, Items: []Item{{Text: text}}}
}

func findingsBlock(findings []Finding) Block {
	return Block{Label: "Findings", Items: each(findings, func(f Finding) Item { return Item{f.Name, f.Severity, f.Detail} })}
}

// present drops the blocks that have nothing to say.
func present(blocks ...Block) []Block {
	return slices.DeleteFunc(blocks, func(b Block) bool { return len(b.Items)+len(b.Lines)+len(b.Verdicts) == 0 && b.Figure == nil })
}

// tableFigure is nil without rows.
func tableFigure(title, name string, columns []Column, rows []Row) *Figure {
	if len(rows) == 0 {
		return nil
	}
	return &Figure{Title: title, Table: &Table{name, columns, rows}}
}

func numberColumns(titles ...string) []Column {
	return each(titles, func(title string) Column { return Column{title, NumberColumn} })
}

func rowOf(texts ...string) Row {
	return Row{Cells: each(texts, func(text string) Cell { return Cell{Text: text} })}
}

// withShare adds a part to a division, unless it is empty or absent.
func withShare(division []Share, name, amount string, fraction float64) []Share {
	if fraction > 0 {
		return append(division, Share{name, amount + " (" + percent(fraction) + ")", fraction})
	}
	return division
}

// String gives the paragraph on one line.
func (i Item) String() string {
	lead := cmp.Or(filled("%s (%s)", i.Name, i.Severity), i.Name, i.Severity)
	return filled("%s: ", lead) + i.Text
}

// Quantity is the fact's value with its unit.
func (f Fact) Quantity() string {
	switch {
	case f.Unit == "us":
		return Brief(f.Value / 1e6)
	case strings.HasPrefix(f.Unit, "%"):
		return numeral(new(f.Value+0)) + f.Unit // adding 0 keeps -0 out
	case f.Value >= 10_000:
		return strings.TrimSpace(figure(&f.Value) + " " + f.Unit)
	case f.Value >= 100:
		f.Value = round(f.Value, 0)
	case f.Value >= 10:
		f.Value = round(f.Value, 1)
	}
	return strings.TrimSpace(numeral(&f.Value) + " " + f.Unit)
}
