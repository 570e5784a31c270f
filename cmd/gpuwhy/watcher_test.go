package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestALookWaitsOutAPauseButNotAHang(t *testing.T) {
	for name, c := range map[string]struct {
		wanted            selection
		from, until, ends int
	}{
		"no pause":               {ends: 5},
		"at the end":             {from: 4, until: 15, ends: 16},
		"from the start":         {until: 15, ends: 20},
		"for good":               {from: 1, until: 1000, ends: 38},
		"of a GPU not asked for": {wanted: selection{0}, until: 1000, ends: 5},
	} {
		w, second := &watcher{duration: 5 * time.Second, wanted: c.wanted}, -1
		for !w.enough.Load() {
			second++
			round := []gpu.Observation{{Sample: gpu.Sample{Time: time.Unix(int64(second), 0)}}, {Device: gpu.Device{Index: 1}}}
			if second >= c.from && second < c.until {
				round[1].Err = gpu.ErrNoAnswer
			}
			w.poll(round)
		}
		assert.Equal(t, c.ends, second, name)
	}
}
