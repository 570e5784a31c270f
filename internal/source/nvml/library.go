package nvml

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	ml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

// library is shared by all sources, as a process can load NVML only once and
// go-nvml keeps part of its state in package variables.
var library = &sharedLibrary{system: newCallQueue()}

type sharedLibrary struct {
	// system is the queue of the calls that concern no one GPU. Only its jobs
	// change the four fields below.
	system      *callQueue
	file        *dl.DynamicLibrary
	api         ml.Interface
	initialised bool
	inits       int // that no nvmlShutdown has undone

	symbols sync.Map // C name to whether the library has it

	mu    sync.Mutex
	users int
	gpus  []gpuQueues // outlive a source, so that the next does not queue behind its stuck call
}

type gpuQueues struct{ readings, events, samples *callQueue }

func (g gpuQueues) occupied() bool {
	return !g.readings.idle() || !g.events.idle() || !g.samples.idle()
}

type versions struct{ driver, cuda string }

// acquire initialises NVML unless that is done, and counts the GPUs. An Init
// that outlasts ctx is kept for the next try: on a large node it can be that slow.
func (l *sharedLibrary) acquire(ctx context.Context, path string) (versions, int, error) {
	l.mu.Lock()
	l.users++
	l.mu.Unlock()

	var found versions
	count, err := runForResult(ctx, l.system, func() (int, error) {
		if err := l.initialise(path); err != nil {
			return 0, err
		}
		found = l.versions()
		return l.count()
	})
	if err != nil {
		l.release()
		return versions{}, 0, err
	}
	return found, count, nil
}

func (l *sharedLibrary) initialise(path string) error {
	if err := l.load(path); err != nil || l.initialised {
		return err
	}
	if ret := invoke("nvmlInit_v2", l.api.Init); ret != ml.SUCCESS {
		return driverError(ret)
	}
	l.initialised = true
	l.inits++
	return nil
}

// load opens the library ahead of go-nvml, which hides the loader's reason for a
// failure, and ends the process if the file is some other library.
func (l *sharedLibrary) load(path string) error {
	if l.file != nil {
		if path != l.file.Name {
			return fmt.Errorf("cannot load %s, as this process already uses %s: "+
				"give every receiver the same library path, and restart to change it", path, l.file.Name)
		}
		return nil
	}
	file := dl.New(path, dl.RTLD_LAZY|dl.RTLD_LOCAL)
	if err := file.Open(); err != nil {
		return fmt.Errorf("%w (%w): install the NVIDIA driver or give the library's path; "+
			"a container needs the NVIDIA runtime and NVIDIA_DRIVER_CAPABILITIES=utility", errNoLibrary, err)
	}
	for _, name := range []string{"nvmlInit_v2", "nvmlShutdown", "nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2"} {
		if file.Lookup(name) != nil {
			_ = file.Close() // nothing of it is in use
			return fmt.Errorf("%s is not the NVML library, as it lacks %s: give the path of the driver's libnvidia-ml.so.1", path, name)
		}
	}
	l.file, l.api = file, ml.New(ml.WithLibraryPath(path))
	return nil
}

func (l *sharedLibrary) has(symbol string) bool {
	present, known := l.symbols.Load(symbol)
	if !known {
		present = l.file.Lookup(symbol) == nil
		l.symbols.Store(symbol, present)
	}
	return present.(bool)
}

func (l *sharedLibrary) versions() versions {
	var found versions
	found.driver, _ = getText("nvmlSystemGetDriverVersion", l.api.SystemGetDriverVersion)
	if cuda, ret := get("nvmlSystemGetCudaDriverVersion", l.api.SystemGetCudaDriverVersion); ret == ml.SUCCESS {
		found.cuda = fmt.Sprintf("%d.%d", cuda/1000, cuda%1000/10)
	}
	return found
}

func (l *sharedLibrary) count() (int, error) {
	count, ret := get("nvmlDeviceGetCount_v2", l.api.DeviceGetCount)
	switch {
	case ret != ml.SUCCESS:
		return 0, driverError(ret)
	case count == 0:
		return 0, errNoGPUs
	}
	return count, nil
}

func (l *sharedLibrary) handle(index int) (ml.Device, ml.Return) {
	return getOf("nvmlDeviceGetHandleByIndex_v2", l.api.DeviceGetHandleByIndex, index)
}

func (l *sharedLibrary) queuesOf(index int) gpuQueues {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.gpus) <= index {
		l.gpus = append(l.gpus, gpuQueues{newCallQueue(), newCallQueue(), newCallQueue()})
	}
	return l.gpus[index]
}

// release shuts NVML down after its last user, unless a call is stuck in it.
func (l *sharedLibrary) release() {
	l.mu.Lock()
	l.users--
	l.mu.Unlock()

	_ = l.shutDown(context.Background()) // the next release or LetGo tries again
}

// shutDown shuts NVML down, or says what prevents that.
func (l *sharedLibrary) shutDown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	var err error
	if !l.system.run(ctx, func() { err = l.undoInits() }) {
		return errCallStuck
	}
	return err
}

func (l *sharedLibrary) undoInits() error {
	if err := l.checkUnused(); err != nil {
		return err
	}
	for l.initialised = false; l.inits > 0; l.inits-- {
		if ret := invoke("nvmlShutdown", l.api.Shutdown); ret != ml.SUCCESS && !endsDriver(ret) {
			return fmt.Errorf("nvmlShutdown fails: %w", driverError(ret))
		}
	}
	return nil
}

// checkUnused names what still uses the library.
func (l *sharedLibrary) checkUnused() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users > 0 {
		return errInUse
	}
	if index := slices.IndexFunc(l.gpus, gpuQueues.occupied); index >= 0 {
		return fmt.Errorf("GPU %d: %w", index, errCallStuck)
	}
	return nil
}

// Lacking lists the functions that were wanted so far, and that the driver does not have.
func Lacking() (symbols []string) {
	for symbol, present := range library.symbols.Range {
		if !present.(bool) {
			symbols = append(symbols, symbol.(string))
		}
	}
	slices.Sort(symbols)
	return symbols
}
