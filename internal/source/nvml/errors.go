package nvml

import (
	"errors"
	"fmt"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// LongestPause is more than a sound driver keeps its callers waiting: 12 s is reported.
const LongestPause = 20 * time.Second

var (
	errStuck = fmt.Errorf("%w: a sound one may pause for some seconds; if this lasts, look for NVRM lines in the kernel log", gpu.ErrNoAnswer)
	errGone  = fmt.Errorf("%w: look for NVRM lines in the kernel log, then drain the node and reboot it; "+
		"if the GPU was removed on purpose, restart gpuwhy", gpu.ErrGone)
	errNoGPUs = errors.New("the NVIDIA driver lists no GPUs: check nvidia-smi -L, " +
		"and give a container its GPUs (--gpus all, or NVIDIA_VISIBLE_DEVICES=all)")
	errClosed = errors.New("the NVML source is closed")

	errNoLibrary = errors.New("cannot load the NVML library")
)

// driverError has its own messages, because go-nvml's change once the library is loaded,
// and need a call into it.
type driverError ml.Return

var explanations = map[ml.Return]string{
	ml.ERROR_UNINITIALIZED:     "NVML has lost its connection to the driver: check that nvidia-smi works",
	ml.ERROR_DRIVER_NOT_LOADED: "the NVIDIA kernel driver is not loaded: load it (modprobe nvidia) or install it",
	ml.ERROR_LIB_RM_VERSION_MISMATCH: "the NVML library and the kernel driver differ in version: " +
		"after a driver upgrade, reload the kernel module or reboot, and restart this process",
	ml.ERROR_NO_PERMISSION:      "no permission to use the GPU: give this user or container access to /dev/nvidia*",
	ml.ERROR_OPERATING_SYSTEM:   "the operating system blocks access to the GPU: allow /dev/nvidia* in the container's device rules",
	ml.ERROR_INSUFFICIENT_POWER: "the GPU lacks external power: check its power cables",
	ml.ERROR_GPU_IS_LOST:        "the GPU has fallen off the bus: drain the node and reboot it",
	ml.ERROR_GPU_NOT_FOUND:      "the driver no longer finds the GPU: look for NVRM lines in the kernel log",
	ml.ERROR_RESET_REQUIRED:     "the GPU needs a reset: stop its jobs, then run gpuwhy release, nvidia-smi --gpu-reset and gpuwhy resume",
	ml.ERROR_NOT_SUPPORTED:      "the driver supports no readings of this device: check what nvidia-smi -q shows",
	ml.ERROR_UNKNOWN: "the NVIDIA driver reports an unknown error: check that nvidia-smi works here; " +
		"a container that has lost its GPUs needs a restart",
}

func (e driverError) Error() string {
	if explanation, ok := explanations[ml.Return(e)]; ok {
		return explanation
	}
	return fmt.Sprintf("NVML fails with error %d: check that nvidia-smi works here", int(e))
}

// Is counts the driver's own timeout as a pause.
func (e driverError) Is(target error) bool {
	return ml.Return(e) == ml.ERROR_TIMEOUT && target == gpu.ErrNoAnswer
}

func driverGone(err error) bool {
	var code driverError
	return errors.As(err, &code) && endsDriver(ml.Return(code))
}

func endsDriver(ret ml.Return) bool {
	return ret == ml.ERROR_UNINITIALIZED || ret == ml.ERROR_DRIVER_NOT_LOADED || ret == ml.ERROR_LIB_RM_VERSION_MISMATCH
}

// endsDevice is true of a failure that is about the GPU, not about one reading.
func endsDevice(ret ml.Return) bool {
	return endsDriver(ret) || ret == ml.ERROR_GPU_IS_LOST || ret == ml.ERROR_GPU_NOT_FOUND || ret == ml.ERROR_RESET_REQUIRED
}

// unsupported is true of a failure that asking again would not fix.
func unsupported(ret ml.Return) bool {
	return ret == ml.ERROR_NOT_SUPPORTED || ret == ml.ERROR_NO_PERMISSION || wrongVersion(ret)
}

// wrongVersion is true where another version of the function may work.
func wrongVersion(ret ml.Return) bool {
	return ret == ml.ERROR_FUNCTION_NOT_FOUND || ret == ml.ERROR_ARGUMENT_VERSION_MISMATCH || ret == ml.ERROR_DEPRECATED
}
