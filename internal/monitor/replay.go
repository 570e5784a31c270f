package monitor

import (
	"context"
	"errors"
	"os"
	"slices"
	"sort"
	"time"

	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

// ReplayConfig plays an nvidia-smi log in a loop.
type ReplayConfig struct {
	Path string
	smilog.Options
}

const (
	// The driver's readings move no faster than this, whatever the log's rate.
	shortestStep = 450 * time.Millisecond
	// A log with samples further apart than this plays faster than it was written.
	longestWait = 5 * time.Second
	// A GPU with no sample this many steps near a round is not in it.
	absentSteps = 5
	// With slow sampling, the first window grows to hold this many.
	openingSteps = 10
)

func (c *ReplayConfig) run(ctx context.Context, f *feed) error {
	var p *player
	var seen os.FileInfo
	for ctx.Err() == nil {
		info, err := os.Stat(c.Path)
		switch {
		case err != nil:
			return input.Named(c.Path, err)
		case !info.Mode().IsRegular():
			return input.Named(c.Path, errors.New("it is not a regular file, so it cannot be played in a loop; name a saved log"))
		case seen == nil || !nsys.Unchanged(seen, info):
			file, err := input.ReadLog(ctx, c.Path, c.Options)
			if err != nil {
				return err
			}
			if seen == nil {
				f.logger.Info("Replaying a recording, not live GPUs", zap.String("path", c.Path), zap.Strings("notes", file.Notes))
			}
			p, seen = newPlayer(file, f.monitor.window), info
		}
		p.play(f, func(_ playedRound, _ []GPU, wait time.Duration) bool { return sleep(ctx, wait) })
	}
	return nil
}

// player judges a log's rounds as if they were live. Each pass starts afresh,
// or the loop itself would look like the rhythm of a job.
type player struct {
	*input.File
	lead   []gpu.Sample // the longest track, which sets the pace
	step   time.Duration
	window time.Duration
	// opening holds the verdicts on the first window, by id. They stand in until
	// a pass has played that far, so that the first scrape has one.
	opening    map[string]diagnose.Assessment
	openingEnd time.Time
}

func newPlayer(file *input.File, window time.Duration) *player {
	p := &player{File: file, window: window, opening: map[string]diagnose.Assessment{}}
	p.lead = slices.MaxFunc(file.Tracks, func(a, b gpu.Track) int { return len(a.Samples) - len(b.Samples) }).Samples
	p.step = usualStep(p.lead)
	p.openingEnd = p.lead[0].Time.Add(max(window, openingSteps*p.step))
	if p.lead[len(p.lead)-1].Time.Before(p.openingEnd) { // too short for the live rules
		for i, a := range diagnose.Recording(&file.Recording, window) {
			p.opening[file.Tracks[i].Device.ID()] = a
		}
		return p
	}
	for r := range p.rounds {
		if !r.opening {
			break
		}
		for i, o := range r.observations {
			p.opening[o.Device.ID()] = r.assessments[i]
		}
	}
	return p
}

func usualStep(samples []gpu.Sample) time.Duration {
	steps := []time.Duration{time.Second}
	for i := 1; i < len(samples); i++ {
		steps = append(steps, samples[i].Time.Sub(samples[i-1].Time))
	}
	slices.Sort(steps)
	return max(shortestStep, steps[len(steps)/2])
}

type playedRound struct {
	observations []gpu.Observation
	assessments  []diagnose.Assessment
	step         time.Duration
	opening      bool
	at           time.Duration // since the log's start
}

func (p *player) rounds(yield func(playedRound) bool) {
	live, clock, previous := diagnose.NewLive(p.window), time.Now(), p.lead[0].Time.Add(-p.step)
	for _, sample := range p.lead {
		step := sample.Time.Sub(previous)
		if step < shortestStep {
			continue
		}
		if step > absentSteps*p.step { // the logger was away
			step = p.step
		}
		clock = clock.Add(step)
		round := roundAt(p.Tracks, previous, sample.Time, p.step, clock)
		previous = sample.Time
		if !yield(playedRound{round, live.Observe(clock, round), step, sample.Time.Before(p.openingEnd), sample.Time.Sub(p.lead[0].Time)}) {
			return
		}
	}
}

// play makes one pass, and holds each round until hold returns. False ends the pass.
func (p *player) play(f *feed, hold func(playedRound, []GPU, time.Duration) bool) {
	for r := range p.rounds {
		for i := 0; r.opening && i < len(r.observations); i++ {
			r.assessments[i] = p.opening[r.observations[i].Device.ID()]
		}
		wait := min(r.step, longestWait)
		gpus := f.judged(r.observations, r.assessments, wait)
		if f.publish(Source{GPUs: gpus, Skipped: &p.Skipped}); !hold(r, gpus, wait) {
			return
		}
	}
}

// roundAt takes each GPU's nearest sample and its XIDs since the previous round, and stamps them anew.
func roundAt(tracks []gpu.Track, previous, at time.Time, step time.Duration, stamp time.Time) []gpu.Observation {
	var round []gpu.Observation
	for _, track := range tracks {
		s := track.Samples
		i := sort.Search(len(s)-1, func(i int) bool { return at.Sub(s[i].Time) <= s[i+1].Time.Sub(at) })
		o := gpu.Observation{Device: track.Device}
		switch {
		case track.Failure != nil && (len(s) == 0 || at.Sub(s[len(s)-1].Time) > step/2):
			o.Err = track.Failure
		case s[i].Time.Sub(at).Abs() <= absentSteps*step:
			o.Sample = s[i]
		default:
			continue
		}
		for _, xid := range track.XIDs {
			if xid.Time.After(previous) && !xid.Time.After(at) {
				o.XIDs = append(o.XIDs, gpu.XID{Time: stamp, Code: xid.Code})
			}
		}
		o.Sample.Time = stamp
		round = append(round, o)
	}
	return round
}
