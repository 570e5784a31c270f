package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
)

// Engine is what an LLM engine did for a model. What it does not show is null.
type Engine struct {
	Name            string   `json:"name"`
	Requests        *int     `json:"requests"`
	PromptTokens    *int     `json:"prompt_tokens"`
	GeneratedTokens *int     `json:"generated_tokens"`
	PromptRate      *float64 `json:"prompt_tokens_per_second"`
	GenerationRate  *float64 `json:"generated_tokens_per_second"`
	RequestsAStep   *float64 `json:"requests_per_step"`

	Request    Latency `json:"request_ms"`
	FirstToken Latency `json:"time_to_first_token_ms"`
	TokenGap   Latency `json:"inter_token_ms"`

	// These add up to a request. BeforeFirstToken is there in the place of the first two, where those are not told apart.
	Queue            *float64 `json:"mean_queue_ms"`
	Prefill          *float64 `json:"mean_prefill_ms"`
	BeforeFirstToken *float64 `json:"mean_before_first_token_ms"`
	Decode           *float64 `json:"mean_decode_ms"`
	Rest             *float64 `json:"mean_rest_ms"`
	PrefillSeconds   *float64 `json:"prefill_seconds"`
	DecodeSeconds    *float64 `json:"decode_seconds"`
	Stalled          *float64 `json:"stalled_decode_share"`

	Preemptions     *int     `json:"preemptions"`
	PrefixHitShare  *float64 `json:"prefix_hit_share"`
	Running         *float64 `json:"running"`
	Waiting         *float64 `json:"waiting"`
	KVCacheUsed     *float64 `json:"kv_cache_used"`
	FrontEndSeconds *float64 `json:"front_end_cpu_seconds"`

	PrefixCaching *bool    `json:"prefix_caching"`
	KVCacheTokens *int     `json:"kv_cache_tokens"`
	KVCacheType   *string  `json:"kv_cache_type"`
	MemoryShare   *float64 `json:"gpu_memory_share"`
}

// Latency is in ms. A percentile is read from a histogram, so it is good only to its bucket.
type Latency struct {
	Mean *float64 `json:"mean"`
	P50  *float64 `json:"p50"`
	P90  *float64 `json:"p90"`
	P99  *float64 `json:"p99"`
}

func milliseconds(seconds float64) *float64 { return rounded(1e3*seconds, 3) }

func newLatency(l serving.Latency) Latency {
	return Latency{milliseconds(l.Mean), milliseconds(l.P50), milliseconds(l.P90), milliseconds(l.P99)}
}

func newEngine(f *serving.EngineFigures) *Engine {
	if f == nil {
		return nil
	}
	return &Engine{
		Name: f.Name, Requests: whole(f.Requests), PromptTokens: whole(f.PromptTokens), GeneratedTokens: whole(f.GeneratedTokens),
		PromptRate: rounded(f.PromptRate, 2), GenerationRate: rounded(f.GenerationRate, 2), RequestsAStep: rounded(f.RequestsAStep, 3),
		Request: newLatency(f.Request), FirstToken: newLatency(f.FirstToken), TokenGap: newLatency(f.TokenGap),
		Queue: milliseconds(f.Queue), Prefill: milliseconds(f.Prefill), BeforeFirstToken: milliseconds(f.BeforeFirstToken),
		Decode: milliseconds(f.Decode), Rest: milliseconds(f.Rest),
		PrefillSeconds: rounded(f.PrefillSeconds, 3), DecodeSeconds: rounded(f.DecodeSeconds, 3), Stalled: rounded(f.Stalled, 4),
		Preemptions: whole(f.Preemptions), PrefixHitShare: rounded(f.PrefixHitShare, 4),
		Running: rounded(f.Running, 2), Waiting: rounded(f.Waiting, 2), KVCacheUsed: rounded(f.KVCacheUsed, 4), FrontEndSeconds: rounded(f.FrontEndSeconds, 3),
		PrefixCaching: f.PrefixCaching, KVCacheTokens: whole(f.KVCacheTokens), KVCacheType: orNil(f.CacheType), MemoryShare: orNil(f.MemoryShare),
	}
}

var engineParts = []string{"queue", "prefill", "before_first_token", "decode", "rest"}

// division is of a request or, where the engine counts none, of all their time.
func (e *Engine) division() (division []Share) {
	parts, total := []*float64{e.Queue, e.Prefill, e.BeforeFirstToken, e.Decode, e.Rest}, 0.0
	if e.Request.Mean == nil && e.PrefillSeconds != nil && e.DecodeSeconds != nil {
		parts = []*float64{nil, new(1e3 * *e.PrefillSeconds), nil, new(1e3 * *e.DecodeSeconds)}
	}
	for _, ms := range parts {
		if ms != nil {
			total += *ms
		}
	}
	for i, ms := range parts {
		if ms != nil {
			division = withShare(division, engineParts[i], stepTime(ms), *ms/total)
		}
	}
	return division
}

func (e *Engine) blocks() []Block {
	if e == nil {
		return nil
	}
	of, untimed := "Of a request", ""
	if e.Request.Mean == nil {
		of = "Of all requests"
	}
	if e.Queue == nil && e.BeforeFirstToken == nil {
		untimed = " The engine does not time its queue, so any wait comes on top."
	}
	division := e.division()
	time := prose("Time", filled(of+": %s."+untimed, strings.Join(each(division, func(s Share) string { return s.Name + " " + s.Text }), ", ")))
	if len(division) > 0 {
		time.Figure = &Figure{Title: "Time " + strings.ToLower(of), Division: division}
	}
	return []Block{time, prose("Tokens", e.tokensText()), e.latencyBlock(), prose("Engine", e.settingsText())}
}

func count(n *int) string {
	if n == nil {
		return ""
	}
	return humanize.Comma(int64(*n))
}

func (e *Engine) tokensText() string {
	return strings.Join(nonEmpty(
		filled("%s generated", count(e.GeneratedTokens))+filled(", %s a second", figure(e.GenerationRate)),
		filled("%s in prompts", count(e.PromptTokens))+filled(", %s a second", figure(e.PromptRate)),
	), "; ")
}

func (e *Engine) latencyBlock() Block {
	var rows []Row
	for i, l := range []Latency{e.FirstToken, e.TokenGap, e.Request} {
		if l.Mean != nil {
			rows = append(rows, rowOf(append([]string{[]string{"first token", "between tokens", "request"}[i]}, each([]*float64{l.Mean, l.P50, l.P90, l.P99}, timeCell)...)...))
		}
	}
	return tableBlock("Latency", "latency", slices.Concat([]Column{{"", WordColumn}}, numberColumns("Mean", "p50", "p90", "p99")), rows)
}

func timeCell(ms *float64) string {
	if ms == nil {
		return absent
	}
	return stepTime(ms)
}

func (e *Engine) settingsText() string {
	caching := ""
	if e.PrefixCaching != nil {
		caching = "prefix caching " + map[bool]string{true: "on", false: "off"}[*e.PrefixCaching]
	}
	share := ""
	if e.MemoryShare != nil {
		share = fmt.Sprintf("%.0f%% of the GPU's memory", 100**e.MemoryShare)
	}
	return strings.Join(nonEmpty(e.Name, caching, filled("a KV cache of %s tokens", count(e.KVCacheTokens)), share), ", ")
}

// fields has the same columns for any model.
func (e *Engine) fields() []Field {
	if e == nil {
		e = &Engine{}
	}
	return []Field{
		textField("engine", e.Name), numberField("generated_tokens_per_second", numeral(e.GenerationRate)),
		numberField("mean_first_token_ms", numeral(e.FirstToken.Mean)), numberField("mean_inter_token_ms", numeral(e.TokenGap.Mean)),
		numberField("mean_prefill_ms", numeral(e.Prefill)), numberField("mean_decode_ms", numeral(e.Decode)), numberField("preemptions", numeral(e.Preemptions)),
	}
}
