package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

// compareLoadTests takes the captures of each.
func (f *compareFlags) compareLoadTests(out io.Writer, before, after []inference.Saved) error {
	if len(before)+len(after) == 2 && inference.SameServer(before[0].Capture, after[0].Capture) && !inference.Restarted(before[0].Capture, after[0].Capture) {
		return errors.New("these are two captures of one server; gpuwhy report BEFORE AFTER judges the time between them, " +
			"and compare takes two such pairs, or two folders that hold one each")
	}
	was := judgeCaptures(before, f.Log.Interval, serving.JudgeWhole)
	is := judgeCaptures(after, cmp.Or(f.intervalAfter, f.Log.Interval), serving.JudgeWhole)
	comparisons, err := report.CompareModels(was, is)
	if err != nil {
		return fmt.Errorf("%s and %s: %w", before[0].Path, after[0].Path, err)
	}
	if f.Log.Interval > 0 && f.intervalAfter == 0 && len(after) > 1 {
		const assumed = "Both tests are taken to have lasted as long. One of a fixed number of requests does not, and then its throughput needs --interval-after."
		for i := range comparisons {
			comparisons[i].Speed.Notes = slices.Insert(comparisons[i].Speed.Notes, 0, assumed)
		}
	}
	written := f.write(out, report.OfModelComparisons(was, is, comparisons))
	for _, c := range comparisons {
		if err := f.check(c.Speed); err != nil {
			return errors.Join(written, err)
		}
	}
	return written
}
