package inference

import (
	"cmp"
	"math"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// originLabels are added by Prometheus or Ray, whose one answer can hold the series of many servers.
var originLabels = []string{"pod", "instance", "ReplicaId"}

// originOf is empty for a server's own answer.
func originOf(series *dto.Metric) string {
	origin := ""
	for _, name := range originLabels {
		origin = joinNames(origin, label(series, name))
	}
	return origin
}

func joinNames(outer, inner string) string {
	if outer == "" || inner == "" {
		return outer + inner
	}
	return outer + "/" + inner
}

const (
	cpuFamily     = "process_cpu_seconds_total"
	answersFamily = "http_requests_total"
)

// frontEnds holds, by origin, the series of the processes that take the requests. They name no engine and no model.
type frontEnds map[string]families

func (all frontEnds) take(name string, series *dto.Metric) {
	if name != cpuFamily && (name != answersFamily || !asksForInference(series)) {
		return
	}
	origin := originOf(series)
	if all[origin] == nil {
		all[origin] = families{}
	}
	all[origin].take(name, series)
}

// inferencePaths holds the ends of the handlers that run the model. A health check that fails is no failed request.
var inferencePaths = []string{
	"/completions", "/responses", "/messages", "/embeddings", "/transcriptions", "/translations",
	"/generate", "/invocations", "/pooling", "/classify", "/score", "/rerank",
}

func asksForInference(series *dto.Metric) bool {
	// Prometheus renames a label that its target has too, as a ServiceMonitor's has endpoint.
	path := cmp.Or(label(series, "handler"), label(series, "exported_endpoint"), label(series, "endpoint"))
	return slices.ContainsFunc(inferencePaths, func(end string) bool { return strings.HasSuffix(path, end) })
}

// addFrontEnd leaves out the answers of 4xx, which are the clients' own mistakes.
func addFrontEnd(load *gpu.EngineLoad, f families) {
	c := &load.Counts
	if math.IsNaN(c[gpu.FrontEndSeconds]) {
		c[gpu.FrontEndSeconds] = f.sum(cpuFamily)
	}
	for _, s := range f[answersFamily] {
		switch status := cmp.Or(label(s.series, "status"), label(s.series, "status_code")); {
		case strings.HasPrefix(status, "5"):
			add(&c[gpu.Answers], s.value)
			add(&c[gpu.ServerErrors], s.value)
		case strings.HasPrefix(status, "2"):
			add(&c[gpu.Answers], s.value)
		}
	}
}
