package diagnose

import (
	"slices"
	"time"
)

// peerCache holds all GPUs of a recording over the same blocks of time, so
// that comparing them costs one pass however many they are.
type peerCache struct {
	starts []time.Time
	blocks [][]*peer
}

// A block is long enough to hold several steps of a job.
const blocksPerWindow = 3

func newPeerCache(gpus []*recorded) *peerCache {
	cache := &peerCache{}
	if len(gpus) < 2 {
		return cache
	}
	longest := slices.MaxFunc(gpus, func(a, b *recorded) int { return len(a.all) - len(b.all) })
	count := max(fewestBlocks, int(blocksPerWindow*longest.all.seconds()/longest.window))
	for _, piece := range longest.all.cut(min(count, max(1, len(longest.all)/fewestSamples))) {
		var block []*peer
		for _, g := range gpus {
			if s := g.all.between(piece.start(), piece.end()); len(s) > 0 {
				block = append(block, newPeer(&g.card, s))
			}
		}
		cache.starts, cache.blocks = append(cache.starts, piece.start()), append(cache.blocks, block)
	}
	return cache
}

// over returns the GPUs as they were in the middle of the stretch.
func (c *peerCache) over(s stretch) []*peer {
	if len(c.blocks) == 0 {
		return nil
	}
	i, found := slices.BinarySearchFunc(c.starts, s[len(s)/2].Time, time.Time.Compare)
	if !found {
		i = max(0, i-1)
	}
	return c.blocks[i]
}
