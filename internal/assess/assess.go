// Package assess gives all of a finished span of time to the judge: a file, a job, or one look at the live GPUs.
package assess

import (
	"iter"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Result is a judged file.
type Result struct {
	// Recording is for drawing: the tracks of a long log are thinned.
	gpu.Recording
	// Assessments is in the order of the tracks.
	Assessments []diagnose.Assessment
}

// Stream judges every sample of a file.
func Stream(stream gpu.Stream, window time.Duration) (*Result, error) {
	if recording, inMemory := stream.(*gpu.Recording); inMemory {
		return &Result{*recording, Recording(recording, window)}, nil
	}
	judge := previewed(stream.Head(), diagnose.Options{Window: window})
	var tracks gpu.Tracks
	for round := range stream.Rounds() {
		judge.Observe(round)
		tracks.Observe(round)
	}
	summary, err := stream.End()
	if err != nil {
		return nil, err
	}
	recording := gpu.Recording{Tracks: tracks.All(), Dated: summary.Dated, Notes: summary.Notes, Job: summary.Job}
	return &Result{recording, InOrder(judge.Finish(), recording.Tracks)}, nil
}

// Recording judges tracks that were never thinned, and returns the assessments in their order.
func Recording(recording *gpu.Recording, window time.Duration) []diagnose.Assessment {
	rounds := recording.Rounds()
	judge := previewed(rounds, diagnose.Options{Window: window, Profiled: recording.Profiled})
	for _, track := range recording.Tracks {
		judge.Inform(diagnose.Profile{Track: track})
	}
	for round := range rounds {
		judge.Observe(round)
	}
	return InOrder(judge.Finish(), recording.Tracks)
}

// Head judges the part of a file that is in memory, and returns the assessments by the device's id.
func Head(stream gpu.Stream, window time.Duration) map[string]diagnose.Assessment {
	judge := previewed(stream.Head(), diagnose.Options{Window: window})
	for round := range stream.Head() {
		judge.Observe(round)
	}
	return judge.Finish()
}

func previewed(head iter.Seq[[]gpu.Observation], options diagnose.Options) *diagnose.Judge {
	judge := diagnose.NewJudge(options)
	for round := range head {
		judge.Preview(round)
	}
	return judge
}

// InOrder lists a judge's assessments as the tracks are. A GPU that it never saw is unknown.
func InOrder(byID map[string]diagnose.Assessment, tracks []gpu.Track) []diagnose.Assessment {
	assessments := make([]diagnose.Assessment, len(tracks))
	for i, track := range tracks {
		a, seen := byID[track.Device.ID()]
		if !seen {
			a.Diagnosis = diagnose.TooBrief()
		}
		assessments[i] = a
	}
	return assessments
}
