package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/kubelettest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// fleet is the shipped gateway, and collectors that send to it.
type fleet struct {
	t                   *testing.T
	gateway, otlp, proc string
}

type fleetNode struct {
	name    string
	kubelet *kubelettest.Kubelet
	pods    []kubelettest.Container

	driver   *standin.Driver
	scenario string
}

// startFleet also makes a /proc in which process 77 belongs to Slurm job 4711.
func startFleet(t *testing.T) *fleet {
	t.Helper()
	port, otlpPort := freePort(t), freePort(t)
	f := &fleet{t, "localhost:" + port, "localhost:" + otlpPort, t.TempDir()}
	require.NoError(t, os.Mkdir(filepath.Join(f.proc, "77"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(f.proc, "77/cgroup"), []byte("0::/system.slice/slurmstepd.scope/job_4711/step_0\n"), 0o600))
	start(t, []string{"PORT=" + port, "OTLP_GRPC_PORT=" + otlpPort, "OTLP_HTTP_PORT=" + freePort(t)},
		inRepo(t, "bin/otelcol-gpuwhy"), "--config", inRepo(t, "deploy/gateway.yaml")).awaitLog("Everything is ready")
	return f
}

func (f *fleet) collector(name string, variables []string) {
	launch(f.t, variables, fmt.Sprintf(`{receivers: {nvidia_gpu: {host_name: %s, collection_interval: 1s, window: 15s, nvml: {sample_interval: 500ms},
		owners: {kubelet_interval: 200ms, proc_root: %q}, triton: {scrape_interval: 1s}}},
		exporters: {otlp_grpc: {endpoint: %q, tls: {insecure: true}}}, service: {pipelines: {metrics: {exporters: [otlp_grpc]}}}}`, name, f.proc, f.otlp))
}

// node has that many of one card, with faults in the stand-in's format and the pod of each GPU that has one.
func (f *fleet) node(name, card string, gpus int, faults string, pods map[int]string, variables ...string) *fleetNode {
	n := &fleetNode{name: name, kubelet: kubelettest.Start(f.t)}
	scenario := fmt.Sprintf("%sgpus %d\n", card, gpus)
	for gpu := range gpus {
		scenario += fmt.Sprintf("gpu %d uuid GPU-%s-%[1]d\n", gpu, name)
		if pod, ok := pods[gpu]; ok {
			n.pods = append(n.pods, n.pod(pod, gpu))
		}
	}
	n.kubelet.Set(n.pods...)
	n.scenario = scenario + faults + "\n"
	n.driver = standin.New(f.t, n.scenario)
	f.collector(name, slices.Concat(n.driver.Env(), []string{"KUBELET_SOCKET=" + n.kubelet.Socket}, variables))
	return n
}

func (n *fleetNode) suffer(fault string) {
	n.scenario += fault + "\n"
	n.driver.Play(n.scenario)
}

func (n *fleetNode) pod(name string, gpu int) kubelettest.Container {
	return kubelettest.Container{Namespace: "ml", Pod: name, Name: "main", Devices: []string{fmt.Sprintf("GPU-%s-%d", n.name, gpu)}}
}

func plainText(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = io.WriteString(w, text)
	}
}

var ruleDuration = regexp.MustCompile(`\b\d+[smh]\b`)

// startWithRules divides every duration by speed, and changes nothing else.
func startWithRules(t *testing.T, speed, scrapeInterval time.Duration, targets []string) prometheus {
	t.Helper()
	divide := func(text string) string {
		return ruleDuration.ReplaceAllStringFunc(text, func(duration string) string {
			d, err := time.ParseDuration(duration)
			require.NoError(t, err)
			return fmt.Sprint((d / speed).Milliseconds(), "ms")
		})
	}
	paths, err := filepath.Glob(filepath.Join(inRepo(t, "deploy/prometheus"), "*.rules.yaml"))
	require.NoError(t, err)
	for i, path := range paths {
		rules, err := os.ReadFile(path)
		require.NoError(t, err)
		if speed > 1 {
			paths[i] = testtools.WriteFile(t, filepath.Base(path), divide(string(rules)))
		}
	}
	p := prometheus{"localhost:" + freePort(t)}
	config := testtools.WriteFile(t, "prometheus.yml", fmt.Sprintf(
		`{global: {scrape_interval: %s}, rule_files: ["%s"], scrape_configs: [{job_name: gpuwhy, honor_labels: true, static_configs: [{targets: ["%s"]}]}]}`,
		divide(scrapeInterval.String()), strings.Join(paths, `", "`), strings.Join(targets, `", "`)))
	start(t, nil, testtools.Program(t, "prometheus"), "--config.file", config, "--web.listen-address", p.address, "--storage.tsdb.path", t.TempDir())
	return p
}

func (p prometheus) ask(t require.TestingT, path string, data any) {
	text, err := get("http://" + p.address + "/api/v1/" + path)
	require.NoError(t, err)
	answer := struct {
		Error string
		Data  any
	}{Data: data}
	require.NoError(t, json.Unmarshal([]byte(text), &answer), text)
	require.Empty(t, answer.Error, path)
}

type loadedRule struct{ Name, Query, State, LastError string }

func (p prometheus) rules(t require.TestingT) (rules []loadedRule) {
	var data struct {
		Groups []struct{ Rules []loadedRule }
	}
	p.ask(t, "rules", &data)
	for _, group := range data.Groups {
		rules = append(rules, group.Rules...)
	}
	require.NotEmpty(t, rules)
	return rules
}

func (p prometheus) number(t require.TestingT, promQL string) float64 {
	var data struct{ Result []struct{ Value [2]any } }
	p.ask(t, "query?query="+url.QueryEscape(promQL), &data)
	require.Len(t, data.Result, 1, promQL)
	value, err := strconv.ParseFloat(fmt.Sprint(data.Result[0].Value[1]), 64)
	require.NoError(t, err)
	return value
}

func (p prometheus) labelValues(t require.TestingT, promQL, label string) (values []string) {
	for _, series := range p.query(t, promQL) {
		values = append(values, series[label])
	}
	slices.Sort(values)
	return slices.Compact(values)
}

type grafanaVariable struct {
	Name, Type, Query, AllValue string
}

type grafanaDashboard struct {
	Templating struct{ List []grafanaVariable }
	Panels     []struct {
		Title, Type string
		Datasource  struct{ UID string }
		Targets     []struct{ Expr, LegendFormat string }
	}
}

var (
	labelValuesQuery = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	legendLabel      = regexp.MustCompile(`\{\{\w+`)
)

// choices gives the replacements for each way in which a viewer can set the variables that take one value.
func choices(t require.TestingT, p prometheus, variables []grafanaVariable, chosen []string) (all [][]string) {
	if len(variables) == 0 {
		return [][]string{chosen}
	}
	v, values := variables[0], []string{""}
	if v.Type == "query" {
		parts := labelValuesQuery.FindStringSubmatch(strings.NewReplacer(chosen...).Replace(v.Query))
		require.NotNil(t, parts, v.Query)
		if values = p.labelValues(t, parts[1], parts[2]); v.AllValue != "" && len(values) > 0 {
			values = []string{v.AllValue}
		}
	}
	for _, value := range values {
		all = append(all, choices(t, p, variables[1:], slices.Concat(chosen, []string{"$" + v.Name, value}))...)
	}
	return all
}

// checkDashboard wants a number from each query, for at least one choice, and from none an error or two series of one name.
func checkDashboard(t *testing.T, p prometheus, name string) {
	t.Helper()
	text, err := os.ReadFile(inRepo(t, "deploy/dashboards/"+name+".json"))
	require.NoError(t, err)
	var d grafanaDashboard
	require.NoError(t, json.Unmarshal(text, &d))
	require.NotEmpty(t, d.Panels)
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		all := choices(t, p, d.Templating.List, []string{"$__range", "7d", "$__interval", "1m", "$__rate_interval", "1m"})
		require.NotEmpty(t, all, "a variable of %s has no values", name)
		for _, panel := range d.Panels {
			if panel.Type == "row" {
				continue
			}
			assert.Equal(t, "${datasource}", panel.Datasource.UID, panel.Title)
			assert.NotEmpty(t, panel.Targets, panel.Title)
			for _, target := range panel.Targets {
				found := 0.0
				for _, chosen := range all {
					expr := strings.NewReplacer(chosen...).Replace(target.Expr)
					found += p.number(t, "count(("+expr+") > -Inf) or vector(0)")
					if target.LegendFormat != "" {
						labels := strings.Join(legendLabel.FindAllString(target.LegendFormat, -1), ",")
						assert.Empty(t, p.query(t, fmt.Sprintf("count by (%s) (%s) > 1", strings.ReplaceAll(labels, "{{", ""), expr)),
							"%s, %s: series with one name", name, panel.Title)
					}
				}
				assert.Positive(t, found, "%s, %s: %s", name, panel.Title, target.Expr)
			}
		}
	}, patience, 2*time.Second)
}
