package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

func TestEventsSinceTheLastScrapeAreSentAtShutdown(t *testing.T) {
	t.Parallel()
	driver := standin.New(t, standin.Scenario(t, "h100")+"xid 48\n")
	c := startCollector(t, driver.Env(), "{receivers: {nvidia_gpu: {initial_delay: 1h}}, exporters: {debug: {verbosity: detailed}}, "+
		"service: {pipelines: {logs: {receivers: [nvidia_gpu], exporters: [debug]}}}}")
	// The second of these lines comes from a later round than the XID, which is published by then.
	for _, line := range []struct{ fault, said string }{{"fail nvmlDeviceGetPowerUsage GPU_IS_LOST\n", "A GPU cannot be read"}, {"", "A GPU can be read again"}} {
		driver.Play(standin.Scenario(t, "h100") + "xid 48\n" + line.fault)
		c.awaitLog(line.said)
	}

	assert.NotContains(t, c.log(), "gpuwhy.xid")
	assert.Zero(t, c.stop())
	assert.Contains(t, c.log(), "gpuwhy.xid")
}
