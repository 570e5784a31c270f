package input

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

const oneTable = `Mon Mar  2 10:00:00 2026
| NVIDIA-SMI 550.54   Driver Version: 550.54   CUDA Version: 12.4 |
|   0  Tesla T4       On | 00000000:01:00.0 Off |           0 |
| N/A  50C  P0 60W / 70W |  900MiB / 15360MiB   | 90% Default |
`

// shape is the number of rounds in a file, and of GPUs in its last.
func shape(t *testing.T, path string) (rounds, gpus int) {
	t.Helper()
	file, err := Open(t.Context(), path, Options{})
	require.NoError(t, err)
	defer file.Close()
	for round := range file.Rounds() {
		rounds, gpus = rounds+1, len(round)
		require.True(t, round[0].Sample.Has(gpu.Busy))
	}
	_, err = file.End()
	require.NoError(t, err)
	return rounds, gpus
}

func TestTablesAndLogsAmongOtherText(t *testing.T) {
	const rows = "index, utilization.gpu [%]\n0, 50 %\n0, 60 %\n0, 70 %\n"
	for name, c := range map[string]struct {
		text   string
		rounds int
	}{
		"a table far down":          {strings.Repeat("step 1 of many\n", 20_000) + oneTable, 1},
		"a copy of watch's screen":  {"Every 2.0s: nvidia-smi\n\n" + oneTable, 1},
		"a table after clear":       {"\x1b[H\x1b[2J" + oneTable, 1},
		"a table after gpustat":     {"[0] Tesla T4 | 50°C,  90 % |\n" + oneTable, 1},
		"a job's figures after it":  {oneTable + "step,gpu_mem_mb\n1,400\n2,500\n3,500\n", 1},
		"a log after a table":       {oneTable + rows, 3},
		"a log under DCGM's fields": {"# DCGM_FI_DEV_GPU_UTIL 203\n# DCGM_FI_DEV_GPU_TEMP 150\n" + rows, 3},
	} {
		t.Run(name, func(t *testing.T) {
			rounds, _ := shape(t, testtools.WriteFile(t, "file", c.text))
			assert.Equal(t, c.rounds, rounds)
		})
	}
}

func TestKnownFormsAreRefusedByName(t *testing.T) {
	for text, name := range map[string]string{
		"\x1b[?1049h\x1b[H\x1b[2JEvery 2.0s: nvidia-smi\n" + oneTable:                "screen recording",
		"│ NVITOP 1.3.2      Driver Version: 550.54 │\n":                             "nvitop",
		"\x1b[36m[0]\x1b[m Tesla T4 |\x1b[31m 50'C\x1b[m,  90 % |  900 / 15360 MB\n": "gpustat's output",
		`{"hostname": "a", "query_time": "2026-03-02T10:00:00", "gpus": []}`:         "gpustat's JSON",
		"<?xml version=\"1.0\" ?>\n<nvidia_smi_log>\n":                               "XML",
		"_runtime,system.gpu.0.gpu,system.gpu.0.temp\n1,90,50\n":                     "Weights & Biases",
		`[{"system/gpu.0.gpu": 90}]`:                                                 "Weights & Biases",
		"RAM 900/7000MB (lfb 9x4MB) GR3D_FREQ 90%\n":                                 "tegrastats",
		"===== ROCm System Management Interface =====\n":                             "rocm-smi",
		"device,GPU use (%)\ncard0,90\n":                                             "rocm-smi",
		"metric,gpu,value\nDCGM_FI_DEV_GPU_UTIL,0,90\nDCGM_FI_DEV_GPU_TEMP,0,50\n":   "one metric to a row",
	} {
		_, err := Open(t.Context(), testtools.WriteFile(t, "file", text), Options{})
		assert.ErrorContains(t, err, name)
		assert.ErrorContains(t, err, smilog.Query)
	}
}

func TestScreenFormsOfTheCorpus(t *testing.T) {
	for name, want := range map[string]int{"a5000x4-offload.txt.gz": 4, "rtx8000-tables.log.gz": 1, "query-dump.txt": 8} {
		_, gpus := shape(t, testtools.Corpus(t, "telemetry", name))
		assert.Equal(t, want, gpus, name)
	}
	refused := map[string]string{"watch-screen.log": "screen recording", "gpustat.log": "gpustat", "fleet-instant.csv.gz": "one metric to a row"}
	for _, folder := range []string{"smi", "telemetry"} {
		for _, row := range testtools.Table(t, folder, "MANIFEST.tsv") {
			file, err := Open(t.Context(), testtools.Corpus(t, folder, row["file"]), Options{})
			if name, isRefused := refused[row["file"]]; isRefused {
				assert.ErrorContains(t, err, name)
			} else if err != nil {
				assert.NotContains(t, err.Error(), "gpuwhy does not read that")
			} else {
				file.Close()
			}
		}
	}
}
