package live

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
)

// NameDCGM labels the GPUs that only a dcgm-exporter shows.
const NameDCGM monitor.SourceName = "dcgm"

// DCGM scrapes a dcgm-exporter. It lends its counters to the GPUs that NVML reads, and is the source of any others.
type DCGM struct {
	Endpoint *url.URL
	Client   *http.Client
	Interval time.Duration

	lent atomic.Pointer[map[counterPlace]gpu.Sample]
}

// counterPlace is a card or one of its GPU instances, since DCGM knows no instance's UUID.
type counterPlace struct{ card, instance string }

func counterPlaceOf(d *gpu.Device) counterPlace {
	if d.Instance == "" {
		return counterPlace{card: d.UUID}
	}
	instance, _, _ := strings.Cut(d.Instance, "/")
	return counterPlace{d.Parent, instance}
}

// ID implements monitor.Source.
func (*DCGM) ID() monitor.SourceID { return monitor.SourceID{Name: NameDCGM} }

// lifetime is how long a reading stands: until DCGM's next is overdue.
func (d *DCGM) lifetime() time.Duration { return dcgm.Interval + 2*d.Interval }

// Run implements monitor.Source.
func (d *DCGM) Run(ctx context.Context, feed *monitor.Feed) error {
	defer d.Client.CloseIdleConnections()
	defer d.lent.Store(nil)
	reader, latest := dcgm.NewReader(time.Millisecond), map[string]gpu.Observation{}
	for observed := 0; ; {
		series, err := dcgm.Scrape(ctx, d.Client, d.Endpoint)
		if err != nil {
			return err
		}
		reader.Add(series)
		now, fresh := time.Now(), reader.Take()
		d.renew(latest, fresh, now)
		// A scrape that only repeats the last is no evidence.
		if round := unreadBy(feed, latest, now); len(fresh) > 0 || len(round) != observed {
			feed.Observe(round)
			observed = len(round)
		}
		feed.Publish(monitor.State{GPUs: feed.GPUs()})
		if !monitor.Sleep(ctx, d.Interval) {
			return nil
		}
	}
}

func (d *DCGM) renew(latest map[string]gpu.Observation, fresh [][]gpu.Observation, now time.Time) {
	for id, o := range latest {
		switch o.XIDs = nil; {
		case now.Sub(o.Sample.Time) <= d.lifetime():
			latest[id] = o
		case diagnose.NeedsReset(o.LatchedXID): // it is lost, and not only out of sight
			latest[id] = gpu.Observation{Device: o.Device, LatchedXID: o.LatchedXID}
		default:
			delete(latest, id)
		}
	}
	for _, observations := range fresh {
		latest[observations[0].Device.ID()] = observations[0]
	}
	lent := map[counterPlace]gpu.Sample{}
	for _, o := range latest {
		lent[counterPlaceOf(&o.Device)] = o.Sample.Only(gpu.Counters...)
	}
	d.lent.Store(&lent)
}

// unreadBy leaves out the cards that NVML has, so that no time counts twice. It is empty until NVML has answered or failed.
func unreadBy(feed *monitor.Feed, latest map[string]gpu.Observation, now time.Time) (round []gpu.Observation) {
	driver := monitor.SourceID{Name: NameNVML}
	state := feed.StateOf(driver)
	if state.Name == "" && slices.Contains(feed.Sources(), driver) {
		return nil
	}
	for _, o := range slices.SortedFunc(maps.Values(latest), func(a, b gpu.Observation) int { return a.Device.Compare(b.Device) }) {
		if !slices.ContainsFunc(state.GPUs, func(g monitor.GPU) bool { return g.Device.UUID == counterPlaceOf(&o.Device).card }) {
			o.Sample.Time = now
			round = append(round, o)
		}
	}
	return round
}

// lend adds the counters to the samples that have none of their own. They are the mean of an interval
// that is over, so they are left out where only one of the two shows work.
func (d *DCGM) lend(round []gpu.Observation) {
	const atWork = 3
	if d == nil {
		return
	}
	lent := d.lent.Load()
	for i := 0; lent != nil && i < len(round); i++ {
		o := &round[i]
		counters := (*lent)[counterPlaceOf(&o.Device)]
		busy, read := o.Sample.Get(gpu.Busy)
		agree := !read || (busy >= atWork) == (counters.Value(gpu.GraphicsActive, gpu.SMActive) >= atWork)
		if agree && o.Err == nil && !o.Sample.Has(gpu.SMActive) && o.Sample.Time.Sub(counters.Time) <= d.lifetime() {
			o.Sample.Merge(&counters)
		}
	}
}
