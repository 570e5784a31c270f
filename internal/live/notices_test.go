package live

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestAStepOfTheClockIsSaidOnceAndASlowRoundIsNone(t *testing.T) {
	core, logged := observer.New(zap.InfoLevel)
	n, now := newNotices(zap.New(core)), time.Now()
	n.ofClock(now, time.Hour, time.Hour)
	n.ofClock(now, time.Second+time.Millisecond, time.Second)
	assert.Zero(t, logged.Len())

	n.ofClock(now, -time.Hour, time.Second)
	n.ofClock(now.Add(time.Second), time.Hour, time.Second)
	assert.Equal(t, 1, logged.Len())
	n.ofClock(now.Add(time.Hour), time.Hour, time.Second)
	assert.Equal(t, 2, logged.Len())
}
