package doctor

import (
	"cmp"
	"fmt"

	"github.com/ebitengine/purego"

	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// cudaStubLibrary is what every call of the toolkit's link-time stub returns.
const cudaStubLibrary = 34

// checkCUDA stops short of cuInit, which can load the nvidia-uvm module and wake the GPUs.
func checkCUDA(path string) Check {
	const useTheDrivers = "use the driver's libcuda.so.1: check LD_LIBRARY_PATH"
	path = cmp.Or(path, "libcuda.so.1")
	library, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return cudaSource.is(missing, err.Error(), "install the NVIDIA driver; a container needs NVIDIA_DRIVER_CAPABILITIES=compute,utility")
	}
	address, err := purego.Dlsym(library, "cuDriverGetVersion")
	if err != nil {
		return cudaSource.is(nvml.FunctionMissing, path+" lacks cuDriverGetVersion, so it is some other library", useTheDrivers)
	}
	var driverVersion func(*int32) int32
	purego.RegisterFunc(&driverVersion, address)
	var version int32
	switch result := driverVersion(&version); result {
	case 0:
		return cudaSource.is(nvml.Works, fmt.Sprintf("it loads, and has CUDA %d.%d", version/1000, version%1000/10), "")
	case cudaStubLibrary:
		return cudaSource.is(nvml.Failed, path+" is the CUDA toolkit's stub", useTheDrivers+" for a stubs folder")
	default:
		return cudaSource.is(nvml.Failed, fmt.Sprintf("%s fails with CUDA error %d", path, result), "check that nvidia-smi works here")
	}
}
