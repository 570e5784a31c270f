package gpu

import "math"

// Demand is what a server shows of the work that was asked of its GPUs.
type Demand struct {
	// Empty is the share of the time, about or at least, in which it had no request at all.
	Empty float64
	// CacheFull says that an engine has no room for more requests at once.
	CacheFull bool
	// ReservesMemory says that an engine fills the GPU's memory on purpose.
	ReservesMemory bool
}

// Demand is nil where the server does not show how long it had requests.
func (s *ServerLoad) Demand() *Demand {
	d, busy := &Demand{}, 0.0
	for i := range s.Models {
		m := &s.Models[i]
		share := m.busyShare(s.Seconds)
		if e := m.Engine; e != nil {
			d.CacheFull = d.CacheFull || e.Thrashes() || e.Level(KVCacheUsed) >= FullKVCache
			d.ReservesMemory = d.ReservesMemory || e.Settings.ReservesMemory
		}
		busy += share
	}
	if len(s.Models) == 0 || (math.IsNaN(busy) && !d.CacheFull) {
		return nil
	}
	if busy < 1 {
		d.Empty = 1 - busy
	}
	return d
}

// busyShare errs high. Requests add their time only as they end, so the polls count too.
func (m *ModelLoad) busyShare(seconds float64) float64 {
	if m.Levels[Pending] >= 1 {
		return 1
	}
	e := m.Engine
	if e == nil {
		return m.Tallies[RequestTime] / seconds
	}
	took, polled := e.Timings[InPrefill].Sum+e.Timings[InDecode].Sum, 0.0
	if math.IsNaN(took) {
		took = e.Timings[WholeRequest].Sum
	}
	if math.IsNaN(took) {
		took = m.Tallies[RequestTime]
	}
	if together := e.RequestsAStep(); together > 1 {
		took /= together
	}
	for _, p := range e.Polls {
		if p[Running] > 0 || p[Waiting] > 0 {
			polled++
		}
	}
	if e.StandsStill() || (polled == float64(len(e.Polls)) && len(e.Polls) > 1) {
		return 1
	}
	// One poll that finds a request says little of the rest of the time.
	return max(took/seconds, max(0, polled-1)/float64(len(e.Polls)))
}
