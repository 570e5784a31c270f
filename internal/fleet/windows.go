package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
)

// window is the time over which a job's GPUs are compared, as in the Prometheus rules.
const window = 10 * time.Minute

// windows holds entries back until the GPUs of each job have been compared.
type windows struct {
	start time.Time
	open  map[int]map[rankID]*rank
	// earlier has the pooled samples of each rank of the last window that was passed on.
	earlier map[rankID]*diagnose.Rank
	// closed is the number of windows that have been passed on.
	closed int
	pass   func(*Entry)
}

type rankID struct{ device, owner string }

func (w *windows) indexAt(at time.Time) int {
	return int(max(0, at.UnixMilli()-w.start.UnixMilli()) / window.Milliseconds())
}

func (w *windows) rankAt(at time.Time, device *gpu.Device, owner Owner) *rank {
	i := w.indexAt(at)
	if i < w.closed || owner.Name == "" || owner.Replicated || device.Instance != "" {
		return nil
	}
	if w.open[i] == nil {
		w.open[i] = map[rankID]*rank{}
	}
	id := rankID{device.ID(), owner.Name}
	r := w.open[i][id]
	if r == nil {
		r = &rank{Rank: diagnose.Rank{Device: *device}, owner: owner, entries: make([]heldEntry, 0, window/dcgm.Interval)}
		w.open[i][id] = r
	}
	return r
}

// observe takes one device's observations, in order of time.
func (w *windows) observe(observations []gpu.Observation, ownerOf func(gpu.Owner) Owner) {
	var r *rank
	for i := range observations {
		o := &observations[i]
		if len(o.Owners) != 1 {
			continue
		}
		if i == 0 || w.indexAt(o.Sample.Time) != w.indexAt(observations[i-1].Sample.Time) || !slices.Equal(o.Owners, observations[i-1].Owners) {
			r = w.rankAt(o.Sample.Time, &o.Device, ownerOf(o.Owners[0]))
		}
		if r != nil {
			r.Add(&o.Sample)
		}
	}
}

// book passes on at once the time that is no rank's, or that comes after its window has closed, as a long gap does.
func (w *windows) book(e Entry) {
	if r := w.rankAt(e.Start, &e.Device, e.Owner); r != nil {
		r.entries, r.Time = append(r.entries, heldEntry{e.Start, e.Time, e.Verdict, e.Underused}), r.Time.Plus(e.Time)
	} else {
		w.pass(new(e)) // a copy, so that the others stay off the heap
	}
}

// closeBefore passes on the windows that ended by then.
func (w *windows) closeBefore(end time.Time) {
	w.closed = max(w.closed, w.indexAt(end))
	for _, i := range slices.Sorted(maps.Keys(w.open)) {
		if i >= w.closed {
			break
		}
		jobs, pooled := map[[2]string][]*rank{}, map[rankID]*diagnose.Rank{}
		for id, r := range w.open[i] {
			r.pooled = r.Pooled(cmp.Or(w.earlier[id], new(diagnose.Rank)))
			key := [2]string{r.owner.Name, r.Device.Name}
			jobs[key], pooled[id] = append(jobs[key], r), r.pooled
		}
		w.earlier = pooled
		for _, ranks := range jobs {
			chargeStraggler(ranks)
			for _, r := range ranks {
				e := Entry{Device: r.Device, Owner: r.owner, Straggler: r.straggler}
				for _, held := range r.entries {
					e.Start, e.Time, e.Verdict, e.Underused = held.Start, held.Time, held.Verdict, held.Underused
					w.pass(&e)
				}
			}
		}
		delete(w.open, i)
	}
}
