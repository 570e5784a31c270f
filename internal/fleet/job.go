package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
)

// JobSlice is the step of a job's timeline.
const JobSlice = 2 * time.Minute

// Job is one pod, workload or Slurm job over all its nodes.
type Job struct {
	// Ledger has the job's time alone, and none that is unseen.
	Ledger
	Name string
	// Timeline has the job's account by the start of each JobSlice.
	Timeline map[time.Time]diagnose.Account
	// Judged has the job's samples, judged together, with the ledger's accounts.
	Judged assess.Result

	// By a device's id: its account, the latest word on it as a straggler, and the GPU that it last waited for.
	accounts   map[string]diagnose.Account
	stragglers map[string]*Straggler
	waitsFor   map[string]gpu.Device
}

// place is where and when an owner had GPUs.
type place struct {
	owners     map[gpu.Owner]bool
	cards, ids map[string]bool
	from, to   time.Time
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
		Ledger: Ledger{Seconds: map[Key]float64{}, Underused: map[Key]float64{}}, Name: name,
		Timeline: map[time.Time]diagnose.Account{},
		accounts: map[string]diagnose.Account{}, stragglers: map[string]*Straggler{}, waitsFor: map[string]gpu.Device{},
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
		for round := range gpu.Rounds(j.observationsAmong(devices, r.wanted)) {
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
			waitedFor[laggard.ID()] = true
		} else if a.Cause == "" && a.Time.Lead() == diagnose.Waiting {
			a.Cause = causes[id]
		}
	}
	for i, track := range j.Judged.Tracks {
		if id := track.Device.ID(); waitedFor[id] && j.stragglers[id] != nil {
			j.Judged.Assessments[i].HoldBack(j.stragglers[id].Laggard)
		}
	}
}

// observationsAmong keeps the job's, under one owner, so that the judge compares the GPUs of all its pods.
func (j *Job) observationsAmong(devices [][]gpu.Observation, wanted func(gpu.Owner) bool) (kept [][]gpu.Observation) {
	owner := []gpu.Owner{{Pod: j.Name}}
	for _, observations := range devices {
		var own []gpu.Observation
		for _, o := range observations {
			if slices.ContainsFunc(o.Owners, wanted) {
				o.Owners = owner
				own = append(own, o)
			}
		}
		kept = append(kept, own)
	}
	return kept
}

func (j *Job) add(e *Entry) {
	j.Ledger.add(e)
	start, id := e.Start.Truncate(JobSlice), e.Device.ID()
	j.Timeline[start], j.accounts[id] = j.Timeline[start].Plus(e.Time), j.accounts[id].Plus(e.Time)
	// Of several slow GPUs, any may be the slowest in one window. None of them merely waits.
	if s := e.Straggler; s != nil && s.Device.ID() == id {
		j.stragglers[id] = s
		delete(j.waitsFor, id)
	} else if s != nil && j.stragglers[id] == nil {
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

// find returns the whole name of the one owner that fits.
func (s *server) find(ctx context.Context, name string) (string, *place, error) {
	exporters, names := &dcgm.NewReader(dcgm.Interval).Exporters, workloads{server: s}
	s.learnRenaming(ctx, exporters)
	workloadsFound, podsFound, others := map[string]*place{}, map[string]*place{}, map[string]bool{}
	fits := func(whole string) bool { return whole == name || strings.HasSuffix(whole, "/"+name) }
	for from := s.From; from.Before(s.To); from = from.Add(countedStretch) {
		to := earlier(from.Add(countedStretch), s.To)
		holders, err := s.holders(ctx, exporters, from, to)
		if err != nil {
			return "", nil, err
		}
		owners := map[gpu.Owner]bool{}
		for owner := range holders {
			owners[owner] = true
		}
		if err := names.learn(ctx, owners, from, to); err != nil {
			return "", nil, err
		}
		for owner, series := range holders {
			workload, pod := names.of(owner).Name, owner.Namespace+"/"+owner.Pod
			switch short := owner.Namespace + workload[strings.LastIndexByte(workload, '/'):]; {
			case fits(workload) || short == name:
				workloadsFound[workload] = workloadsFound[workload].with(owner, series, from, to)
			case owner.Pod != "" && (fits(pod) || fits(owner.Namespace+"/Pod/"+owner.Pod)):
				podsFound[pod] = podsFound[pod].with(owner, series, from, to)
			default:
				others[workload] = true
			}
		}
	}
	found := workloadsFound
	if len(found) == 0 {
		found = podsFound
	}
	whole := slices.Sorted(maps.Keys(found))
	switch {
	case found[name] != nil:
		return name, found[name], nil
	case len(whole) == 1:
		return whole[0], found[whole[0]], nil
	case len(whole) > 1:
		return "", nil, fmt.Errorf("%q fits several owners; give one of %s", name, firstFew(whole))
	case len(others) == 0:
		return "", nil, fmt.Errorf("no GPU on %s has an owner in that time; turn on dcgm-exporter's --kubernetes or --hpc-job-mapping-dir, or gpuwhy's owners", s.Client.Name)
	}
	return "", nil, fmt.Errorf("no pod, workload or Slurm job named %q had a GPU from %s to %s; try a longer --since, or a name that gpuwhy fleet gives, such as %s",
		name, s.From.Format(time.DateTime), s.To.Format(time.DateTime), firstFew(slices.Sorted(maps.Keys(others))))
}

func firstFew(names []string) string {
	const most = 5
	return strings.Join(names[:min(most, len(names))], ", ")
}

// holders gives the series of each owner's GPUs.
func (s *server) holders(ctx context.Context, exporters *dcgm.Exporters, from, to time.Time) (map[gpu.Owner][]model.Metric, error) {
	holders := map[gpu.Owner][]model.Metric{}
	if every := s.everyGPU(); every != "" {
		found, err := s.grouped(ctx, dcgm.IdentityLabels, selectorOf("", every, s.Selector), from, to)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			s.learnTargets(ctx, exporters, from, to)
		}
		for _, f := range found {
			if owner := exporters.OwnerOf(f.Metric); owner != nil {
				holders[owner.Job()] = append(holders[owner.Job()], f.Metric)
			}
		}
	}
	if !s.hasOwn {
		return holders, nil
	}
	found, err := s.grouped(ctx, ownIdentityLabels, selectorOf(timeCounter, `use="free"`, liveSources, s.Selector), from, to)
	for _, f := range found {
		if owner := ownOwnerOf(f.Metric).Job(); owner.Pod != "" || owner.SlurmJob != "" {
			holders[owner] = append(holders[owner], f.Metric)
		}
	}
	return holders, err
}

func (p *place) with(owner gpu.Owner, series []model.Metric, from, to time.Time) *place {
	if p == nil {
		p = &place{owners: map[gpu.Owner]bool{}, cards: map[string]bool{}, ids: map[string]bool{}, from: from}
	}
	p.owners[owner], p.to = true, to
	for _, m := range series {
		p.cards[string(m["UUID"]+m["hw_id"])], p.ids[dcgm.CardOf(m)+string(m["hw_id"])] = true, true
	}
	return p
}
