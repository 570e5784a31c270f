package nvml

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const pciDevices = "/sys/bus/pci/devices"

// slotWidth reads the lanes of the port above the card, which NVML does not give. A virtual
// machine often shows no port, or an invented one, so a width that no slot has is left out.
func slotWidth(devices, busID string) reader {
	const widestSlot = 16
	return func(s *gpu.Sample) ml.Return {
		card, err := filepath.EvalSymlinks(filepath.Join(devices, gpu.KernelBusID(busID)))
		if err != nil || busID == "" {
			return ml.ERROR_NOT_SUPPORTED
		}
		text, _ := os.ReadFile(filepath.Join(filepath.Dir(card), "max_link_width")) // an empty text is no number
		lanes, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil || lanes < 1 || lanes > widestSlot {
			return ml.ERROR_NOT_SUPPORTED
		}
		s.Set(gpu.PCIeSlotWidth, float64(lanes))
		return ml.SUCCESS
	}
}
