package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// A rise has to last this long to be told from a start.
	trendSeconds = 55
	// The sensor reads whole degrees, so a smaller rise from one third of the time to the next may be rounding.
	leastHeatRise = 2
	// Warm-up and a filling cache slow down: each rise is under this share of the one before.
	levellingOff = 0.7
)

// levels returns one figure for each of n equal parts of the points, or nil.
func (s points) levels(n int, of func(points) float64) []float64 {
	pieces := s.cut(n)
	if len(pieces) < n || len(s) < 2*n || s.seconds() < trendSeconds {
		return nil
	}
	levels := make([]float64, n)
	for i, piece := range pieces {
		if levels[i] = of(piece); !known(levels[i]) {
			return nil
		}
	}
	return levels
}

// findTemperatureRising ignores a rise that more power explains, and warm-up,
// which slows as it goes and ends short of the temperature that throttles.
func findTemperatureRising(c *card, s points) *Finding {
	t := s.levels(3, func(part points) float64 { return part.mean(heatOf) })
	if t == nil {
		return nil
	}
	first, second := t[1]-t[0], t[2]-t[1]
	if first < leastHeatRise || second < leastHeatRise {
		return nil
	}
	perMinute := second / (s.seconds() / 3) * 60
	now := s.last(s.seconds() / 10).median(heatOf)
	limit := cmp.Or(c.throttleHeat, throttleHeat)
	// Each rise is the same share of the one before, so their sum is where it ends.
	slowing := second / first
	endsCool := slowing < 1 && t[2]+second*slowing/(1-slowing) < limit
	load := s.levels(3, func(part points) float64 { return firstKnown(part.mean(powerOf), part.mean(activeOf)) })
	if slowing < levellingOff || endsCool || perMinute < 1 || notOver(now, coolBelow) || (load != nil && load[2] > (1+samePower)*load[0]) {
		return nil
	}
	// One step also lifts each third over the one before, but rises within only one of them.
	rising := slices.DeleteFunc(s.cut(3), func(third points) bool { return notOver(third.rise(heatOf), min(first, second)/5) })
	if len(rising) < 2 {
		return nil
	}
	f := &Finding{Name: TemperatureRising, Severity: Info, TimeLeft: duration(max(0, limit-now) / perMinute * 60)}
	f.Detail = fmt.Sprintf("At a steady load the temperature rises %.1f C a minute and is not levelling off; it is at %.0f C", perMinute, now)
	switch {
	case now >= limit:
		f.Severity, f.Detail = Critical, f.Detail+", where throttling starts."
	case f.TimeLeft <= 5*time.Minute:
		f.Severity = Warning
		fallthrough
	default:
		f.Detail += fmt.Sprintf(" and would reach %.0f C in %s.", limit, Brief(f.TimeLeft))
	}
	f.advice = Advice{Title: "Check the cooling before it throttles", Actions: []string{
		"Look for a stopped fan, a blocked inlet or warmer intake air: " + smi(c, "-q -d TEMPERATURE"),
	}}
	return f
}

// An allocator's own blocks move memory by less than this, or this share of a large card's.
const leastLeak, leastLeakShare = 64 * gpu.MiB, 0.005

// memoryLog holds the memory in use over a whole job, in points that grow longer as it goes on.
type memoryLog struct {
	points  points
	each    float64 // seconds
	working int     // points up to the latest with work
	atWork  float32 // bytes
}

func (l *memoryLog) isReleasedAt(p *point) bool {
	return p.active < quietBelow && p.memory < releasedShare*l.atWork
}

func (l *memoryLog) add(p point) {
	const most = 256
	if !known(memoryOf(&p)) || (len(l.points) == 0 && p.active < quietBelow) {
		return
	}
	if last := len(l.points) - 1; last >= 0 && float64(l.points[last].seconds+p.seconds/2) < l.each {
		l.points[last].join(&p)
	} else {
		l.points = append(l.points, p)
	}
	if p.active >= quietBelow {
		l.working, l.atWork = len(l.points), p.memory
	}
	if len(l.points) < most {
		return
	}
	l.each, l.working = 2*l.points.seconds()/most, (l.working+1)/2
	for i := range most / 2 {
		l.points[i] = l.points[2*i]
		l.points[i].join(&l.points[2*i+1])
	}
	l.points = l.points[:most/2]
}

func (l *memoryLog) ofWork() points { return l.points[:l.working] }

// findMemoryCreep also tries the later parts alone, for a leak that starts late.
func findMemoryCreep(c *card, s points, total float64) *Finding {
	// Shared memory's figure is the whole host's.
	if c.SharedMemory || notOver(s.spread(memoryOf), leastLeak) {
		return nil
	}
	for _, part := range []float64{1, 0.5, 0.25} {
		late := s.last(part * s.seconds())
		// A short piece of a curve that levels off looks straight; the piece before shows it.
		if before := s[:len(s)-len(late)].last(late.seconds()); levellingOff*before.rise(memoryOf) > late.rise(memoryOf) {
			continue
		}
		if f := creepIn(late, total); f != nil {
			return f
		}
	}
	return nil
}

// rise is from the points' first half to its second.
func (s points) rise(of measure) float64 { return s[len(s)/2:].mean(of) - s[:len(s)/2].mean(of) }

// creepIn follows the floor of memory use, under the swings of each step. A
// leak raises it in every part. Warm-up raises it only in the first, and a
// cache by less and less.
func creepIn(s points, total float64) *Finding {
	const parts = 5
	floors := s.levels(parts, func(part points) float64 { return part.quantile(memoryOf, 0.25) })
	if floors == nil {
		return nil
	}
	steps := make([]float64, parts-1)
	for i := range steps {
		steps[i] = floors[i+1] - floors[i]
	}
	growth, now := floors[parts-1]-floors[1], s.last(s.seconds()/10).quantile(memoryOf, 0.75)
	// Loading a model also fills memory steadily, but with the GPU at rest, and not for long.
	loading := s.seconds() < longestWait && s.mean(activeOf) < steadyJob
	if slices.Min(steps) <= 0 || slices.Min(steps[1:]) < growth/12 || steps[3] < levellingOff*steps[1] || loading ||
		growth < greatest(leastLeak, leastLeakShare*total) {
		return nil
	}
	// Where memory swings widely, five floors can line up by chance.
	last := s.last(s.seconds() / parts)
	if swing := last.quantile(memoryOf, 0.75) - last.quantile(memoryOf, 0.25); growth < 6*swing/math.Sqrt(float64(len(last))) {
		return nil
	}
	// The last part must still rise within itself, or the cache has just filled.
	if tail := s.last(s.seconds() / parts * 1.5).cut(2); len(tail) == 2 && tail[1].median(memoryOf) <= tail[0].median(memoryOf) && notOver(now/total, memoryFull) {
		return nil
	}
	perSecond := growth / (s.seconds() * 3 / parts)
	f := &Finding{Name: MemoryCreep, Severity: Warning}
	f.Detail = fmt.Sprintf("Memory in use grows by %.0f MiB a minute and is not levelling off", 60*perSecond/gpu.MiB)
	if known(total) {
		f.TimeLeft = duration(max(1, (total-now)/perSecond))
		f.Detail += fmt.Sprintf("; at %.0f of %.0f MiB, it will be full in %s", now/gpu.MiB, total/gpu.MiB, Brief(f.TimeLeft))
		if f.TimeLeft <= 10*time.Minute {
			f.Severity = Critical
		}
	}
	f.Detail += "."
	f.advice = Advice{Title: "Find the memory leak", Actions: []string{
		"Look for tensors kept across steps, such as a list of losses: store loss.item() or tensor.detach().cpu()",
		"See who holds them: torch.cuda.memory._record_memory_history(), then torch.cuda.memory._dump_snapshot()",
	}}
	return f
}
