// Package accuracy scores the verdicts against a labelled corpus.
package accuracy

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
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
	// Comforts is true where the verdict or its advice says that the GPU is put to good use.
	Comforts bool
}

var (
	wastes   = []diagnose.Verdict{diagnose.Idle, diagnose.LightLoad, diagnose.DataStarved, diagnose.Underutilized, diagnose.Stalled, diagnose.TransferBound}
	goodUses = []diagnose.Verdict{diagnose.ComputeBound, diagnose.Balanced}
	praise   = regexp.MustCompile(`(?i)well used|little to gain`)
)

// Comforts reports whether an assessment says that the GPU is put to good use.
func Comforts(a diagnose.Assessment) bool {
	return slices.Contains(goodUses, a.Verdict) || praise.MatchString(fmt.Sprint(a.Detail, a.Recommendations))
}

// Exact reports whether the verdict is the label.
func (r Result) Exact() bool { return r.Verdict == r.Label }

// Right also accepts the other verdicts that the corpus calls fair.
func (r Result) Right() bool { return r.Exact() || slices.Contains(r.AlsoRight, r.Verdict) }

// Take sets the verdict to the worst of several GPUs': a label is about all of them.
func (r *Result) Take(assessments []diagnose.Assessment) {
	rank := func(r Result) int { return slices.Index([]bool{!r.Right(), !r.Exact(), true}, true) }
	for _, a := range assessments {
		r.Comforts = r.Comforts || Comforts(a)
		candidate := *r
		candidate.Verdict, candidate.Confidence, candidate.Rule = a.Verdict, a.Confidence, a.Rule
		if r.Verdict == "" || cmp.Or(rank(candidate)-rank(*r), cmp.Compare(r.Confidence, a.Confidence)) < 0 {
			*r = candidate
		}
	}
}

// Under returns the results whose names start with one of the folders.
func Under(results []Result, folders ...string) []Result {
	return slices.DeleteFunc(slices.Clone(results), func(r Result) bool {
		folder, _, _ := strings.Cut(r.Name, "/")
		return !slices.Contains(folders, folder)
	})
}

// Totals counts results.
type Totals struct{ All, Right, Exact, Unknown, SurelyWrong, FalseComfort int }

// Sum adds up results.
func Sum(results []Result) Totals {
	t := Totals{All: len(results)}
	for _, r := range results {
		for count, applies := range map[*int]bool{
			&t.Right: r.Right(), &t.Exact: r.Exact(), &t.Unknown: r.Verdict == diagnose.Unknown, &t.SurelyWrong: !r.Right() && r.Confidence >= 0.8,
			&t.FalseComfort: r.Comforts && slices.Contains(wastes, r.Label),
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

// Folders are those of the corpus that are scored.
var Folders = []string{"smi", "telemetry", "nsys", "traces", "llm"}

// Corpus judges every file of the Folders.
func Corpus(ctx context.Context, root string) (Score, error) {
	score := Score{UnusedRules: diagnose.Rules()}
	for _, folder := range Folders {
		rows, err := corpus.ReadTable(filepath.Join(root, folder, "MANIFEST.tsv"))
		if err != nil {
			return score, err
		}
		for _, row := range rows {
			if folder == "llm" {
				if err := score.addCaptures(ctx, filepath.Join(root, folder), row); err != nil {
					return score, err
				}
				continue
			}
			name := folder + "/" + row["file"]
			if folder == "telemetry" {
				row["columns"] = "" // its files have headers, which have to do
			}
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

func labelled(name string, row map[string]string) Result {
	result := Result{Name: name, Label: diagnose.Verdict(row["verdict"])}
	for verdict := range strings.SplitSeq(row["also_ok"], ",") {
		result.AlsoRight = append(result.AlsoRight, diagnose.Verdict(verdict))
	}
	return result
}

func (s *Score) addCaptures(ctx context.Context, folder string, row map[string]string) error {
	var captures []inference.Saved
	for name := range strings.FieldsSeq(row["files"]) {
		file, err := input.Open(ctx, filepath.Join(folder, name), input.Options{})
		if err != nil {
			return err
		}
		file.Close()
		captures = append(captures, inference.Saved{Path: name, Capture: file.Capture})
	}
	if row["verdict"] == "" {
		return nil
	}
	load, result := inference.LoadOf(captures, 0), labelled("llm/"+captures[len(captures)-1].Path, row)
	for _, model := range serving.Judge(&load, nil) {
		result.Take([]diagnose.Assessment{{Diagnosis: model.Diagnosis}})
	}
	s.Results = append(s.Results, result)
	return nil
}

func resultOf(name string, row map[string]string, judged *assess.Result) Result {
	result := labelled(name, row)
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
