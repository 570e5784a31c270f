package nvml

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestStuckWorkHoldsUpTheRestOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r relay
		var ran atomic.Int32
		var quick sync.WaitGroup
		stuck, start := make(chan struct{}), time.Now()
		defer close(stuck)
		for range 3 {
			quick.Add(1)
			r.add(func() { ran.Add(1); quick.Done() })
			r.add(func() { <-stuck })
		}
		r.start()
		synctest.Wait()
		assert.EqualValues(t, 1, ran.Load())
		quick.Wait()
		assert.Equal(t, relayPatience, time.Since(start))
	})
}
