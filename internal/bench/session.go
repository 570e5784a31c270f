package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
	"unsafe"
)

// session is one test's use of one device. After its first failure every step does nothing,
// so a test reads as a plain list of steps.
type session struct {
	ctx    context.Context
	cuda   *driver
	device int32
	module handle
	err    error

	from, until time.Time // of the timed work
}

// measurement is what a test learnt from CUDA.
type measurement struct {
	value       float64
	attributes  attributes
	from, until time.Time
}

// measure gives the test a context of its own. Releasing it frees all that the test
// allocated, and clears a fault that would fail every later call.
func measure(ctx context.Context, cuda *driver, device int32, work func(*session, attributes) float64) (measurement, error) {
	runtime.LockOSThread() // a context is current in one thread
	defer runtime.UnlockOSThread()
	var primary handle
	if err := cuda.check("opening the GPU", cuda.RetainContext(&primary, device)); err != nil {
		return measurement{}, err
	}
	defer cuda.ReleaseContext(device)
	defer cuda.SetContext(0)
	s := &session{ctx: ctx, cuda: cuda, device: device}
	s.do("opening the GPU", func() status { return cuda.SetContext(primary) })
	a := s.attributes()
	value := work(s, a)
	return measurement{value, a, s.from, s.until}, s.err
}

// within abandons work that outlasts the timeout, as a call into the driver cannot be interrupted.
func within[T any](ctx context.Context, timeout time.Duration, work func(context.Context) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w in %s", errStuck, timeout))
	defer cancel()
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

var errStuck = errors.New("CUDA did not finish")

func (s *session) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *session) do(doing string, call func() status) {
	if s.fail(context.Cause(s.ctx)); s.err == nil {
		s.err = s.cuda.check(doing, call())
	}
}

func (s *session) allocate(bytes uint64) (at address) {
	s.do("allocating GPU memory", func() status { return s.cuda.Allocate(&at, bytes) })
	s.clear(at, bytes)
	return at
}

func (s *session) clear(at address, bytes uint64) {
	s.do("clearing GPU memory", func() status { return s.cuda.Fill(at, 0, bytes/wordBytes) })
}

func (s *session) download(to []uint32, from address) {
	s.do("fetching the results", func() status { return s.cuda.Download(to, from, uint64(len(to))*wordBytes) })
}

// expect fails the test unless every word is the one wanted.
func (s *session) expect(words []uint32, want func(int) uint32) {
	if s.err != nil {
		return
	}
	wrong := 0
	for i, word := range words {
		if word != want(i) {
			wrong++
		}
	}
	if wrong > 0 {
		s.err = fmt.Errorf("wrong results in %d of %d checks; look for ECC errors and XIDs with gpuwhy report, and undo any overclock", wrong, len(words))
	}
}

// kernel returns a function that queues one launch. A 32-bit argument is the low half of its slot.
func (s *session) kernel(name string, blocks uint64, arguments ...uint64) func() {
	if s.module == 0 {
		s.do("compiling the kernels", func() status { return s.cuda.LoadModule(&s.module, ptx()) })
	}
	var function handle
	s.do("finding a kernel", func() status { return s.cuda.Function(&function, s.module, name) })
	pointers := make([]unsafe.Pointer, len(arguments))
	for i := range arguments {
		pointers[i] = unsafe.Pointer(&arguments[i])
	}
	return func() {
		s.do("launching a kernel", func() status {
			return s.cuda.Launch(function, uint32(blocks), 1, 1, blockThreads, 1, 1, 0, defaultStream, &pointers[0], nil)
		})
	}
}

const (
	// Against a batch this long, the delay of its first launch is nothing.
	batchSeconds = 0.1
	mostPasses   = 1000
	// The first batches raise the clocks and the link's speed, and find how many passes fill a batch.
	warmBatches  = 4
	timedBatches = 9
)

// time returns the seconds that one pass takes on the GPU: the median of several batches.
func (s *session) time(pass func()) float64 {
	var start, end handle
	for _, event := range []*handle{&start, &end} {
		s.do("creating an event", func() status { return s.cuda.CreateEvent(event, 0) })
	}
	var seconds []float64
	for passes := 1; len(seconds) < warmBatches+timedBatches; {
		if len(seconds) == warmBatches {
			s.from = time.Now()
		}
		s.do("recording an event", func() status { return s.cuda.RecordEvent(start, defaultStream) })
		for range passes {
			pass()
		}
		var milliseconds float32
		s.do("recording an event", func() status { return s.cuda.RecordEvent(end, defaultStream) })
		s.do("waiting for the GPU", func() status { return s.cuda.AwaitEvent(end) })
		s.do("reading the time", func() status { return s.cuda.ElapsedTime(&milliseconds, start, end) })
		if !(milliseconds > 0) {
			s.fail(errors.New("CUDA's events show no time passing"))
		}
		if s.err != nil {
			return 0
		}
		each := float64(milliseconds) / 1000 / float64(passes)
		seconds, passes = append(seconds, each), int(min(mostPasses, 1+batchSeconds/each))
	}
	s.until = time.Now()
	return slices.Sorted(slices.Values(seconds[warmBatches:]))[timedBatches/2]
}
