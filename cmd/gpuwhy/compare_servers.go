package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

// compareLoadTests takes the captures of each.
func (f *compareFlags) compareLoadTests(out io.Writer, before, after []inference.Saved) error {
	if len(before)+len(after) == 2 && inference.SameServer(before[0].Capture, after[0].Capture) && !inference.Restarted(before[0].Capture, after[0].Capture) {
		return errors.New("these are two captures of one server; gpuwhy report BEFORE AFTER judges the time between them, " +
			"and compare takes two such pairs, or two folders that hold one each")
	}
	was, is := judgeCaptures(before, f.Log.Interval), judgeCaptures(after, cmp.Or(f.intervalAfter, f.Log.Interval))
	comparisons, err := report.CompareModels(was, is)
	if err != nil {
		return fmt.Errorf("%s and %s: %w", before[0].Path, after[0].Path, err)
	}
	written := f.write(out, report.OfModelComparisons(was, is, comparisons))
	for _, c := range comparisons {
		if err := f.check(c.Speed); err != nil {
			return errors.Join(written, err)
		}
	}
	return written
}
