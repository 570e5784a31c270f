package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/version"
)

func reportOf(t *testing.T, variables []string, args ...string) []report.GPU {
	t.Helper()
	r := gpuwhy(t, variables, append([]string{"report", "--json"}, args...)...)
	require.Zero(t, r.exit, r.stderr)
	if strings.HasPrefix(r.stdout, "{") {
		r.stdout = "[" + r.stdout + "]"
	}
	var gpus []report.GPU
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &gpus))
	require.NotEmpty(t, gpus)
	return gpus
}

func TestJSONHasNVSonarsShape(t *testing.T) {
	t.Parallel()
	r := gpuwhy(t, standin.New(t, standin.Scenario(t, "t4")).Env(), "report", "--json", "--duration=1s", "--kernel-log=")
	var object map[string]any
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &object), r.stderr)
	for section, keys := range map[string]string{
		"gpu": "index name uuid driver cuda pci_bus_id",
		"metrics": "gpu_utilization memory_utilization memory_used_mb memory_total_mb gpu_clock_mhz max_gpu_clock_mhz temperature_c fan_speed_pct " +
			"memory_used_gb memory_total_gb memory_used_pct power_used_pct clock_reduction_pct power_usage_w power_limit_w",
		"throttle": "is_throttled worst_severity reasons", "pcie": "current_gen max_gen current_width max_width is_degraded",
		"ecc": "enabled correctable uncorrectable", "analysis": "bottleneck confidence detail warnings",
	} {
		assert.Subset(t, slices.Collect(maps.Keys(object[section].(map[string]any))), strings.Fields(keys), section)
	}
	for _, list := range []string{"patterns", "recommendations", "processes", "outliers"} {
		assert.IsType(t, []any{}, object[list], list)
	}
	metrics := object["metrics"].(map[string]any)
	assert.Nil(t, metrics["fan_speed_pct"], "a T4 has no fan")
	assert.InDelta(t, 70, metrics["power_limit_w"], 0)
	assert.Equal(t, true, object["throttle"].(map[string]any)["is_throttled"])
}

func TestAFilesKindComesFromItsContent(t *testing.T) {
	t.Parallel()
	profile := filepath.Join(t.TempDir(), "a b?#%.csv")
	require.NoError(t, os.Rename(nsystest.Steady(t, 98, 80, 10), profile))
	content, err := os.ReadFile(inRepo(t, "testdata/synthetic.csv"))
	require.NoError(t, err)

	gpus := reportOf(t, nil, profile, testtools.WriteFile(t, "log.sqlite", string(content)))
	require.Len(t, gpus, 4)
	assert.Equal(t, []string{"nsys report", "compute_bound", "nvidia-smi log", "data_starved"},
		[]string{gpus[0].Source.Kind, gpus[0].Analysis.Bottleneck, gpus[1].Source.Kind, gpus[1].Analysis.Bottleneck})
	beside, err := os.ReadDir(filepath.Dir(profile))
	require.NoError(t, err)
	assert.Len(t, beside, 1)
}

func TestTextGivesTheAnswerThenTheEvidenceThenTheAdvice(t *testing.T) {
	t.Parallel()
	r := gpuwhy(t, nil, "report", inRepo(t, "testdata/synthetic.csv"))
	assert.Regexp(t, `(?s)GPU 0 \(A100 \(synthetic\)\): data_starved, confidence 0\.\d+.*Evidence +gpu_utilization.*\[P1\] See what the host does`, r.stdout)
}

func TestANameCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	log := "name, utilization.gpu [%]\n" + strings.Repeat("Evil\x1b[2J\u202e, 0 %\n", 5)
	r := gpuwhy(t, nil, "report", testtools.WriteFile(t, "\x1b[31m.csv", log), "missing\x1b[31m")
	assert.Contains(t, r.stdout, "Evil")
	assert.NotContains(t, r.stdout+r.stderr, "\x1b")
	assert.NotContains(t, r.stdout, "\u202e")
}

func TestBadInputGetsOneLineAndExit1(t *testing.T) {
	t.Parallel()
	export, err := os.ReadFile(nsystest.Steady(t, 98, 80, 10))
	require.NoError(t, err)
	for cause, path := range map[string]string{
		"no such file":                         filepath.Join(t.TempDir(), "missing.csv"),
		"the folder holds no files":            t.TempDir(),
		"the file is empty":                    testtools.WriteFile(t, "empty", ""),
		"cut off":                              testtools.WriteFile(t, "half", string(export[:len(export)/2])),
		"neither an nvidia-smi log":            testtools.WriteFile(t, "prose", "Dear diary\n"),
		"neither GPU metrics nor a CUDA trace": nsystest.New(t, 1).Done(),
	} {
		r := gpuwhy(t, nil, "report", path)
		assert.Equal(t, 1, r.exit, cause)
		assert.Empty(t, r.stdout)
		assert.Regexp(t, "^Error: "+path+": [^\n]*"+cause+"[^\n]*; [^\n]+\n$", r.stderr)
	}
}

func TestOneBadFileDoesNotSilenceTheOthers(t *testing.T) {
	t.Parallel()
	r := gpuwhy(t, nil, "report", "missing.csv", nsystest.Steady(t, 98, 80, 10))
	assert.Equal(t, 1, r.exit)
	assert.Contains(t, r.stdout, "compute_bound")
}

func TestNoDriverIsAnErrorAndNeverDemoData(t *testing.T) {
	t.Parallel()
	r := gpuwhy(t, nil, "report", "--nvml-library", filepath.Join(t.TempDir(), "none.so"))
	assert.Equal(t, 1, r.exit)
	assert.Empty(t, r.stdout)
	assert.Contains(t, r.stderr, "driver")
}

func TestBadUsageExits2(t *testing.T) {
	t.Parallel()
	for _, args := range []string{"report --nope", "nope", "report --power-limit=-1 x", "report --window=0 x", "report --columns=nothing x"} {
		r := gpuwhy(t, nil, strings.Fields(args)...)
		assert.Equal(t, 2, r.exit, args)
		assert.Regexp(t, "^Error: [^\n]+\n$", r.stderr)
	}
}

func TestBothBinariesStateOneVersion(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "gpuwhy "+version.Number+"\n", gpuwhy(t, nil, "--version").stdout)
	start(t, nil, inRepo(t, "bin/otelcol-gpuwhy"), "--version").awaitLog("version " + version.Number)
}

func TestTheStragglerOfARealJobIsNamed(t *testing.T) {
	t.Parallel()
	gpus := reportOf(t, nil, testtools.Corpus(t, "smi", "h100-1.csv"))
	require.Len(t, gpus, 8)
	assert.NotEmpty(t, gpus[0].Outliers)
	for _, g := range gpus[1:] {
		assert.Equal(t, "stalled", g.Analysis.Bottleneck)
		assert.Empty(t, g.Outliers)
	}
}
