package e2e

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

const noGPU = "No GPU to watch, so this replays synthetic data, not this machine's. "

// makeRun also returns the line that gives the address.
func makeRun(t *testing.T, port string, variables ...string) (*collector, string) {
	t.Helper()
	inRepo(t, "Makefile")
	inRepo(t, "bin/otelcol-gpuwhy")
	p := start(t, append(variables, "PORT="+port), testtools.Program(t, "make"), "-C", inRepo(t, "."), "--no-print-directory", "--assume-old=build", "run")
	return &collector{p, "localhost:" + port}, "Serving http://localhost:" + port + "/metrics\n"
}

func TestMakeRunWithNoDriverSaysOneLine(t *testing.T) {
	t.Parallel()
	c, serving := makeRun(t, freePort(t))
	c.await(1, "gpuwhy_source_up", "source=replay")
	assert.Equal(t, noGPU+serving, c.log())
}

func TestMakeRunForAServerSaysNothingOfTheMissingDriver(t *testing.T) {
	t.Parallel()
	c, serving := makeRun(t, freePort(t), "SERVERS="+serve(t, busyVLLM))
	c.await(1, "gpuwhy_source_up", "source=server")
	assert.Equal(t, serving, c.log())
}

func TestMakeRunWithAGPUSaysOnlyTheAddress(t *testing.T) {
	t.Parallel()
	c, serving := makeRun(t, freePort(t), twoGPUs(t).Env()...)
	s := c.await(1, "gpuwhy_source_up", "source=nvml")
	assert.Empty(t, s.series("gpuwhy_source_up", "source=replay"))
	assert.Equal(t, serving, c.log())
}

func TestMakeRunTellsOfADriverThatFails(t *testing.T) {
	t.Parallel()
	c, serving := makeRun(t, freePort(t), standin.New(t, standin.Scenario(t, "t4")+"fail * LIB_RM_VERSION_MISMATCH\n").Env()...)
	c.awaitLog("the NVML library and the kernel driver differ in version")
	assert.True(t, strings.HasPrefix(c.log(), noGPU+serving), c.log())
}

func TestMakeRunTellsOfAPortInUse(t *testing.T) {
	t.Parallel()
	port := freePort(t)
	taken, err := net.Listen("tcp", "localhost:"+port)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, taken.Close()) })
	c, _ := makeRun(t, port)
	c.awaitLog("address already in use")
	c.awaitLog("run] Error 1")
}
