package live

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

const jobVariable = "GPUWHY_BENCH_JOB"

// The benchmark's jobs are this binary again.
func init() {
	var threads, workers int
	var log string
	if _, err := fmt.Sscanf(os.Getenv(jobVariable), "%d %d %q", &threads, &workers, &log); err != nil {
		return
	}
	for range threads {
		locked := make(chan struct{})
		go func() { runtime.LockOSThread(); close(locked); select {} }()
		<-locked
	}
	for range workers {
		// A stopped worker costs the reader as much as a busy one, and needs no core.
		worker := exec.Command("sh", "-c", "kill -STOP $$")
		worker.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if worker.Start() != nil {
			os.Exit(1)
		}
		if _, err := syscall.Wait4(worker.Process.Pid, nil, syscall.WUNTRACED, nil); err != nil {
			os.Exit(1)
		}
	}
	fmt.Println("ready")
	// A job that writes a log has its idle threads searched too.
	for os.WriteFile(log, []byte("step"), 0o600) == nil {
		time.Sleep(time.Second / 2) // the job's step
	}
	os.Exit(1)
}

func startJobs(b *testing.B, gpus, threads, workers int) (round []gpu.Observation) {
	var outputs []*bufio.Scanner
	for i := range gpus {
		job := exec.CommandContext(b.Context(), os.Args[0])
		job.Env = append(os.Environ(), fmt.Sprintf("%s=%d %d %q", jobVariable, threads, workers, filepath.Join(b.TempDir(), "log")))
		job.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		output, err := job.StdoutPipe()
		require.NoError(b, err)
		require.NoError(b, job.Start())
		b.Cleanup(func() { _ = job.Wait() }) // it was killed
		outputs = append(outputs, bufio.NewScanner(output))
		round = append(round, gpu.Observation{Device: gpu.Device{Index: i, UUID: strconv.Itoa(i)}, Processes: []gpu.Process{{PID: job.Process.Pid}}})
	}
	for _, output := range outputs {
		require.True(b, output.Scan())
	}
	return round
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkHost reads real processes once a second, as the collector does, whatever -benchtime says.
func BenchmarkHost(b *testing.B) {
	const warmUp, measured = 3, 10
	for _, c := range []struct {
		name                   string
		gpus, threads, workers int
		use                    diagnose.Use
	}{
		{"8-gpus-64-workers-sound", 8, 64, 8, diagnose.Working},
		{"8-gpus-64-workers-waiting", 8, 64, 8, diagnose.Waiting},
		{"4000-threads-waiting", 1, 4000, 0, diagnose.Waiting},
	} {
		b.Run(c.name, func(b *testing.B) {
			round, gpus := startJobs(b, c.gpus, c.threads, c.workers), make([]monitor.GPU, c.gpus)
			h := &Host{OnlyWhileWaiting: true}
			var before time.Duration
			for second := range warmUp + measured {
				if second == warmUp {
					before = cpuTime(b)
				}
				now := time.Now()
				for i := range round {
					round[i].Sample = gpu.Sample{Time: now}
					gpus[i].Observation = round[i]
					gpus[i].Diagnosis.Time[c.use] = 30
				}
				h.read(now, round)
				h.follow(gpus)
				time.Sleep(time.Second) // the collector's pace
			}
			b.ReportMetric(100*(cpuTime(b)-before).Seconds()/measured, "%core")
			b.ReportMetric(0, "ns/op")
			for _, o := range round {
				require.Equal(b, c.use == diagnose.Waiting, o.Sample.Has(gpu.HostCPU))
			}
		})
	}
}
