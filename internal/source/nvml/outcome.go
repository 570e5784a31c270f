package nvml

import (
	"errors"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Status classifies the driver's answers by what can be done about them.
type Status string

// The statuses. They show in gpuwhy doctor's JSON.
const (
	Works           Status = "works"
	NotSupported    Status = "not_supported"
	NoPermission    Status = "no_permission"
	FunctionMissing Status = "function_missing"
	TimedOut        Status = "timed_out"
	NoValue         Status = "no_value" // the call works, and gives a placeholder or nothing
	Failed          Status = "failed"
	NotAsked        Status = "not_checked"
)

// Outcome is how a call ended.
type Outcome struct {
	Status Status
	// Code is NVML's error, or 0.
	Code int
}

func (o Outcome) endsDevice() bool { return endsDevice(ml.Return(o.Code)) }

func outcomeOf(ret ml.Return) Outcome {
	status := Failed
	switch {
	case ret == ml.SUCCESS:
		status = Works
	case ret == notAsked:
		return Outcome{Status: NoValue}
	case ret == ml.ERROR_NOT_SUPPORTED:
		status = NotSupported
	case ret == ml.ERROR_NO_PERMISSION || ret == ml.ERROR_OPERATING_SYSTEM:
		status = NoPermission
	case ret == ml.ERROR_TIMEOUT:
		status = TimedOut
	case wrongVersion(ret):
		status = FunctionMissing
	}
	return Outcome{status, int(ret)}
}

// OutcomeOf classifies an error of this package.
func OutcomeOf(err error) Outcome {
	if code, ok := errors.AsType[driverError](err); ok {
		return outcomeOf(ml.Return(code))
	}
	if errors.Is(err, errStuck) {
		return Outcome{Status: TimedOut}
	}
	return Outcome{Status: Failed}
}

// Absent reports whether the error says that there is no library, kernel driver or GPU to talk to.
func Absent(err error) bool {
	return errors.Is(err, errNoLibrary) || errors.Is(err, errNoGPUs) || errors.Is(err, driverError(ml.ERROR_DRIVER_NOT_LOADED))
}
