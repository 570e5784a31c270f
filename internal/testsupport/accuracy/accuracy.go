// Package accuracy scores the verdicts against a labelled corpus.
package accuracy

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/corpus"
)

// Result is the outcome for one labelled recording.
type Result struct {
	Name       string
	Label      diagnose.Verdict
	AlsoRight  []diagnose.Verdict
	Verdict    diagnose.Verdict
	Confidence float64
	// Rule decided the verdict.
	Rule string
}

// Exact reports whether the verdict is the label.
func (r Result) Exact() bool { return r.Verdict == r.Label }

// Right also accepts the other verdicts that the corpus calls fair.
func (r Result) Right() bool { return r.Exact() || slices.Contains(r.AlsoRight, r.Verdict) }

// Take sets the verdict to the worst of several GPUs': a label is about all of them.
func (r *Result) Take(assessments []diagnose.Assessment) {
	rank := func(r Result) int { return slices.Index([]bool{!r.Right(), !r.Exact(), true}, true) }
	for _, a := range assessments {
		candidate := *r
		candidate.Verdict, candidate.Confidence, candidate.Rule = a.Verdict, a.Confidence, a.Rule
		if r.Verdict == "" || cmp.Or(rank(candidate)-rank(*r), cmp.Compare(r.Confidence, a.Confidence)) < 0 {
			*r = candidate
		}
	}
}

// Totals counts results.
type Totals struct{ All, Right, Exact, Unknown, SurelyWrong int }

// Sum adds up results.
func Sum(results []Result) Totals {
	t := Totals{All: len(results)}
	for _, r := range results {
		for count, applies := range map[*int]bool{
			&t.Right: r.Right(), &t.Exact: r.Exact(), &t.Unknown: r.Verdict == diagnose.Unknown, &t.SurelyWrong: !r.Right() && r.Confidence >= 0.8,
		} {
			if applies {
				*count++
			}
		}
	}
	return t
}

// Score is the outcome for a corpus.
type Score struct {
	// Results has the labelled files.
	Results []Result
	// UnusedRules took no time of any file, labelled or not.
	UnusedRules []string
}

// Corpus judges every file under the corpus's smi and nsys folders.
func Corpus(ctx context.Context, root string) (Score, error) {
	score := Score{UnusedRules: diagnose.Rules()}
	for _, folder := range []string{"smi", "nsys"} {
		rows, err := corpus.ReadTable(filepath.Join(root, folder, "MANIFEST.tsv"))
		if err != nil {
			return score, err
		}
		for _, row := range rows {
			name := folder + "/" + row["file"]
			judged, err := judge(ctx, filepath.Join(root, name), row)
			if err != nil && row["verdict"] != "" {
				return score, err
			} else if err != nil {
				continue // some files with no label are there to be refused
			}
			for _, a := range judged.Assessments {
				score.UnusedRules = slices.DeleteFunc(score.UnusedRules, func(rule string) bool { return slices.Contains(a.Rules, rule) })
			}
			if row["verdict"] != "" {
				score.Results = append(score.Results, resultOf(name, row, judged))
			}
		}
	}
	return score, nil
}

func resultOf(name string, row map[string]string, judged *assess.Result) Result {
	result := Result{Name: name, Label: diagnose.Verdict(row["verdict"])}
	for verdict := range strings.SplitSeq(row["also_ok"], ",") {
		result.AlsoRight = append(result.AlsoRight, diagnose.Verdict(verdict))
	}
	// In the nsys manifest this column holds the model's name.
	index, err := strconv.Atoi(row["gpu"])
	for i, track := range judged.Tracks {
		if err != nil || track.Device.Index == index {
			result.Take(judged.Assessments[i : i+1])
		}
	}
	return result
}

func judge(ctx context.Context, path string, row map[string]string) (*assess.Result, error) {
	var options input.Options
	if row["columns"] != "" {
		options.Log.Columns = strings.Split(row["columns"], ",")
	}
	options.Log.PowerLimit, _ = strconv.ParseFloat(row["power_limit_w"], 64) // empty means none

	scratch, err := os.MkdirTemp("", "gpuwhy-accuracy")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	path, err = corpus.Unpacked(path, scratch)
	if err != nil {
		return nil, err
	}
	file, err := input.Open(ctx, path, options)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	judged, err := assess.Stream(file.Stream, diagnose.DefaultWindow)
	if err != nil {
		return nil, input.Named(path, err)
	}
	return judged, nil
}
