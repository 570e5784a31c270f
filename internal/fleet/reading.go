package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
	"github.com/gpuwhy/gpuwhy/internal/source/promapi"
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
	failed        time.Duration
	failure       error
	unnamedOwners bool
}

// step is what was fetched of one stretch of time.
type step struct {
	to        time.Time
	exporters [][]gpu.Observation
	gauges    [][]gpu.Observation
	bookings  []*ownBooking
	covered   coverage
	workloads workloads
}

func newReading(s *server, pass func(*Entry)) *reading {
	return &reading{
		server: s, exporter: dcgm.NewReader(dcgm.Interval), counters: newCounters(), workloads: workloads{server: s},
		nodes: nodes{}, cards: map[string]*card{}, windows: windows{start: s.From, open: map[int]map[rankID]*rank{}, pass: pass},
	}
}

// run judges one step while it fetches the next.
func (r *reading) run(ctx context.Context) error {
	steps, names := make(chan *step), new(workloads)
	var err error
	go func() {
		defer close(steps)
		err = r.fetchAll(ctx, steps)
	}()
	for s := range steps {
		names = &s.workloads
		r.judge(s)
		if r.Progress != nil {
			r.Progress(s.to.Sub(r.From).Seconds() / r.To.Sub(r.From).Seconds())
		}
	}
	end := r.To.Add(2 * window)
	r.nodes.finishBefore(end, func(b diagnose.Booking) { r.bookJudged(b, names) })
	r.windows.closeBefore(end)
	if err == nil && len(r.cards) == 0 {
		err = cmp.Or(r.failure, r.errNoSeries())
	}
	r.noteFailures()
	return err
}

func (r *reading) fetchAll(ctx context.Context, steps chan<- *step) error {
	const mostFailuresInARow = 3
	failures := 0
	for from := r.From; from.Before(r.To); {
		end := earlier(from.Add(countedStretch), r.To)
		for length := r.stepFor(ctx, &r.only, from, end); length > 0 && from.Before(end); from = from.Add(length) {
			to := earlier(from.Add(length), end)
			s, err := r.fetch(ctx, from, to)
			if err != nil && ctx.Err() == nil {
				s, err = r.fetch(ctx, from, to)
			}
			if err == nil {
				failures = 0
				steps <- s
				continue
			}
			r.failed, r.failure = r.failed+to.Sub(from), cmp.Or(r.failure, err)
			if failures++; failures >= mostFailuresInARow || ctx.Err() != nil || errors.Is(err, promapi.ErrBadQuery) {
				return err
			}
		}
		from = end
	}
	return ctx.Err()
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// learnTargets does without an answer: the names of the exporter's pod and container mostly tell too.
func (s *server) learnTargets(ctx context.Context, e *dcgm.Exporters, from, to time.Time) {
	exporters := lastOver(selectorOf("", s.everyGPU(), `pod!=""`, s.Selector), from, to)
	targets, _ := s.Client.Instant(ctx, "count by (instance, pod) ("+lastOver(`up{pod!=""}`, from, to)+" and on (job, instance) "+exporters+")", to)
	clear(e.Targets)
	for _, t := range targets {
		e.Targets[[2]string{string(t.Metric["instance"]), string(t.Metric["pod"])}] = true
	}
}

// fetch gives nothing of a stretch unless it has all of it: a sample without its utilisation or its XID would mislead.
func (r *reading) fetch(ctx context.Context, from, to time.Time) (*step, error) {
	var own, exporters []string
	if r.hasOwn {
		own = []string{selectorOf(timeCounter, liveSources, r.Selector, r.only.own),
			selectorOf(verdictCounter, oneOf("verdict", countedVerdicts), liveSources, r.Selector, r.only.own)}
		for i, g := range ownGauges {
			if i < rankGauges || r.see != nil {
				own = append(own, selectorOf(g.metric, g.matcher(), liveSources, r.Selector, r.only.own))
			}
		}
		parts, err := r.latest(ctx, selectorOf("gpuwhy_gpu_info", `hw_parent!=""`, r.Selector), from, to)
		if err != nil {
			return nil, err
		}
		for _, p := range parts {
			r.counters.parts[string(p.Metric["hw_id"])] = [2]string{string(p.Metric["hw_parent"]), string(p.Metric["mig_instance"])}
			r.counters.partitioned[string(p.Metric["hw_parent"])] = true
		}
	}
	for _, name := range r.dcgm {
		if dcgm.ShowsUse(name) || r.see != nil {
			exporters = append(exporters, selectorOf(name, r.Selector, r.only.dcgm))
		}
	}
	if r.everyGPU() != "" {
		r.learnTargets(ctx, &r.exporter.Exporters, from, to)
	}
	var all []model.Matrix
	if err := r.samples(ctx, slices.Concat(own, exporters), from, to, func(m model.Matrix) { all = append(all, m) }); err != nil {
		return nil, err
	}
	for _, matrix := range all {
		if len(matrix) > 0 && strings.HasPrefix(string(matrix[0].Metric[model.MetricNameLabel]), dcgm.Prefix) {
			r.exporter.Add(matrix)
		} else {
			r.counters.add(matrix)
		}
	}
	s := &step{to: to, exporters: r.exporter.Take()}
	s.bookings, s.gauges, s.covered = r.counters.take()
	r.counters.forget(to)
	if err := r.workloads.learn(ctx, s.owners(), from, to); err != nil {
		r.unnamedOwners = true
	}
	s.workloads = r.workloads
	return s, nil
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
		r.found.DCGM = true
		r.sawCard(observations[0].Device, observations[0].Sample.Time.Add(-dcgm.Interval), observations[len(observations)-1].Sample.Time)
	}
	devices := slices.Concat(s.exporters, s.gauges)
	for _, observations := range devices {
		var owner Owner
		for i := range observations {
			if o := &observations[i]; len(o.Owners) == 1 {
				if i == 0 || !slices.Equal(o.Owners, observations[i-1].Owners) {
					owner = s.workloads.of(o.Owners[0])
				}
				r.windows.observe(o, owner)
			}
		}
	}
	if r.see != nil {
		r.see(devices)
	}
	for _, b := range s.bookings {
		r.book(b.Booking, b.underused(), &s.workloads)
	}
	book := func(b diagnose.Booking) { r.bookJudged(b, &s.workloads) }
	r.nodes.judge(s.exporters, book)
	r.nodes.finishBefore(s.to.Add(-window), book)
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

func (r *reading) bookJudged(b diagnose.Booking, names *workloads) {
	underused := 0.0
	if b.Verdict == diagnose.Underutilized {
		underused = b.Time[diagnose.Working]
	}
	r.book(b, underused, names)
}

// book divides the time among its owners. Unseen time is what is left over at the end, so it is not booked.
func (r *reading) book(b diagnose.Booking, underused float64, names *workloads) {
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
			r.windows.book(Entry{Device: b.Device, Owner: names.of(owner), Start: b.Start, Time: b.Time.Times(share), Verdict: b.Verdict, Underused: underused * share,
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
	if r.unnamedOwners {
		r.found.Notes = append(r.found.Notes, "Some queries for kube-state-metrics failed, so some pods are not under their workload.")
	}
}
