package e2e

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// runsOn applies the values' node affinity as the scheduler does.
func (r release) runsOn(labels map[string]string) bool {
	refuses := func(item any) bool {
		expression := item.(map[string]any)
		value, has := labels[expression["key"].(string)]
		values, _ := expression["values"].([]any)
		listed := has && slices.Contains(values, any(value))
		return !map[any]bool{"In": listed, "NotIn": !listed, "Exists": has}[expression["operator"]]
	}
	return slices.ContainsFunc(r.list("affinity::nodeAffinity::requiredDuringSchedulingIgnoredDuringExecution::nodeSelectorTerms"),
		func(term any) bool {
			return !slices.ContainsFunc(term.(map[string]any)["matchExpressions"].([]any), refuses)
		})
}

func TestThePodLeavesWhileAnyGPUOperatorPausesItsClients(t *testing.T) {
	t.Parallel()
	const client, exporter = "nvidia.com/gpu.deploy.client", "nvidia.com/gpu.deploy.dcgm-exporter"
	values := shippedValues(t, "values.yaml")
	assert.False(t, values.runsOn(nil), "a node with no GPU")
	for _, present := range []string{"nvidia.com/gpu", "feature.node.kubernetes.io/pci-10de", "feature.node.kubernetes.io/pci-0300_10de", "feature.node.kubernetes.io/pci-0302_10de"} {
		for _, c := range []struct {
			labels map[string]string
			runs   bool
		}{
			{map[string]string{}, true},
			{map[string]string{exporter: "true"}, true},
			{map[string]string{exporter: "false", client: "true"}, true},
			{map[string]string{exporter: "paused-for-driver-upgrade"}, false},
			{map[string]string{exporter: "paused-for-mig-change"}, false},
			{map[string]string{exporter: "paused-for-mig-change_paused-for-driver-upgrade"}, false},
			{map[string]string{exporter: "false", client: "paused-for-driver-upgrade"}, false},
		} {
			c.labels[present+".present"] = "true"
			assert.Equal(t, c.runs, values.runsOn(c.labels), c.labels)
		}
	}
}

func TestGKEKeepsTheVolumesOfEveryOverlay(t *testing.T) {
	t.Parallel()
	files := completed(append([]string{"values.yaml"}, overlays(t)...)...)
	elsewhere, gke := shippedValues(t, files...), shippedValues(t, append(files, "gke.yaml")...)
	for _, key := range []string{"extraVolumes", "extraVolumeMounts"} {
		assert.Subset(t, gke.list(key), elsewhere.list(key), key)
	}
	assert.Empty(t, gke.Get("runtimeClassName"))
	assert.True(t, gke.runsOn(map[string]string{"cloud.google.com/gke-accelerator": "nvidia-l4"}))
	assert.False(t, gke.runsOn(nil))
}

type manifest struct {
	Metadata struct {
		Name   string
		Labels map[string]string
	}
	Spec any
	Data map[string]string
}

// extraManifests does what the chart does: it writes each item as YAML, and runs that as a template.
func extraManifests(t *testing.T, values release, podMonitorLabels map[string]string) map[string]manifest {
	toYAML := func(value any) string {
		var text strings.Builder
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		require.NoError(t, encoder.Encode(value))
		return strings.TrimSuffix(text.String(), "\n")
	}
	functions := template.FuncMap{
		"toYaml":  toYAML,
		"include": func(string, any) string { return "gpuwhy" },
		"nindent": func(n int, text string) string {
			return strings.ReplaceAll("\n"+text, "\n", "\n"+strings.Repeat(" ", n))
		},
	}
	manifests := map[string]manifest{}
	for _, item := range values.list("extraManifests") {
		parsed, err := template.New("").Funcs(functions).Parse(toYAML(item) + "\n")
		require.NoError(t, err)
		var text strings.Builder
		require.NoError(t, parsed.Execute(&text, map[string]any{"Values": map[string]any{"podMonitor": map[string]any{"extraLabels": podMonitorLabels}}}))
		var m manifest
		require.NoError(t, yaml.Unmarshal([]byte(text.String()), &m))
		manifests[m.Metadata.Name] = m
	}
	return manifests
}

func TestTheRulesAndDashboardsComeThroughTheChartUnchanged(t *testing.T) {
	t.Parallel()
	selectedBy := map[string]string{"release": "monitoring", "team": "platform"}
	manifests := extraManifests(t, shippedValues(t, "overlays/rules-and-dashboards.yaml"), selectedBy)
	var names []string
	for _, file := range filesLike(t, "deploy/prometheus/*.rules.yaml") {
		name := "gpuwhy-" + strings.TrimSuffix(filepath.Base(file), ".rules.yaml")
		var rules any
		require.NoError(t, yaml.Unmarshal([]byte(textOf(t, inRepo(t, file))), &rules))
		assert.Equal(t, rules, manifests[name].Spec, "%s: run make generate", file)
		assert.Subset(t, manifests[name].Metadata.Labels, selectedBy)
		names = append(names, name)
	}
	for _, file := range filesLike(t, "deploy/dashboards/*.json") {
		name := "gpuwhy-dashboard-" + strings.TrimSuffix(filepath.Base(file), ".json")
		var want, got any
		require.NoError(t, json.Unmarshal([]byte(textOf(t, inRepo(t, file))), &want))
		require.NoError(t, json.Unmarshal([]byte(manifests[name].Data["gpuwhy-"+filepath.Base(file)]), &got), name)
		assert.True(t, assert.ObjectsAreEqual(want, got), "%s: run make generate", file)
		names = append(names, name)
	}
	assert.ElementsMatch(t, names, slices.Collect(maps.Keys(manifests)))
}
