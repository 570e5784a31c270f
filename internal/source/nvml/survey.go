package nvml

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// initTimeout is for a caller that asks only once: without persistence mode, a large node's Init is slow.
const initTimeout = 30 * time.Second

func connectOnce(ctx context.Context, libraryPath string) (versions, int, error) {
	ctx, cancel := context.WithTimeout(ctx, initTimeout)
	defer cancel()
	return library.acquire(ctx, cmp.Or(libraryPath, defaultLibrary))
}

// Connect waits for a driver that starts too slowly for Open, and keeps it started
// until release is called. Call that once a Source is open, or the Source cannot reconnect.
func Connect(ctx context.Context, libraryPath string) (release func(), err error) {
	if _, _, err := connectOnce(ctx, libraryPath); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return sync.OnceFunc(library.release), nil
}

// Count returns the number of GPUs, or the error that Open would.
func Count(ctx context.Context, libraryPath string) (int, error) {
	_, count, err := connectOnce(ctx, libraryPath)
	if err == nil {
		library.release()
	}
	return count, err
}

// CheckKernelLog says why the kernel log cannot be read. It needs no driver.
func CheckKernelLog(path string) error {
	log := openKernelLog(path, new(Bookmark))
	defer log.close()
	return log.problem()
}

// Surveyed is what one GPU or MIG instance answered.
type Surveyed struct {
	Device  gpu.Device
	Replies []Reply
	// Err says why the source would give no readings of the device.
	Err error
}

// Reply is the driver's answer on one topic.
type Reply struct {
	Topic Topic
	Outcome
}

// Survey asks every GPU, and then its MIG instances, for each topic apart, and keeps
// the answers that a Source drops. Options.Timeout bounds each question; by default it is LongestPause.
func Survey(ctx context.Context, options Options) ([]Surveyed, error) {
	found, count, err := connectOnce(ctx, options.LibraryPath)
	if err != nil {
		return nil, err
	}
	defer library.release()
	slots, bySlot := make([]*slot, count), make([][]Surveyed, count)
	var workers sync.WaitGroup
	for i := range slots {
		slots[i] = newSlot(i, found)
		workers.Go(func() {
			bySlot[i] = (&surveyor{slot: slots[i], timeout: cmp.Or(options.Timeout, LongestPause)}).survey(ctx)
		})
	}
	workers.Wait()
	closeSlots(slots)
	return slices.Concat(bySlot...), ctx.Err()
}

// surveyor asks one GPU, until a call hangs or the GPU is lost.
type surveyor struct {
	*slot
	timeout time.Duration
	err     error
}

func (s *surveyor) survey(ctx context.Context) []Surveyed {
	var questions [][]question
	s.call(ctx, func() Outcome {
		outcome := outcomeOf(s.card.attach())
		if outcome.Status == Works {
			questions = s.card.questions()
		}
		return outcome
	}, true)
	var surveyed []Surveyed
	for i, device := range *s.card.known.Load() {
		result := Surveyed{Device: device, Err: s.err}
		if s.err == nil {
			result.Replies = s.askAll(ctx, questions[i])
			result.Err = cmp.Or(s.err, whyUnread(questions[i], result.Replies))
		}
		surveyed = append(surveyed, result)
	}
	return surveyed
}

// whyUnread is nil if the device gave any reading.
func whyUnread(questions []question, replies []Reply) error {
	failure := ml.ERROR_NOT_SUPPORTED
	for i, reply := range replies {
		switch {
		case reply.Status == Works && questions[i].proof != nil:
			return nil
		case reply.Status == Failed || reply.Status == NoPermission:
			failure = ml.Return(reply.Code)
		}
	}
	return driverError(failure)
}

// askAll asks again where the first answer had no value, as a rate takes two.
func (s *surveyor) askAll(ctx context.Context, questions []question) []Reply {
	replies := make([]Reply, len(questions))
	for i, q := range questions {
		replies[i] = Reply{q.topic, s.call(ctx, q.ask, false)}
	}
	time.Sleep(gpmEvery)
	for i, q := range questions {
		if replies[i].Status == NoValue {
			replies[i].Outcome = s.call(ctx, q.ask, false)
		}
	}
	return replies
}

// call ends the survey of the GPU where it hangs or is lost, or where an essential job fails.
func (s *surveyor) call(ctx context.Context, job func() Outcome, essential bool) Outcome {
	if s.err != nil {
		return Outcome{Status: NotAsked}
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	outcome, err := runForResult(ctx, s.queues.readings, func() (Outcome, error) { return job(), nil })
	switch {
	case err != nil:
		s.err, outcome = err, OutcomeOf(err)
	case outcome.endsDevice() || essential && outcome.Status != Works:
		s.err = driverError(outcome.Code)
	}
	return outcome
}
