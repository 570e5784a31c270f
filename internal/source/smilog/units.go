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
		return peak <= 2500 && (peak >= 5 || (peak >= 1 && reading == gpu.Power)) // a limit of 0 and 1 is a flag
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
// How full it is follows the memory in use. How busy it is wavers, in whole percents, and follows the work.
func (t *table) settleMemoryShare(h *heading) (whyNot string) {
	const isFull, isUnclear = "how full the memory is", "memory busy or memory full"
	scale := 1.0
	if h.peak <= mostRatio && h.unit != "%" && !h.whole(1) {
		scale = 100
	}
	used := t.beside(h, gpu.MemoryUsed)
	whole, wavers := h.whole(scale), t.falls(h, 0.99/scale, 0) >= 0.05
	// The memory in use seldom drops by a large part of itself.
	swings := t.falls(h, aboutZero/scale, 0.25) >= 0.02 || (h.has("util") && t.falls(h, 2.99/scale, 0.1) >= 0.1)
	rests, restsToo, exceeds := t.compareToWork(h, scale)
	switch {
	case h.has("used", "allocated"), used != nil && h.peak > 0 && t.follows(h, scale, used):
		return isFull
	case rests > fewRests && 2*restsToo < rests && used == nil:
		return isFull
	case used != nil && (whole || wavers),
		whole && wavers && 20*exceeds <= t.rows && (restsToo > 0 || swings):
		h.reading, h.quantity = gpu.MemoryBusy, quantityOf(gpu.Percent)
		h.quantity.commaIsDecimal = true
		return ""
	case !whole && (h.unit != "" || h.has("util")):
		return isFull
	}
	return isUnclear
}

// Percentages up to this are about 0, and so many samples of a resting GPU may be out of step with its memory.
const aboutZero, fewRests = 5, 2

// compareToWork counts the rows in which the GPU rests after it has worked, those of them
// in which the share is about 0 too, and the rows in which it is far above the utilisation.
func (t *table) compareToWork(share *heading, scale float64) (rests, restsToo, exceeds int) {
	busy := t.beside(share, gpu.Busy)
	if busy == nil {
		return 0, 0, t.rows
	}
	worked := make([]bool, t.rows)
	for i, before := range t.before {
		work, value := busy.values[i]*busy.scale, share.values[i]*scale
		worked[i] = value > aboutZero && work > aboutZero || (before >= 0 && worked[before])
		if worked[i] && work <= 1 {
			if rests++; value <= aboutZero {
				restsToo++
			}
		}
		if value > work+2*aboutZero {
			exceeds++
		}
	}
	return rests, restsToo, exceeds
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
