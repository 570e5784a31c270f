package smilog

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func record(t *testing.T, rounds ...[]gpu.Observation) string {
	var text strings.Builder
	w := NewWriter(&text)
	for _, round := range rounds {
		require.NoError(t, w.WriteRound(round))
	}
	return text.String()
}

func randomRounds(count int) (rounds [][]gpu.Observation) {
	random := rand.New(rand.NewPCG(3, 4))
	devices := []gpu.Device{
		{Index: 0, UUID: "GPU-a", Name: `A "card", too`, BusID: "00000000:10:00.0", Driver: "580.95.05", CUDA: "13.0", Partitioned: true},
		{Index: 0, UUID: "MIG-b", Parent: "GPU-a", Instance: "2/1"},
		{Index: 1, UUID: "GPU-c", SharedMemory: true},
	}
	for i := range count {
		var round []gpu.Observation
		for _, d := range devices {
			o := gpu.Observation{Device: d, Sample: gpu.Sample{Time: logStart.Add(time.Duration(i) * time.Second), BusyTrace: []float32{0, 37, 100}}}
			for r := range gpu.DRAMActive + 1 {
				if r == gpu.MemoryTotal || random.IntN(3) > 0 {
					o.Sample.Set(r, float64(random.IntN(1e5))/1000)
				}
			}
			o.Sample.DropImpossible()
			round = append(round, o)
		}
		rounds = append(rounds, round)
	}
	return rounds
}

func TestARecordingReadsBackAsItWas(t *testing.T) {
	rounds := randomRounds(20)
	text := record(t, rounds...)
	german := strings.NewReplacer(`"card"",`, `"card"",`, ",", ";").Replace(text)
	header, rows, _ := strings.Cut(german, "\n")
	german = header + "\r\n" + strings.NewReplacer(".000Z", "Z", "580.95.05", "580.95.05", "13.0;", "13.0;", ":00.0;", ":00.0;", ".", ",").Replace(rows)
	for _, saved := range []string{text, german} {
		log := read(t, saved, Options{})
		require.Len(t, log.Tracks, 3)
		assert.Empty(t, log.Notes)
		assert.True(t, log.Dated, "though two layouts fit its stamps")
		for i, track := range log.Tracks {
			assert.Equal(t, gpu.FromDriver, track.Device.Origin.Kind)
			track.Device.Origin = gpu.Origin{}
			assert.Equal(t, rounds[0][i].Device, track.Device)
			require.Len(t, track.Samples, len(rounds))
			for j, sample := range track.Samples {
				require.Equal(t, rounds[j][i].Sample, sample)
			}
		}
	}
}

func TestARecordingKeepsXIDsAndFailures(t *testing.T) {
	rounds := randomRounds(2)
	at := rounds[1][2].Sample.Time
	rounds[1][2] = gpu.Observation{Device: rounds[1][2].Device, Sample: gpu.Sample{Time: at}, Err: errors.New("it is lost"), XIDs: []gpu.XID{{Time: at, Code: 79}, {Time: at, Code: 154}}}
	track := read(t, record(t, rounds...), Options{}).Tracks[2]
	assert.Len(t, track.Samples, 1)
	assert.Equal(t, rounds[1][2].XIDs, track.XIDs)
	assert.EqualError(t, track.Outages[0].Err, "it is lost")
}

func TestARecordingCutShortLosesOnlyItsLastRow(t *testing.T) {
	text := record(t, randomRounds(2)...)
	whole := read(t, text, Options{}).Tracks[2].Samples
	for cut := 1; cut < 200; cut++ {
		samples := read(t, text[:len(text)-cut], Options{}).Tracks[2].Samples
		require.Equal(t, whole[:len(samples)], samples, cut)
		require.NotEmpty(t, samples)
	}
}

// Users keep recordings: testdata/recording.csv is never made anew.
func TestTheFirstRecordingsStillOpenWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/recording.csv")
	require.NoError(t, err)
	header, _, _ := strings.Cut(string(text), "\n")
	for heading := range strings.SplitSeq(header, ",") {
		c, err := lookUp(queryColumns, heading)
		require.NoError(t, err)
		assert.NotEqual(t, ignored, c.role, heading)
	}
	last := read(t, string(text), Options{}).Tracks[0].Samples[1]
	assert.Equal(t, []float64{700, 62464 * gpu.MiB, 31}, []float64{last.Value(gpu.PowerLimit), last.Value(gpu.MemoryUsed), last.Value(gpu.Occupancy)})
}

func TestColumnsKeepTheOrderOfTheFirstRecordings(t *testing.T) {
	text, err := os.ReadFile("testdata/recording.csv")
	require.NoError(t, err)
	header, _, _ := strings.Cut(string(text), "\n")
	first := strings.Split(header, ",")
	assert.Equal(t, first, slices.DeleteFunc(recordingHeader(), func(name string) bool { return !slices.Contains(first, name) }))
}

func TestEveryNumberColumnKnowsItsUnit(t *testing.T) {
	for _, columns := range []map[string]column{queryColumns, dmonColumns} {
		for heading, c := range columns {
			if c.role == number {
				assert.Positive(t, c.scale, "add the unit of %s to unitSpellings", heading)
			}
		}
	}
}
