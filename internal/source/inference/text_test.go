package inference

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const sevenTokens = "# TYPE vllm:generation_tokens_total counter\nvllm:generation_tokens_total{model_name=\"m\"} 7\n"

func TestAPasteIsReadWithoutWhatSurroundsIt(t *testing.T) {
	_, untyped, _ := strings.Cut(sevenTokens, "\n")
	for _, text := range []string{
		"HTTP/1.1 200 OK\r\ncontent-length: 90\r\n\r\n" + sevenTokens,
		"HTTP/1.1 307 Temporary Redirect\r\nlocation: /metrics/\r\n\r\nHTTP/2 200\r\nage: 0\r\n\r\n" + untyped,
		"me@box:~$ curl localhost:8000/metrics\n  % Total    % Received\n100 5000 100 5000 0 0\n" + sevenTokens + "me@box:~$ ",
		strings.ReplaceAll(untyped, "vllm:", "ray_vllm:"),
	} {
		assert.True(t, LooksLike([]byte(text)), text)
		assert.InDelta(t, 7, parse(t, 0, text).Lifetime().Models[0].Engine.Counts[gpu.GeneratedTokens], 0, text)
	}
	_, err := Parse(strings.NewReader("HTTP/1.1 200 OK\n\n"+sevenTokens+"other output\n"), DefaultMaxBytes)
	assert.ErrorContains(t, err, "line 5 is not")
}

func TestOpenMetricsHasItsTimestampsInSeconds(t *testing.T) {
	var w Window
	for i, stamp := range []string{"1780000000", "1780000002.5"} {
		w.Add(parse(t, 0, fmt.Sprintf("# TYPE build info\nbuild_info{v=\"1\"} 1\n# TYPE vllm:generation_tokens counter\n"+
			"vllm:generation_tokens_total{model_name=\"a} 1 # {\\\"b\"} %d %s # {trace_id=\"x\"} 1\n# EOF\n", 7*i, stamp)))
	}
	load := w.Load()
	require.Len(t, load.Models, 1)
	assert.Equal(t, []any{2.5, `a} 1 # {"b`, 7.0}, []any{load.Seconds, load.Models[0].Name, load.Models[0].Engine.Counts[gpu.GeneratedTokens]})
}
