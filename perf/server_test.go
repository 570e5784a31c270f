package perf

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

// server is a running exporter on a driver of its own.
type server struct {
	b        *testing.B
	scenario string
	driver   *standin.Driver
	pid      int
	url      string

	page    string // of the last scrape
	scrapes []time.Duration
}

func freeAddress(b *testing.B) *net.TCPAddr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	require.NoError(b, listener.Close())
	return listener.Addr().(*net.TCPAddr)
}

func runUntilCleanup(b *testing.B, process *exec.Cmd) {
	log, err := os.Create(filepath.Join(b.TempDir(), "log"))
	require.NoError(b, err)
	defer log.Close()
	process.Stdout, process.Stderr, process.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(b, process.Start())
	b.Cleanup(func() {
		_, _ = process.Process.Kill(), process.Wait() // how it ends is not measured
		if said, _ := os.ReadFile(log.Name()); b.Failed() {
			b.Logf("%v said:\n%s", process.Args, said)
		}
	})
}

func startServer(b *testing.B, scenario string, command func(port string) *exec.Cmd) *server {
	address := freeAddress(b)
	s := &server{b: b, scenario: scenario, driver: standin.New(b, scenario), url: fmt.Sprintf("http://%s/metrics", address)}
	s.driver.Extend("testdata/nvsonar.c") // for all, so that it is one stand-in
	process := command(fmt.Sprint(address.Port))
	process.Env = slices.Concat(process.Env, s.driver.Env(), []string{"HOME=" + b.TempDir()})
	runUntilCleanup(b, process)
	s.pid = process.Process.Pid
	require.Eventually(b, func() bool { return s.fetch() == nil }, time.Minute, 100*time.Millisecond)
	return s
}

// fetch asks as Prometheus does: for gzip, on a connection that is kept.
func (s *server) fetch() error {
	response, err := http.Get(s.url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	s.page = string(page)
	return err
}

func (s *server) scrape() {
	start := time.Now()
	require.NoError(s.b, s.fetch())
	s.scrapes = append(s.scrapes, time.Since(start))
}

// series counts those of the last scrape that hold all the texts.
func (s *server) series(texts ...string) (count int) {
	for line := range strings.Lines(s.page) {
		if line[0] != '#' && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
			count++
		}
	}
	return count
}

// cpu is the user and system time of all threads. /proc counts it in steps of 10 ms, which is too coarse.
func cpu(b *testing.B, pid int) time.Duration {
	const scheduled = 2 // as clock_getcpuclockid makes a process's clock
	var spent unix.Timespec
	require.NoError(b, unix.ClockGettime(int32(^pid<<3|scheduled), &spent))
	return time.Duration(spent.Nano())
}

// memory returns the peak of the resident MiB, and those of them now that are not pages of files.
func (s *server) memory() (peak, private float64) {
	process, err := procfs.NewProc(s.pid)
	require.NoError(s.b, err)
	status, err := process.NewStatus()
	require.NoError(s.b, err)
	return float64(status.VmHWM) / gpu.MiB, float64(status.RssAnon) / gpu.MiB
}

// calls counts the driver calls since the trace began, and the samples: each reads the power once.
func (s *server) calls() (calls, samples float64) {
	byFunction := s.driver.Calls()
	for _, count := range byFunction {
		calls += float64(count)
	}
	return calls, float64(byFunction["nvmlDeviceGetPowerUsage"])
}
