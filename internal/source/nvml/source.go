// Package nvml reads live GPUs through NVIDIA's management library. Any of its
// functions can be missing, fail, or never return.
package nvml

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	defaultLibrary = "libnvidia-ml.so.1"
	defaultTimeout = 2 * time.Second
	// closeTimeout bounds each of the two steps of Close.
	closeTimeout = time.Second
	// rediscoverEvery is how often GPUs and MIG instances are listed anew.
	rediscoverEvery = 10 * time.Second
)

// Options configures a Source. The zero value works.
type Options struct {
	// LibraryPath is the library to load; libnvidia-ml.so.1 by default.
	LibraryPath string
	// Timeout is how long a GPU may take over one poll; 2 s by default. Open
	// may take twice as long.
	Timeout time.Duration
	// KernelLog is a file to read XIDs from, such as /dev/kmsg; none by default.
	KernelLog string
	// Bookmark, if set, keeps the place in that file from one Source to the next.
	Bookmark *Bookmark
}

// Source polls the GPUs of this machine.
type Source struct {
	timeout   time.Duration
	kernelLog *kernelLog
	life      context.Context // ends at Close, which cuts a running Poll short
	end       context.CancelFunc

	mu          sync.Mutex
	versions    versions
	slots       []*slot
	calls       *relay                // of the last poll
	xids        map[string]*xidMerger // by the GPU's id
	rediscovery schedule
	polledAt    time.Time // when the last Poll began, by this process's clock
	countErr    error
	closed      bool
}

// Open connects to the driver. Its error names the cause and the remedy, in
// words that stay the same while the cause does. It can be tried again.
func Open(ctx context.Context, options Options) (*Source, error) {
	timeout := cmp.Or(options.Timeout, defaultTimeout)
	bounded, cancel := context.WithTimeout(ctx, 2*timeout)
	defer cancel()
	found, count, err := library.acquire(bounded, cmp.Or(options.LibraryPath, defaultLibrary))
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		restart.openFailed(err)
		return nil, err
	}
	log := openKernelLog(options.KernelLog, cmp.Or(options.Bookmark, new(Bookmark)))
	s := &Source{timeout: timeout, kernelLog: log, versions: found, xids: map[string]*xidMerger{}}
	s.life, s.end = context.WithCancel(context.Background())
	s.resize(count)
	return s, nil
}

// Poll returns an observation of every GPU, each followed by its MIG instances.
// A GPU that cannot be read has Err set, and so has one that has left the list, which comes last.
// Its readings are of an instant; a Backlog adds the time between polls.
// Poll itself fails only when ctx ends or
// the whole driver is gone; then Close the source, and Open another later.
func (s *Source) Poll(ctx context.Context, now time.Time) ([]gpu.Observation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	s.polledAt = time.Now()
	round := round{now: now, rediscover: s.rediscovery.due(now, rediscoverEvery)}
	if round.rediscover {
		if err := s.recount(ctx); err != nil {
			return nil, err
		}
	}
	bySlot := s.observe(ctx, round)
	// An index that the driver no longer knows means that the list has changed.
	if slices.ContainsFunc(bySlot, func(o []gpu.Observation) bool { return hasCode(o[0].Err, ml.ERROR_INVALID_ARGUMENT) }) {
		if err := s.recount(ctx); err != nil {
			return nil, err
		}
		if round.rediscover = len(s.slots) != len(bySlot); round.rediscover {
			bySlot = s.observe(ctx, round)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	restart.polled(bySlot, s.countErr)
	observations := slices.Concat(bySlot...)
	if !slices.ContainsFunc(observations, func(o gpu.Observation) bool { return !driverGone(o.Err) }) {
		return nil, observations[0].Err
	}
	// A driver that goes in the middle of a poll is not the fault of the GPUs that were read last.
	if slices.ContainsFunc(observations, func(o gpu.Observation) bool { return driverGone(o.Err) }) {
		if err := s.recount(ctx); err != nil {
			return nil, err
		}
	}
	return s.complete(now, bySlot), nil
}

func (s *Source) observe(ctx context.Context, round round) [][]gpu.Observation {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	s.calls = s.calls.next()
	waits := make([]func() []gpu.Observation, len(s.slots))
	for i, slot := range s.slots {
		waits[i] = slot.observe(ctx, round, s.calls)
	}
	s.calls.start()
	bySlot := make([][]gpu.Observation, len(s.slots))
	for i, wait := range slices.Backward(waits) {
		bySlot[i] = wait()
	}
	return bySlot
}

// complete adds the GPUs that have left the list, and every GPU's XIDs.
func (s *Source) complete(now time.Time, bySlot [][]gpu.Observation) []gpu.Observation {
	listed := make([]*gpu.Observation, len(bySlot))
	for i := range bySlot {
		listed[i] = &bySlot[i][0]
	}
	gone, logged := roster.update(listed), s.kernelLog.read()
	addXIDs := func(o *gpu.Observation, events []gpu.XID) {
		id, busID := o.Device.ID(), o.Device.BusID
		if s.xids[id] == nil {
			s.xids[id] = new(xidMerger)
		}
		o.XIDs = append(s.kernelLog.takePast(busID), s.xids[id].merge(now, events, logged[busID])...)
	}
	for i, o := range listed {
		addXIDs(o, s.slots[i].listener.take())
	}
	observations := slices.Concat(bySlot...)
	for _, device := range gone {
		o := gpu.Observation{Device: device, Sample: gpu.Sample{Time: now}, Err: errGone}
		addXIDs(&o, nil)
		observations = append(observations, o)
	}
	return observations
}

// recount keeps the GPUs that it knows if the driver will not count them: each
// then reports its own error.
func (s *Source) recount(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	count, err := runForResult(ctx, library.system, library.count)
	s.countErr = err
	switch {
	case err == nil:
		s.resize(count)
	case driverGone(err) || errors.Is(err, errNoGPUs):
		return err
	}
	return nil
}

func (s *Source) resize(count int) {
	for index := len(s.slots); index < count; index++ {
		s.slots = append(s.slots, newSlot(index, s.versions))
	}
	closeSlots(s.slots[count:])
	s.slots = s.slots[:count]
}

// KernelLogError says why the kernel log cannot be read. It is nil if it can, or is off.
func (s *Source) KernelLogError() error { return s.kernelLog.problem() }

// Close lets go of the GPUs. It does not wait for a call that is stuck.
func (s *Source) Close() {
	s.end()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	s.resize(0)
	s.kernelLog.close()
	library.release()
}
