package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
)

// From this many files on, a report has a line for each, and tells only one of those that are alike.
const manyFiles = 4

// overviewOf answers for all the files, lists them, and marks the section of each that only repeats an earlier one.
func overviewOf(files [][]GPU, sections []Section) Section {
	names := ShortNames(each(files, func(gpus []GPU) string { return gpus[0].Source.Path }))
	list, width := Block{Label: "Files"}, widest(0, names)
	var rows []Row
	var stragglers []string
	firstWith, gpus := map[string]int{}, 0
	for i, file := range files {
		line := fmt.Sprintf("%-*s  %8s  %s", width, names[i], Brief(file[0].Source.Seconds), verdictsText(file))
		story := storyOf(file)
		if first, told := firstWith[story]; told && story != "" && len(files) >= manyFiles {
			sections[i].Repeats, line = true, line+"; as "+names[first]
			list.Items = []Item{{Text: `One marked "as" has another's verdicts and advice. Only that other is told below.`}}
		} else {
			firstWith[story] = i
		}
		for _, g := range file {
			if g.Lags {
				stragglers = append(stragglers, g.Identity.label()+" in "+names[i])
			}
		}
		list.Lines, rows = append(list.Lines, line), append(rows, rowOf(names[i], Brief(file[0].Source.Seconds), verdictsText(file)))
		gpus += len(file)
	}
	list.Figure = tableFigure("Files", "files", []Column{{"File", NameColumn}, {"Length", NumberColumn}, {"GPUs", ProseColumn}}, rows)
	s := Section{Heading: fmt.Sprintf("%d files, %d GPUs", len(files), gpus), Notes: earlyEnds(files, names), Answer: answerOfFiles(files, names)}
	if len(files) >= manyFiles {
		s.Blocks = present(prose(english.PluralWord(len(stragglers), "Straggler", ""), strings.Join(stragglers, "; ")), list)
	}
	return s
}

func answerOfFiles(files [][]GPU, names []string) []Block {
	all := slices.Concat(files...)
	return answerOf(all, statesOf(all), func(alike []GPU) string {
		path := alike[0].Source.Path
		inFile := slices.DeleteFunc(slices.Clone(alike), func(g GPU) bool { return g.Source.Path != path })
		label := labelOf(inFile) + " in " + names[slices.IndexFunc(files, func(gpus []GPU) bool { return gpus[0].Source.Path == path })]
		if others := len(alike) - len(inFile); others > 0 {
			label += fmt.Sprintf(", and %d in other files,", others)
		}
		return label
	})
}

// earlyEnds names the logs that end while others of the same time go on, as that of a node that dies does.
func earlyEnds(files [][]GPU, names []string) (notes []string) {
	const most = 3
	clocks := each(files, func(gpus []GPU) Clock { return gpus[0].clock() })
	for i, own := range clocks {
		end, latest := own.Time(own.Seconds), own.Time(own.Seconds)
		for _, other := range clocks {
			if until := other.Time(other.Seconds); other.Dated && other.Start.Before(own.Time(own.Seconds/2)) && until.After(latest) {
				latest = until
			}
		}
		if early := latest.Sub(end); own.Dated && files[i][0].Profile == nil && early >= time.Minute && len(notes) < most {
			notes = append(notes, fmt.Sprintf("%s ends at %s, %s before another log of the same time. If they are of one job, see what became of that node.",
				names[i], own.At(own.Seconds), Brief(early.Seconds())))
		}
	}
	return notes
}

// verdictsText counts the GPUs with each verdict, the most common first.
func verdictsText(gpus []GPU) string {
	counts := map[string]float64{}
	for _, g := range gpus {
		counts[g.Analysis.Bottleneck]++
	}
	return strings.Join(each(longestFirst(counts), func(verdict string) string { return fmt.Sprint(counts[verdict], " ", verdict) }), ", ")
}

// storyOf is the same for files with the same notes, verdicts, findings and advice. It is empty for one that must be told.
func storyOf(gpus []GPU) string {
	stories := slices.Clone(gpus[0].Source.Notes)
	for _, g := range gpus {
		if len(g.Outliers)+len(g.Faults) > 0 || g.Profile != nil {
			return ""
		}
		stories = append(stories, fmt.Sprint(
			[]string{g.Identity.Name, g.Analysis.Bottleneck, g.Analysis.causeText()},
			each(g.Patterns, func(f Finding) string { return f.Name }),
			each(g.Recommendations, func(r Recommendation) string { return fmt.Sprint(r.Title, r.Actions) }),
			setOf(each(incidentsOf(g.Phases), func(p Phase) string { return p.Bottleneck }))))
	}
	return strings.Join(setOf(stories), "\n")
}

func setOf(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

// ShortNames drops the folders that all the paths start with.
func ShortNames(paths []string) []string {
	if len(paths) == 0 {
		return nil
	}
	shared := paths[0]
	for _, path := range paths {
		for !strings.HasPrefix(path, shared) {
			shared = shared[:len(shared)-1]
		}
	}
	return each(paths, func(path string) string { return path[strings.LastIndexByte(shared, '/')+1:] })
}
