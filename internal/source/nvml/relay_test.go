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

func TestWorkRunsSideBySideOnlyAfterItWasSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *relay
		fourOf := func(length time.Duration) time.Duration {
			var all sync.WaitGroup
			r = r.next()
			for range 4 {
				all.Add(1)
				r.add(func() { time.Sleep(length); all.Done() })
			}
			start := time.Now()
			r.start()
			all.Wait()
			synctest.Wait()
			return time.Since(start)
		}
		const quick, slow = relayPatience / 10, 2 * relayPatience
		assert.Equal(t, relayPatience+slow, fourOf(slow))
		assert.Equal(t, slow, fourOf(slow))
		assert.Equal(t, quick, fourOf(quick))
		assert.Equal(t, 4*quick, fourOf(quick))
	})
}
