package nvml

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// NeedsRestart returns the fault that only a new process can get past, once it
// has lasted that long, and otherwise nil.
func NeedsRestart(lasting time.Duration) error {
	restart.mu.Lock()
	defer restart.mu.Unlock()
	if time.Since(restart.since) < lasting {
		return nil
	}
	return restart.fault
}

// restart is the process's, like the library and the right to open the devices.
var restart restartWatch

// restartWatch counts a fault only if it began while this process ran. One
// that was there from the start would affect the next process too, so a restart
// that does not help is never asked for twice.
type restartWatch struct {
	mu            sync.Mutex
	hasRead       bool // a GPU
	awaitedDriver bool // the library was loaded before the kernel driver
	fault         error
	since         time.Time
}

func (w *restartWatch) openFailed(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.awaitedDriver = w.awaitedDriver || hasCode(err, ml.ERROR_DRIVER_NOT_LOADED)
	outdated := hasCode(err, ml.ERROR_LIB_RM_VERSION_MISMATCH) && (w.hasRead || w.awaitedDriver || libraryReplaced())
	w.note(outdated || w.hasRead && refused(err), err)
}

// polled takes a poll's observations, and the error of the last count of GPUs.
func (w *restartWatch) polled(bySlot [][]gpu.Observation, countErr error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hasRead = w.hasRead || slices.ContainsFunc(bySlot, func(o []gpu.Observation) bool { return o[0].Err == nil })
	allRefused := !slices.ContainsFunc(bySlot, func(o []gpu.Observation) bool { return !refused(o[0].Err) })
	err := bySlot[0][0].Err
	// A broken GPU can give ERROR_UNKNOWN too, and may keep a new container from starting.
	perhapsBroken := len(bySlot) == 1 && hasCode(err, ml.ERROR_UNKNOWN) && !refused(countErr)
	w.note(w.hasRead && allRefused && !perhapsBroken, err)
}

func (w *restartWatch) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fault = nil
}

func (w *restartWatch) note(restartHelps bool, err error) {
	if !restartHelps {
		w.fault = nil
		return
	}
	if w.fault == nil {
		w.since = time.Now()
	}
	w.fault = err
}

// refused is true of what a container gets once its device rules are gone.
func refused(err error) bool {
	return hasCode(err, ml.ERROR_UNKNOWN, ml.ERROR_NO_PERMISSION, ml.ERROR_OPERATING_SYSTEM)
}

func hasCode(err error, codes ...ml.Return) bool {
	code, ok := errors.AsType[driverError](err)
	return ok && slices.Contains(codes, ml.Return(code))
}

var deletedLibrary = regexp.MustCompile(`(?m)/libnvidia-ml\.so[.\d]* \(deleted\)$`)

// libraryReplaced reports whether the loaded library's file is no longer the installed one.
func libraryReplaced() bool {
	mapped, _ := os.ReadFile("/proc/self/maps") // without it, nothing says so
	return deletedLibrary.Match(mapped)
}
