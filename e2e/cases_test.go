package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// The cases lie beside the corpus: synthetic logs, and scenarios for the simulated driver.
func casePath(t *testing.T, name string) string {
	t.Helper()
	return testtools.Corpus(t, "..", "cases", name)
}

func caseText(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(casePath(t, name))
	require.NoError(t, err)
	return string(text)
}

// caseAnswers has what the report on one GPU of each case says and leaves out, as patterns on its JSON.
var caseAnswers = map[string]struct {
	gpu        int
	says, omit string
}{
	"broken/rows-stop.csv":        {3, `It went after 30 s.*"score":0`, ""},
	"broken/gpu-is-lost.csv":      {3, `GPU is lost.*"score":0`, "add utilization"},
	"broken/recovery-action.csv":  {1, `"recovery_needed"`, `"score":100`},
	"broken/outage-that-ends.csv": {1, `lost for 8 s of 2[01] s`, `"broken":0,`},
	"broken/leaves-the-list.scn":  {7, `"unreadable"`, ""},
	"broken/all-nvlinks-down.scn": {2, `"nvlink_down"`, ""},
	"broken/unlicensed-vgpu.scn":  {0, `"faults":\[\{"name":"vgpu_unlicensed"`, "Release the GPU"},

	"sound/eight-lanes-by-design.scn":  {0, `"score":100`, "Reseat|pcie_degraded"},
	"sound/thermal-margin.scn":         {0, `"faults":\[\]`, ""},
	"sound/links-down-by-design.scn":   {0, `"faults":\[\]`, ""},
	"sound/cap-flag-at-full-clock.csv": {0, `"score":100`, "power_limited"},

	"readings/name-not-utf8.scn":       {0, `"memory_bandwidth_bound"`, ""},
	"readings/busy-over-100.scn":       {0, `impossible`, "686"},
	"readings/sm-over-100.scn":         {0, `"sm_active","value":100`, ""},
	"readings/593-watts-at-rest.scn":   {0, `"sensor_fault"`, `593\.5`},
	"readings/frozen-power-sensor.scn": {0, `"sensor_fault"`, " -pl |588 of"},

	"advice/cap-from-the-bmc.csv":         {0, `"bottleneck":"power_limited".*BMC`, " -pl "},
	"advice/cap-flag-far-under-limit.scn": {0, `"bottleneck":"power_limited".*BMC.*supply`, " -pl "},
	"advice/laptop-no-limit.csv":          {0, `"bottleneck":"power_limited".*add enforced.power.limit to`, ` -pl |add power|add clocks`},
	"advice/layers-on-the-cpu.csv":        {0, `may not fit and run partly on the CPU.*"cause":"offload"`, "smaller one"},
	"advice/all-ranks-spin.scn":           {2, `"bottleneck":"stalled".*peer-to-peer.*ACS.*IOMMU`, "ASYNC_ERROR"},
	"advice/stuck-in-p8.csv":              {0, `"bottleneck":"clock_limited".*P8.*405 of 7000 MHz`, "-rgc"},
	"advice/thermal-limit-57c.scn":        {0, `"bottleneck":"thermal_throttled".*limit is 57 C`, "fans"},
	"advice/two-processes.scn":            {0, `2 processes share the GPU: PID \d+ has 49%, PID \d+ has 48%`, "faster card"},
	"advice/encoder-full.txt":             {0, `video encoder is the limit`, "more models|more work"},
	"advice/busy-with-no-process.scn":     {0, `no process accounts for the load`, "batch size"},
	"advice/mig-log.csv":                  {0, `because MIG is on`, "--query-gpu"},
	"advice/gb10-live.scn":                {0, `nsys profile`, "--query-gpu|dmon"},
}

func TestEachCaseGetsItsAnswer(t *testing.T) {
	t.Parallel()
	for name, want := range caseAnswers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var gpus []report.GPU
			if filepath.Ext(name) == ".scn" {
				scenario, duration := caseText(t, name), "6s"
				if strings.Contains(scenario, "\nat ") {
					duration = "20s"
				}
				gpus = reportOf(t, standin.New(t, scenario).Env(), "--duration", duration, "--kernel-log=", "--history=off")
			} else {
				gpus = reportOf(t, nil, casePath(t, name))
			}
			text := jsonOfGPU(t, gpus, want.gpu)
			assert.Regexp(t, want.says, text)
			if want.omit != "" {
				assert.NotRegexp(t, want.omit, text)
			}
		})
	}
}

func jsonOfGPU(t *testing.T, gpus []report.GPU, index int) string {
	t.Helper()
	withInstances := slices.DeleteFunc(slices.Clone(gpus), func(g report.GPU) bool { return g.Identity.Index != index })
	require.NotEmpty(t, withInstances)
	text, err := json.Marshal(withInstances)
	require.NoError(t, err)
	return string(text)
}

func TestTheKernelsXIDsReachTheReport(t *testing.T) {
	t.Parallel()
	log := testtools.WriteFile(t, "kmsg", caseText(t, "broken/xid-before-start.kmsg"))
	before := reportOf(t, standin.New(t, standin.Scenario(t, "h100")).Env(), "--duration=2s", "--history=off", "--kernel-log", log)
	assert.Contains(t, jsonOfGPU(t, before, 0), " ago, before gpuwhy looked: XID 62")

	log = testtools.WriteFile(t, "kmsg", caseText(t, "broken/fatal-xid.kmsg"))
	gpus := reportOf(t, standin.New(t, caseText(t, "broken/fatal-xid.scn")).Env(), "--duration=2s", "--history=off", "--kernel-log", log)
	assert.Contains(t, jsonOfGPU(t, gpus, 0), "XID 149: an NVLink error, which the kernel calls fatal")
	assert.Contains(t, jsonOfGPU(t, gpus, 1), "XID 144: an NVLink error.")
}
