package doctor

import (
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func machineWith(vendor, class, driver string, files ...string) host {
	const device = "sys/bus/pci/devices/0000:17:00.0/"
	root := fstest.MapFS{device + "vendor": {Data: []byte(vendor + "\n")}, device + "class": {Data: []byte(class + "\n")}}
	if driver != "" {
		root[device+"driver"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../../drivers/" + driver)}
	}
	for _, file := range files {
		root[file] = &fstest.MapFile{}
	}
	return host{root}
}

func TestTheMissingLinkToTheDriverIsNamed(t *testing.T) {
	const nvidia, gpu, audio = "0x10de", "0x030200", "0x040300"
	for want, machine := range map[string]host{
		"has no NVIDIA GPU.*machine that has the GPUs": machineWith("0x1002", gpu, "amdgpu"),
		"has no NVIDIA GPU":                            machineWith(nvidia, audio, ""),
		"no kernel driver.*modprobe nvidia":            machineWith(nvidia, gpu, ""),
		"nouveau drives.*blacklist":                    machineWith(nvidia, gpu, "nouveau"),
		"vfio-pci.*in the guest":                       machineWith(nvidia, gpu, "vfio-pci"),
		"nvidiactl is not here.*--gpus all":            machineWith(nvidia, gpu, "nvidia"),
		"nvidiactl is here -> $":                       machineWith(nvidia, gpu, "nvidia", "dev/nvidiactl"),
		"WSL.*in Windows":                              machineWith("0x1414", gpu, "dxgkrnl", "dev/dxg"),
		"no PCI bus can be seen from here -> $":        {fstest.MapFS{}},
	} {
		found, remedy := machine.whyNoDriver()
		assert.Regexp(t, want, found+" -> "+remedy)
	}
}

func TestTheDriversRuleOnCountersIsToldWithoutNsys(t *testing.T) {
	for params, restricted := range map[string]bool{"ResmanDebugLevel: 1\nRmProfilingAdminOnly: 1\n": true, "RmProfilingAdminOnly: 0\n": false} {
		machine := host{fstest.MapFS{"proc/driver/nvidia/params": {Data: []byte(params)}}}
		counters := checkNsys(t.Context(), t.TempDir()+"/nsys", machine)[1]
		assert.Equal(t, restricted, counters.Detail != "they need nsys", counters.Detail)
	}
}
