package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/bench"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/cudatest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

const restingCard = `driver 580.95.05
cuda 13000
busy 0
memory_busy 0
memory_total 16384
memory_used 0
sm_clock 1500
max_sm_clock 1500
reasons 0
pcie_gen 4
pcie_max_gen 4
pcie_width 16
pcie_max_width 16
`

// benchmarkOn puts both stand-ins where the loader looks for the driver's libraries.
func benchmarkOn(t *testing.T, nvml, cuda string, args ...string) result {
	t.Helper()
	driver := standin.New(t, nvml)
	libraries := "LD_LIBRARY_PATH=" + filepath.Dir(driver.Library) + ":" + filepath.Dir(cudatest.Library(t, cuda))
	return gpuwhy(t, append(driver.Env(), libraries), append([]string{"benchmark"}, args...)...)
}

func benchmarkRecords(t *testing.T, nvml, cuda string, args ...string) (records []bench.Record) {
	t.Helper()
	r := benchmarkOn(t, nvml, cuda, append(args, "--json")...)
	require.Zero(t, r.exit, r.stderr)
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &records))
	return records
}

func TestBenchmarkMeasuresAgainstTheDevicesOwnFigures(t *testing.T) {
	t.Parallel()
	var got []string
	for _, r := range benchmarkRecords(t, restingCard, "") {
		require.Nil(t, r.Error)
		require.NotNil(t, r.Theoretical, r.Basis)
		got = append(got, fmt.Sprint(r.ID, " ", *r.Value, " of ", *r.Theoretical, " ", r.Unit))
		assert.Equal(t, []*bool{new(false), new(false)}, []*bool{r.Busy, r.Throttled})
		assert.Empty(t, r.Warnings)
	}
	assert.Equal(t, []string{
		"memory_read 300 of 320 GB/s", "memory_write 280 of 320 GB/s", "memory_copy 270 of 320 GB/s",
		"fp32 1.44 of 1.536 TFLOPS", "pcie_to_device 12 of 31.508 GB/s", "pcie_to_host 13 of 31.508 GB/s",
	}, got)
}

func TestBenchmarkJSONKeepsItsKeys(t *testing.T) {
	t.Parallel()
	assert.JSONEq(t, `[{
		"gpu": {"index": 0, "name": "Stand-in GPU", "uuid": "GPU-00000000-0000-0000-0000-000000000000", "driver": "580.95.05", "cuda": "13.0", "pci_bus_id": "00000000:10:00.0"},
		"id": "fp32", "value": 1.44, "unit": "TFLOPS", "theoretical": 1.536, "theoretical_basis": "4 SMs x 128 lanes x 2 x 1500 MHz", "score_pct": 93.75,
		"was_busy": false, "is_throttled": true, "throttle_reasons": ["Software Thermal Slowdown"], "gpu_clock_mhz": 900, "warnings": [], "error": null
	}]`, benchmarkOn(t, restingCard+"reasons 0x20\nsm_clock 900\n", "", "--compute", "--json").stdout)
}

func TestBenchmarkFindsGPUsByUUIDAndOutlivesFailures(t *testing.T) {
	t.Parallel()
	const uuid = "GPU-8f3c0a1e-77b2-4d09-9e51-c2a4b6d8e0f1"
	records := benchmarkRecords(t, restingCard+"gpus 4\ngpu 3 uuid "+uuid+"\n",
		"devices 3\ndevice 0 uuid "+uuid+"\ndevice 0 fp32 1.25\ndevice 1 wrong fp32", "--gpu", "1,0,3", "--compute", "--pcie")
	require.Len(t, records, 9)
	assert.Equal(t, []int{1, 0, 3}, []int{records[0].GPU.Index, records[3].GPU.Index, records[6].GPU.Index})
	assert.Contains(t, *records[0].Error, "wrong results")
	assert.Nil(t, records[0].Value)
	assert.Equal(t, new(12.0), records[1].Value)
	assert.Contains(t, *records[3].Error, "CUDA_VISIBLE_DEVICES")
	assert.Equal(t, new(1.25), records[6].Value)
}

func TestBenchmarkTextSaysWhatBearsOnTheScores(t *testing.T) {
	t.Parallel()
	r := benchmarkOn(t, standin.Scenario(t, "t4")+"gpus 2\nname T4\x1b[2J\npcie_width 8\nsm_clock 1065\n", "major 99\nwrong pcie_to_host", "--compute", "--pcie")
	assert.Zero(t, r.exit)
	assert.Empty(t, r.stderr)
	for _, want := range []string{
		`GPU 0: T4\x{FFFD}\[2J\n`, `FP32 +1.4 TFLOPS +- +- +1065 MHz  throttled\n`, `PCIe to device +12.0 GB/s +15.8 GB/s +76% `,
		`PCIe to host +Failed: wrong results`, `Warning: It was already at work`, `Throttled by: Software Power Cap\n`,
		`the link ran at Gen 3 x8, of Gen 3 x16`, `compute capability 99.6 are not known`, `\n\nGPU 1: .*\n  Failed: CUDA does not list it.*\n$`,
	} {
		assert.Regexp(t, want, r.stdout)
	}
}

func TestBenchmarkOfAMIGInstanceTakesThrottlingFromItsCard(t *testing.T) {
	t.Parallel()
	records := benchmarkRecords(t, standin.Scenario(t, "a100-mig")+"reasons 0x80\n", "uuid MIG-00000000-0000-0003-0000-000000000000", "--compute")
	require.Len(t, records, 3)
	assert.Contains(t, *records[0].Error, "CUDA_VISIBLE_DEVICES=MIG-")
	assert.Equal(t, "3/0", records[1].GPU.Instance)
	assert.Equal(t, new(1.44), records[1].Value)
	assert.Equal(t, []string{"Hardware Power Brake"}, records[1].ThrottleReasons)
	assert.Nil(t, records[1].Busy)
}

func TestBenchmarkDoesNotCallUnreadThrottlingNone(t *testing.T) {
	t.Parallel()
	assert.Nil(t, benchmarkRecords(t, restingCard+"reasons NOT_SUPPORTED\n", "", "--compute")[0].Throttled)
}

func TestBenchmarkRefusals(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		nvml, cuda, args string
		exit             int
		says             string
	}{
		{"", "", "--gpu 3", 2, "there is no GPU 3"},
		{"", "", "--gpu x", 2, "give all, an index"},
		{"", "", "memory", 2, "unknown command"},
		{"gpus 0\n", "", "", 1, "GPU"},
		{"", "", "--cuda-library ./absent.so", 1, "NVIDIA_DRIVER_CAPABILITIES"},
		{"", "omit cuLaunchKernel", "", 1, "lacks cuLaunchKernel"},
		{"", "devices 0", "--json", 1, "CUDA_ERROR_NO_DEVICE; check CUDA_VISIBLE_DEVICES"},
		{"gpus 2\n", "", "--gpu 1", 1, "GPU 1: CUDA does not list it"},
	} {
		t.Run(c.says, func(t *testing.T) {
			t.Parallel()
			r := benchmarkOn(t, restingCard+c.nvml, c.cuda, strings.Fields(c.args)...)
			assert.Equal(t, c.exit, r.exit)
			assert.Empty(t, r.stdout)
			assert.Regexp(t, `^Error: .*`+c.says+`.*\n$`, r.stderr)
		})
	}
}
