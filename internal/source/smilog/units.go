package smilog

import (
	"math"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// DCGM's ratios overshoot a little.
const mostRatio = 1.05

// telltalePeaks has, for the symbol of a gpu.Unit, the highest values of a column that fit only one unit.
var telltalePeaks = map[string][]struct {
	unit     string
	from, to float64
}{
	"W":   {{"w", 0, 1500}, {"mw", 5000, 2e6}},
	"°C":  {{"c", 0, 150}},
	"MHz": {{"ghz", 0.1, 20}, {"mhz", 100, 2e4}, {"khz", 1e5, 2e7}, {"hz", 1e8, 2e10}},
	"B":   {{"mib", 300, 3e5}, {"b", 3e8, 1e12}},
	"B/s": {{"b", 2e8, 1e13}},
}

// isLikely reports whether a GPU's column may have this highest value. It is stricter than the range of one value.
func isLikely(reading gpu.Reading, peak float64) bool {
	switch unit := reading.Spec().Unit; unit {
	case gpu.Percent:
		return peak <= 100*mostRatio
	case gpu.Watts:
		return peak >= 1 && peak <= 2500
	case gpu.Celsius:
		return peak >= 10 && peak <= 125
	case gpu.MHz:
		return peak >= 100 && peak <= 2e4
	case gpu.Bytes:
		return peak <= 1e12 && (reading != gpu.MemoryTotal || peak >= 5e8)
	default:
		return unit.Plausible(peak)
	}
}

func isCounter(h *heading) bool { return h.role == number && h.reading >= gpu.SMActive }

// unitOfValues returns "" where the values fit several units, or none.
func (t *table) unitOfValues(h *heading) string {
	peak := h.peak
	switch h.quantity.Symbol {
	case "%":
		return t.ratioOrPercent(h)
	case "B":
		// One logger gives all amounts in one unit, and the total is the most telling.
		for _, o := range t.headings {
			if (o.is(gpu.MemoryTotal) || o.is(gpu.MemoryFree)) && parsePhrase(o.text).unit == "" && o.peak > peak {
				peak = o.peak
			}
		}
		total := t.find(func(o *heading) bool { return o.is(gpu.MemoryTotal) })
		if peak < 300 && (total != nil && total.peak < 300 || total == nil && h.has("used", "allocated") && !h.whole(16)) {
			return "gib"
		}
	}
	for _, span := range telltalePeaks[h.quantity.Symbol] {
		if peak >= span.from && peak <= span.to {
			return span.unit
		}
	}
	return ""
}

func (t *table) ratioOrPercent(h *heading) string {
	switch {
	case h.peak > mostRatio:
		return "%"
	case isCounter(h):
		if t.find(func(o *heading) bool { return isCounter(o) && o.peak > mostRatio && parsePhrase(o.text).unit == "" }) != nil {
			return "%"
		}
		return "ratio"
	case !h.whole(1): // NVML's percentages are whole
		return "ratio"
	case h.is(gpu.Busy) && h.peak == 1 && !h.mostly(func(cell string) bool { return cell != "1.0" && cell != "1.00" }):
		return ""
	}
	return "%"
}

// mayBeMemoryShare reports whether a column such as mem_util or gpu_mem may hold a percentage.
func (h *heading) mayBeMemoryShare() bool {
	if !h.is(gpu.MemoryUsed) || h.exact || h.chosen || h.usualUnit != "" {
		return false
	}
	return h.unit == "%" || h.unit == "ratio" || (h.unit == "" && h.peak <= 100 && !h.has("used", "allocated"))
}

// settleMemoryShare makes the column MemoryBusy if it shows how busy the memory is, and not how full.
// How full it is follows the memory in use and seldom falls. How busy it is wavers, in whole percents.
func (t *table) settleMemoryShare(h *heading) (whyNot string) {
	const isFull, isUnclear = "how full the memory is", "memory busy or memory full"
	scale := 1.0
	if h.peak <= mostRatio && h.unit != "%" && !h.whole(1) {
		scale = 100
	}
	used := t.beside(h, gpu.MemoryUsed)
	whole, wavers := h.whole(scale), t.falls(h, 0.99/scale) >= 0.05
	switch {
	case h.has("used", "allocated"), used != nil && h.peak > 0 && t.follows(h, scale, used):
		return isFull
	case used != nil && (whole || wavers), whole && (wavers || (h.peak*scale == 100 && h.has("util"))):
		h.reading, h.quantity = gpu.MemoryBusy, quantityOf(gpu.Percent)
		h.quantity.commaIsDecimal = true
		return ""
	case !whole && (h.unit != "" || h.has("util")):
		return isFull
	}
	return isUnclear
}

// follows reports whether a share is in proportion to the memory in use.
func (t *table) follows(share *heading, scale float64, used *heading) bool {
	perUsed := share.peak * scale / used.peak
	if total := t.beside(share, gpu.MemoryTotal); total != nil {
		perUsed = 100 * used.scale / (total.peak * total.scale)
		if math.Abs(share.peak*scale-used.peak*perUsed) < 5 { // GB for GiB, or a total without the driver's part
			perUsed = share.peak * scale / used.peak
		}
	}
	apart := 0
	for i, value := range share.values {
		if math.Abs(value*scale-used.values[i]*perUsed) > 1 {
			apart++
		}
	}
	return used.peak > 0 && apart <= t.rows/50
}
