package diagnose_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestWhatTheTableOfCardsSuppliesIsSaidToBeAssumed(t *testing.T) {
	sparse := readings{gpu.Busy: 99, gpu.MemoryBusy: 30, gpu.Power: 69, gpu.SMClock: 1100}
	a := assessCard("Tesla T4", sparse)
	assert.Equal(t, diagnose.PowerLimited, a.Verdict)
	assert.Contains(t, a.Detail, "assumed to reach 1590")
	assert.Contains(t, a.Detail, "assumed to be this card's default, 70 W")
	assert.Less(t, a.Confidence, 0.8)

	stated := assessCard("Tesla T4", sparse.with(readings{gpu.PowerLimit: 70, gpu.MaxSMClock: 1590}))
	assert.NotContains(t, stated.Detail, "assumed")

	for _, name := range []string{"NVIDIA GeForce RTX 4090 Laptop GPU", "NVIDIA T400", "NVIDIA A100X"} {
		assert.NotContains(t, assessCard(name, sparse.without(gpu.SMClock)).Detail, "assumed", name)
	}
	raised := assessCard("NVIDIA GeForce RTX 3090", sparse.with(readings{gpu.Power: 420}).without(gpu.SMClock))
	assert.NotContains(t, raised.Detail, "assumed", "the card has drawn more than the default")
}
