package owner

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// namesOf lists what Kubernetes' plug-ins may call a device. Whole is the device, or its parent.
func (t *Tracker) namesOf(d, whole gpu.Device) []string {
	names := []string{d.UUID}
	if d.Instance != "" {
		names = append(names, "MIG-"+d.Parent+"/"+d.Instance) // before driver 470
	}
	switch minor := t.minorOf(whole); {
	case minor == "":
	case d.Instance == "":
		names = append(names, "nvidia"+minor, "gpu-"+minor) // GKE's plug-in, and NVIDIA's DRA driver
	default:
		instance, _, _ := strings.Cut(d.Instance, "/")
		names = append(names, "nvidia"+minor+"/gi"+instance)
	}
	return names
}

var minorLine = regexp.MustCompile(`(?m)^Device Minor:\s*(\d+)`)

// minorOf is the N of /dev/nvidiaN, which often differs from the index. It is empty if unknown.
func (t *Tracker) minorOf(d gpu.Device) string {
	minor, known := t.minors[d.BusID]
	if !known && d.BusID != "" {
		// The kernel writes four digits of the PCI domain, and NVML eight.
		text, _ := os.ReadFile(filepath.Join(t.procRoot, "driver/nvidia/gpus", strings.ToLower(strings.TrimPrefix(d.BusID, "0000")), "information"))
		if match := minorLine.FindSubmatch(text); match != nil {
			minor = string(match[1])
		}
		t.minors[d.BusID] = minor
	}
	return minor
}
