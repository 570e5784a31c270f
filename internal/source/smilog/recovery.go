package smilog

import (
	"math"
	"strconv"
	"strings"
)

// recoveryCodes has the driver's codes by the words of nvidia-smi and of the kernel, less their "gpu" and "required".
var recoveryCodes = map[string]float64{
	"no": 0, "yes": 1, // of the older column, reset_status.reset_required
	"none": 0, "reset": 1, "reboot": 2, "node reboot": 2, "drain p2p": 3, "drain and reset": 4, "drain reset": 4,
	"recover imex domain": 5, "bus reset": 6, "pcie bus reset": 6, "system reboot": 7,
}

// RecoveryCode is the value of gpu.RecoveryAction that the words stand for, or NaN.
func RecoveryCode(words string) float64 {
	if code, err := strconv.ParseUint(words, 10, 8); err == nil {
		return float64(code)
	}
	words = strings.ReplaceAll(canonical(words), ".", " ")
	if code, ok := recoveryCodes[strings.TrimSuffix(strings.TrimPrefix(words, "gpu "), " required")]; ok {
		return code
	}
	return math.NaN()
}
