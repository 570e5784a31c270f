package perf

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

var fleetSize = flag.Int("nodes", 400, "the nodes of eight GPUs that push to Prometheus; a gateway gets a quarter of them")

const (
	pushEvery = 15 * time.Second
	// Most rules read up to ten minutes of what the nodes sent.
	pushedHistory = 10 * time.Minute
	// Groups of rules read each other's results, and run once a minute.
	rulesWarmUp = 2 * time.Minute
)

// BenchmarkManyNodes replays one real collector's push under the names of many nodes. It runs once, whatever -benchtime says.
func BenchmarkManyNodes(b *testing.B) {
	prometheus := testtools.Program(b, "prometheus3")
	node := recordNode(b)
	show(b, "pushed", pushToPrometheus(b, prometheus, node, *fleetSize))
	show(b, "gateway", scrapeAGateway(b, node, *fleetSize/4))
}

func pushToPrometheus(b *testing.B, program string, node *recordedNode, nodes int) map[string]float64 {
	address, config := freeAddress(b).String(), testtools.WriteFile(b, "prometheus.yml", "{}")
	process := exec.Command(program, "--config.file", config, "--web.listen-address", address, "--storage.tsdb.path", b.TempDir(), "--web.enable-otlp-receiver")
	runUntilCleanup(b, process)
	s, api := &server{b: b, pid: process.Process.Pid, url: "http://" + address + "/-/ready"}, "http://"+address+"/api/v1/"
	require.Eventually(b, func() bool { return s.fetch() == nil && s.page == "Prometheus Server is Ready.\n" }, time.Minute, 100*time.Millisecond)

	// The past goes in as fast as it is taken. The present is spread over the interval, as real nodes are.
	at := time.Now().Add(-pushedHistory)
	round := func() {
		push := node.advance(at)
		for i := range nodes {
			time.Sleep(time.Until(at.Add(pushEvery * time.Duration(i) / time.Duration(nodes))))
			node.sendAs(i, push, api+"otlp")
		}
		at = at.Add(pushEvery)
	}
	// coresOver is the CPU that Prometheus spends on the pushes of that long, as a share of it.
	coresOver := func(length time.Duration) float64 {
		before := cpu(b, s.pid)
		for range length / pushEvery {
			round()
		}
		return float64(cpu(b, s.pid)-before) / float64(length)
	}
	ingest := coresOver(pushedHistory)
	for time.Since(at) > pushEvery {
		round()
	}
	require.NoError(b, os.WriteFile(config, fmt.Appendf(nil, "rule_files: [%q]", rulesEachMinute(b)), 0o600))
	require.NoError(b, process.Process.Signal(syscall.SIGHUP))
	coresOver(rulesWarmUp)
	all := coresOver(time.Minute)
	peak, _ := s.memory()

	slowest, total := ruleTimes(b, api)
	require.InDelta(b, nodes, count(b, api, `group by (instance) ({__name__=~".+:.+", workload=~"Pod/.+", instance!=""})`), 0, "the rules see every node")
	each := func(value float64) float64 { return value / float64(nodes) }
	return map[string]float64{
		"nodes": float64(nodes), "cores": all, "ingest-cores": ingest, "peak-MiB": peak,
		"millicores/node": each(1000 * all), "MiB/node": each(peak),
		"series/node": each(count(b, api, `{job="gpuwhy", __name__!~".+:.+"}`)), "rule-series/node": each(count(b, api, `{__name__=~".+:.+"}`)),
		"slowest-group-s": slowest, "all-groups-s": total,
	}
}

// rulesEachMinute copies the rules, with the groups of ten minutes run each minute, so that all are timed.
func rulesEachMinute(b *testing.B) (pattern string) {
	paths, err := filepath.Glob("../deploy/prometheus/*.rules.yaml")
	require.NoError(b, err)
	folder := b.TempDir()
	for _, path := range paths {
		rules, err := os.ReadFile(path)
		require.NoError(b, err)
		rules = bytes.ReplaceAll(rules, []byte("interval: 10m"), []byte("interval: 1m"))
		require.NoError(b, os.WriteFile(filepath.Join(folder, filepath.Base(path)), rules, 0o600))
	}
	return filepath.Join(folder, "*")
}

func ask(b *testing.B, url string, data any) {
	response, err := http.Get(url)
	require.NoError(b, err)
	defer response.Body.Close()
	require.Equal(b, http.StatusOK, response.StatusCode, url)
	require.NoError(b, json.NewDecoder(response.Body).Decode(&struct{ Data any }{data}))
}

func count(b *testing.B, api, series string) float64 {
	var data struct{ Result []struct{ Value [2]any } }
	ask(b, api+"query?query="+url.QueryEscape("count("+series+")"), &data)
	require.Len(b, data.Result, 1, series)
	value, err := strconv.ParseFloat(fmt.Sprint(data.Result[0].Value[1]), 64)
	require.NoError(b, err)
	return value
}

// ruleTimes gives the seconds of the latest run of the groups.
func ruleTimes(b *testing.B, api string) (slowest, total float64) {
	var data struct {
		Groups []struct {
			EvaluationTime float64
			Rules          []struct{ Name, Health, LastError string }
		}
	}
	ask(b, api+"rules", &data)
	for _, group := range data.Groups {
		for _, rule := range group.Rules {
			require.Equal(b, "ok", rule.Health, "%s: %s", rule.Name, rule.LastError)
		}
		slowest, total = max(slowest, group.EvaluationTime), total+group.EvaluationTime
	}
	return slowest, total
}

func scrapeAGateway(b *testing.B, node *recordedNode, nodes int) map[string]float64 {
	otlp := freeAddress(b)
	s := startServer(b, "", func(port string) *exec.Cmd {
		command := exec.Command(*collector, "--config", "../deploy/gateway.yaml")
		command.Env = []string{"LISTEN_ADDRESS=127.0.0.1", "PORT=" + port, "OTLP_GRPC_PORT=0", fmt.Sprint("OTLP_HTTP_PORT=", otlp.Port)}
		return command
	})
	receiver := &server{url: "http://" + otlp.String()}
	require.Eventually(b, func() bool { return receiver.fetch() == nil }, time.Minute, 100*time.Millisecond)
	const rounds = 3
	var scraping time.Duration
	for range rounds {
		push := node.advance(node.at.Add(pushEvery))
		for i := range nodes {
			node.sendAs(i, push, receiver.url)
		}
		before := cpu(b, s.pid)
		s.scrape()
		scraping += cpu(b, s.pid) - before
	}
	require.Equal(b, 8*nodes, s.series("gpuwhy_health_score{"))
	peak, _ := s.memory()
	return map[string]float64{
		"nodes": float64(nodes), "MiB/node": peak / float64(nodes),
		"scrape-ms/node": 1000 * s.scrapes[rounds-1].Seconds() / float64(nodes), "scrape-cpu-ms/node": 1000 * scraping.Seconds() / rounds / float64(nodes),
	}
}
