// Package inference reads the metrics of an inference server, Triton's or an LLM engine's,
// and works out what each model did between two scrapes.
package inference

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const howToCapture = "save one with: curl -o capture.prom http://HOST:8002/metrics"

var errNotPrometheus = errors.New("it is not Prometheus text; use the URL of the server's metrics, which usually ends in /metrics")

// Capture is one scrape.
type Capture struct {
	// Engine names an LLM engine that serves by itself. It is empty for Triton, whatever its backends.
	Engine string
	// Settings is nil unless the engine states them outside its metrics.
	Settings *Settings
	// Time is zero where the lines have no timestamp and the caller knows none.
	Time time.Time
	// Families is in order of name, without the leftovers of unloaded models.
	Families []*dto.MetricFamily
	// Unended says that the last line has no line end and holds a figure that is
	// judged. It is taken as whole, though a number that was cut off looks the same.
	Unended bool

	models         map[gpu.ModelID]*gpu.ModelLoad // totals since each loaded
	unloadedModels map[gpu.ModelID]*gpu.ModelLoad // only their failure counters are left
	gauges         map[string]float64             // of the whole server
	gpuBusy        map[string]float64
	gpuOrigins     map[string]string
}

// ModelCount is the number of loaded models.
func (c *Capture) ModelCount() int { return len(c.models) }

var prometheusLine = regexp.MustCompile(`(?m)(^|\r)[ \t]*(# (HELP|TYPE) [\w:]+ |nv_\w+[{ ]|(vllm|ray_vllm|sglang|llamacpp):\w+|(vllm|ray_vllm|sglang|llamacpp)_\w+[{ ])`)

var seriesName = regexp.MustCompile(`[\w:]+`)

// LooksLike reports whether the start of a file is Prometheus text.
func LooksLike(text []byte) bool {
	return prometheusLine.Match(text[:min(len(text), 1<<16)])
}

// Parse reads Prometheus text in UTF-8. Its errors never quote it: a proxy's error page may repeat a credential.
func Parse(input io.Reader, maxBytes int64) (*Capture, error) {
	text, err := io.ReadAll(io.LimitReader(input, maxBytes+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(text)) > maxBytes:
		return nil, fmt.Errorf("it is longer than %d MiB; %s", maxBytes>>20, howToShorten)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("it is empty; check that the URL ends in /metrics, and that the server's metrics are on")
	}
	if !bytes.Contains(bytes.TrimSpace(text), []byte("\n")) { // or a CR may be part of a label
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if err := checkLines(text, maxBytes); err != nil && LooksLike(text) {
		return nil, err
	} else if err != nil {
		return nil, errNotPrometheus
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(plainText(text)))
	if err != nil {
		return nil, explain(err, text)
	}
	_, judged := tallies[string(seriesName.Find(text[bytes.LastIndexByte(text, '\n')+1:]))]
	c := &Capture{Unended: judged}
	for _, name := range slices.Sorted(maps.Keys(families)) {
		c.Families = append(c.Families, families[name])
	}
	if !slices.ContainsFunc(c.Families, isKnownFamily) {
		return nil, errors.New("it holds Prometheus metrics, but none of Triton's, vLLM's, SGLang's or llama.cpp's; " +
			"if it is vLLM, drop --disable-log-stats, and otherwise use the engine's own port for metrics")
	}
	if err := checkSeries(c.Families); err != nil {
		return nil, err
	}
	c.sumUp()
	if len(c.models) > MaxModels {
		return nil, errTooManyModels
	}
	return c, nil
}

func isTritonFamily(family *dto.MetricFamily) bool {
	// A vLLM server of its own has the same families, with no version label.
	return strings.HasPrefix(family.GetName(), "nv_") || (strings.HasPrefix(family.GetName(), "vllm:") && ModelOf(family.GetMetric()[0]).Version != "")
}

func isKnownFamily(family *dto.MetricFamily) bool {
	engine, _ := engineOf(family.GetName())
	return engine != nil || isTritonFamily(family)
}

var webResponse = regexp.MustCompile(`^\s*StatusCode +: `)

func explain(err error, text []byte) error {
	var syntax expfmt.ParseError
	switch {
	case !errors.As(err, &syntax) || !LooksLike(text):
		return errNotPrometheus
	case webResponse.Match(text):
		return errors.New("it is the summary that PowerShell's Invoke-WebRequest, or its alias curl, prints; save the answer itself with -OutFile")
	case strings.HasPrefix(syntax.Msg, "second "):
		return fmt.Errorf("line %d declares a family again, as when two scrapes share a file; give each its own", syntax.Line)
	case syntax.Line > bytes.Count(text, []byte("\n")):
		return fmt.Errorf("it is cut off in line %d; %s", syntax.Line, howToCapture)
	}
	return fmt.Errorf("line %d is not Prometheus text, as when long lines were wrapped or other output is mixed in; %s", syntax.Line, howToCapture)
}

// ModelOf returns the model that a series is about. Its name is empty for one about the server.
func ModelOf(series *dto.Metric) gpu.ModelID {
	return gpu.ModelID{Namespace: label(series, "namespace"), Name: label(series, "model"), Version: label(series, "version"), Replica: originOf(series)}
}

func label(series *dto.Metric, name string) string {
	for _, pair := range series.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}

// Value is that of a counter, a gauge or a series with no type.
func Value(series *dto.Metric) float64 {
	return series.GetCounter().GetValue() + series.GetGauge().GetValue() + series.GetUntyped().GetValue()
}
