package nvml

import (
	"strings"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

// invoke is the only way to call the driver, as a call to a function that the
// library lacks ends the process. symbol is the exact C name behind call.
func invoke(symbol string, call func() ml.Return) (ret ml.Return) {
	if !library.has(symbol) {
		return ml.ERROR_FUNCTION_NOT_FOUND
	}
	// go-nvml slices out of range when a list grows between its two calls for it.
	defer func() {
		if recover() != nil {
			ret = ml.ERROR_UNKNOWN
		}
	}()
	return call()
}

// get invokes a function that returns a value.
func get[T any](symbol string, call func() (T, ml.Return)) (value T, ret ml.Return) {
	ret = invoke(symbol, func() (ret ml.Return) {
		value, ret = call()
		return ret
	})
	return value, ret
}

// getText invokes a function that returns text, which is not always UTF-8. One invalid label would cost every series.
func getText(symbol string, call func() (string, ml.Return)) (string, ml.Return) {
	text, ret := get(symbol, call)
	return strings.ToValidUTF8(text, "\uFFFD"), ret
}

// getOf invokes a function that takes an argument and returns a value.
func getOf[A, T any](symbol string, call func(A) (T, ml.Return), argument A) (T, ml.Return) {
	return get(symbol, func() (T, ml.Return) { return call(argument) })
}

// invokeFree invokes a function that frees something. Nothing can be done if it fails.
func invokeFree(symbol string, call func() ml.Return) { _ = invoke(symbol, call) }
