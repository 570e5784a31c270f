package live

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/host"
)

// No PID is this large, so it stands for one of another namespace.
const unseenPID = 1 << 23

// gpusWith has a GPU for each PID. One with 0 has no process, and one with -1 no list of them.
func gpusWith(pids ...int) []monitor.GPU {
	gpus := make([]monitor.GPU, len(pids))
	for i, pid := range pids {
		gpus[i].Device.Index = i
		if pid == 0 {
			gpus[i].Processes = []gpu.Process{}
		} else if pid > 0 {
			gpus[i].Processes = []gpu.Process{{PID: pid}}
		}
	}
	return gpus
}

// listenAndFork makes this process a server with a worker.
func listenAndFork(t *testing.T) (listener *host.Listener, worker int) {
	t.Helper()
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	child := exec.CommandContext(t.Context(), "sleep", "600")
	require.NoError(t, child.Start())
	t.Cleanup(func() { _, _ = socket.Close(), child.Wait() })
	_, port, _ := net.SplitHostPort(socket.Addr().String())
	assert.Nil(t, host.FindListener("", []net.IP{net.IPv4(127, 0, 0, 2)}, port), "another address has the port")
	listener = host.FindListener("", []net.IP{net.IPv4(127, 0, 0, 1)}, port)
	require.NotNil(t, listener)
	return listener, child.Process.Pid
}

func TestEachWayToMatchAServerWithGPUs(t *testing.T) {
	listener, worker := listenAndFork(t)
	stranger := os.Getppid()
	for _, c := range []struct {
		placement
		gpus     []monitor.GPU
		want     []string
		sentence string
	}{
		{placement{configured: []int{1}, listener: listener}, gpusWith(worker, 0), []string{"gpu-1"}, "GPU 1, as configured"},
		{placement{configured: []int{2}}, gpusWith(worker, 0), nil, "cannot be read"},
		{placement{local: true, listener: listener}, gpusWith(stranger, worker, os.Getpid(), -1), []string{"gpu-1", "gpu-2"}, "GPU 1, GPU 2, found by the process"},
		{placement{local: true, onlyServer: true}, gpusWith(stranger, 0, -1), []string{"gpu-0", "gpu-2"}, "this machine's only one"},
		{placement{local: true, onlyServer: true, listener: listener}, gpusWith(stranger, unseenPID), []string{"gpu-1"}, "this machine's only one"},
		{placement{local: true, onlyServer: true, listener: listener}, gpusWith(stranger, 0), nil, "No GPU has a process"},
		{placement{local: true}, gpusWith(unseenPID), nil, "several servers"},
		{placement{onlyServer: true}, gpusWith(unseenPID), nil, "not this machine's"},
		{placement{local: true, onlyServer: true}, nil, nil, "No GPU of this machine"},
	} {
		ids, sentence := c.match(c.gpus, true)
		assert.Equal(t, c.want, ids, c.sentence)
		assert.Contains(t, sentence, c.sentence)
	}
	ids, sentence := (&placement{local: true, onlyServer: true}).match(gpusWith(unseenPID), false)
	assert.Empty(t, append(ids, sentence)[0], "Triton is not presumed to have a GPU")
	assert.Equal(t, []int{stranger}, (&placement{listener: listener}).strangers(gpusWith(stranger, worker, unseenPID)))
}

func TestAGPUsDemandHoldsForAllThatWorkOnIt(t *testing.T) {
	o := &gpu.Observation{Processes: []gpu.Process{{PID: 1, Memory: new(9e9)}, {PID: 2, Memory: new(8e9)}, {PID: 3, Memory: new(1e6)}}}
	here, a, b := []string{o.Device.ID()}, monitor.SourceID{Server: "a"}, monitor.SourceID{Server: "b"}
	quiet := serverDemand{demand: &gpu.Demand{Empty: 0.9}, gpus: here, strangers: []int{2, 3}}
	full := serverDemand{demand: &gpu.Demand{Empty: 0.1, CacheFull: true}, gpus: here, strangers: []int{1, 3}}
	assert.Equal(t, &gpu.Demand{Empty: 0.1, CacheFull: true}, demands{a: quiet, b: full}.on(o))
	assert.Nil(t, demands{a: quiet}.on(o), "another job works there")
	assert.Nil(t, demands{a: quiet, b: {gpus: here}}.on(o), "one server is down")
	assert.Nil(t, demands{a: {demand: quiet.demand, gpus: []string{"gpu-7"}}}.on(o))
}
