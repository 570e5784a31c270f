package nvml

import (
	"context"
	"errors"
)

var (
	errCallStuck = errors.New("a call is stuck in the NVIDIA driver, and nvmlShutdown must wait for it: if it never returns, reboot")
	errInUse     = errors.New("another receiver of this process still reads the GPUs: give them all the same control_dir")
)

// LetGo returns nil once this process holds none of the driver's resources: every event set and
// GPM sample is freed, and every nvmlInit has had its nvmlShutdown. Close the sources
// first, and try again while it fails. A fault that they saw no longer asks for a restart.
func LetGo(ctx context.Context) error {
	restart.forget()
	return library.shutDown(ctx)
}
