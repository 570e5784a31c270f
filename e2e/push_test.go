package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/kubelettest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

const pushedGPU = "GPU-00000000-0000-0000-0000-000000000007"

// prometheus3 takes OTLP. It keeps its address and its samples from one start to the next.
type prometheus3 struct {
	prometheus
	*process
	args []string
}

func startPrometheus3(t *testing.T, config string) *prometheus3 {
	t.Helper()
	p := &prometheus3{prometheus: prometheus{"localhost:" + freePort(t)}}
	p.args = []string{"--config.file", testtools.WriteFile(t, "prometheus.yml", config), "--web.listen-address", p.address,
		"--storage.tsdb.path", t.TempDir(), "--web.enable-otlp-receiver"}
	p.begin(t)
	return p
}

func (p *prometheus3) begin(t *testing.T) {
	p.process = start(t, nil, testtools.Program(t, "prometheus3"), p.args...)
	p.awaitLog("Server is ready")
}

func (p *prometheus3) endpoint() string { return "http://" + p.address + "/api/v1/otlp" }

func (p *prometheus3) awaitOne(promQL string) {
	p.tb.Helper()
	// A rule's first run can be a minute away, and another may need its result.
	require.EventuallyWithT(p.tb, func(t *assert.CollectT) { assert.Len(t, p.query(t, promQL), 1, promQL) }, 2*patience, poll)
}

// pusher is a node that pushes, and serves the same collections to a scrape.
type pusher struct {
	*collector
	kubelet *kubelettest.Kubelet
}

// startPusher runs the plain config or the Helm overlay.
func startPusher(t *testing.T, kind, endpoint, servers string) pusher {
	kubelet, address := kubelettest.Start(t), "localhost:"+freePort(t)
	driver := standin.New(t, standin.Scenario(t, "h100")+"uuid "+pushedGPU+"\nxid 13\n").Env()
	alsoServe := fmt.Sprintf(`{receivers: {nvidia_gpu: {collection_interval: 1s, owners: {kubelet_interval: 200ms}}},
		exporters: {prometheus: {endpoint: %q, translation_strategy: UnderscoreEscapingWithSuffixes, without_scope_info: true}},
		service: {pipelines: {metrics/served: {receivers: [nvidia_gpu], exporters: [prometheus]}}}}`, address)
	if kind == "plain" {
		variables := append(driver, "OTLP_ENDPOINT="+endpoint, "NODE_NAME="+nodeName, "KUBELET_SOCKET="+kubelet.Socket, "SERVERS="+servers)
		p := start(t, variables, inRepo(t, "bin/otelcol-gpuwhy"),
			"--config", inRepo(t, "deploy/prometheus-push.yaml"), "--config", "yaml:"+quick, "--config", "yaml:"+alsoServe)
		return pusher{&collector{p, address}, kubelet}
	}
	cluster := newCluster(t)
	cluster.kubelet = kubelet.Socket
	values := cluster.values("values.yaml", "overlays/owners.yaml", pushOverlay)
	assert.Equal(t, false, values.Get("podMonitor::enabled"), "a scrape would give every series twice")
	p := values.run(driver, alsoServe,
		fmt.Sprintf(`{receivers: {nvidia_gpu: {servers: {endpoints: %q}}}, exporters: {otlp_http: {endpoint: %q}}}`, servers, endpoint))
	p.awaitProbe(http.StatusOK)
	return pusher{&collector{p.process, address}, kubelet}
}

// schedule gives the GPU to a pod, and waits until the collector says so.
func (p pusher) schedule(pod string) {
	p.kubelet.Set(kubelettest.Container{Namespace: "ml", Pod: pod, Name: "main", Devices: []string{pushedGPU}})
	p.await(1, "gpuwhy_gpu_info", "k8s_pod_name="+pod)
}

func eachWayToPush(t *testing.T, test func(t *testing.T, kind string)) {
	t.Parallel()
	testtools.Program(t, "prometheus3")
	for _, kind := range []string{"plain", "helm"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func TestPushedSeriesAreThoseOfAScrapeAndFeedTheRules(t *testing.T) {
	eachWayToPush(t, func(t *testing.T, kind string) {
		pushed := startPrometheus3(t, fmt.Sprintf(`{rule_files: ["%s/*.rules.yaml"]}`, inRepo(t, "deploy/prometheus")))
		triton := serve(t, func(scrape int) string { return tritontest.Model{Name: "m", Queue: 40, Infer: 10}.After(100 * scrape) })
		node := startPusher(t, kind, pushed.endpoint(), triton+","+serve(t, busyVLLM))
		scraped := startPrometheus3(t, fmt.Sprintf(
			`{global: {scrape_interval: 1s}, scrape_configs: [{job_name: other, honor_labels: true, static_configs: [{targets: [%q]}]}]}`, node.address))
		node.schedule("train-0")
		scraped.awaitOne(`gpuwhy_bottleneck{job="gpuwhy", instance="node-7", k8s_pod_name="train-0", verdict="compute_bound"} == 1`)
		scraped.awaitOne(`count(gpuwhy_model_bottleneck == 1) == 2`)

		const ofTheNode = `{instance="node-7", __name__!~".+:.+|ALERTS.*"}`
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.ElementsMatch(t, scraped.query(t, ofTheNode), pushed.query(t, ofTheNode))
		}, patience, time.Second)
		pushed.awaitOne(`count({__name__=~".+:.+", instance="node-7", workload="Pod/train-0"})`)
		assert.NotContains(t, node.log(), "Exporting failed")
	})
}

func TestAPodThatCameAndWentInAnOutageIsPushedAndEnded(t *testing.T) {
	eachWayToPush(t, func(t *testing.T, kind string) {
		store := startPrometheus3(t, "{}") // which takes no sample out of order
		node := startPusher(t, kind, store.endpoint(), "")
		node.schedule("before")
		store.awaitOne(`gpuwhy_gpu_info{k8s_pod_name="before"}`)

		store.stop()
		node.awaitLog("Will retry")
		for _, pod := range []string{"during-1", "during-2", "after"} {
			node.schedule(pod)
		}
		store.begin(t)

		store.awaitOne(`gpuwhy_gpu_info{k8s_pod_name="after"}`)
		assert.Len(t, store.query(t, `last_over_time(gpuwhy_gpu_info{k8s_pod_name=~"during-."}[1h])`), 2)
		assert.Empty(t, store.query(t, `gpuwhy_gpu_info{k8s_pod_name!="after"}`), "these should have ended")
		assert.NotContains(t, node.log(), "Dropping data")
	})
}
