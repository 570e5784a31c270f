package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
)

// JobSlice is the step of a job's timeline.
const JobSlice = 2 * time.Minute

// Job is one pod, workload or Slurm job over all its nodes.
type Job struct {
	// Ledger has the job's time alone.
	Ledger
	Name string
	// Timeline has the job's account by the start of each JobSlice.
	Timeline map[time.Time]diagnose.Account
	// Judged has the job's samples, judged together, with the ledger's accounts.
	Judged assess.Result

	// By a device's id: its account, the latest word on it as a straggler, and the GPU that it last waited for.
	accounts   map[string]diagnose.Account
	stragglers map[string]*diagnose.Laggard
	waitsFor   map[string]gpu.Device
	// latest has each device's last observation.
	latest map[string]gpu.Observation
}

// ReadJob takes an owner's name as the ledger has it, or any end of that, or a pod's.
func ReadJob(ctx context.Context, q Query, name string) (*Job, error) {
	s, err := survey(ctx, q)
	if err != nil {
		return nil, err
	}
	name, p, err := s.find(ctx, name)
	if err != nil {
		return nil, err
	}
	j := &Job{
		Ledger: newLedger(), Name: name,
		Timeline: map[time.Time]diagnose.Account{},
		accounts: map[string]diagnose.Account{}, stragglers: map[string]*diagnose.Laggard{}, waitsFor: map[string]gpu.Device{},
		latest: map[string]gpu.Observation{},
	}
	s.From, s.To = p.from, p.to
	r := newReading(s, j.add)
	r.only = cardMatchers{own: oneOf("hw_id", slices.Sorted(maps.Keys(p.ids)))}
	if !p.cards[""] { // the label has another name
		r.only.dcgm = oneOf("UUID", slices.Sorted(maps.Keys(p.cards)))
	}
	r.wanted = func(o gpu.Owner) bool { return p.owners[o.Job()] }

	judge, tracks := diagnose.NewJudge(diagnose.Options{}), new(gpu.Tracks)
	var first, last time.Time
	r.see = func(devices [][]gpu.Observation) {
		for round := range gpu.Rounds(j.observationsAmong(devices, r)) {
			if last = round[0].Sample.Time; first.IsZero() {
				first = last.Add(-dcgm.Interval)
			}
			judge.Observe(round)
			tracks.Observe(round)
		}
	}
	if err := r.run(ctx); err != nil {
		return nil, err
	}
	if len(j.accounts) == 0 {
		return nil, fmt.Errorf("%s had a GPU, but no sample shows what that did; it may have run for under a minute, or on a MIG instance with no profiling counters", name)
	}
	if j.Coverage = r.found; !first.IsZero() {
		j.From, j.To = first, last
	}
	j.Judged.Recording = gpu.Recording{Tracks: tracks.All(), Dated: true}
	j.Judged.Assessments = assess.InOrder(judge.Finish(), j.Judged.Tracks)
	if p.workload != "" {
		j.Notes = append(j.Notes, fmt.Sprintf("This is one pod of %s. A rank that waits for another pod's GPU reads as working here, so ask for the whole workload too.", p.workload))
	}
	j.noteStillReadings(ctx, s, r.only.dcgm)
	j.noteClusters(ctx, s)
	j.reconcile(s.causes(ctx, r.only, j.From, j.To))
	return j, nil
}

// reconcile gives each assessment the ledger's account, so that the report has one, and what the ledger and the collectors know besides.
func (j *Job) reconcile(causes map[string]diagnose.Cause) {
	const notable = 0.05
	waitedFor := map[string]bool{}
	for i, track := range j.Judged.Tracks {
		a, id := &j.Judged.Assessments[i], track.Device.ID()
		if account, booked := j.accounts[id]; booked {
			a.Time = account.Times(1 / track.Device.Share())
		}
		if laggard, waits := j.waitsFor[id]; waits && a.Time.Share(diagnose.Peers) >= notable {
			a.WaitFor(laggard)
			waitedFor[laggard.Host] = true
		} else if a.Cause == "" && a.Time.Lead() == diagnose.Waiting {
			a.Cause = causes[id]
		}
	}
	for i, track := range j.Judged.Tracks {
		if id := track.Device.ID(); waitedFor[track.Device.Host] && j.stragglers[id] != nil {
			j.Judged.Assessments[i].HoldBack(j.stragglers[id])
		}
	}
}

// observationsAmong keeps the job's, under one owner, so that the judge compares the GPUs of all its pods.
func (j *Job) observationsAmong(devices [][]gpu.Observation, r *reading) (kept [][]gpu.Observation) {
	owner := []gpu.Owner{{Pod: j.Name}}
	for _, observations := range devices {
		var own []gpu.Observation
		for _, o := range observations {
			before := j.latest[o.Device.ID()]
			j.latest[o.Device.ID()] = o
			if i := slices.IndexFunc(o.Owners, r.wanted); i >= 0 {
				if slices.Equal(before.Owners, o.Owners) && o.Sample.Time.Sub(before.Sample.Time) > longestGap+dcgm.Interval {
					j.addUnseenTime(o.Device, r.workloads.of(o.Owners[i]), before.Sample.Time, o.Sample.Time.Add(-dcgm.Interval))
				}
				o.Owners = owner
				own = append(own, o)
			}
		}
		kept = append(kept, own)
	}
	return kept
}

// addUnseenTime takes a gap on both sides of which the job had the GPU.
func (j *Job) addUnseenTime(device gpu.Device, owner Owner, from, to time.Time) {
	for from.Before(to) {
		e := Entry{Device: device, Owner: owner, Start: from}
		from = earlier(from.Truncate(JobSlice).Add(JobSlice), to)
		e.Time[diagnose.Unseen] = from.Sub(e.Start).Seconds() * device.Share()
		j.add(&e)
	}
}

func (j *Job) add(e *Entry) {
	j.Ledger.add(e)
	start, id := e.Start.Truncate(JobSlice), e.Device.ID()
	j.Timeline[start], j.accounts[id] = j.Timeline[start].Plus(e.Time), j.accounts[id].Plus(e.Time)
	// Of several slow GPUs, any may be the slowest in one window. None of them merely waits.
	switch s := e.Straggler; {
	case s == nil:
	case s.Device.ID() == id || (e.Time[diagnose.Throttled] > e.Time[diagnose.Peers] && e.blameFor(diagnose.Throttled).Lag != ""):
		j.stragglers[id] = &diagnose.Laggard{Rank: &diagnose.Rank{Device: e.Device}, Metric: s.Metric, Detail: s.Detail}
		delete(j.waitsFor, id)
	case j.stragglers[id] == nil:
		j.waitsFor[id] = s.Device
	}
}

// causes does without an answer, as the report stands without one.
func (s *server) causes(ctx context.Context, only cardMatchers, from, to time.Time) map[string]diagnose.Cause {
	causes := map[string]diagnose.Cause{}
	if s.hasOwn {
		found, _ := s.Client.Instant(ctx, fmt.Sprintf("topk by (hw_id) (1, sum by (hw_id, cause) (count_over_time(%s[%ds])))",
			selectorOf("gpuwhy_bottleneck_cause", liveSources, only.own), int64(to.Sub(from).Seconds())+1), to)
		for _, f := range found {
			causes[string(f.Metric["hw_id"])] = diagnose.Cause(f.Metric["cause"])
		}
	}
	return causes
}
