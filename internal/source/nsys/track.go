package nsys

import (
	"fmt"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/trace"
)

// profile is what a report holds of one GPU. Either part may be nil.
type profile struct {
	device   gpu.Device
	started  int64
	counters *tally
	timeline *trace.Timeline
}

// With fewer samples than this in the trace's span, those at its edges mix in too much rest.
const fewestTracedSamples = 8

// track returns the GPU's samples, and notes on what it left out.
func (p *profile) track() (track gpu.Track, notes []string) {
	track.Device = p.device
	if p.counters != nil {
		for i, m := range p.counters.metrics {
			if s := &p.counters.series[i]; s.all.count > 0 {
				track.Counters = append(track.Counters,
					gpu.CounterStats{Name: m.name, Unit: m.unit, Recording: s.all.stats(m.scale()), Working: s.working.stats(m.scale())})
			}
		}
	}
	if p.timeline == nil {
		track.Samples = p.counterSamples()
		return track, nil
	}
	track.Trace = &p.timeline.Trace
	withCounters := p.counters != nil
	switch {
	case withCounters && p.mostlyUntraced():
		track.Samples = p.counterSamples()
		return track, []string{p.device.Label() + ": the counters show far more work than the trace holds, so another process shares the GPU. " +
			"The verdict is about the whole GPU, and the kernels have no counters of their own."}
	case withCounters && p.counters.tracedSamples < fewestTracedSamples:
		withCounters, notes = false, append(notes, fmt.Sprintf("%s: only %d counter samples fall within the traced work, too few to use; "+
			"raise --gpu-metrics-frequency.", p.device.Label(), p.counters.tracedSamples))
	case withCounters:
		for i, k := range p.counters.kernels {
			p.timeline.Kernels[i].Samples = k.samples
			k.store(&p.timeline.Kernels[i].Readings, false)
		}
	}
	notes = append(notes, p.timeline.Notes(p.device)...)
	track.Samples = p.timeline.Samples(p.started)
	if withCounters {
		p.addCounters(track.Samples)
	}
	return track, notes
}

func (p *profile) counterSamples() []gpu.Sample {
	t, withNVLink := &p.counters.whole, p.nvlinkWorks()
	samples := make([]gpu.Sample, 0, len(t.bins))
	for i := range t.bins {
		if bin := &t.bins[i]; bin.sampled() > 0 {
			start, span := p.started+(t.first+int64(i))<<t.shift, min(1<<t.shift, int64(bin.sampled()))
			s := gpu.Sample{Time: time.Unix(0, start).In(gpu.StatedUTC), Span: time.Duration(span)}
			s.Set(gpu.Busy, bin.mean(engineActive))
			bin.store(&s, withNVLink)
			samples = append(samples, s)
		}
	}
	return samples
}

// addCounters stores the counters in the timeline's samples, which have the same bins.
func (p *profile) addCounters(samples []gpu.Sample) {
	withNVLink := p.nvlinkWorks()
	for i := range samples {
		if bin := p.counters.traced.at(int64(i)); bin != nil {
			bin.store(&samples[i], withNVLink)
		}
	}
}

// mostlyUntraced compares SM time, which counters take from all processes, with
// the traced kernels' time. A desktop's few % do not count.
func (p *profile) mostlyUntraced() bool {
	var active, sampled float64
	for i := range p.counters.whole.bins {
		bin := &p.counters.whole.bins[i]
		active, sampled = active+float64(bin.sum[smActive])/100, sampled+float64(bin.weight[smActive])
	}
	d := p.timeline.Division
	traced := float64(d.Kernels + d.Collectives + d.WithinDevice)
	return active-traced > max(traced, 0.05*sampled)
}

// nvlinkWorks is false for links that are down, which may read as full throughout.
func (p *profile) nvlinkWorks() bool {
	for i, m := range p.counters.metrics {
		if m.role >= nvlinkReceiveRequests && m.role <= nvlinkTransmitResponses && p.counters.series[i].all.quantile(0.01) >= 99 {
			return false
		}
	}
	return true
}
