package perf

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/kubelettest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

// nodeMark is in the names of the node, its GPUs and its pod. Each copy has four digits in its place.
const nodeMark = "NNNN"

// recordedNode is one push of a real collector, and how fast each of its counters grows.
type recordedNode struct {
	b      *testing.B
	push   pmetric.Metrics
	points map[string]point
	rates  map[string]float64
	at     time.Time
}

type point struct {
	pmetric.NumberDataPoint
	counter bool
}

// pointsIn keys each point by its name and attributes.
func pointsIn(push pmetric.Metrics) map[string]point {
	points := map[string]point{}
	for _, resource := range push.ResourceMetrics().All() {
		for _, scope := range resource.ScopeMetrics().All() {
			for _, metric := range scope.Metrics().All() {
				var list pmetric.NumberDataPointSlice
				isSum := metric.Type() == pmetric.MetricTypeSum
				if isSum {
					list = metric.Sum().DataPoints()
				} else {
					list = metric.Gauge().DataPoints()
				}
				for _, p := range list.All() {
					points[fmt.Sprint(metric.Name(), p.Attributes().AsRaw())] = point{p, isSum && metric.Sum().IsMonotonic()}
				}
			}
		}
	}
	return points
}

func (p point) value() float64 { return p.DoubleValue() + float64(p.IntValue()) }

// settled says that the pod's time is being counted, and that no series from before the pod is left.
func settled(push pmetric.Metrics) (counting bool) {
	for _, p := range pointsIn(push) {
		_, owned := p.Attributes().Get("k8s.pod.name")
		_, hasVerdict := p.Attributes().Get("verdict")
		if p.Flags().NoRecordedValue() || hasVerdict && !owned {
			return false
		}
		counting = counting || hasVerdict && p.counter && p.value() > 0
	}
	return counting
}

// runPushingNode runs the shipped config on eight busy H100s that one pod holds.
func runPushingNode(b *testing.B, endpoint string) *exec.Cmd {
	scenario, pod := standin.Scenario(b, "h100")+"gpus 8\n", kubelettest.Container{Namespace: "ml", Pod: "train-" + nodeMark, Name: "main"}
	for gpu := range 8 {
		pod.Devices = append(pod.Devices, fmt.Sprintf("GPU-0000%s-0000-0000-0000-%012d", nodeMark, gpu))
		scenario += fmt.Sprintf("gpu %d uuid %s\n", gpu, pod.Devices[gpu])
	}
	kubelet := kubelettest.Start(b)
	kubelet.Set(pod)
	node := exec.Command(*collector, "--config", "../deploy/prometheus-push.yaml", "--config", `yaml:{receivers: {nvidia_gpu: {nvml: {kernel_log: ""}}}}`)
	node.Env = append(standin.New(b, scenario).Env(),
		"HOME="+b.TempDir(), "OTLP_ENDPOINT="+endpoint, "NODE_NAME=node-"+nodeMark, "KUBELET_SOCKET="+kubelet.Socket)
	runUntilCleanup(b, node)
	return node
}

func recordNode(b *testing.B) *recordedNode {
	bodies := make(chan []byte, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // one that is cut short fails to unpack
		bodies <- body
	}))
	defer receiver.Close()
	node := runPushingNode(b, receiver.URL)
	defer func() { _ = node.Process.Kill() }()

	var pushes []pmetric.Metrics
	for deadline := time.After(5 * time.Minute); len(pushes) < 2; {
		select {
		case body := <-bodies:
			unpacked, err := gzip.NewReader(bytes.NewReader(body))
			require.NoError(b, err)
			body, err = io.ReadAll(unpacked)
			require.NoError(b, err)
			push, err := new(pmetric.ProtoUnmarshaler).UnmarshalMetrics(body)
			require.NoError(b, err)
			if settled(push) {
				pushes = append(pushes, push)
			}
		case <-deadline:
			b.Fatal("the node's series did not settle")
		}
	}
	n := &recordedNode{b: b, push: pushes[1], points: pointsIn(pushes[1]), rates: map[string]float64{}}
	for key, before := range pointsIn(pushes[0]) {
		if p := n.points[key]; p.counter && p.value() > before.value() {
			n.rates[key] = (p.value() - before.value()) / p.Timestamp().AsTime().Sub(before.Timestamp().AsTime()).Seconds()
		}
	}
	require.NotEmpty(b, n.rates)
	return n
}

// advance gives the push of a later time. Counters have grown, and gauges stay as they were.
func (n *recordedNode) advance(to time.Time) []byte {
	for key, p := range n.points {
		if rate, grows := n.rates[key]; grows && !n.at.IsZero() {
			p.SetDoubleValue(p.value() + rate*to.Sub(n.at).Seconds())
		}
		p.SetTimestamp(pcommon.NewTimestampFromTime(to))
	}
	n.at = to
	push, err := new(pmetric.ProtoMarshaler).MarshalMetrics(n.push)
	require.NoError(n.b, err)
	return push
}

// sendAs sends a push under the names of one node, gzipped as a collector does.
func (n *recordedNode) sendAs(node int, push []byte, endpoint string) {
	var body bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&body, gzip.BestSpeed) // the level is valid, and a buffer cannot fail
	_, _ = packer.Write(bytes.ReplaceAll(push, []byte(nodeMark), fmt.Appendf(nil, "%04d", node)))
	require.NoError(n.b, packer.Close())
	request, err := http.NewRequest(http.MethodPost, endpoint+"/v1/metrics", &body)
	require.NoError(n.b, err)
	request.Header = http.Header{"Content-Type": {"application/x-protobuf"}, "Content-Encoding": {"gzip"}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(n.b, err)
	defer response.Body.Close()
	var said strings.Builder
	_, _ = io.Copy(&said, response.Body)
	require.Equal(n.b, http.StatusOK, response.StatusCode, said.String())
}
