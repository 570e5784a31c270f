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
		candidate.Verdict, candidate.Confidence = a.Verdict, a.Confidence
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

// Corpus judges every labelled file under the corpus's smi and nsys folders.
func Corpus(ctx context.Context, root string) ([]Result, error) {
	var results []Result
	for _, folder := range []string{"smi", "nsys"} {
		rows, err := corpus.ReadTable(filepath.Join(root, folder, "MANIFEST.tsv"))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if row["verdict"] == "" {
				continue
			}
			result, err := judge(ctx, root, folder+"/"+row["file"], row)
			if err != nil {
				return nil, err
			}
			results = append(results, result)
		}
	}
	return results, nil
}

func judge(ctx context.Context, root, name string, row map[string]string) (Result, error) {
	result := Result{Name: name, Label: diagnose.Verdict(row["verdict"])}
	for verdict := range strings.SplitSeq(row["also_ok"], ",") {
		result.AlsoRight = append(result.AlsoRight, diagnose.Verdict(verdict))
	}
	var options input.Options
	if row["columns"] != "" {
		options.Log.Columns = strings.Split(row["columns"], ",")
	}
	options.Log.PowerLimit, _ = strconv.ParseFloat(row["power_limit_w"], 64) // empty means none

	scratch, err := os.MkdirTemp("", "gpuwhy-accuracy")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(scratch)
	path, err := corpus.Unpacked(filepath.Join(root, name), scratch)
	if err != nil {
		return result, err
	}
	file, err := input.Open(ctx, path, options)
	if err != nil {
		return result, err
	}
	defer file.Close()
	judged, err := assess.Stream(file.Stream, diagnose.DefaultWindow)
	if err != nil {
		return result, input.Named(path, err)
	}
	assessments := judged.Assessments
	// In the nsys manifest this column holds the model's name.
	if index, err := strconv.Atoi(row["gpu"]); err == nil {
		for i, track := range judged.Tracks {
			if track.Device.Index == index {
				result.Take(assessments[i : i+1])
			}
		}
	} else {
		result.Take(assessments)
	}
	return result, nil
}
