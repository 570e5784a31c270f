package main

import (
	"math"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

// judgeCaptures takes one server's captures in order of time. Interval is 0 where the user gave none.
func judgeCaptures(paths []string, files []*input.File, interval time.Duration) *report.Serving {
	load, kind := files[0].Capture.Lifetime(), files[0].Kind
	if len(files) > 1 {
		var window inference.Window
		for i, file := range files {
			if interval > 0 {
				file.Capture.Time = time.Unix(0, 0).Add(time.Duration(i) * interval)
			}
			window.Add(file.Capture)
		}
		if load, kind = window.Load(), kind+"s"; math.IsNaN(load.Seconds) {
			load.Notes = append(load.Notes, "The captures do not say how far apart they are, so there are no rates; --interval gives that.")
		}
	}
	for i, file := range files {
		if file.Capture.Unended {
			load.Notes = append(load.Notes, paths[i]+" has no final line end. If it was cut off, its last figure is too small.")
		}
	}
	s := report.NewServing(kind, paths...)
	s.Add("", &load, serving.Judge(&load, nil))
	return s
}
