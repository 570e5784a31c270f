package diagnose

import (
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Use is what a second of a GPU's time went to. docs/verdicts.md explains each.
type Use uint8

// The uses. Those from Waiting to Working are a job's time.
const (
	Free Use = iota
	Held
	Waiting
	Copying
	Peers
	Throttled
	Working
	Broken
	Unseen
)

// Uses lists every use.
var Uses = [...]Use{Free, Held, Waiting, Copying, Peers, Throttled, Working, Broken, Unseen}

func (u Use) String() string {
	return [...]string{"free", "held", "waiting", "copying", "peers", "throttled", "working", "broken", "unseen"}[u]
}

// InJob reports whether the use is part of a job's time.
func (u Use) InJob() bool { return u >= Waiting && u <= Working }

// Account holds the seconds of each use. Every second goes to exactly one.
type Account [len(Uses)]float64

// Plus returns the sum of two accounts.
func (a Account) Plus(other Account) Account {
	for use, seconds := range other {
		a[use] += seconds
	}
	return a
}

// Times returns a part of the account, such as one owner's.
func (a Account) Times(share float64) Account {
	for use := range a {
		a[use] *= share
	}
	return a
}

// Total is all the time that was watched.
func (a Account) Total() float64 { return a.Job() + a[Free] + a[Held] + a[Broken] + a[Unseen] }

// Job is the time in which a job ran.
func (a Account) Job() float64 {
	return a[Waiting] + a[Copying] + a[Peers] + a[Throttled] + a[Working]
}

// Share is a use's part of the job's time, from 0 to 1. Every text quotes this figure.
func (a Account) Share(use Use) float64 { return a[use] / a.Job() }

// Lead is the largest use besides working where those matter, as for a verdict, and else working.
func (a Account) Lead() Use {
	lead := Free
	for _, use := range Uses {
		if use != Working && a[use] > a[lead] {
			lead = use
		}
	}
	if lost := 1 - a[Working]/a.Total(); lost >= lossesMatter || (lost >= throttlingMatters && (lead == Throttled || lead == Peers || lead == Broken)) {
		return lead
	}
	return Working
}

// Booking is time whose use has become known.
type Booking struct {
	Device gpu.Device
	// Owners had the GPU when the time began.
	Owners []gpu.Owner
	// Start is the time of its first sample.
	Start   time.Time
	Time    Account
	Verdict Verdict
}

// Duration is all the time of the booking.
func (b Booking) Duration() time.Duration { return duration(b.Time.Total()) }

// Cause says why a GPU waits. It is empty unless a second witness shows it.
type Cause string

// The causes.
const (
	SlowPeer   Cause = "slow_peer"
	NoRequests Cause = "no_requests"
	TakesTurns Cause = "takes_turns"
	Offload    Cause = "offload"

	WorkersCPU    Cause = "workers_cpu"
	MainThread    Cause = "main_thread"
	CPUQuota      Cause = "cpu_quota"
	CPUContention Cause = "cpu_contention"
	Storage       Cause = "storage"
	HostMemory    Cause = "host_memory"
	Asleep        Cause = "asleep"
)
