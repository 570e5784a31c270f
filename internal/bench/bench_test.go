package bench

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/cudatest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

// usualRates are the stand-in's own.
var usualRates = map[string]float64{"memory_read": 300, "memory_write": 280, "memory_copy": 270, "fp32": 1.44, "pcie_to_device": 12, "pcie_to_host": 13}

func TestEachFaultFailsOnlyTheTestsThatMeetIt(t *testing.T) {
	const memory, links = "memory_read memory_write memory_copy ", "pcie_to_device pcie_to_host "
	for _, c := range []struct{ scenario, failing, cause string }{
		{"", "", ""},
		{"omit cuDeviceGetUuid_v2 cuDevicePrimaryCtxRelease_v2 cuEventElapsedTime_v2", "", ""},
		{"wrong memory_read", memory, "wrong results in 1 of"},
		{"wrong memory_write", memory, "wrong results in 1 of"},
		{"wrong memory_copy", "memory_copy", "wrong results in 1 of"},
		{"wrong fp32", "fp32", "wrong results in 1 of"},
		{"wrong pcie_to_device", "pcie_to_device", "wrong results in 1 of"},
		{"wrong pcie_to_host", "pcie_to_host", "wrong results in 1 of"},
		{"skip memory_read", memory, "wrong results"},
		{"skip memory_write", memory, "wrong results"},
		{"skip memory_copy\nskip fp32\nskip pcie_to_device\nskip pcie_to_host", links + "memory_copy fp32", "wrong results"},
		{"crash memory_copy", "memory_copy", "CUDA_ERROR_ILLEGAL_ADDRESS"},
		{"free_mib 20", memory + links, "20 MiB of GPU memory is free, and the test needs 32"},
		{"l2_bytes 2097152", memory, "the test needs 64"},
		{"fail cuMemAlloc_v2 2", memory + links + "fp32", "allocating GPU memory: CUDA_ERROR_OUT_OF_MEMORY"},
		{"fail cuMemAllocHost_v2 2", links, "pinned host memory: CUDA_ERROR_OUT_OF_MEMORY"},
		{"fail cuDevicePrimaryCtxRetain 46", memory + links + "fp32", "opening the GPU: CUDA error 46"},
		{"fail cuModuleLoadData 221", memory + "fp32", "libnvidia-ptxjitcompiler"},
		{"integrated 1", links, "no link"},
		{"sms -1", "fp32", "how many SMs"},
		{"fp32 inf", "fp32", "no time passing"},
	} {
		t.Run(c.scenario, func(t *testing.T) {
			cuda, err := openCUDA(cudatest.Library(t, c.scenario))
			require.NoError(t, err)
			device, err := cuda.find("GPU-00000000-0000-0000-0000-000000000000")
			require.NoError(t, err)
			for _, test := range tests {
				if m, err := measure(t.Context(), cuda.driver, device, test.work); strings.Contains(c.failing, test.id) {
					assert.ErrorContains(t, err, c.cause, test.id)
				} else if assert.NoError(t, err, test.id) {
					assert.InEpsilon(t, usualRates[test.id], m.value, 1e-5, test.id)
				}
			}
		})
	}
}

func TestTheoreticalFigures(t *testing.T) {
	link := func(generation, width, measured float64) (h hardware) {
		h.card.Set(gpu.PCIeMaxGen, generation)
		h.card.Set(gpu.PCIeMaxWidth, width)
		h.measured = measured
		return h
	}
	chip := func(major, minor, sms, mhz int32) hardware {
		return hardware{attributes: attributes{capabilityMajor: major, capabilityMinor: minor, smCount: sms, smClockKHz: 1000 * mhz}}
	}
	hbm := attributes{memoryClockKHz: 1215000, memoryBusBits: 5120}
	for name, c := range map[string]struct {
		theory   theory
		hardware hardware
		want     float64
	}{
		"T4":                 {fp32Theory, chip(7, 5, 40, 1590), 8.1},
		"A100":               {fp32Theory, chip(8, 0, 108, 1410), 19.5},
		"H100 SXM":           {fp32Theory, chip(9, 0, 132, 1980), 67},
		"unknown capability": {fp32Theory, chip(13, 0, 132, 1980), 0},
		"no SM clock":        {fp32Theory, chip(9, 0, 132, 0), 0},
		"A100 40GB memory":   {memoryTheory, hardware{attributes: hbm}, 1555},
		"MIG memory":         {memoryTheory, hardware{attributes: hbm, device: gpu.Device{Instance: "2/0"}}, 0},
		"shared memory":      {memoryTheory, hardware{attributes: attributes{integrated: 1, memoryClockKHz: 8533000, memoryBusBits: 256}}, 0},
		"no memory clock":    {memoryTheory, hardware{attributes: attributes{memoryBusBits: 256}}, 0},
		"Gen 2 x8":           {pcieTheory, link(2, 8, 3), 4},
		"Gen 5 x16":          {pcieTheory, link(5, 16, 50), 63},
		"Gen 7":              {pcieTheory, link(7, 16, 50), 0},
		"NVLink-C2C":         {pcieTheory, link(4, 1, 400), 0},
		"no link read":       {pcieTheory, hardware{}, 0},
	} {
		if figure, basis := c.theory(c.hardware); c.want == 0 {
			assert.Nil(t, figure, name)
		} else if assert.NotNil(t, figure, "%s: %s", name, basis) {
			assert.InEpsilon(t, c.want, *figure, 0.01, name)
		}
	}
}

func TestAStuckGPUIsLeftBehind(t *testing.T) {
	standin.Run(t, standin.Scenario(t, "t4")+"gpus 2\n", func(*standin.Driver) {
		library := cudatest.Library(t, "devices 2\ndevice 0 hang cuEventSynchronize")
		var started []int
		results, err := Run(t.Context(), Config{CUDALibrary: library, Suites: []Suite{PCIe}, Timeout: 5 * time.Second,
			OnTest: func(d gpu.Device, _ string) { started = append(started, d.Index) }})
		require.NoError(t, err)
		require.Len(t, results, 4)
		assert.Equal(t, []int{0, 1, 1}, started)
		assert.EqualError(t, results[1].Err, "CUDA did not finish in 5s")
		assert.InEpsilon(t, 13, results[3].Value, 1e-5)
	})
}

func TestAnInterruptKeepsTheFinishedResults(t *testing.T) {
	standin.Run(t, standin.Scenario(t, "t4")+"gpus 2\n", func(*standin.Driver) {
		ctx, cancel := context.WithCancel(t.Context())
		results, err := Run(ctx, Config{CUDALibrary: cudatest.Library(t, "devices 2"), OnTest: func(_ gpu.Device, title string) {
			if title == "Memory write" {
				cancel()
			}
		}})
		require.ErrorContains(t, err, "interrupted")
		require.Len(t, results, 1)
		assert.InEpsilon(t, 300, results[0].Value, 1e-5)
	})
}
