package tritontest

import (
	"fmt"
	"strings"
)

// Server returns a whole answer with a default server's families, in Triton's order and with their
// types, after that many requests to each of its models. Every model is in use, which costs the most.
func Server(models, requests int) string {
	var text strings.Builder
	family := func(name, kind string, value func(model int) int, labels ...string) {
		fmt.Fprintf(&text, "# HELP %s Synthetic\n# TYPE %[1]s %s\n", name, kind)
		if len(labels) == 0 {
			labels = []string{""}
		}
		for model := range models {
			for _, label := range labels {
				fmt.Fprintf(&text, "%s{model=\"model_%d\",%sversion=\"1\"} %d\n", name, model, label, value(model))
			}
		}
	}
	always := func(value int) func(int) int { return func(int) int { return value } }
	const input, infer, output = 200, 10_000, 100 // µs
	queue := func(model int) int { return 1000 * (1 + model%20) * requests }

	family("nv_inference_request_success", "counter", always(requests))
	family("nv_inference_request_failure", "counter", always(0), `reason="OTHER",`, `reason="BACKEND",`, `reason="CANCELED",`, `reason="REJECTED",`)
	family("nv_inference_count", "counter", always(requests))
	family("nv_inference_exec_count", "counter", always(requests))
	family("nv_inference_request_duration_us", "counter", func(model int) int { return queue(model) + (input+infer+output+100*(model%7))*requests })
	family("nv_inference_queue_duration_us", "counter", queue)
	family("nv_inference_compute_input_duration_us", "counter", always(input*requests))
	family("nv_inference_compute_infer_duration_us", "counter", always(infer*requests))
	family("nv_inference_compute_output_duration_us", "counter", always(output*requests))
	family("nv_inference_pending_request_count", "gauge", always(2))
	family("nv_model_load_duration_secs", "gauge", always(1))
	return text.String() + GPU("GPU-a", 0.5)
}

// Summaries returns what summary_latencies adds to Server's answer.
func Summaries(models, requests int) string {
	var text strings.Builder
	for _, part := range []string{"request", "queue", "compute_input", "compute_infer", "compute_output"} {
		name := "nv_inference_" + part + "_summary_us"
		fmt.Fprintf(&text, "# HELP %s Synthetic\n# TYPE %[1]s summary\n", name)
		for i := range models {
			m := Model{Name: fmt.Sprint("model_", i)}
			text.WriteString(m.Series(name+"_count", float64(requests)) + m.Series(name+"_sum", float64(1000*requests)))
			for _, quantile := range []string{"0.5", "0.9", "0.95", "0.99", "0.999"} {
				text.WriteString(m.Series(name, 1000, `quantile="`+quantile+`"`))
			}
		}
	}
	return text.String()
}
