package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// onTerminal runs a program on a pseudo-terminal, types Ctrl-C once it says "ready", and prints all that it wrote.
const onTerminal = `
import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])
seen, typed = b"", False
try:
    while more := os.read(terminal, 4096):
        seen += more
        if b"ready" in seen and not typed:
            typed = os.write(terminal, b"\x03")
except OSError:
    pass
sys.stdout.buffer.write(seen)
`

func TestCtrlCReachesAJobOnce(t *testing.T) {
	t.Parallel()
	const job = `
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", flush=True)
signal.sigwait([signal.SIGINT])
print("again:", signal.sigtimedwait([signal.SIGINT], 1))
`
	python := testtools.Program(t, "python3")
	screen := succeed(t, t.TempDir(), append(twoGPUs(t).Env(), "GPUWHY_HISTORY=off"), python, "-c", onTerminal, inRepo(t, "bin/gpuwhy"), "run", python, "-c", job)
	assert.Contains(t, screen, "again: None")
	assert.Contains(t, screen, "the job ran for")
}

func TestAnInterruptThatMissedTheJobIsHandedOn(t *testing.T) {
	t.Parallel()
	python := testtools.Program(t, "python3")
	for name, cause := range map[string]string{
		"in a group of its own, as under timeout": `os.setpgid(0, 0); os.write(1, b"ready")`,
		"sent to gpuwhy alone":                    `os.kill(os.getppid(), 2)`,
	} {
		job := "import os, signal; signal.pthread_sigmask(signal.SIG_BLOCK, [2]); " + cause + "; print('interrupted:', bool(signal.sigtimedwait([2], 30)))"
		screen := succeed(t, t.TempDir(), append(twoGPUs(t).Env(), "GPUWHY_HISTORY=off"), python, "-c", onTerminal, inRepo(t, "bin/gpuwhy"), "run", python, "-c", job)
		assert.Contains(t, screen, "interrupted: True", name)
	}
}

func TestProgressShowsOnATerminalAndIsErased(t *testing.T) {
	t.Parallel()
	screen := succeed(t, t.TempDir(), append(twoGPUs(t).Env(), "GPUWHY_HISTORY=off"),
		testtools.Program(t, "python3"), "-c", onTerminal, inRepo(t, "bin/gpuwhy"), "report", "--duration", "2s")
	assert.Contains(t, screen, "Watching the GPUs: ")
	assert.True(t, strings.HasPrefix(screen[strings.LastIndex(screen, "\x1b[K"):], "\x1b[Klive GPUs"), screen)
}

func TestOnlyAPersonsReportWatchesUntilItsAnswerIsSteady(t *testing.T) {
	t.Parallel()
	for flags, untilSteady := range map[string]bool{"": true, "--json": false, "--fail-on critical": false, "--duration 5s": false} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			args := append([]string{testtools.Program(t, "python3"), "-c", onTerminal, inRepo(t, "bin/gpuwhy"), "report"}, strings.Fields(flags)...)
			screen := succeed(t, t.TempDir(), append(twoGPUs(t).Env(), "GPUWHY_HISTORY=off"), args...)
			assert.Equal(t, untilSteady, strings.Contains(screen, "until the answer is steady"), screen)
			assert.Equal(t, !untilSteady, strings.Contains(screen, " of 5s"), screen)
			assert.Contains(t, screen, "compute_bound")
			assert.NotContains(t, screen, "still changing")
		})
	}
}

func TestARecordingIsReplayedToTheSameVerdict(t *testing.T) {
	t.Parallel()
	driver, path := twoGPUs(t), t.TempDir()+"/run.csv"
	driver.Play(standin.Scenario(t, "h100") + "gpus 2\nsm_active 8\noccupancy 2\ntensor 1\ndram 3\npower 300\nat 1 gpu 0 xid 48\ngpu 1 fail * GPU_IS_LOST\n")
	assert.Zero(t, gpuwhy(t, driver.Env(), "record", "--duration", "4s", "--interval", "500ms", path).exit)
	c := startCollector(t, []string{"REPLAY=" + path})
	c.await(1, "gpuwhy_bottleneck", "source=replay", "gpu=0", "verdict=underutilized")
	c.await(40, "gpuwhy_health_score", "source=replay", "gpu=0")
	c.await(0, "gpuwhy_health_score", "source=replay", "gpu=1")
}

func TestAHangDuringALiveReportShowsAsItsLastPhase(t *testing.T) {
	t.Parallel()
	driver := standin.New(t, standin.Scenario(t, "a30")+"gpus 2\nmig_mode 0\nbusy 97\nmemory_busy 45\npower 150\n"+
		"at 10 busy 100\nat 10 memory_busy 0\nat 10 power 40\n")
	r := gpuwhy(t, driver.Env(), "report", "--duration", "30s", "--gpu", "0", "--json", "--fail-on", "stalled")
	assert.Equal(t, 3, r.exit, r.stderr)
	var report struct{ Phases []struct{ Bottleneck string } }
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &report))
	require.Greater(t, len(report.Phases), 1)
	assert.Equal(t, "stalled", report.Phases[len(report.Phases)-1].Bottleneck)
}
