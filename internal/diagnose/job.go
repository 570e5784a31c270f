package diagnose

import (
	"cmp"
	"math"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// standing says how samples relate to a job.
type standing uint8

const (
	undecided standing = iota
	inJob              // its work and its waits
	briefWork          // too short to be a job
	loneGap            // a gap that may be a wait, with nothing to show it
	atRest
	noUtilization
	notRead // a hole in the data, or a poll that failed
	lost    // polls that keep failing
)

// run is a row of samples whose standing is decided together: a job's work, one gap, or one spin.
type run struct {
	standing standing
	isGap    bool
	seconds  float64
	samples  int
	// owners had the GPU when a gap began.
	owners []gpu.Owner
}

// The runs of samples whose standing is known at once.
var (
	restingRun, noUtilizationRun = &run{standing: atRest}, &run{standing: noUtilization}
	notReadRun, lostRun          = &run{standing: notRead}, &run{standing: lost}
)

const (
	// A sample that reaches this busy % is a step of a job, or a request.
	burstFrom = 30
	// Steady work under about this busy % is a trickle: a server with few requests.
	steadyJob = 20
	// A burst that is shorter than this many seconds may be a request and not a step,
	requestSeconds = 4.5
	// though the first that lasts this long is taken for a short job.
	shortJobSeconds = 3
	// A GPU that rests for longer is not waiting for a batch.
	longestWait = 300
	// A longer gap needs signs of a job: memory that stays in use, and work that is more than a request.
	longestUnprovenWait = 30
	// Work that fills less than this share of the time is a poll or a health check.
	leastDuty = 0.02
	// A gap is alone if no other is this share as long.
	likeGap = 0.1
	// A process that ends gives back most of the memory in use, and one that starts up still adds much to it.
	releasedShare, startUpGrowth = 0.5, 1.5
	// A row of resting samples that is less likely than this is no accident of sampling.
	byChance = 0.001
	// A verdict is about a stretch of time, never an instant.
	fewestSamples = 3
)

// jobTracker tells a job's waits from the time between jobs. A gap is a wait unless something shows
// otherwise: it is too long, the memory is released or still being filled, or it is the only one.
type jobTracker struct {
	job
	habits
	// stop is a gap that ended a job for want of proof, while the work may still come back.
	stop *run
	// restMemory is the least memory that was in use outside a job: that of others.
	restMemory *float64
	profiled   bool
	window     float64
	// lonePatience is how many seconds a gap stays undecided, waiting for another like it.
	lonePatience float64
	hadShortJob  bool
}

type job struct {
	work, gap, lone *run
	// edge is the latest sample, if the work may have ended within it.
	edge               *run
	seconds, sinceLone float64
	burst              burst
	longestGap         float64
	memory             mean
	peakMemory         float64
	releasedSamples    int // in a row
}

// habits are a process's, and outlast its pauses.
type habits struct {
	// worked is the seconds of the bursts before this one, each at its own level.
	worked                            float64
	longGaps, gapSamples, workSamples int
}

type burst struct {
	seconds, activeSeconds, peak, latest float64
	samples                              int
}

func (b *burst) length() float64 { return b.activeSeconds / max(b.peak, quietBelow) }

// usualWork is the seconds of work from one long gap to the next.
func (t *jobTracker) usualWork() float64 {
	return (t.worked + t.burst.length()) / float64(1+t.longGaps)
}

// works takes a sample with work in it. Proven work is a job's however brief: a trace or another GPU shows that.
func (t *jobTracker) works(m *moment, proven bool) *run {
	memory := m.Value(gpu.MemoryUsed)
	if t.gap != nil && memory > startUpGrowth*t.peakMemory {
		t.end()
	} else if t.gap != nil {
		t.closeGap()
	}
	if t.work == nil {
		t.closeStop(loneGap)
		t.work, t.peakMemory = &run{}, memory
	}
	t.work.seconds, t.work.samples = t.work.seconds+m.seconds, t.work.samples+1
	t.workSamples, t.releasedSamples = t.workSamples+1, 0
	t.memory.follow(memory, m.seconds)
	t.peakMemory = greatest(t.peakMemory, memory)

	b := &t.burst
	falls := t.edge == nil && t.work.standing == inJob && m.active < edgeShare*b.latest && !proven
	t.closeEdge()
	*b = burst{b.seconds + m.seconds, b.activeSeconds + m.seconds*m.active, max(b.peak, m.peak), m.active, b.samples + 1}
	// Counters can judge as little as one of the driver's periods.
	short := b.seconds >= shortJobSeconds || (b.seconds >= driverSeconds && m.Has(gpu.SMActive))
	lasts := t.profiled || b.length() >= min(requestSeconds, t.window/2) || (short && !t.hadShortJob)
	if proven || (lasts && b.samples >= fewestSamples) {
		t.work.standing = inJob
	}
	t.age(m.seconds)
	if falls {
		t.edge = &run{seconds: m.seconds * (1 - m.active/100)}
		return t.edge
	}
	return t.work
}

func (t *jobTracker) closeEdge() {
	if t.edge != nil {
		t.edge.standing, t.edge = inJob, nil
	}
}

// rests takes a sample with no work in it, or a trickle.
func (t *jobTracker) rests(m *moment, owners []gpu.Owner) *run {
	if t.work == nil {
		return t.restsOutside(m)
	}
	if t.gap == nil {
		t.gap, t.edge = cmp.Or(t.edge, &run{}), nil
		t.gap.isGap, t.gap.owners = true, owners
	}
	gap := t.gap
	gap.seconds, gap.samples = gap.seconds+m.seconds, gap.samples+1
	switch {
	case t.isReleased(m):
		t.end()
	case t.isPause(gap):
		t.pause()
	default:
		t.age(m.seconds)
	}
	return gap
}

func (t *jobTracker) restsOutside(m *moment) *run {
	if memory := m.Value(gpu.MemoryUsed); known(memory) && (t.restMemory == nil || memory < *t.restMemory) {
		t.restMemory = new(memory)
	}
	if t.stop != nil && (t.stop.seconds > longestWait || !m.holdsMemory) {
		t.closeStop(atRest)
	}
	if t.stop == nil {
		return restingRun
	}
	t.stop.seconds += m.seconds
	return t.stop
}

func (t *jobTracker) closeStop(as standing) {
	if t.stop != nil {
		t.stop.standing, t.stop = as, nil
	}
}

// lacksMemory is true of a sample that holds far less than the job has.
func (t *jobTracker) lacksMemory(m *moment) bool {
	return t.work != nil && m.Value(gpu.MemoryUsed) < releasedShare*t.memory.get()
}

// isReleased is true once the job's process has ended. One that only empties its cache keeps a context.
func (t *jobTracker) isReleased(m *moment) bool {
	memory := m.Value(gpu.MemoryUsed)
	asBefore := !m.holdsMemory || (t.restMemory != nil && memory < *t.restMemory+leastContext)
	if !asBefore || notUnder(memory, releasedShare*t.memory.get()) {
		t.releasedSamples = 0
		return false
	}
	t.releasedSamples++
	return t.releasedSamples > 1 // one sample may be a misreading
}

// pause ends the job, but not its process.
func (t *jobTracker) pause() {
	gap, wasJob, kept := t.gap, t.work.standing == inJob, t.habits
	kept.worked, kept.longGaps = kept.worked+t.burst.length(), kept.longGaps+1
	t.end()
	t.habits = kept
	if wasJob {
		gap.standing, t.stop = undecided, gap
	}
}

func (t *jobTracker) isPause(gap *run) bool {
	limit := float64(longestWait)
	if !known(t.memory.get()) || t.usualWork() < requestSeconds {
		limit = longestUnprovenWait
	}
	limit = min(limit, t.usualWork()/leastDuty)
	if gap.seconds <= limit || gap.seconds < requestSeconds*float64(gap.samples) {
		return gap.seconds > limit
	}
	// Samples so sparse that they miss a burst may all fall in the job's short gaps.
	// The longer the job, the more chances it has had of one such row.
	const mostResting = 0.9
	return min(math.Pow(mostResting, float64(gap.samples)), t.chanceOfResting(gap.samples))*float64(1+t.longGaps) < byChance
}

// chanceOfResting is that of so many resting samples in a row, by the rule of succession: a young job's busy share is hardly known.
func (t *jobTracker) chanceOfResting(samples int) float64 {
	logFactorial := func(n int) float64 {
		log, _ := math.Lgamma(float64(n + 1))
		return log
	}
	rested, all := t.gapSamples, t.gapSamples+t.workSamples+1
	return math.Exp(logFactorial(rested+samples) - logFactorial(rested) + logFactorial(all) - logFactorial(all+samples))
}

func (t *jobTracker) closeGap() {
	gap := t.gap
	t.gap, t.worked, t.burst = nil, t.worked+t.burst.length(), burst{}
	if gap.seconds > longestUnprovenWait {
		t.longGaps++
	}
	t.gapSamples += gap.samples
	if t.work.standing != inJob && t.longGaps > 0 && t.usualWork() < requestSeconds {
		gap.standing = atRest // requests come close together by chance
		return
	}
	if t.lone != nil && gap.seconds >= likeGap*t.lone.seconds {
		t.lone.standing, t.lone, t.work.standing = inJob, nil, inJob
	}
	if t.longestGap >= likeGap*gap.seconds {
		gap.standing, t.work.standing = inJob, inJob
	} else {
		t.lone, t.sinceLone = gap, 0
	}
	t.longestGap = max(t.longestGap, gap.seconds)
}

func (t *jobTracker) age(seconds float64) {
	t.seconds, t.sinceLone = t.seconds+seconds, t.sinceLone+seconds
	if t.lone != nil && t.sinceLone > t.lonePatience {
		t.lone.standing, t.lone = loneGap, nil
	}
}

// end decides all that is still open.
func (t *jobTracker) end() {
	t.closeStop(atRest)
	if t.work == nil {
		t.habits = habits{}
		return
	}
	t.closeEdge()
	if t.gap != nil {
		t.gap.standing = atRest
	}
	if t.lone != nil {
		t.lone.standing = loneGap
	}
	if t.work.standing == undecided {
		t.work.standing = briefWork
	} else if t.usualWork() < requestSeconds {
		t.hadShortJob = true
	}
	t.job, t.habits = job{}, habits{}
}

// fills reports whether the work is much of a short look, which is all that such a look can show of a job.
func (t *jobTracker) fills(watched float64) bool {
	return t.work != nil && t.work.samples >= fewestSamples && t.work.seconds >= watched/3
}
