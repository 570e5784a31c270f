package host

import (
	"math"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// A task under this share of a core is at rest, within the error of the kernel's ticks.
	idleBelow = 0.1
	// From this share on it has all of one.
	fullFrom = 0.8
)

// load adds up the processes of a job, in cores and per second.
type load struct {
	counts
	blocked          float64
	feeders, feeding float64
	// Of the workers' shares of a core, the sum and the sum of squares.
	working, workingSquared float64
}

func (l *load) add(p *process, feeds bool) {
	if !p.measured {
		return
	}
	l.cpu, l.majorFaults, l.read, l.written = l.cpu+p.rates.cpu, l.majorFaults+p.rates.majorFaults, l.read+p.rates.read, l.written+p.rates.written
	switch {
	case feeds && len(p.threads) > 0:
		l.addThreads(p)
	case feeds:
		l.feeders, l.feeding = l.feeders+1, l.feeding+p.rates.cpu
		l.addWaits(&p.task)
	default:
		l.addWorker(p.rates.cpu)
		l.addWaits(&p.task)
	}
}

func (l *load) addThreads(p *process) {
	var feeding float64
	var others []float64
	for _, t := range p.threads {
		if !t.measured || !t.readAt.Equal(p.readAt) {
			continue
		}
		if l.addWaits(t); t.feedsGPU(p.id) {
			feeding += t.rates.cpu
		} else if t.rates.cpu >= idleBelow {
			others = append(others, t.rates.cpu)
		}
	}
	// A server's main thread may only start the one that does the work.
	if len(others) == 1 && others[0] >= fullFrom && feeding < idleBelow/2 {
		feeding, others = others[0], nil
	}
	l.feeders, l.feeding = l.feeders+1, l.feeding+feeding
	for _, cpu := range others {
		l.addWorker(cpu)
	}
}

func (l *load) addWorker(cores float64) {
	l.working, l.workingSquared = l.working+cores, l.workingSquared+cores*min(1, cores)
}

// addWaits goes by the task's state at this instant where the kernel does not count its delays, as it seldom does.
func (l *load) addWaits(t *task) {
	l.runQueue += t.rates.runQueue
	if t.totals.ioDelay > 0 {
		l.blocked += min(1, t.rates.ioDelay)
	} else if t.blocked {
		l.blocked++
	}
}

func (l *load) store(s *gpu.Sample) {
	s.Set(gpu.HostCPU, l.cpu)
	s.Set(gpu.HostMainThread, min(100, 100*l.feeding/l.feeders))
	s.Set(gpu.HostWorkerCPU, l.working)
	// Weighted by use, so that helpers at rest do not dilute it.
	s.Set(gpu.HostWorkerLoad, 100*l.workingSquared/math.Max(l.working, idleBelow))
	s.Set(gpu.HostRunQueue, l.runQueue)
	s.Set(gpu.HostBlocked, l.blocked)
	s.Set(gpu.HostRead, l.read)
	s.Set(gpu.HostWrite, l.written)
	s.Set(gpu.HostMajorFaults, l.majorFaults)
}
