package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

const (
	restartAdvice = "Restart the collector"
	// NVSonar's names have a count of NVML's failures, which serves as the collector's own clock.
	countFailures = "{receivers: {nvidia_gpu: {names: [gpuwhy, nvsonar]}}}"
	// So many failures take well over the window of 3 s and the second to notice.
	retriesToOutlast, pollsToOutlast = 4, 35
)

// staysAlive checks the probe after a fault has lasted long enough to fail it.
func (p *pod) staysAlive(failures float64) {
	p.tb.Helper()
	p.until(func(t *assert.CollectT, s scrape) {
		assert.GreaterOrEqual(t, s.sum("nvsonar_exporter_scrape_errors_total"), failures)
	})
	p.awaitProbe(http.StatusOK)
	assert.NotContains(p.tb, p.log(), restartAdvice)
}

func TestTheProbeFailsOnWhatARestartCuresAndOnlyOnce(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]string{"driver upgraded": "LIB_RM_VERSION_MISMATCH", "access lost": "UNKNOWN"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			healthy := standin.Scenario(t, "t4") + "gpus 2\n"
			driver, chart := standin.New(t, healthy), newCluster(t).values("values.yaml")
			p := chart.run(driver.Env())
			p.await(1, "gpuwhy_source_up", "source=nvml")
			p.awaitProbe(http.StatusOK)

			driver.Play(healthy + "fail * " + fault)
			p.awaitProbe(http.StatusInternalServerError)
			assert.Contains(t, p.log(), restartAdvice)
			require.Zero(t, p.stop())

			p = chart.run(driver.Env(), countFailures)
			p.await(0, "gpuwhy_source_up", "source=nvml")
			p.staysAlive(retriesToOutlast)
		})
	}
}

func TestTheProbePassesOnWhatARestartCannotCure(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault    string
		failures float64
	}{
		"driver unloaded": {"fail * DRIVER_NOT_LOADED", retriesToOutlast},
		"GPU lost":        {"gpu 0 fail * GPU_IS_LOST", pollsToOutlast},
		"call stuck":      {"gpu 0 hang nvmlDeviceGetPowerUsage", pollsToOutlast},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			driver := standin.New(t, standin.Scenario(t, "t4"))
			p := newCluster(t).values("values.yaml").run(driver.Env(), countFailures)
			p.await(1, "gpuwhy_source_up", "source=nvml")
			driver.Play(standin.Scenario(t, "t4") + c.fault)
			p.staysAlive(c.failures)
		})
	}
	t.Run("no driver, Triton, kubelet or gateway", func(t *testing.T) {
		t.Parallel()
		triton := "{receivers: {nvidia_gpu: {triton: {endpoints: ['http://localhost:" + freePort(t) + "/metrics']}}}}"
		p := newCluster(t).values("values.yaml", "overlays/owners.yaml", "overlays/otlp.yaml").run(nil, countFailures, triton,
			"{service: {pipelines: {metrics: {exporters: [prometheus, otlp_grpc]}}}}")
		p.await(0, "gpuwhy_source_up", "source=triton")
		p.await(0, "gpuwhy_source_up", "source=kubelet")
		p.staysAlive(retriesToOutlast)
	})
}
