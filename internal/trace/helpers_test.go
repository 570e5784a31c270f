package trace

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const ms, us = time.Millisecond, time.Microsecond

var mainThread, backwardThread, sideThread = Thread{ID: 1}, Thread{ID: 2}, Thread{ID: 3}

func between(start, end time.Duration) Interval { return Interval{int64(start), int64(end)} }

// script adds the events of one GPU with 100 SMs.
type script struct {
	*Builder
	t     *testing.T
	calls int64
}

func newScript(t *testing.T) *script { return &script{Builder: NewBuilder(), t: t} }

func (s *script) add(name string, k Kernel) {
	s.t.Helper()
	var err error
	k.Name, err = s.KernelName([]byte(name))
	require.NoError(s.t, err)
	require.NoError(s.t, s.AddKernel(k))
}

// kernel has no launch call.
func (s *script) kernel(name string, start, end time.Duration) {
	s.add(name, Kernel{Interval: between(start, end)})
}

func (s *script) launchFrom(thread Thread, at time.Duration, name string, start, end time.Duration) {
	s.calls++
	s.add(name, Kernel{Interval: between(start, end), Correlation: s.calls})
	s.AddCall(Call{between(at, at+4*us), thread, s.calls, LaunchCall})
}

// launch comes just before its kernel.
func (s *script) launch(name string, start, end time.Duration) {
	s.launchFrom(mainThread, start-5*us, name, start, end)
}

func (s *script) annotate(name string, start, end time.Duration) {
	s.AddRange(Range{between(start, end), mainThread, []byte(name), Annotation})
}

func (s *script) finish() *Timeline { return s.Finish(func(int) int { return 100 })[0] }
