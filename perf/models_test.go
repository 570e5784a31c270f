package perf

import (
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

var (
	modelCounts = flag.String("models", "1000,1500,2500,10000", "the numbers of Triton models to measure, each in a collector of its own")
	variables   = flag.String("env", "GOMEMLIMIT=410MiB", "their variables, with spaces between; the default is that of deploy/")
	overlay     = flag.String("overlay", "{}", "their settings, on top of the shipped config")
	summaries   = flag.Bool("summaries", false, "whether Triton has summary_latencies on")
)

// BenchmarkModels runs the shipped config on one GPU and one Triton server, once, whatever -benchtime says.
func BenchmarkModels(b *testing.B) {
	var all []*subject
	var counts []int
	for text := range strings.SplitSeq(*modelCounts, ",") {
		models, err := strconv.Atoi(text)
		require.NoError(b, err, "-models")
		command := shipped(b, *overlay, append(strings.Fields(*variables), "TRITON="+serveModels(b, models))...)
		all = append(all, &subject{server: startServer(b, standin.Scenario(b, "h100"), command), name: text})
		counts = append(counts, models)
	}
	measure(b, all)
	for i, s := range all {
		judged := s.series("gpuwhy_model_bottleneck{", `_bound"`, "} 1")
		require.Equal(b, counts[i], judged, "every model has a verdict")
		figures := s.figures()
		figures["series"] = float64(s.series())
		show(b, s.name, figures)
	}
}

func serveModels(b *testing.B, models int) (url string) {
	var scrapes atomic.Int64
	triton := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests := 100 * int(scrapes.Add(1))
		_, _ = io.WriteString(w, tritontest.Server(models, requests))
		if *summaries {
			_, _ = io.WriteString(w, tritontest.Summaries(models, requests))
		}
	}))
	b.Cleanup(triton.Close)
	return triton.URL
}
