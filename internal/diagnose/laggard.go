package diagnose

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Rank is a GPU that is known to be one of a job's, over some minutes. Its samples may be sparse, and need not
// be from the same instants as the others'. deploy/prometheus/stragglers.rules.yaml compares GPUs in the same way.
type Rank struct {
	Device gpu.Device
	Time   Account

	busy, clock, memoryBusy, memory estimate
}

// estimate is a mean of glimpses, which may be off by chance.
type estimate struct{ count, sum, squares float64 }

func (e *estimate) add(x float64) {
	if known(x) {
		e.count, e.sum, e.squares = e.count+1, e.sum+x, e.squares+x*x
	}
}

func (e estimate) mean() float64 { return e.sum / e.count }

// doubt is three standard errors.
func (e estimate) doubt() float64 {
	return standsOut * math.Sqrt(max(0, e.squares/e.count-e.mean()*e.mean())/(e.count-1))
}

// Add takes a sample.
func (r *Rank) Add(s *gpu.Sample) {
	busy := kernelBusy(s)
	r.busy.add(busy)
	r.memoryBusy.add(s.Value(gpu.MemoryBusy))
	r.memory.add(s.Value(gpu.MemoryUsed))
	if busy >= clockMattersFrom {
		r.clock.add(smClock(s))
	}
}

// Pooled adds the rank's earlier samples, which count for a little less each time. Its account stays its own.
func (r *Rank) Pooled(earlier *Rank) *Rank {
	const kept = 0.9
	pool := func(now, then estimate) estimate {
		return estimate{now.count + kept*then.count, now.sum + kept*then.sum, now.squares + kept*then.squares}
	}
	return &Rank{r.Device, r.Time, pool(r.busy, earlier.busy), r.clock, pool(r.memoryBusy, earlier.memoryBusy), r.memory}
}

// Laggard is the rank that the others wait for.
type Laggard struct {
	*Rank
	// Metric is that of an outlier, or FindingUnreadable for a GPU that is broken.
	Metric, Detail string
}

// FindLaggard returns the slowest of a job's like cards, if one is slower beyond doubt, and which ranks are in step with it.
func FindLaggard(ranks []*Rank) (*Laggard, []bool) {
	isRank := func(r *Rank) bool {
		return r.busy.count >= fewestSamples && r.Time.Job() > r.Time.Total()/2 && r.memory.mean() > bareContext
	}
	// Not the median: on two nodes, one slow node is half of the job.
	upperQuartile := func(of func(*Rank) estimate) float64 {
		var means []float64
		for _, r := range ranks {
			if isRank(r) && known(of(r).mean()) {
				means = append(means, of(r).mean())
			}
		}
		if slices.Sort(means); len(means) < 2 {
			return absent
		}
		return means[int(math.Ceil(0.75*float64(len(means)-1)))]
	}
	busy, clock := upperQuartile(func(r *Rank) estimate { return r.busy }), upperQuartile(func(r *Rank) estimate { return r.clock })
	traffic := upperQuartile(func(r *Rank) estimate { return r.memoryBusy })

	if dead := slices.IndexFunc(ranks, func(r *Rank) bool { return r.Time[Broken] > r.Time.Total()/2 }); dead >= 0 {
		spin := make([]bool, len(ranks))
		for i, r := range ranks {
			spin[i] = r.Time.Lead() == Peers
		}
		if slices.Contains(spin, true) {
			spin[dead] = true
			return &Laggard{ranks[dead], FindingUnreadable, "It is broken, and the others spin until it arrives."}, spin
		}
	}
	inStep, worst := make([]bool, len(ranks)), map[string]*Laggard{}
	for i, r := range ranks {
		// Ranks in lockstep move as much memory in a second, however long each waits.
		if inStep[i] = isRank(r) && math.Abs(r.memoryBusy.mean()-traffic) <= max(sameTraffic*traffic, untouched-1, r.memoryBusy.doubt()); !inStep[i] {
			continue
		}
		note := func(metric, format string, args ...any) {
			if worst[metric] == nil || r.Time.Share(Working) < worst[metric].Time.Share(Working) {
				worst[metric] = &Laggard{r, metric, fmt.Sprintf(format, args...)}
			}
		}
		if r.busy.mean() >= clockMattersFrom && r.clock.count >= fewestSamples && clock-r.clock.mean() >= max(clockLag*clock, r.clock.doubt()) {
			note(OutlierClock, "Its SM clock is %.0f MHz against %.0f on the others.", r.clock.mean(), clock)
		}
		// A pod of its own that is less busy moves as much less memory.
		coupled := r.memoryBusy.mean()-r.memoryBusy.doubt()/2 > traffic*(1+r.busy.mean()/busy)/2
		if busy >= underLoadFrom && coupled && busy-r.busy.mean() >= max(busyLag*busy, r.busy.doubt()) {
			note(OutlierUtilization, "It is busy %.0f%% of the time against %.0f%% on the others, which spin until it arrives.", r.busy.mean(), busy)
		}
	}
	// Beside a slow clock, the quiet GPUs may be those that wait.
	if worst[OutlierClock] != nil {
		return worst[OutlierClock], inStep
	}
	return worst[OutlierUtilization], inStep
}

// WaitFor corrects the assessment of a rank that a laggard holds back, whose account shows that. Nothing that
// it could change would help, so it keeps only the advice on its faults.
func (a *Assessment) WaitFor(laggard gpu.Device) {
	if a.Time.Share(Peers) >= lossesMatter {
		a.Verdict, a.Confidence, a.Phases = Stalled, mixed, nil
	}
	a.Cause, a.Also, a.Missing, a.Advice, a.Outliers = SlowPeer, nil, nil, nil, nil
	a.Cost.Waiting = new(twoDecimals(a.Time.Share(Waiting) + a.Time.Share(Copying) + a.Time.Share(Peers)))
	a.Detail = fmt.Sprintf("Reads as busy, but gets no more done than %s of the same job, which lags: it spins for about %.0f%% of the time.",
		laggard.Label(), 100*a.Time.Share(Peers))
	a.rankAdvice()
}

// HoldBack marks the laggard's own assessment, unless the judge has.
func (a *Assessment) HoldBack(l *Laggard) {
	if slices.ContainsFunc(a.Outliers, Outlier.Lags) || l.Metric == FindingUnreadable {
		return
	}
	c := new(card)
	c.identify(&l.Device)
	advice := adviseRank(c)
	if l.Metric == OutlierClock {
		advice = adviseLaggard(c, "See what holds its clock down: "+smi(c, "-q -d PERFORMANCE"))
	}
	advice.Priority, advice.Explanation = Warning.priority(), l.Detail
	a.Outliers = append(a.Outliers, Outlier{Metric: l.Metric, Severity: Warning, Detail: l.Detail, advice: advice})
	a.rankAdvice()
}
