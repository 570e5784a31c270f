package smilog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// perfCapReasons leaves out GPU-Z's two limits of voltage, which hold any card at its top clock.
var perfCapReasons = map[uint64]gpu.Reading{1: gpu.EventPowerCap, 2: gpu.EventSoftThermal, 16: gpu.EventIdle}

// reasonNames has the part of each reason's name that scripts keep.
var reasonNames = map[gpu.Reading]string{
	gpu.EventIdle: "idle", gpu.EventClockSetting: "app", gpu.EventPowerCap: "powercap", gpu.EventHardSlowdown: "hwslowdown",
	gpu.EventSyncBoost: "syncboost", gpu.EventSoftThermal: "swthermal", gpu.EventHardThermal: "hwthermal",
	gpu.EventPowerBrake: "brake", gpu.EventDisplayClock: "display",
}

func parseMask(c *column, text string) (uint64, bool) {
	if text == c.lastText && text != "" {
		return uint64(c.lastValue), true
	}
	mask, err := strconv.ParseUint(strings.TrimSuffix(text, ".0"), 0, 64)
	if err != nil {
		mask = reasonsByName(text)
		if !c.lenient || (mask == 0 && !isNoReason(text)) {
			return 0, false
		}
	}
	c.lastText, c.lastValue = text, float64(uint32(mask))
	return mask, true
}

// reasonsByName returns the mask of a list such as SwPowerCap|hw_slowdown.
func reasonsByName(list string) (mask uint64) {
	letters := strings.ReplaceAll(canonical(list), ".", "")
	for _, reason := range gpu.Reasons {
		if strings.Contains(letters, reasonNames[reason.Share]) {
			mask |= reason.Bit
		}
	}
	return mask
}

func isNoReason(list string) bool {
	return slices.Contains([]string{"", "none", "[]"}, strings.ToLower(list))
}
