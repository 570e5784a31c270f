// Package tritontest writes synthetic Triton metrics, for tests and benchmarks.
package tritontest

import (
	"fmt"
	"strings"
)

// Model is a steady load. Its times are the milliseconds of one request.
type Model struct {
	Name string
	// Labels are more of them, each with a comma before it.
	Labels                                string
	Queue, Input, Infer, Output, Overhead float64
	// Batch is the number of requests in an execution; 0 means 1.
	Batch float64
}

// After returns the model's counters after that many successful requests.
func (m Model) After(requests int) string {
	n := float64(requests)
	return m.Series("nv_inference_request_success", n) + m.Series("nv_inference_count", n) + m.Series("nv_inference_exec_count", n/max(1, m.Batch)) +
		m.Series("nv_inference_request_duration_us", 1e3*n*(m.Queue+m.Input+m.Infer+m.Output+m.Overhead)) +
		m.Series("nv_inference_queue_duration_us", 1e3*n*m.Queue) + m.Series("nv_inference_compute_input_duration_us", 1e3*n*m.Input) +
		m.Series("nv_inference_compute_infer_duration_us", 1e3*n*m.Infer) + m.Series("nv_inference_compute_output_duration_us", 1e3*n*m.Output)
}

// Series returns one line, with labels such as reason="BACKEND" besides the model's.
func (m Model) Series(name string, value float64, labels ...string) string {
	return fmt.Sprintf("%s{%s} %g\n", name, strings.Join(append(labels, `model="`+m.Name+`",version="1"`+m.Labels), ","), value)
}

// GPU returns the gauges of a GPU that is busy for that share of the time.
func GPU(uuid string, busy float64) string {
	return fmt.Sprintf("nv_gpu_utilization{gpu_uuid=%q} %g\nnv_gpu_power_limit{gpu_uuid=%[1]q} 300\n", uuid, busy)
}
