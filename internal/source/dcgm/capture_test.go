package dcgm

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func observationsOf(t *testing.T, text string, interval time.Duration) (all []gpu.Observation) {
	t.Helper()
	require.True(t, LooksLike([]byte(text)))
	capture, err := Open(strings.NewReader(text), interval)
	require.NoError(t, err)
	for round := range capture.Rounds() {
		all = append(all, round...)
	}
	return all
}

// scrapeOf takes fields and values in turn.
func scrapeOf(fields ...any) (text string) {
	for i := 0; i < len(fields); i += 2 {
		text += fmt.Sprintf("DCGM_FI_%s{gpu=\"0\",UUID=\"GPU-a\"} %v\n", fields[i], fields[i+1])
	}
	return text
}

func TestBothGenerationsOfNamesGiveTheSameReadings(t *testing.T) {
	old := scrapeOf("DEV_GPU_UTIL", 50, "DEV_FB_USED", 1024, "DEV_FB_FREE", 1024, "DEV_SM_CLOCK", 1410, "DEV_TOTAL_ENERGY_CONSUMPTION", 5e9, "DEV_POWER_VIOLATION", 2e9, "PROF_DRAM_ACTIVE", 0.25)
	renamed := scrapeOf("DEV_GPU_UTIL_RATIO", 0.5, "DEV_FB_USED_BYTES", 1<<30, "DEV_FB_FREE_BYTES", 1<<30, "DEV_SM_CLOCK_HERTZ", 1.41e9,
		"DEV_GPU_ENERGY_JOULES_TOTAL", 5e6, "DEV_GPU_POWER_THROTTLE_SECONDS_TOTAL", 2, "PROF_DRAM_UTIL_RATIO", 0.25)
	for _, text := range []string{old, renamed} {
		s := observationsOf(t, text, 0)[0].Sample
		for reading, want := range map[gpu.Reading]float64{gpu.Busy: 50, gpu.MemoryTotal: 2 << 30, gpu.SMClock: 1410, gpu.Energy: 5e6, gpu.PowerCapTime: 2, gpu.DRAMActive: 25} {
			assert.InEpsilon(t, want, s.Value(reading), 1e-9, reading)
		}
	}
}

func TestBlanksAndImpossibleValuesAreAbsent(t *testing.T) {
	o := observationsOf(t, scrapeOf("DEV_GPU_UTIL", 3000, "DEV_FB_USED", "9223372036854775794", "DEV_POWER_USAGE", 140737488355330, "DEV_XID_ERRORS", 2147483634,
		"DEV_MEMORY_TEMP", 0, "DEV_GPU_TEMP", "NaN", "PROF_PCIE_RX_BYTES", 3e9)+"DCGM_FI_DEV_SM_CLOCK{nvswitch=\"0\"} 5\n", 0)
	require.Len(t, o, 1)
	for reading := range o[0].Sample.All() {
		assert.Equal(t, gpu.PCIeReceive, reading)
	}
	assert.InDelta(t, 3e9, o[0].Sample.Value(gpu.PCIeReceive), 0)
	assert.True(t, o[0].Impossible.Has(gpu.Busy))
	assert.Empty(t, o[0].XIDs)
}

func TestARepeatIsNoEvidence(t *testing.T) {
	first, second := scrapeOf("DEV_POWER_USAGE", 100), scrapeOf("DEV_POWER_USAGE", 101)
	assert.Len(t, observationsOf(t, first+first+second+second, 15*time.Second), 2)
	assert.Len(t, observationsOf(t, first+first+first, 0), 3, "after DCGM's interval it is a new reading")
}

func TestCountersThatFailGiveWayToTheUtilisation(t *testing.T) {
	for name, c := range map[string]struct{ mean, busy float64 }{"sound": {0.9, 90}, "stuck": {0, 100}, "low": {0.2, 100}} {
		all := observationsOf(t, strings.Repeat(scrapeOf("DEV_GPU_UTIL", 100, "PROF_GR_ENGINE_ACTIVE", c.mean, "PROF_DRAM_ACTIVE", c.mean/2), 12), 0)
		last := all[len(all)-1].Sample
		assert.InDelta(t, c.busy, last.Value(gpu.Busy), 1e-9, name)
		assert.Equal(t, name != "sound", math.IsNaN(last.Value(gpu.DRAMActive)), name)
	}
}

func TestASharedGPUIsOneWithTwoOwners(t *testing.T) {
	all := observationsOf(t, `DCGM_FI_DEV_GPU_UTIL{gpu="0",UUID="a",pod="x",namespace="n"} 60
DCGM_FI_DEV_GPU_UTIL{namespace="n",pod="y",gpu="0",UUID="a"} 60
DCGM_FI_DEV_GPU_UTIL{gpu="1",UUID="b",jobid="7",userid="1001"} 0`, 0)
	require.Len(t, all, 2)
	assert.InDelta(t, 60, all[0].Sample.Value(gpu.Busy), 0)
	assert.Equal(t, []gpu.Owner{{Namespace: "n", Pod: "x"}, {Namespace: "n", Pod: "y"}}, all[0].Owners)
	assert.Equal(t, []gpu.Owner{{SlurmJob: "7", SlurmUser: "1001"}}, all[1].Owners)
}

func TestEveryFormOfAnAnswer(t *testing.T) {
	const item = `{"metric": {"__name__": "DCGM_FI_DEV_GPU_UTIL", "UUID": "a"}, "values": [[1700000000, "5"], [1700000030.2, "NaN"], [1700000060, "7"]]}`
	const data = `{"resultType": "matrix", "result": [` + item + `]}`
	for _, text := range []string{item, "[" + item + "]", data, `{"status": "success", "data": ` + data + "}", "$ curl 'x[1h]'\n" + data + "\n" + data} {
		all := observationsOf(t, text, 0)
		require.Len(t, all, 2, text)
		assert.Equal(t, int64(1700000060), all[1].Sample.Time.Unix())
	}
	_, err := Open(strings.NewReader(data[:len(data)-5]), 0)
	assert.ErrorContains(t, err, "not a whole answer")
	_, err = Open(strings.NewReader("title\r\nDCGM_FI_DEV_GPU_UTIL{gpu=\"0"), 0)
	assert.ErrorContains(t, err, "line 2")
}

func FuzzOpen(f *testing.F) {
	f.Add(scrapeOf("DEV_GPU_UTIL", 5) + `DCGM_FI_DEV_XID_ERRORS{gpu="0",UUID="GPU-a",GPU_I_ID="1"} 79 -5`)
	f.Add(`[{"metric": {"__name__": "DCGM_FI_DEV_GPU_UTIL", "gpu": "1"}, "value": [1, "2"]}, null]`)
	f.Fuzz(func(t *testing.T, text string) {
		if capture, err := Open(strings.NewReader(text), 0); err == nil {
			for round := range capture.Rounds() {
				assert.NotEmpty(t, round)
			}
		}
	})
}
