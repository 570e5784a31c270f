package inference

import (
	"cmp"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Settings is all that is kept of what an engine states outside its metrics, which can hold the server's own keys.
type Settings struct {
	Slots int `json:"total_slots"`
	// SGLang divides its flag, which is null where it chose the cap itself, among the replicas.
	Requests int `json:"max_running_requests"`
	Replicas int `json:"dp_size"`
	States   []struct {
		Requests int `json:"effective_max_running_requests_per_dp"`
	} `json:"internal_states"`

	NoPrefixCache *bool   `json:"disable_radix_cache"`
	NoGraphs      *bool   `json:"disable_cuda_graph"`
	Policy        string  `json:"schedule_policy"`
	HostCache     bool    `json:"enable_hierarchical_cache"`
	MixedChunks   bool    `json:"enable_mixed_chunk"`
	CacheType     string  `json:"kv_cache_dtype"`
	Quantisation  string  `json:"quantization"`
	Speculation   string  `json:"speculative_algorithm"`
	MemoryShare   float64 `json:"mem_fraction_static"`
	Tokenizers    int     `json:"tokenizer_worker_num"`
}

// maxRunning is one replica's cap on requests that run at once, or 0.
func (s *Settings) maxRunning() int {
	if len(s.States) > 0 && s.States[0].Requests > 0 {
		return s.States[0].Requests
	}
	return max(0, cmp.Or(s.Slots, s.Requests/max(1, s.Replicas)))
}

func (s *Settings) applyTo(e *gpu.EngineLoad) {
	if limit := s.maxRunning(); limit > 0 {
		e.Polls[0][gpu.MaxRunning] = float64(limit)
	}
	if s.NoPrefixCache != nil {
		e.Settings.PrefixCaching = new(!*s.NoPrefixCache)
	}
	if s.MemoryShare > 0 && s.MemoryShare <= 1 {
		e.Settings.MemoryShare = s.MemoryShare
	}
	e.Settings.CacheType = cmp.Or(s.CacheType, e.Settings.CacheType)
	e.Settings.Speculates = e.Settings.Speculates || s.Speculation != ""
	if e.Terms == &sgLangTerms {
		e.Terms = s.sgLangTermsLeft()
	}
}

// sgLangTermsLeft leaves out of each line of advice the flags that are set already.
func (s *Settings) sgLangTermsLeft() *gpu.EngineTerms {
	terms := sgLangTerms
	drop := func(line *string, words string, done bool) {
		if done {
			*line = strings.Replace(*line, words, "", 1)
		}
	}
	longestPrefix := s.Policy == "lpm"
	drop(&terms.KeepPrefixes, terms.KeepPrefixes, longestPrefix && s.HostCache)
	drop(&terms.KeepPrefixes, "--schedule-policy lpm, or ", longestPrefix)
	drop(&terms.KeepPrefixes, ", or --enable-hierarchical-cache", s.HostCache)
	drop(&terms.ShrinkChunks, ", and set --enable-mixed-chunk", s.MixedChunks)
	drop(&terms.QuantiseWeights, terms.QuantiseWeights, s.Quantisation != "")
	drop(&terms.AddFrontEnds, " 2", s.Tokenizers >= 2)
	if s.NoGraphs != nil && *s.NoGraphs {
		terms.EnableGraphs = "Drop --disable-cuda-graph"
	} else if s.NoGraphs != nil {
		terms.EnableGraphs = "For large batches, raise --cuda-graph-max-bs"
	}
	return &terms
}
