package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/cudatest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/tui"
)

// terminal is an 80x24 tmux, with a server of its own, that runs one command.
type terminal struct {
	*testing.T
	dir string
	env []string
}

// The shell outlives the command, to tell how it ended and whether the terminal's modes are back.
const terminalScript = `before=$(stty -g); sh -c 'echo $$ >pid; exec "$@"' sh "$@"; code=$?
[ "$(stty -g)" = "$before" ] && modes=restored; echo "exit $code, modes ${modes:-changed}"; exec cat`

func inTerminal(t *testing.T, variables []string, command ...string) *terminal {
	t.Helper()
	testtools.Program(t, "tmux")
	dir, err := os.MkdirTemp("", "view") // a test's own folder can be too long for a socket
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	term := &terminal{t, dir, environment(t, append(variables, "LANG=C.UTF-8", "SHELL=/bin/sh")...)}
	term.tmux("new-session", "-d", "-x", "80", "-y", "24", "-c", dir, shellquote.Join(append([]string{"sh", "-c", terminalScript, "sh"}, command...)...))
	t.Cleanup(func() { term.tmux("kill-server") })
	return term
}

func viewIn(t *testing.T, variables []string, args ...string) *terminal {
	t.Helper()
	return inTerminal(t, variables, append([]string{inRepo(t, "bin/gpuwhy"), "--kernel-log=", "--window=3s"}, args...)...)
}

func (t *terminal) tmux(args ...string) string {
	t.Helper()
	command := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(t.dir, "socket")}, args...)...)
	command.Env = t.env
	out, err := command.CombinedOutput()
	assert.NoError(t, err, "%s", out)
	return string(out)
}

// await presses keys, and waits for a screen that matches.
func (t *terminal) await(pattern string, keys ...string) {
	t.Helper()
	for _, key := range keys {
		t.tmux("send-keys", key)
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Regexp(c, pattern, t.tmux("capture-pane", "-p", "-J")) }, patience, poll)
}

func (t *terminal) awaitExit(code int, keys ...string) {
	t.Helper()
	t.await(`exit \d+, modes`, keys...)
	assert.Contains(t, t.tmux("capture-pane", "-p"), fmt.Sprintf("exit %d, modes restored", code))
	assert.Equal(t, "0 1\n", t.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}"))
}

func (t *terminal) signal(signal syscall.Signal) {
	text, err := os.ReadFile(filepath.Join(t.dir, "pid"))
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, signal))
}

const colour = `\x1b\[(\d+;)*[349][0-8][;m]`

func TestTheViewShowsSixteenGPUsAtAnySize(t *testing.T) {
	t.Parallel()
	driver := standin.New(t, standin.Scenario(t, "h100")+"gpus 16\ngpu 0 name 显卡\x1b[2J\x1b]2;owned\a\n"+
		"gpu 1 reasons 0x20\ngpu 1 sm_clock 1100\ngpu 1 temperature 87\ngpu 2 fail * GPU_IS_LOST\n")
	term := viewIn(t, driver.Env())
	const all = `(?s)Overview.*\n> 0 +Compute-bound +A 100.*\n  1 +Slowed by heat.*\n  2 +Cannot be read.*\n  15 +Compute-bound.*显卡�\[2J.*\[P3\].*q quit`
	term.await(all)
	assert.Regexp(t, colour, term.tmux("capture-pane", "-p", "-e"))
	assert.NotContains(t, term.tmux("display-message", "-p", "#{pane_title}"), "owned")

	for _, size := range [][3]string{{"1", "1", `…`}, {"30", "6", `> 0 +Compute-bound`}, {"200", "60", `(?s)Tensor cores.*5100004 unknown +62440 MiB`}, {"80", "24", all}} {
		term.tmux("resize-window", "-x", size[0], "-y", size[1])
		term.await(size[2])
	}
	term.await(`(?s)GPU 1: Slowed by heat.*Temperature 87 °C`, "Down", "Enter")
	term.await(`GPU 1 +thermal_throttled`, "Tab")
	term.await(`(?s)highest readings.* 620/700`, "5")
	term.awaitExit(0, "q")
}

func TestTheViewSelectsAGPUWithItsInstancesAndHeedsNoColor(t *testing.T) {
	t.Parallel()
	driver := standin.New(t, standin.Scenario(t, "a100-mig")+"gpus 2\n")
	term := viewIn(t, append(driver.Env(), "NO_COLOR=yes"), "--gpu", "1")
	term.await(`°C *\n> 1 +Split by MIG.*\n  1:2/0 .* 15/20`)
	assert.NotRegexp(t, colour, term.tmux("capture-pane", "-p", "-e"))
	term.awaitExit(0, "C-c")

	term = viewIn(t, driver.Env(), "--gpu", "2")
	term.awaitExit(2)
	term.await("Error: there is no GPU 2; the GPUs are 0,1")
}

func TestTheViewOutlivesTheDriverAndLeavesAStuckOne(t *testing.T) {
	t.Parallel()
	scenario := standin.Scenario(t, "h100") + "gpus 2\n"
	driver := standin.New(t, scenario)
	term := viewIn(t, driver.Env())
	term.await("Compute-bound")
	driver.Play(scenario + "fail * DRIVER_NOT_LOADED\n")
	term.await(`(?s)DOWN.*kernel driver is not loaded`)
	driver.Play(scenario)
	term.await("Compute-bound")
	driver.Play(scenario + "gpu 1 hang *\n")
	term.await(`> 0 +Compute-bound.*\n  1 +Cannot be read`)
	term.signal(syscall.SIGTERM)
	term.awaitExit(0)
}

func TestTheViewsBenchmarkAndTheCommandsShareTheHistory(t *testing.T) {
	t.Parallel()
	driver, cuda := standin.New(t, restingCard+"gpus 2\n"), cudatest.Library(t, "devices 2\ndevice 1 fp32 1.25\ndevice 1 wrong pcie_to_host")
	variables := append(driver.Env(), "LD_LIBRARY_PATH="+filepath.Dir(driver.Library)+":"+filepath.Dir(cuda), "GPUWHY_HISTORY="+t.TempDir()+"/history.sqlite")
	term := viewIn(t, variables)
	term.await("Idle")
	term.await("No history for the last 7 days", "4")
	term.await(`(?s)GPU 1: Stand-in GPU.*Memory copy +270.0 GB/s.*PCIe to host +Failed`, "3", "Down", "b")
	term.await(`(?s)History\].*\nGPU 1 \(Stand-in GPU\).*fp32 in TFLOPS: 1\.\d *\n.*pcie_to_device in GB/s: 12.0\s+q quit`, "4")

	driver.Play(restingCard + "gpus 2\nbusy 99\n")
	require.Zero(t, gpuwhy(t, variables, "benchmark", "--compute", "--gpu", "1").exit)
	term.await(`fp32 in TFLOPS: 1\.\d, 1\.\d \(shared GPU\)`, "r")
	term.await(`(?s)live.*\n  0 .* 99%.*\n> 1 .* 99%`, "1")
	term.awaitExit(0, "q")
}

// Without persistence mode, a large node's driver takes longer to start than one poll may.
func TestEveryCommandWaitsForADriverThatStartsSlowly(t *testing.T) {
	t.Parallel()
	driver := standin.New(t, standin.Scenario(t, "h100")+"latency nvmlInit_v2 4500\n")
	term := viewIn(t, driver.Env())
	var commands sync.WaitGroup
	for args, want := range map[string]string{
		"report --duration 1s": "compute_bound", "record --duration 1s -": "H100", "run sleep 6": "H100",
		"benchmark --cuda-library absent.so": "absent.so",
	} {
		commands.Go(func() {
			r := gpuwhy(t, driver.Env(), strings.Fields(args)...)
			assert.Contains(t, r.stdout+r.stderr, want, args)
		})
	}
	commands.Wait()
	term.await("Compute-bound")
}

func TestTheViewWithNoDriverSaysSo(t *testing.T) {
	t.Parallel()
	term := viewIn(t, nil)
	term.awaitExit(1)
	term.await(`Error: .*libnvidia-ml.*gpuwhy --replay FILE`)
}

func TestTheViewReplaysALogAndOffATerminalPrintsItsReport(t *testing.T) {
	t.Parallel()
	log := testtools.WriteFile(t, "bare.csv", strings.Repeat("99, 95\n", 3601))
	args := []string{"--replay", log, "--columns", "utilization.gpu,utilization.memory"}
	term := viewIn(t, nil, args...)
	term.await(`(?s)REPLAY  0:\d\d/1h00.*Bandwidth-bound`)
	term.await(`REPLAY  [67]:\d\d/1h00`, "f")
	term.awaitExit(0, "q")

	piped := gpuwhy(t, nil, args...)
	assert.Contains(t, piped.stdout, "memory_bandwidth_bound")
	assert.Equal(t, gpuwhy(t, nil, append([]string{"report"}, args[1:]...)...), piped)

	viewIn(t, nil, append(args, "--gpu", "5")...).awaitExit(2)
	viewIn(t, nil, "--replay", log+".gone").awaitExit(1)
}

func TestTheViewReplaysGzipFromStandardInputAndNamesTheHost(t *testing.T) {
	t.Parallel()
	log := testtools.WriteFile(t, "log", "hostname, index, utilization.gpu [%]\n"+strings.Repeat("node7, 0, 99 %\n", 600))
	term := inTerminal(t, nil, "sh", "-c", `gzip <"$1" | "$0" --replay -`, inRepo(t, "bin/gpuwhy"), log)
	term.await(`(?s)REPLAY.*0 on node7`)
	term.awaitExit(0, "q")
}

func TestTheViewReplaysAPipeMoreThanOnce(t *testing.T) {
	t.Parallel()
	log := testtools.WriteFile(t, "log.csv", "utilization.gpu, utilization.memory\n"+strings.Repeat("99, 95\n", 4))
	term := inTerminal(t, nil, "bash", "-c", `exec "$0" --replay <(cat "$1")`, inRepo(t, "bin/gpuwhy"), log)
	term.await(`REPLAY  0:0[23]/0:03`)
	term.await(`REPLAY  0:0[01]/0:03`)
	term.awaitExit(0, "q")
}

const panicVariable = "GPUWHY_TEST_PANIC"

// No input makes the binary panic, so this test runs itself as the view.
func TestAPanicRestoresTheTerminal(t *testing.T) {
	if place := os.Getenv(panicVariable); place != "" {
		player := &live.Replay{Path: testtools.WriteFile(t, "log", "utilization.gpu [%]\n"+strings.Repeat("99 %\n", 600))}
		var armed atomic.Bool
		history := func(context.Context) (string, error) {
			if place == "view" {
				panic("on purpose")
			}
			armed.Store(true)
			return "", nil
		}
		notes := func(monitor.State) []string { // this runs in the source's loop
			if armed.Load() {
				panic("on purpose")
			}
			return nil
		}
		config := tui.Config{Window: time.Second, Replay: &tui.Recording{Player: player}, History: history, Notes: notes}
		require.NoError(t, tui.Run(t.Context(), config))
		return
	}
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	for place, code := range map[string]int{"view": 1, "monitor": 2} {
		term := inTerminal(t, []string{panicVariable + "=" + place}, self, "-test.run=^"+t.Name()+"$")
		term.await("REPLAY")
		term.awaitExit(code, "4")
		assert.Contains(t, term.tmux("capture-pane", "-p", "-S", "-"), "on purpose")
	}
}
