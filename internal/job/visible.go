package job

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Visible is what a job's environment lets CUDA see.
type Visible struct {
	// Devices is CUDA_VISIBLE_DEVICES, and Order is CUDA_DEVICE_ORDER.
	Devices, Order string
}

// among returns the ids of the visible devices, unless it is not certain which they are.
// As for CUDA, the list ends at the first entry that is no device.
func (v Visible) among(devices []gpu.Device) (ids []string, certain bool) {
	cards := slices.DeleteFunc(slices.Clone(devices), func(d gpu.Device) bool { return d.Instance != "" })
	slices.SortFunc(cards, func(a, b gpu.Device) int { return cmp.Or(cmp.Compare(a.BusID, b.BusID), cmp.Compare(a.Index, b.Index)) })
	// CUDA puts the fastest card first unless it is told otherwise, and numbers MIG instances in a way of its own.
	ordered := !slices.ContainsFunc(cards, func(d gpu.Device) bool {
		return d.Partitioned || d.BusID == "" || (v.Order != "PCI_BUS_ID" && (d.Name == "" || d.Name != cards[0].Name))
	})
	for entry := range strings.SplitSeq(v.Devices, ",") {
		entry = strings.TrimSpace(entry)
		index, err := strconv.Atoi(entry)
		switch {
		case strings.HasPrefix(entry, "GPU-") || strings.HasPrefix(entry, "MIG-"):
			named := slices.DeleteFunc(slices.Clone(devices), func(d gpu.Device) bool { return !names(entry, d) })
			if len(named) != 1 {
				return ids, len(ids) > 0
			}
			ids = append(ids, named[0].ID())
			for _, d := range devices {
				if d.Parent == named[0].ID() {
					ids = append(ids, d.ID())
				}
			}
		case entry == "" || index < 0 || entry == "NoDevFiles": // the last is Slurm's
			return ids, true
		case err != nil || index >= len(cards): // it may be meant for another machine or program
			return ids, len(ids) > 0
		case !ordered:
			return nil, false
		default:
			ids = append(ids, cards[index].ID())
		}
	}
	return ids, true
}

// names also knows the older name of an instance, MIG-GPU-UUID/GI/CI.
func names(entry string, d gpu.Device) bool {
	if parent, instance, isOlder := strings.Cut(strings.TrimPrefix(entry, "MIG-"), "/"); isOlder {
		return d.Instance == instance && strings.HasPrefix(d.Parent, parent)
	}
	return strings.HasPrefix(strings.ToLower(d.UUID), strings.ToLower(entry))
}
