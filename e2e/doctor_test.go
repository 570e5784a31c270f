package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/doctor"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

// doctorArgs keeps the machine's own kernel log, nsys and libcuda out of a test.
func doctorArgs(t *testing.T, more ...string) []string {
	absent := filepath.Join(t.TempDir(), "absent")
	return append([]string{"doctor", "--kernel-log", absent, "--nsys", absent, "--cuda-library", absent}, more...)
}

func doctorOf(t *testing.T, variables []string, args ...string) (r doctor.Report) {
	t.Helper()
	got := gpuwhy(t, variables, doctorArgs(t, append(args, "--json")...)...)
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &r), got)
	require.Equal(t, map[bool]int{true: 0, false: 1}[r.OK], got.exit, got.stderr)
	return r
}

// assertCheck matches "status: detail -> remedy".
func assertCheck(t *testing.T, checks []doctor.Check, name, pattern string) {
	t.Helper()
	i := slices.IndexFunc(checks, func(c doctor.Check) bool { return c.Name == name })
	require.NotEqual(t, -1, i, name)
	assert.Regexp(t, "^"+pattern, fmt.Sprintf("%s: %s -> %s", checks[i].Status, checks[i].Detail, checks[i].Remedy), name)
}

func TestTheDoctorExplainsAMachineWithNothing(t *testing.T) {
	t.Parallel()
	r := doctorOf(t, nil)
	assert.False(t, r.OK)
	assert.Equal(t, []doctor.Group{}, r.GPUs)
	for name, pattern := range map[string]string{
		"nvml": "missing: cannot load the NVML library .* -> .", "gpm": "not_checked", "kernel_log": "missing: .*absent: no such file.* -> .*/dev/kmsg",
		"nsys": "missing: .* -> install", "nsys_counters": "not_checked", "libcuda": "missing: .* -> install", "triton": "not_checked: .* -> give --server",
	} {
		assertCheck(t, r.Sources, name, pattern)
	}
	text := gpuwhy(t, nil, doctorArgs(t)...)
	assert.Equal(t, result{text.stdout, "Error: no GPU can be read\n", 1}, text)
	assert.Regexp(t, "^No live GPU can be judged here.*gpuwhy report FILE", text.stdout)
	sources, host, _ := strings.Cut(text.stdout, "\nThe host")
	assert.Equal(t, len(r.Sources), strings.Count(sources, "Would add: "))
	assert.Regexp(t, "Processes +(works|partial)", host)
}

func TestTheDoctorGivesTheDriversReasonForRefusing(t *testing.T) {
	t.Parallel()
	for scenario, pattern := range map[string]string{
		"fail nvmlInit_v2 DRIVER_NOT_LOADED":       "missing: the NVIDIA kernel driver is not loaded; .* -> .",
		"fail nvmlInit_v2 NO_PERMISSION":           "no_permission: .* -> give this user",
		"fail nvmlInit_v2 LIB_RM_VERSION_MISMATCH": "failed: .*differ in version -> after a driver upgrade",
		"memory_total UNKNOWN":                     "failed: .*0 of 1 GPUs can be read -> check that nvidia-smi works",
		"gpus 0":                                   "missing: the NVIDIA driver lists no GPUs",
		"gpu 0 fail * GPU_IS_LOST":                 "failed: .*0 of 1 GPUs can be read -> drain",
	} {
		r := doctorOf(t, standin.New(t, scenario+"\n").Env())
		assert.False(t, r.OK)
		assertCheck(t, r.Sources, "nvml", pattern)
	}
}

func TestTheDoctorFoldsLikeGPUsAndSaysWhyAReadingIsAbsent(t *testing.T) {
	t.Parallel()
	driver := standin.New(t, standin.Scenario(t, "h100")+`gpus 5
name H100`+"\x1b[2J"+`
omit nvmlDeviceGetTotalEnergyConsumption
gpu 2 gpm 0
gpu 2 power NO_PERMISSION
gpu 2 recovery_action NO_PERMISSION
gpu 2 memory_temperature 0
gpu 2 pcie_replays UNKNOWN
`)
	r := doctorOf(t, driver.Env(), "--kernel-log", testtools.WriteFile(t, "kmsg", ""))
	assert.True(t, r.OK)
	assertCheck(t, r.Sources, "nvml", "works: driver 580.95.05; 5 of 5")
	assertCheck(t, r.Sources, "gpm", "partial: on 4 of 5")
	assertCheck(t, r.Sources, "kernel_log", "works")
	require.Len(t, r.GPUs, 2)
	assert.Len(t, r.GPUs[0].Devices, 4)
	assertCheck(t, r.GPUs[0].Readings, "gpm_counters", "works")
	for name, pattern := range map[string]string{
		"utilization": "works", "xid_events": "works", "gpm_counters": "not_supported: .* -> profile the job", "fan": "not_supported",
		"power": "no_permission: .* -> run as root", "recovery_action": "no_permission", "energy": "function_missing: .* -> upgrade",
		"memory_temperature": "no_value", "pcie_replays": "failed: NVML error 999",
	} {
		assertCheck(t, r.GPUs[1].Readings, name, pattern)
	}
	manual, err := os.ReadFile(inRepo(t, "docs/cli.md"))
	require.NoError(t, err)
	for _, reading := range r.GPUs[0].Readings {
		assert.NotEmpty(t, reading.Adds, reading.Name)
		assert.Contains(t, string(manual), "`"+reading.Name+"`")
	}

	text := gpuwhy(t, driver.Env(), doctorArgs(t)...).stdout
	assert.Contains(t, text, "\nGPUs 0-1, 3-4: H100\uFFFD[2J\n")
	assert.Regexp(t, `\nGPU 2: .*\n(?s:.*)  power +no permission: .*\n +Do: run as root.*\n +Would add: power_limited`, text)
}

func TestAGPUThatHangsDoesNotSilenceTheDoctor(t *testing.T) {
	t.Parallel()
	r := doctorOf(t, standin.New(t, standin.Scenario(t, "a100-mig")+"gpus 2\ngpu 1 mig_mode 0\ngpu 1 hang nvmlDeviceGetPowerUsage\n").Env())
	assert.False(t, r.OK)
	assertCheck(t, r.Sources, "nvml", "partial: .*1 of 2")
	require.Len(t, r.GPUs, 5)
	assertCheck(t, r.GPUs[0].Readings, "utilization", "not_supported: MIG is on")
	assert.Equal(t, "2/0", r.GPUs[1].Devices[0].Instance)
	assertCheck(t, r.GPUs[1].Readings, "memory", "works")
	assert.EqualValues(t, "timed_out", r.GPUs[4].Status)
	assertCheck(t, r.GPUs[4].Readings, "power", "timed_out")
	assertCheck(t, r.GPUs[4].Readings, "temperature", "not_checked")
}

func TestTheDoctorReadsNsyssListOfGPUs(t *testing.T) {
	t.Parallel()
	const usable = "Possible --gpu-metrics-devices values are:\n\t1: Hopper GH100 | H100 PCI[0000:65:00.0]\n\tall: Select all supported GPUs\n"
	const none = "GPU Metrics: None of the installed GPUs are supported:\n\t0: Hopper GH100 | H100 PCI[0000:17:00.0] - "
	for answer, pattern := range map[string]string{
		usable: "works: .*: 1",
		usable + "Some GPUs are not supported:\n\t0: Volta GV100 | V100 PCI[0000:17:00.0]": "partial: .*: 1; .*Turing",
		none + "Insufficient privilege, see ERR_NVGPUCTRPERM":                              "no_permission: .* -> run as root",
		none + "Already under profiling":                                                   "failed: another program holds.* -> stop it",
		"error while loading shared libraries":                                             "not_checked",
	} {
		// A link to a script that is already there, as one written just now may still be open in a child of this process.
		nsys := filepath.Join(filepath.Dir(testtools.WriteFile(t, "answer", answer)), "nsys")
		require.NoError(t, os.Symlink(inRepo(t, "testdata/nsys/answer.sh"), nsys))
		assertCheck(t, doctorOf(t, nil, "--nsys", nsys).Sources, "nsys_counters", pattern)
	}
}

func TestTheDoctorUnderstandsTheRealNsysAndLeavesNoFiles(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	r := doctorOf(t, []string{"HOME=" + home, "TMPDIR=" + home}, "--nsys", testtools.Program(t, "nsys"))
	assertCheck(t, r.Sources, "nsys", "works")
	assertCheck(t, r.Sources, "nsys_counters", "(failed: it found no GPU|no_permission|partial|works)") // the last three where there is a GPU
	left, err := os.ReadDir(home)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestTheDoctorTellsLibcudaFromItsStub(t *testing.T) {
	t.Parallel()
	for source, pattern := range map[string]string{
		"int cuDriverGetVersion(int *v) { *v = 12040; return 0; }": "works: .*CUDA 12.4",
		"int cuDriverGetVersion(int *v) { return 34; }":            "failed: .*toolkit's stub",
		"int other(void) { return 0; }":                            "function_missing",
	} {
		library := filepath.Join(t.TempDir(), "libcuda.so.1")
		output, err := exec.Command("cc", "-shared", "-fPIC", "-o", library, testtools.WriteFile(t, "cuda.c", source)).CombinedOutput()
		require.NoError(t, err, string(output))
		assertCheck(t, doctorOf(t, nil, "--cuda-library", library).Sources, "libcuda", pattern)
	}
}

func TestTheDoctorChecksTheTritonThatItIsGiven(t *testing.T) {
	t.Parallel()
	t4 := standin.New(t, standin.Scenario(t, "t4")).Env()
	r := doctorOf(t, t4, "--triton", serve(t, func(int) string { return tritontest.Model{Name: "m", Infer: 10}.After(100) }))
	assert.True(t, r.OK)
	assertCheck(t, r.Sources, "triton", "works: .*models loaded: 1")

	locked := serveWith(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	r = doctorOf(t, t4, "--triton", "user:hunter2@"+locked)
	assert.False(t, r.OK)
	assertCheck(t, r.Sources, "triton", "failed: .*401.* -> check the credentials")
	assert.NotContains(t, fmt.Sprint(r), "hunter2")

	assert.Equal(t, result{"", "Error: --triton needs a URL\n", 2}, gpuwhy(t, nil, doctorArgs(t, "--triton=")...))
}
