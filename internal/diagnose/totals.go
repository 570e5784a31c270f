package diagnose

import (
	"cmp"
	"slices"
)

// share is the time that one rule took.
type share struct {
	rule    *rule
	seconds float64
	samples int // with any activity, in the parts that it took from

	// In totals: the sums of those parts, where the rule is about kernels, and the latest one's witness.
	sums    *sums
	witness *witness
}

type shares []share

func (s shares) account() Account {
	var a Account
	for _, x := range s {
		a[x.rule.use] += x.seconds
	}
	return a
}

func (s shares) seconds(match func(*rule) bool) float64 {
	sum := 0.0
	for _, x := range s {
		if match(x.rule) {
			sum += x.seconds
		}
	}
	return sum
}

func only(wanted *rule) func(*rule) bool { return func(r *rule) bool { return r == wanted } }

const (
	// Losses name the verdict when together they take this share of the job's time,
	lossesMatter = 0.25
	// and a clock that is held down from this share.
	throttlingMatters = 0.1
	// This many seconds of light work are a load, however long the silence around them.
	leastLoad = 2
	// A standing verdict's time counts for this much more, so that noise at a threshold does not end it.
	standingWeight = 1.25
)

// largest returns the largest share of the verdict that has the most time among the matching rules.
func (s shares) largest(standing Verdict, match func(*rule) bool) *share {
	var lead *share
	most := 0.0
	for i := range s {
		x := &s[i]
		if !match(x.rule) {
			continue
		}
		seconds := s.seconds(func(r *rule) bool { return r.verdict == x.rule.verdict && match(r) }) * weight(x, standing)
		if lead == nil || seconds > most || (seconds == most && x.seconds > lead.seconds) {
			lead, most = x, seconds
		}
	}
	return lead
}

func weight(x *share, standing Verdict) float64 {
	if x.rule.verdict == standing {
		return standingWeight
	}
	return 1
}

// lead returns the share that names the verdict, or nil where there is no time at all.
func (s shares) lead(standing Verdict) *share {
	time, isLoad := s.account(), s.strayKernelsAreALoad(standing)
	// Where most of the work is requests, the few that came close together are no job.
	inJobs := s.seconds(func(r *rule) bool { return r.from == kernels })
	onlyRequests := isLoad && 100*inJobs < steadyJob*time[Waiting] && inJobs < s.seconds(func(r *rule) bool { return r == &briefBursts || r == &blips })
	// A server that mostly has nothing to do is under a light load, whatever its requests are like.
	if x := s.largest(standing, only(&noRequests)); x != nil && x.seconds*weight(x, standing) > time.Job() {
		return x
	}
	if x := s.largest(standing, (*rule).isLoss); x != nil && !onlyRequests && (1-time.Share(Working))*weight(x, standing) >= lossesMatter {
		return x
	}
	throttles := func(r *rule) bool { return r.use == Throttled }
	if x := s.largest(standing, throttles); x != nil && time.Share(Throttled)*weight(x, standing) >= throttlingMatters {
		return x
	}
	if x := s.largest(standing, func(r *rule) bool { return r.isKindOfWork() || (r.from == strayKernels && isLoad) }); x != nil {
		return x
	}
	if x := s.largest(standing, func(r *rule) bool { return !r.use.InJob() && r != &notSampled }); x != nil {
		return x
	}
	return s.largest(standing, func(*rule) bool { return true })
}

func (s shares) strayKernelsAreALoad(standing Verdict) bool {
	var busy, lasting, outside float64
	samples := 0
	for _, x := range s {
		switch x.rule.from {
		case rest:
			outside += x.seconds
		case strayKernels:
			busy, outside, samples = busy+x.seconds*weight(&x, standing), outside+x.seconds, samples+x.samples
			lasting += x.seconds * takeIf(x.rule != &blips)
		}
	}
	return (samples >= fewestSamples || s.seconds(only(&videoWork)) > 0) && (100*busy >= anyWork*outside || lasting >= leastLoad)
}

// totals is the account of any amount of time, with the evidence for each share. Totals add up.
type totals struct {
	shares
	// job and outside are the sums of the time in jobs, and of the rest.
	job, outside sums
	wait         float64 // the longest, in seconds
}

func (t *totals) add(p *part) {
	for _, x := range p.shares {
		x.witness = &p.witness
		if x.rule.from == kernels || x.rule.verdict == Underutilized && x.rule.use == Waiting {
			x.sums = &p.sums
		}
		t.addShare(x)
	}
	switch {
	case !p.isInJob():
		t.outside.join(&p.sums)
	case p.longestWait() > 0 && p.level.value < burstFrom:
		t.job.joinAsGap(&p.sums)
	default:
		t.job.join(&p.sums)
	}
	t.wait = max(t.wait, p.longestWait())
}

func (t *totals) join(other *totals) {
	for _, x := range other.shares {
		t.addShare(x)
	}
	t.job.join(&other.job)
	t.outside.join(&other.outside)
	t.wait = max(t.wait, other.wait)
}

func (t *totals) addShare(x share) {
	i := slices.IndexFunc(t.shares, func(kept share) bool { return kept.rule == x.rule })
	if i < 0 {
		i, t.shares = len(t.shares), append(t.shares, share{rule: x.rule, witness: new(witness)})
	}
	kept := &t.shares[i]
	kept.seconds, kept.samples, *kept.witness = kept.seconds+x.seconds, kept.samples+x.samples, *x.witness
	if x.sums != nil {
		if kept.sums == nil {
			kept.sums = new(sums)
		}
		kept.sums.join(x.sums)
	}
}

func totalsOf(parts []*part) *totals {
	t := new(totals)
	for _, p := range parts {
		t.add(p)
	}
	return t
}

func (t *totals) evidenceFor(x *share, c *card) *evidence {
	e, about := new(evidence), cmp.Or(x.sums, &t.job)
	if !x.rule.isAboutAJob() {
		about = new(sums)
		about.join(&t.job)
		about.join(&t.outside)
	}
	e.gather(c, about, *x.witness)
	if x.rule.isAboutAJob() {
		e.standing = inJob
	}
	e.time = t.account()
	return e
}

// Readings of steady work wander by up to this many points.
const noise = 4

// steadyLead is lead, but it keeps a standing kind of work while a change within the noise would give it.
func (t *totals) steadyLead(standing Verdict, c *card) *share {
	lead := t.lead(standing)
	if lead == nil || !lead.rule.isKindOfWork() || lead.rule.verdict == standing || standing == "" {
		return lead
	}
	kept := &share{rule: lead.rule, witness: lead.witness}
	e := t.evidenceFor(kept, c)
	for _, figure := range []*float64{&e.memoryBusy, &e.level, &e.counters.dram, &e.counters.sm, &e.counters.tensor, &e.counters.pipes, &e.powerShare} {
		read, step := *figure, float64(noise)
		if figure == &e.powerShare {
			step /= 100
		}
		for _, *figure = range []float64{read - step, read + step} {
			if kept.rule = kindOfWork(e); kept.rule.verdict == standing {
				return kept
			}
		}
		*figure = read
	}
	return lead
}
