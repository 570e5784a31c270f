package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/kubelettest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/version"
)

const (
	nodeName    = "node-7"
	pushOverlay = "overlays/prometheus-push.yaml"
)

// cluster moves what the values name onto loopback and into the test's folders. It
// rewrites their text, so ports and paths that disagree there still do.
type cluster struct {
	tb            testing.TB
	otlp, kubelet string
}

func newCluster(tb testing.TB) *cluster {
	return &cluster{tb, freePort(tb), filepath.Join(tb.TempDir(), "kubelet.sock")}
}

// release is values files, merged as Helm does it: maps by key, lists whole.
type release struct {
	*confmap.Conf
	tb testing.TB
}

func helmValues(tb testing.TB, replacer *strings.Replacer, files ...string) release {
	tb.Helper()
	merged := confmap.New()
	for _, file := range files {
		text, err := os.ReadFile(inRepo(tb, "deploy/helm/"+file))
		require.NoError(tb, err)
		parsed, err := confmap.NewRetrievedFromYAML([]byte(replacer.Replace(string(text))))
		require.NoError(tb, err)
		values, err := parsed.AsConf()
		require.NoError(tb, err)
		require.NoError(tb, merged.Merge(values))
	}
	return release{merged, tb}
}

func shippedValues(tb testing.TB, files ...string) release {
	return helmValues(tb, strings.NewReplacer(), files...)
}

func (c *cluster) values(files ...string) release {
	return helmValues(c.tb, strings.NewReplacer("9401", freePort(c.tb), "13133", freePort(c.tb),
		"gpuwhy-gateway:4317", "127.0.0.1:"+c.otlp, "4317", c.otlp, "/var/lib/kubelet/pod-resources/kubelet.sock", c.kubelet), files...)
}

// overlays leaves out the one that excludes otlp.yaml. push_test.go runs it.
func overlays(tb testing.TB) (files []string) {
	entries, err := os.ReadDir(inRepo(tb, "deploy/helm/overlays"))
	require.NoError(tb, err)
	for _, entry := range entries {
		if file := "overlays/" + entry.Name(); file != pushOverlay {
			files = append(files, file)
		}
	}
	return files
}

// completed adds the file that two overlays with volumes need.
func completed(files ...string) []string {
	if slices.Contains(files, "overlays/owners.yaml") && slices.Contains(files, "overlays/host.yaml") {
		return append(files, "owners-and-host.yaml")
	}
	return files
}

func (r release) list(key string) []any {
	items, _ := r.Get(key).([]any)
	return items
}

// command returns the arguments and the variables that the chart gives the container.
func (r release) command() (args, variables []string) {
	config, err := json.Marshal(r.Get("alternateConfig"))
	require.NoError(r.tb, err)
	args = []string{"--config=" + testtools.WriteFile(r.tb, "relay.yaml", string(config))}
	for _, arg := range r.list("command::extraArgs") {
		args = append(args, arg.(string))
	}
	return args, []string{"MY_POD_IP=127.0.0.1", "OTEL_K8S_NODE_NAME=" + nodeName}
}

type pod struct {
	*collector
	values release
}

func (r release) run(variables []string, configs ...string) *pod {
	args, fromChart := r.command()
	if r.IsSet("alternateConfig::receivers::nvidia_gpu") {
		configs = append([]string{quick}, configs...)
	}
	for _, config := range configs {
		args = append(args, "--config=yaml:"+config)
	}
	p := start(r.tb, append(fromChart, variables...), inRepo(r.tb, "bin/otelcol-gpuwhy"), args...)
	return &pod{&collector{p, fmt.Sprint("127.0.0.1:", r.Get("ports::prometheus::containerPort"))}, r}
}

// awaitProbe waits for that answer to both of the kubelet's probes.
func (p *pod) awaitProbe(status int) {
	p.tb.Helper()
	for _, probe := range []string{"livenessProbe", "readinessProbe"} {
		url := fmt.Sprintf("http://127.0.0.1:%v%v", p.values.Get(probe+"::httpGet::port"), p.values.Get(probe+"::httpGet::path"))
		require.EventuallyWithT(p.tb, func(t *assert.CollectT) {
			response, err := http.Get(url)
			require.NoError(t, err)
			defer response.Body.Close()
			assert.Equal(t, status, response.StatusCode)
		}, patience, poll)
	}
}

func TestEachOverlayAndAllTogetherValidateAndServeTheNodesGPUs(t *testing.T) {
	t.Parallel()
	const uuid = "GPU-00000000-0000-0000-0000-000000000007"
	choices := map[string][]string{"none": nil, "all": overlays(t), "gke": {"overlays/owners.yaml", "gke.yaml"}}
	for _, overlay := range overlays(t) {
		choices[filepath.Base(overlay)] = []string{overlay}
	}
	for name, chosen := range choices {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := completed(append([]string{"values.yaml"}, chosen...)...)
			args, variables := shippedValues(t, files...).command()
			validate := exec.Command(inRepo(t, "bin/otelcol-gpuwhy"), append([]string{"validate"}, args...)...)
			validate.Env = environment(t, variables...)
			said, err := validate.CombinedOutput()
			require.NoError(t, err, "%s", said)

			cluster, kubelet := newCluster(t), kubelettest.Start(t)
			cluster.kubelet = kubelet.Socket
			kubelet.Set(kubelettest.Container{Namespace: "ml", Pod: "train-0", Name: "main", Devices: []string{uuid}})
			values := cluster.values(files...)
			pushes := values.IsSet("alternateConfig::exporters::otlp_grpc")
			var scraped *pod
			if pushes {
				scraped = cluster.values("gateway-values.yaml").run(nil)
				scraped.awaitProbe(http.StatusOK)
			}
			agent := values.run(standin.New(t, standin.Scenario(t, "h100")+"uuid "+uuid).Env())
			agent.awaitProbe(http.StatusOK)
			if !pushes {
				scraped = agent
			}

			owner := ""
			if values.IsSet("alternateConfig::receivers::nvidia_gpu::owners") {
				owner = "train-0"
			}
			scraped.await(1, "gpuwhy_bottleneck", "verdict=compute_bound", "hw_id="+uuid, "job=gpuwhy", "instance="+nodeName, "k8s_pod_name="+owner)
			assert.Equal(t, !pushes, values.Get("podMonitor::enabled"))
			endpoint := scraped.values.list("podMonitor::metricsEndpoints")[0]
			assert.Subset(t, endpoint, map[string]any{"port": "prometheus", "honorLabels": true})
			if pushes {
				scraped.awaitLog("verdict=compute_bound")
			}
		})
	}
}

func TestOverlaysCombineInAnyOrderAndLoseNothing(t *testing.T) {
	t.Parallel()
	base, files := shippedValues(t, "values.yaml"), overlays(t)
	for i, file := range files {
		overlay := shippedValues(t, file)
		for _, other := range files[:i] {
			assert.Equal(t, shippedValues(t, completed(file, other)...).ToStringMap(), shippedValues(t, completed(other, file)...).ToStringMap(), "%s and %s", file, other)
		}
		for _, key := range []string{"extraVolumes", "extraVolumeMounts", "tolerations", "command::extraArgs"} {
			if overlay.IsSet(key) {
				assert.Subset(t, overlay.list(key), base.list(key), "%s of %s", key, file)
				assert.Subset(t, shippedValues(t, completed(files...)...).list(key), overlay.list(key), "%s of %s among all", key, file)
			}
		}
		assert.Contains(t, shippedValues(t, "values.yaml", file).list("extraEnvs"), map[string]any{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}, file)
	}
}

func TestTheHostOverlayOnlyLetsThePodLook(t *testing.T) {
	t.Parallel()
	values := shippedValues(t, "values.yaml", "overlays/host.yaml")
	assert.Equal(t, true, values.Get("hostPID"))
	assert.Equal(t, shippedValues(t, "values.yaml").Get("securityContext"), values.Get("securityContext"))
	assert.Contains(t, values.list("extraVolumeMounts"),
		map[string]any{"name": "sys", "mountPath": values.Get("alternateConfig::receivers::nvidia_gpu::host::sys_root"), "readOnly": true})
}

func TestTheValuesNameThisRelease(t *testing.T) {
	t.Parallel()
	for file, suffix := range map[string]string{"values.yaml": "-slim", "gateway-values.yaml": "-slim", "overlays/nsys.yaml": ""} {
		assert.Equal(t, version.Number+suffix, shippedValues(t, file).Get("image::tag"), file)
		assert.Contains(t, textOf(t, inRepo(t, "docs/install.md")), "docker push registry.example/gpuwhy:"+version.Number+suffix+"\n")
	}
}

func TestThePlainGatewayTellsNodesApart(t *testing.T) {
	t.Parallel()
	port, grpcPort, httpPort := freePort(t), freePort(t), freePort(t)
	gateway := &collector{start(t, []string{"PORT=" + port, "OTLP_GRPC_PORT=" + grpcPort, "OTLP_HTTP_PORT=" + httpPort},
		inRepo(t, "bin/otelcol-gpuwhy"), "--config", inRepo(t, "deploy/gateway.yaml")), "localhost:" + port}
	gateway.awaitLog("Everything is ready")
	for exporter, endpoint := range map[string]string{"otlp_grpc": "localhost:" + grpcPort, "otlp_http": "http://localhost:" + httpPort} {
		startCollector(t, standin.New(t, standin.Scenario(t, "t4")).Env(), fmt.Sprintf(`{receivers: {nvidia_gpu: {host_name: %[1]s}},
			exporters: {%[1]s: {endpoint: "%[2]s", tls: {insecure: true}}},
			service: {pipelines: {metrics: {exporters: [%[1]s]}, logs: {receivers: [nvidia_gpu], exporters: [%[1]s]}}}}`, exporter, endpoint))
		gateway.await(1, "gpuwhy_source_up", "source=nvml", "job=gpuwhy", "instance="+exporter)
		gateway.awaitLog("host.name=" + exporter)
	}
}
