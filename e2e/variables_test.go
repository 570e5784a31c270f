package e2e

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// unsetAndEmpty runs a test without the variables, and again with them empty.
func unsetAndEmpty(t *testing.T, names string, test func(t *testing.T, variables []string)) {
	t.Helper()
	t.Run("unset", func(t *testing.T) { test(t, nil) })
	t.Run("empty", func(t *testing.T) { test(t, strings.Fields(strings.ReplaceAll(names+" ", " ", "= "))) })
}

func TestPortAndAddressDefaultToLocalhost9401(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "localhost:9401")
	if err != nil {
		testtools.Missing(t, "a free port 9401: "+err.Error())
	}
	require.NoError(t, listener.Close())
	unsetAndEmpty(t, "PORT LISTEN_ADDRESS", func(t *testing.T, variables []string) {
		c := &collector{launch(t, variables), "localhost:9401"}
		c.awaitLog("Everything is ready")
		c.await(0, "gpuwhy_source_up", "source=nvml")
		_, err := get("http://127.0.0.2:9401/metrics")
		assert.Error(t, err, "it listens on more than localhost")
	})
}

func TestPortAndAddressCanBeSet(t *testing.T) {
	t.Parallel()
	port := freePort(t)
	c := &collector{launch(t, []string{"PORT=" + port, "LISTEN_ADDRESS=127.0.0.2"}), "127.0.0.2:" + port}
	c.await(0, "gpuwhy_source_up", "source=nvml")
	_, err := get("http://127.0.0.1:" + port + "/metrics")
	assert.Error(t, err)
}

func TestSourcesAreOffUntilTheirVariableIsSet(t *testing.T) {
	t.Parallel()
	unsetAndEmpty(t, "SQLITE REPLAY COMMAND OUTPUT SERVERS TRITON", func(t *testing.T, variables []string) {
		c := startCollector(t, append(standin.New(t, standin.Scenario(t, "t4")).Env(), variables...))
		c.until(func(t *assert.CollectT, s scrape) {
			assert.Greater(t, s.sum("gpuwhy_bottleneck_time_seconds_total"), 1.0)
		})
		assert.Len(t, c.scrape(t).values("gpuwhy_source_up"), 1)
	})
}

func TestMetricDefaultsToSMsAndGR(t *testing.T) {
	t.Parallel()
	unsetAndEmpty(t, "METRIC", func(t *testing.T, variables []string) {
		s := startCollector(t, append(variables, "SQLITE="+nsystest.Steady(t, 98, 10, 85))).await(98, "sms_active")
		assert.Equal(t, []float64{100}, s.values("gr_active"))
		assert.NotContains(t, s, "tensor_active")
		assert.Equal(t, "SMs Active [Throughput %]", s["sms_active"].GetHelp())
		assert.Subset(t, labelsOf(s.series("sms_active")[0]),
			map[string]string{"gpu": "0", "modelName": "Synthetic GPU", "pci_bus_id": "0000:01:00.0", "UUID": nsystest.UUID(0)})
	})
}

func TestMetricMatchesSubstringsAndWarnsOfTheRest(t *testing.T) {
	t.Parallel()
	c := startCollector(t, []string{"SQLITE=" + nsystest.Steady(t, 98, 10, 85), "METRIC=tensor,No Such Thing,DRAM Read"})
	s := c.await(10, "tensor_active")
	assert.Equal(t, []float64{85}, s.values("dram_read_bandwidth"))
	assert.NotContains(t, s, "sms_active")
	c.awaitLog("No Such Thing")
}

func TestIntervalIsSecondsAndPacesNsysAlone(t *testing.T) {
	t.Parallel()
	replacedReport := func(t *testing.T, variables []string) *collector {
		path := nsystest.Steady(t, 98, 10, 85)
		c := startCollector(t, append(append(standin.New(t, standin.Scenario(t, "t4")).Env(), "SQLITE="+path), variables...))
		c.await(98, "sms_active")
		require.NoError(t, os.Rename(nsystest.Steady(t, 40, 10, 20), path))
		return c
	}
	notYetRead := func(t *testing.T, variables []string) {
		t.Parallel()
		c := replacedReport(t, variables)
		before := c.scrape(t).sum("gpuwhy_bottleneck_time_seconds_total", "source=nvml")
		c.until(func(t *assert.CollectT, s scrape) {
			assert.Greater(t, s.sum("gpuwhy_bottleneck_time_seconds_total", "source=nvml"), before+3)
		})
		assert.Equal(t, []float64{98}, c.scrape(t).values("sms_active"))
	}
	unsetAndEmpty(t, "INTERVAL", notYetRead)
	t.Run("60", func(t *testing.T) { notYetRead(t, []string{"INTERVAL=60"}) })
	t.Run("1", func(t *testing.T) { replacedReport(t, []string{"INTERVAL=1"}).await(40, "sms_active") })
}

func TestABadVariableIsNamedAtStart(t *testing.T) {
	t.Parallel()
	for variable, message := range map[string]string{"INTERVAL=soon": "interval_seconds", "INTERVAL=-5": "interval_seconds must be between"} {
		validate := exec.Command(inRepo(t, "bin/otelcol-gpuwhy"), "validate", "--config", inRepo(t, "otelcol-config.yaml"))
		validate.Env = environment(t, variable)
		output, err := validate.CombinedOutput()
		require.Error(t, err, variable)
		assert.Contains(t, string(output), message)
	}
}
