package tui

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestAProcessShowsItsCPUUseAndThenItsUsersName(t *testing.T) {
	round := fleet(1)
	round[0].Processes = []gpu.Process{{PID: 7, Name: "python", CPU: new(187.4), UID: new(0)}, {PID: 8, Name: "hidden"}}
	m := watched(t, Config{}, round)
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Regexp(t, `7 python +187% CPU +root *\n +8 hidden *\n`, m.after())
	}, time.Minute, 10*time.Millisecond)
	assert.Equal(t, "uid 0", new(userNames).of(0), "no frame waits for a name")
}
