package inference

import "github.com/gpuwhy/gpuwhy/internal/gpu"

const graphsCost = ". CUDA graphs cost some memory and a slower start"

var vLLMTerms = gpu.EngineTerms{
	Name:     "vLLM",
	CapName:  "--max-num-seqs",
	RaiseCap: "Raise the cap: --max-num-seqs %.0f", LowerCap: "Admit only what fits: --max-num-seqs %.0f",

	QuantiseCache: "Store the KV cache in 8 bits: --kv-cache-dtype fp8",
	EnlargeCache:  "Give it more of the GPU: raise --gpu-memory-utilization",
	SplitModel:    "Spread the model over more GPUs: --tensor-parallel-size",

	EnablePrefixCache: "Turn the prefix cache on: --enable-prefix-caching",
	KeepPrefixes:      "If prompts share a start that is evicted, keep it on the host: --kv-offloading-size",
	ShrinkChunks:      "Read prompts in smaller pieces: lower --max-num-batched-tokens, or set --long-prefill-token-threshold",
	GrowChunks:        "Read more of the prompts in each step: raise --max-num-batched-tokens",

	QuantiseWeights: "Serve quantised weights: an AWQ, GPTQ or FP8 checkpoint, or --quantization fp8",
	Speculate:       "Guess several tokens a step: --speculative-config",
	EnableGraphs:    "If it runs with --enforce-eager, drop that" + graphsCost,
	AddFrontEnds:    "Run more API processes: --api-server-count 2; or send tokens in groups: --stream-interval",
}

var vLLMBackendTerms = gpu.EngineTerms{
	Name:     "vLLM",
	CapName:  "max_num_seqs in model.json",
	RaiseCap: `Raise the cap in model.json: "max_num_seqs": %.0f`, LowerCap: `Admit only what fits, in model.json: "max_num_seqs": %.0f`,

	QuantiseCache: `Store the KV cache in 8 bits, in model.json: "kv_cache_dtype": "fp8"`,
	EnlargeCache:  "Give it more of the GPU: raise gpu_memory_utilization in model.json",
	SplitModel:    "Spread the model over more GPUs: tensor_parallel_size in model.json",

	EnablePrefixCache: `Turn the prefix cache on in model.json: "enable_prefix_caching": true`,
	ShrinkChunks:      "Read prompts in smaller pieces: lower max_num_batched_tokens in model.json",
	GrowChunks:        "Read more of the prompts in each step: raise max_num_batched_tokens in model.json",

	QuantiseWeights: "Serve quantised weights: an AWQ, GPTQ or FP8 checkpoint",
	Speculate:       "Guess several tokens a step: speculative_config in model.json",
	EnableGraphs:    "If model.json sets enforce_eager, drop that" + graphsCost,
}

var sgLangTerms = gpu.EngineTerms{
	Name:     "SGLang",
	CapName:  "--max-running-requests",
	RaiseCap: "Raise the cap: --max-running-requests %.0f",
	LowerCap: "Admit only what fits: --max-running-requests %.0f, or raise --schedule-conservativeness",

	QuantiseCache: "Store the KV cache in 8 bits: --kv-cache-dtype fp8_e4m3",
	EnlargeCache:  "Give it more of the GPU: raise --mem-fraction-static",
	SplitModel:    "Spread the model over more GPUs: --tp-size",

	EnablePrefixCache: "Turn the prefix cache on: drop --disable-radix-cache",
	KeepPrefixes:      "If prompts share a start that is evicted, keep it: --schedule-policy lpm, or --enable-hierarchical-cache",
	ShrinkChunks:      "Read prompts in smaller pieces, beside the decoding: lower --chunked-prefill-size, and set --enable-mixed-chunk",
	GrowChunks:        "Read more of the prompts in each step: raise --chunked-prefill-size and --max-prefill-tokens",

	QuantiseWeights: "Serve quantised weights: an AWQ, GPTQ or FP8 checkpoint, or --quantization fp8",
	Speculate:       "Guess several tokens a step: --speculative-algorithm",
	EnableGraphs:    "If it runs with --disable-cuda-graph, drop that; for large batches, raise --cuda-graph-max-bs" + graphsCost,
	AddFrontEnds:    "Run more tokenizer processes: --tokenizer-worker-num 2",
}

var llamaCppTerms = gpu.EngineTerms{
	Name:     "llama.cpp",
	CapName:  "-np",
	RaiseCap: "Give it more slots: -np %.0f (--parallel), and raise -c as much, since the slots share it",
	LowerCap: "Give it fewer slots, each with more of the context: -np %.0f",

	QuantiseCache: "Store the KV cache in 8 bits: -ctk q8_0 -ctv q8_0",
	EnlargeCache:  "Give it a larger context: -c",

	KeepPrefixes: "If prompts share a start, send cache_prompt with each, and set --cache-reuse 256",
	GrowChunks:   "Read more of a prompt at once: raise -b and -ub",

	QuantiseWeights: "If the model is not at 4 bits yet, serve a smaller GGUF, such as Q4_K_M; on a GPU, see that -ngl puts all its layers there",
	Speculate:       "Guess several tokens a step with a small model: --model-draft",
	EnableGraphs:    "See that -ngl puts all the layers on the GPU",
}

var tensorRTLLMTerms = gpu.EngineTerms{
	Name:     "TensorRT-LLM",
	CapName:  "max_batch_size",
	RaiseCap: "Raise max_batch_size to %.0f, in config.pbtxt and in the engine's build, with its max_num_tokens",

	QuantiseCache: "Build the engine with an FP8 or INT8 KV cache",
	EnlargeCache:  "Give it more of the GPU: raise the parameter kv_cache_free_gpu_mem_fraction in config.pbtxt, and take out max_tokens_in_paged_kv_cache",
	SplitModel:    "Build the engine for more GPUs",

	EnablePrefixCache: "Turn the prefix cache on: the parameter enable_kv_cache_reuse",
	GrowChunks:        "Read more of the prompts in each step: raise the engine's max_num_tokens",

	QuantiseWeights: "Build the engine with quantised weights",
	Speculate:       "Guess several tokens a step, with speculative decoding",
}
