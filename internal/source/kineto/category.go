package kineto

import "bytes"

// category is what an event is about.
type category uint8

const (
	unused category = iota
	kernelRun
	memoryCopy
	memoryFill
	cudaCall
	annotation
	operator
	// oldOperator is of 2021, when operators and the user's ranges had one category.
	oldOperator
	stackFrame
	// otherMaker is work or a call of a device that is no GPU of NVIDIA's.
	otherMaker
)

// categoryOf ignores case, as the first versions wrote capitals.
func categoryOf(value []byte) category {
	var room [24]byte
	name := room[:copy(room[:], unquoted(value))]
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			name[i] = c - 'A' + 'a'
		}
	}
	switch string(name) {
	case "kernel":
		return kernelRun
	case "gpu_memcpy", "memcpy":
		return memoryCopy
	case "gpu_memset", "memset":
		return memoryFill
	case "cuda_runtime", "cuda_driver", "runtime":
		return cudaCall
	case "user_annotation":
		return annotation
	case "cpu_op":
		return operator
	case "operator":
		return oldOperator
	case "python_function":
		return stackFrame
	case "ac2g": // the most common of the rest
		return unused
	}
	if makerOfCategory(name) != "" {
		return otherMaker
	}
	return unused
}

func (c category) isGPUWork() bool { return c == kernelRun || c == memoryCopy || c == memoryFill }

func (c category) hasArguments() bool { return c.isGPUWork() || c == cudaCall }

// makerOfCategory knows categories such as xpu_runtime, mtia_ccp_events and async_npu.
func makerOfCategory(name []byte) string {
	first, last, _ := bytes.Cut(name, []byte("_"))
	for _, word := range [][]byte{first, last} {
		switch string(word) {
		case "xpu":
			return "an Intel GPU (XPU)"
		case "hpu":
			return "an Intel Gaudi (HPU)"
		case "npu":
			return "an Ascend NPU"
		case "mtia":
			return "Meta's MTIA"
		case "privateuse1", "mlu", "musa":
			return "another maker's device"
		}
	}
	return ""
}
