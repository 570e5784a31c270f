package doctor

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// host is the machine's root folder, in which /sys and /proc tell of GPUs that have no driver.
type host struct{ root fs.FS }

func (h host) text(name string) string {
	content, _ := fs.ReadFile(h.root, name) // what cannot be read is not there
	return strings.TrimSpace(string(content))
}

func (h host) has(name string) bool {
	_, err := fs.Stat(h.root, name)
	return err == nil
}

// pciGPUs returns the kernel driver of each NVIDIA GPU, empty for one with none, and whether the bus can be seen.
func (h host) pciGPUs() (drivers []string, seen bool) {
	const nvidia, displayController = "0x10de", "0x03"
	devices, _ := fs.Glob(h.root, "sys/bus/pci/devices/*")
	for _, device := range devices {
		if h.text(device+"/vendor") == nvidia && strings.HasPrefix(h.text(device+"/class"), displayController) {
			link, _ := fs.ReadLink(h.root, device+"/driver")
			_, driver := path.Split(link)
			drivers = append(drivers, driver)
		}
	}
	return drivers, len(devices) > 0
}

// whyNoDriver names the first link that is missing between the bus and this process.
// Its remedy is empty where it knows no better than NVML's error.
func (h host) whyNoDriver() (found, remedy string) {
	drivers, busSeen := h.pciGPUs()
	loaded := h.has("proc/driver/nvidia/version") || slices.Contains(drivers, "nvidia")
	onBus := fmt.Sprintf("the PCI bus has NVIDIA GPUs (%d)", len(drivers))
	switch {
	case h.has("dev/dxg"):
		return "this is WSL, whose GPU driver is Windows's", "install the NVIDIA driver in Windows, and put /usr/lib/wsl/lib in LD_LIBRARY_PATH"
	case slices.Contains(drivers, "vfio-pci") && !slices.Contains(drivers, "nvidia"):
		return onBus + ", which vfio-pci holds for virtual machines", "run gpuwhy in the guest"
	case slices.Contains(drivers, "nouveau") && !slices.Contains(drivers, "nvidia"):
		return onBus + ", which nouveau drives", "install NVIDIA's driver, blacklist nouveau, and reboot"
	case loaded && !h.has("dev/nvidiactl"):
		return "the kernel driver is loaded, but /dev/nvidiactl is not here",
			"give a container its GPUs (docker run --gpus all, or nvidia.com/gpu in a pod); on the host, run nvidia-smi once as root"
	case loaded:
		return "the kernel driver is loaded, and /dev/nvidiactl is here", ""
	case len(drivers) > 0:
		return onBus + ", with no kernel driver", "install the NVIDIA driver and run modprobe nvidia; " +
			"if that fails, the kernel log says why (Secure Boot refuses an unsigned module)"
	case busSeen:
		return "the PCI bus has no NVIDIA GPU", "run gpuwhy on the machine that has the GPUs; a virtual machine needs one passed through"
	}
	return "no kernel driver is loaded, and no PCI bus can be seen from here", ""
}

func (h host) keepsCountersForAdmins() bool {
	return strings.Contains(h.text("proc/driver/nvidia/params"), "RmProfilingAdminOnly: 1")
}
