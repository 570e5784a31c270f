package monitor

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

// scripted fails a number of times, and then is up.
type scripted struct {
	name     SourceName
	failures int
}

func (s *scripted) ID() SourceID { return SourceID{Name: s.name} }

func (s *scripted) Run(ctx context.Context, feed *Feed) error {
	if s.failures > 0 {
		s.failures--
		return errors.New("not yet")
	}
	feed.Publish(State{Detail: "ready"})
	<-ctx.Done()
	return nil
}

func TestAFailingSourceIsRetriedAndSilencesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var attempts []time.Duration
		subscriber := func(state State) {
			if state.Name == "late" {
				attempts = append(attempts, time.Since(start)/time.Second)
			}
		}
		m := Start(Config{Sources: []Source{&scripted{"late", 4}, &scripted{name: "prompt"}}, Subscribers: []func(State){subscriber}}, zap.NewNop())
		states := m.Await(t.Context(), func(states []State) bool { return len(states) == 2 })
		require.Error(t, states[0].Err)
		assert.Equal(t, "ready", states[1].Detail)

		states = m.Await(t.Context(), func(states []State) bool { return states[0].Err == nil })
		assert.Equal(t, int64(4), states[0].Failures)
		assert.Equal(t, []time.Duration{0, 1, 3, 7, 12}, attempts)
		require.NoError(t, m.Stop(t.Context()))
	})
}
