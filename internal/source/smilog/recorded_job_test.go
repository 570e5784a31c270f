package smilog

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestARecordingKeepsItsJob(t *testing.T) {
	rounds := randomRounds(2)
	want := gpu.Job{Steps: gpu.Steps{Untimed: 1}, End: gpu.Failed, Duration: 1500 * time.Millisecond, GPUs: []string{"GPU-a", "MIG-b"}}
	for range MaxRowSteps {
		want.Steps.Groups = append(want.Steps.Groups, gpu.StepGroup{Count: 123456, Time: 100 * time.Hour, Picked: time.Hour, Samples: 1234567.125, Tokens: 3e15})
	}
	start := gpu.Job{Steps: want.Steps}
	last := want
	last.Steps = gpu.Steps{Groups: []gpu.StepGroup{{Count: 1, Time: 7, Picked: 7}}}
	want.Steps.Groups = append(want.Steps.Groups, last.Steps.Groups...)
	var text strings.Builder
	w := NewWriter(&text)
	require.NoError(t, w.WriteJobRound(rounds[0], &start))
	assert.Equal(t, &start, read(t, text.String(), Options{}).Job, "a recorder that was killed")
	require.NoError(t, w.WriteJobRound(rounds[1], &last))
	log := read(t, text.String(), Options{})
	assert.Equal(t, &want, log.Job)
	assert.Empty(t, log.Notes)
	assert.True(t, IsRecording([]byte(text.String())))

	assert.Nil(t, read(t, record(t, rounds...), Options{}).Job)
	for _, wrong := range []string{"0_7_0_0", "1_NaN_0_0", "1_7", "1_-7_0_0"} {
		assert.Equal(t, 1, read(t, strings.Replace(text.String(), ",1_7_0_0,", ","+wrong+",", 1), Options{}).Skipped, wrong)
	}
}
