package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
)

// reading goes through a range of time step by step, in bounded memory. Each card's time comes from
// the collector's own counters where there are any, and else from judging dcgm-exporter's series.
type reading struct {
	*server
	only cardMatchers
	// wanted, if set, chooses among the owners, and see gets their observations with every reading that there is.
	wanted func(gpu.Owner) bool
	see    func(devices [][]gpu.Observation)

	exporter  *dcgm.Reader
	counters  *counters
	workloads workloads

	nodes   nodes
	windows windows
	cards   map[string]*card
	found   Coverage

	// failed is the time whose queries failed, and failure the first error.
	failed                        time.Duration
	failure                       error
	unnamedOwners, unknownTargets bool
	// blindInstances says that a MIG instance had no reading of its work.
	blindInstances bool
}

// step is one stretch of time, ready to be judged.
type step struct {
	to        time.Time
	exporters [][]gpu.Observation
	gauges    [][]gpu.Observation
	bookings  []*ownBooking
	covered   coverage
}

func newReading(s *server, pass func(*Entry)) *reading {
	return &reading{
		server: s, exporter: dcgm.NewReader(dcgm.Interval), counters: newCounters(), workloads: workloads{server: s},
		nodes: nodes{}, cards: map[string]*card{}, windows: windows{start: s.From, open: map[int]map[rankID]*rank{}, pass: pass},
	}
}

// run judges one step while it fetches the next.
func (r *reading) run(ctx context.Context) error {
	fetched := make(chan *answers, 1)
	var err error
	go func() {
		defer close(fetched)
		err = r.fetchAll(ctx, fetched)
	}()
	for a := range fetched {
		r.judge(r.arrange(ctx, a))
		if r.Progress != nil {
			r.Progress(a.to.Sub(r.From).Seconds() / r.To.Sub(r.From).Seconds())
		}
	}
	end := r.To.Add(2 * window)
	r.nodes.finishBefore(end, r.bookJudged)
	r.windows.closeBefore(end)
	if err == nil && len(r.cards) == 0 {
		err = cmp.Or(r.failure, r.errNoSeries())
	}
	r.noteFailures()
	return err
}

// arrange puts the series in order of GPU and time, and learns their owners' names.
func (r *reading) arrange(ctx context.Context, a *answers) *step {
	for _, p := range a.parts {
		r.counters.parts[string(p.Metric["hw_id"])] = [2]string{string(p.Metric["hw_parent"]), string(p.Metric["mig_instance"])}
		r.counters.partitioned[string(p.Metric["hw_parent"])] = true
	}
	r.exporter.Targets, r.unknownTargets = a.targets, r.unknownTargets || a.targetsFailed
	for _, matrix := range a.series {
		if len(matrix) > 0 && strings.HasPrefix(string(matrix[0].Metric[model.MetricNameLabel]), dcgm.Prefix) {
			r.exporter.Add(matrix)
		} else {
			r.counters.add(matrix)
		}
	}
	s := &step{to: a.to, exporters: r.exporter.Take()}
	s.bookings, s.gauges, s.covered = r.counters.take()
	r.counters.forget(a.to)
	if err := r.workloads.learn(ctx, s.owners(), a.from, a.to); err != nil {
		r.unnamedOwners = true
	}
	return s
}

func (s *step) owners() map[gpu.Owner]bool {
	owners := map[gpu.Owner]bool{}
	for _, b := range s.bookings {
		owners[b.Owners[0]] = true
	}
	for _, observations := range slices.Concat(s.exporters, s.gauges) {
		for i := range observations {
			if i == 0 || !slices.Equal(observations[i].Owners, observations[i-1].Owners) {
				for _, owner := range observations[i].Owners {
					owners[owner] = true
				}
			}
		}
	}
	return owners
}

func (r *reading) judge(s *step) {
	for _, c := range s.covered {
		r.found.Own = true
		for _, stretch := range c.stretches {
			r.sawCard(c.device, stretch[0].Time(), stretch[1].Time())
		}
	}
	for i, observations := range s.exporters {
		s.exporters[i] = slices.DeleteFunc(observations, func(o gpu.Observation) bool { return s.covered.has(o.Device, o.Sample.Time) })
	}
	s.exporters = slices.DeleteFunc(s.exporters, func(left []gpu.Observation) bool { return len(left) == 0 })
	for _, observations := range s.exporters {
		last := &observations[len(observations)-1]
		r.found.DCGM, r.found.Owned = true, r.found.Owned || len(last.Owners) > 0
		r.blindInstances = r.blindInstances || (last.Device.Instance != "" && !slices.ContainsFunc(r.dcgm, dcgm.ShowsAnInstancesWork))
		r.sawCard(observations[0].Device, observations[0].Sample.Time.Add(-dcgm.Interval), last.Sample.Time)
	}
	devices := slices.Concat(s.exporters, s.gauges)
	for _, observations := range devices {
		r.windows.observe(observations, r.workloads.of)
	}
	if r.see != nil {
		r.see(devices)
	}
	for _, b := range s.bookings {
		r.book(b.Booking, b.underused())
	}
	r.nodes.judge(s.exporters, r.bookJudged)
	r.nodes.finishBefore(s.to.Add(-window), r.bookJudged)
	r.windows.closeBefore(s.to.Add(-window))
}

func (r *reading) sawCard(device gpu.Device, first, last time.Time) {
	c := r.cards[cardID(device)]
	if c == nil {
		c = &card{host: device.Host, model: device.Model(), first: first, last: last}
		r.cards[cardID(device)] = c
	}
	if r.found.From.IsZero() || first.Before(r.found.From) {
		r.found.From = first
	}
	if c.first = earlier(c.first, first); last.After(c.last) {
		c.last = last
	}
	if last.After(r.found.To) {
		r.found.To = last
	}
}

func (r *reading) bookJudged(b diagnose.Booking) {
	underused := 0.0
	if b.Verdict == diagnose.Underutilized {
		underused = b.Time[diagnose.Working]
	}
	r.book(b, underused)
}

// book divides the time among its owners. Unseen time is what is left over at the end, so it is not booked.
func (r *reading) book(b diagnose.Booking, underused float64) {
	if b.Time[diagnose.Unseen] = 0; b.Time.Total() == 0 {
		return
	}
	if c := r.cards[cardID(b.Device)]; c != nil {
		c.seconds += b.Time.Total()
	}
	if len(b.Owners) == 0 {
		b.Owners = []gpu.Owner{{}}
	}
	share := 1 / float64(len(b.Owners))
	for _, owner := range b.Owners {
		if r.wanted == nil || r.wanted(owner) {
			r.windows.book(Entry{Device: b.Device, Owner: r.workloads.of(owner), Start: b.Start, Time: b.Time.Times(share), Verdict: b.Verdict, Underused: underused * share,
				Uncarved: b.Device.Partitioned})
		}
	}
}

func (r *reading) noteFailures() {
	if r.failure != nil {
		r.found.Notes = append(r.found.Notes, fmt.Sprintf("The queries for %s of the range failed, so that time is unseen: %v.", diagnose.Brief(r.failed), r.failure))
	}
	if warnings := r.Client.Warnings(); len(warnings) > 0 {
		r.found.Notes = append(r.found.Notes, "The server warned that its answers may be partial, and what they lack is unseen: "+strings.Join(warnings, "; ")+".")
	}
	if r.unknownTargets {
		r.found.Notes = append(r.found.Notes, "Some queries for the metric up failed, so an exporter's own pod may pass for the owner of unallocated GPUs.")
	}
	if r.blindInstances {
		r.found.Notes = append(r.found.Notes, "The work of MIG instances is unseen. Add DCGM_FI_PROF_GR_ENGINE_ACTIVE to dcgm-exporter's counters.")
	}
	if r.unnamedOwners {
		r.found.Notes = append(r.found.Notes, "Some queries for kube-state-metrics failed, so some pods are not under their workload.")
	}
}
