package nsys

import (
	"fmt"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// profile is what a report holds of one GPU. Either part may be nil.
type profile struct {
	device   gpu.Device
	started  int64
	counters *tally
	trace    *sweep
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
	if p.trace == nil {
		track.Samples = p.counterSamples()
		return track, nil
	}
	track.Trace = &p.trace.Trace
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
			p.trace.Kernels[i].Samples = k.samples
			k.store(&p.trace.Kernels[i].Readings, false)
		}
	}
	if loop := time.Duration(p.trace.end - p.trace.start); p.trace.setUpCopies >= loop/10 {
		notes = append(notes, fmt.Sprintf("%s: the verdict is about the %.3g s from the first kernel to the last. "+
			"Copies before and after take another %.3g s, and count as set-up.", p.device.Label(), loop.Seconds(), p.trace.setUpCopies.Seconds()))
	}
	if p.trace.startsSlowly() {
		notes = append(notes, p.device.Label()+": the GPU waits early on, and hardly at all in the second half of its work. "+
			"If that was start-up, leave it out with nsys profile --delay.")
	}
	track.Samples = p.traceSamples(withCounters)
	return track, notes
}

// startsSlowly sees a loop that keeps the GPU busy once it runs, after loading, compiling or tuning that did not.
func (s *sweep) startsSlowly() bool {
	if len(s.Kernels) == 0 || s.Kernels[0].Launches < loopLaunches {
		return false
	}
	all, late, from := int64(s.Division.Kernels), int64(0), len(s.bins)
	for from > 0 && late < all/2 {
		from--
		late += s.bins[from].byKind[kernelOp]
	}
	span := float64(s.end - s.start)
	return float64(all) < 0.7*span && float64(late) >= 0.9*(span-float64(int64(from)<<s.shift))
}

func (p *profile) sampleAt(ns, span int64) gpu.Sample {
	return gpu.Sample{Time: time.Unix(0, p.started+ns).UTC(), Span: time.Duration(span)}
}

func (p *profile) counterSamples() []gpu.Sample {
	t, withNVLink := &p.counters.whole, p.nvlinkWorks()
	samples := make([]gpu.Sample, 0, len(t.bins))
	for i := range t.bins {
		if bin := &t.bins[i]; bin.sampled() > 0 {
			s := p.sampleAt((t.first+int64(i))<<t.shift, min(1<<t.shift, int64(bin.sampled())))
			s.Set(gpu.Busy, bin.mean(engineActive))
			bin.store(&s, withNVLink)
			samples = append(samples, s)
		}
	}
	return samples
}

func (p *profile) traceSamples(withCounters bool) []gpu.Sample {
	t, withNVLink := p.trace, withCounters && p.nvlinkWorks()
	samples := make([]gpu.Sample, 0, len(t.bins))
	for i := range t.bins {
		from := t.start + int64(i)<<t.shift
		span := min(1<<t.shift, t.end-from)
		if span == 0 {
			continue
		}
		s := p.sampleAt(from, span)
		t.bins[i].store(&s, span)
		if withCounters {
			if bin := p.counters.traced.at(int64(i)); bin != nil {
				bin.store(&s, withNVLink)
			}
		}
		samples = append(samples, s)
	}
	return samples
}

// mostlyUntraced compares SM time, which counters take from all processes, with
// the traced kernels' time. A desktop's few % do not count.
func (p *profile) mostlyUntraced() bool {
	var active, sampled float64
	for i := range p.counters.whole.bins {
		bin := &p.counters.whole.bins[i]
		active, sampled = active+float64(bin.sum[smActive])/100, sampled+float64(bin.weight[smActive])
	}
	d := p.trace.Division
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
