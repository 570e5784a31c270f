package bench

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

type (
	status    int32   // CUresult
	handle    uintptr // a context, module, function, stream or event
	address   uint64  // CUdeviceptr
	attribute int32   // CUdevice_attribute
)

const (
	success        status = 0
	errNoDevice    status = 100
	errNoPTXLoader status = 221

	smClockKHz      attribute = 13
	smCount         attribute = 16
	integrated      attribute = 18
	memoryClockKHz  attribute = 36
	memoryBusBits   attribute = 37
	l2Bytes         attribute = 38
	capabilityMajor attribute = 75
	capabilityMinor attribute = 76

	defaultStream handle = 0
)

// driver is the part of libcuda that the benchmarks use. A tag lists a function's symbols, newest first.
type driver struct {
	Init           func(flags uint32) status                                  `cuda:"cuInit"`
	ErrorName      func(s status, name **byte) status                         `cuda:"cuGetErrorName"`
	DeviceCount    func(count *int32) status                                  `cuda:"cuDeviceGetCount"`
	Device         func(device *int32, ordinal int32) status                  `cuda:"cuDeviceGet"`
	UUID           func(uuid *[16]byte, device int32) status                  `cuda:"cuDeviceGetUuid_v2 cuDeviceGetUuid"`
	Attribute      func(value *int32, a attribute, device int32) status       `cuda:"cuDeviceGetAttribute"`
	RetainContext  func(context *handle, device int32) status                 `cuda:"cuDevicePrimaryCtxRetain"`
	ReleaseContext func(device int32) status                                  `cuda:"cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxRelease"`
	SetContext     func(context handle) status                                `cuda:"cuCtxSetCurrent"`
	LoadModule     func(module *handle, source string) status                 `cuda:"cuModuleLoadData"`
	Function       func(function *handle, module handle, name string) status  `cuda:"cuModuleGetFunction"`
	MemoryInfo     func(free, total *uint64) status                           `cuda:"cuMemGetInfo_v2"`
	Allocate       func(at *address, bytes uint64) status                     `cuda:"cuMemAlloc_v2"`
	AllocatePinned func(at **uint32, bytes uint64) status                     `cuda:"cuMemAllocHost_v2"`
	Fill           func(at address, word uint32, words uint64) status         `cuda:"cuMemsetD32_v2"`
	Download       func(to []uint32, from address, bytes uint64) status       `cuda:"cuMemcpyDtoH_v2"`
	QueueDownload  func(to []uint32, from address, n uint64, s handle) status `cuda:"cuMemcpyDtoHAsync_v2"`
	Upload         func(to address, from []uint32, bytes uint64) status       `cuda:"cuMemcpyHtoD_v2"`
	QueueUpload    func(to address, from []uint32, n uint64, s handle) status `cuda:"cuMemcpyHtoDAsync_v2"`
	CreateEvent    func(event *handle, flags uint32) status                   `cuda:"cuEventCreate"`
	RecordEvent    func(event, stream handle) status                          `cuda:"cuEventRecord"`
	AwaitEvent     func(event handle) status                                  `cuda:"cuEventSynchronize"`
	ElapsedTime    func(milliseconds *float32, start, end handle) status      `cuda:"cuEventElapsedTime_v2 cuEventElapsedTime"`

	Launch func(function handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32,
		stream handle, parameters, extra *unsafe.Pointer) status `cuda:"cuLaunchKernel"`
}

// loadDriver never unloads the library, whose threads outlive any use of it.
func loadDriver(path string) (*driver, error) {
	library, err := purego.Dlopen(cmp.Or(path, "libcuda.so.1"), purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("the driver's CUDA library cannot be loaded (%w); a container needs compute in NVIDIA_DRIVER_CAPABILITIES", err)
	}
	d := &driver{}
	for field, function := range reflect.ValueOf(d).Elem().Fields() {
		names := strings.Fields(field.Tag.Get("cuda"))
		for _, name := range names {
			if symbol, err := purego.Dlsym(library, name); err == nil {
				purego.RegisterFunc(function.Addr().Interface(), symbol)
				break
			}
		}
		if function.IsNil() {
			return nil, fmt.Errorf("the driver's CUDA library lacks %s; install a newer driver", names[0])
		}
	}
	return d, nil
}

// check turns a status into an error that says what was being done.
func (d *driver) check(doing string, s status) error {
	if s == success {
		return nil
	}
	cause := fmt.Sprint("CUDA error ", s)
	if name := (*byte)(nil); d.ErrorName(s, &name) == success && name != nil {
		cause = unix.BytePtrToString(name)
	}
	switch s {
	case errNoDevice:
		cause += "; check CUDA_VISIBLE_DEVICES"
	case errNoPTXLoader:
		cause += "; the driver's libnvidia-ptxjitcompiler.so.1 is missing"
	}
	return errors.New(doing + ": " + cause)
}

// cudaDevices holds CUDA's devices by UUID, as its order is not NVML's and CUDA_VISIBLE_DEVICES changes it.
type cudaDevices struct {
	*driver
	byUUID map[string]int32
}

func openCUDA(path string) (*cudaDevices, error) {
	d, err := loadDriver(path)
	if err != nil {
		return nil, err
	}
	var count int32
	if err := d.check("starting CUDA", d.Init(0)); err != nil {
		return nil, err
	}
	if err := d.check("counting CUDA's devices", d.DeviceCount(&count)); err != nil {
		return nil, err
	}
	devices := &cudaDevices{d, map[string]int32{}}
	for ordinal := range count {
		var device int32
		var id [16]byte
		if d.Device(&device, ordinal) == success && d.UUID(&id, device) == success {
			devices.byUUID[fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])] = device
		}
	}
	return devices, nil
}

// find takes NVML's UUID, which starts with GPU- or MIG-.
func (c *cudaDevices) find(uuid string) (int32, error) {
	_, id, _ := strings.Cut(uuid, "-")
	switch device, found := c.byUUID[id]; {
	case found:
		return device, nil
	case uuid == "":
		return 0, errors.New("NVML gives no UUID by which to find it in CUDA")
	}
	return 0, fmt.Errorf("CUDA does not list it; try CUDA_VISIBLE_DEVICES=%s", uuid)
}
