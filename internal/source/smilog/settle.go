package smilog

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// table is a header with its first rows, whose values confirm, settle or overrule what the names say.
type table struct {
	cutting
	headings []*heading
	rows     int
	isDmon   bool
	// before has, for each row, the previous one of the same GPU, or -1.
	before []int
	// interval is the seconds between rounds of a log with no time, where its energy and power show them.
	interval float64
	grouping *grouping
}

func (t *table) find(test func(*heading) bool) *heading {
	if at := slices.IndexFunc(t.headings, test); at >= 0 {
		return t.headings[at]
	}
	return nil
}

// beside finds a reading of the same GPU whose unit is settled.
func (t *table) beside(h *heading, reading gpu.Reading) *heading {
	return t.find(func(o *heading) bool { return o != h && o.is(reading) && o.scale > 0 && o.gpu == h.gpu })
}

func (t *table) settle() {
	t.ungroup()
	t.distrustLookalikes()
	t.leaveOutHostReadings()
	t.numberGPUs()
	t.numberRepeats()
	t.settleLabels()
	t.linkRows()
	for _, h := range t.headings {
		if h.role == number {
			h.parseCells()
			if h.exact && !h.chosen && h.isRescaled() {
				h.exact, h.scale, h.terms = false, 0, append(h.terms, "used")
			}
		}
	}
	// Each of these is settled with the help of those before it.
	isLate := func(h *heading) bool { return h.mayBeMemoryShare() || h.is(gpu.Energy) || h.has("max") }
	for _, late := range []bool{false, true} {
		for _, h := range t.headings {
			if h.role == number && !h.exact && isLate(h) == late && !h.lenient {
				t.settleNumber(h)
			}
		}
		t.leaveOutDoubles()
	}
}

// distrustLookalikes checks a name such as "Memory Used (MB)" like any other, in a header that a script made.
func (t *table) distrustLookalikes() {
	if t.rows == 0 || t.find(func(h *heading) bool { return !h.exact && (h.isReading() || h.has("cpu")) }) == nil {
		return
	}
	for _, h := range t.headings {
		if h.exact && !h.chosen && h.isReading() && h.isLookalike() {
			h.nameByWords()
		}
	}
}

func (t *table) linkRows() {
	keys := make([]string, t.rows)
	for _, h := range t.headings {
		if h.role == index || h.role == uuid || h.role == host || h.role == busID {
			for i, cell := range h.cells {
				keys[i] += cell + " "
			}
		}
	}
	last := map[string]int{}
	for i, key := range keys {
		t.before, last[key] = append(t.before, last[key]-1), i+1
	}
}

// falls is the share of a GPU's steps from row to row in which the value drops by at least so much, and such a part of itself.
func (t *table) falls(h *heading, by, part float64) float64 {
	falls, steps := 0.0, 0.0
	for i, before := range t.before {
		if before >= 0 && h.values[before] > 0 {
			if steps++; h.values[before]-h.values[i] >= max(by, part*h.values[before]) {
				falls++
			}
		}
	}
	return falls / max(1, steps)
}

// leaveOutDoubles keeps the likeliest column for each thing. nvidia-smi's own are settled row by row.
func (t *table) leaveOutDoubles() {
	type thing struct {
		role    role
		reading gpu.Reading
		gpu     int
	}
	rank := func(h *heading) int {
		switch {
		case h.chosen:
			return -2
		case h.exact:
			return -1
		}
		return h.doubt
	}
	kept := map[thing]*heading{}
	for _, h := range slices.SortedStableFunc(slices.Values(t.headings), func(a, b *heading) int { return cmp.Compare(rank(a), rank(b)) }) {
		if h.role == ignored || (h.role == number && h.scale == 0) {
			continue
		}
		key := thing{h.role, h.reading, h.gpu}
		switch first := kept[key]; {
		case first == nil:
			kept[key] = h
		case h.exact && !first.chosen:
		case h.is(gpu.PowerLimitSet) && !first.chosen: // the lower one holds
		default:
			h.leaveOut("")
		}
	}
}

func (t *table) settleNumber(h *heading) {
	if !h.mostly(isNumber) || math.IsNaN(h.peak) {
		h.leaveOut("no numbers")
		return
	}
	if h.mayBeMemoryShare() {
		if why := t.settleMemoryShare(h); why != "" {
			h.leaveOut(why)
			return
		}
	}
	if h.unit == "" || (h.unit == "ratio" && h.peak > mostRatio) {
		h.unit = cmp.Or(t.unitOfValues(h), h.usualUnit)
	} else if size := h.quantity.units[h.unit]; !isLikely(h.reading, h.peak*size) && !isLikely(h.reading, h.peak*size/10) {
		// A name may say GHz over values in MHz. Values that are too small, or not far too large, may be true.
		if unit := t.unitOfValues(h); unit != "" && h.quantity.units[unit] < size {
			h.unit = unit
		}
	}
	size, known := h.quantity.units[h.unit]
	switch {
	case h.unit == "" && h.quantity.Symbol != "":
		h.leaveOut("unit unclear")
	case !known:
		h.leaveOut("not in a unit of " + ourName(h.column))
	case !h.chosen && !isLikely(h.reading, h.peak*size):
		h.leaveOut("values unlike " + ourName(h.column))
	default:
		h.scale, h.lenient = size, true
		if why := t.checkCourse(h); why != "" && !h.chosen {
			h.leaveOut(why)
		}
	}
}

// checkCourse tells a reading from its like by how it changes from row to row.
func (t *table) checkCourse(h *heading) (whyNot string) {
	isSteady := t.falls(h, 1e-9, 0) < 0.01
	switch {
	case h.is(gpu.Energy):
		return t.checkEnergy(h)
	case h.quantity.Unit == gpu.BytesPerSecond && isSteady && t.rows > 50 && h.values[t.rows-1] > h.values[t.rows/2] && h.values[t.rows/2] > h.values[0]:
		return "a total, not a rate"
	case (h.is(gpu.MaxSMClock) || h.is(gpu.MaxGraphicsClock)) && !isSteady:
		return "varies, so not the card's top"
	case h.is(gpu.PowerLimitSet) && h.has("max"):
		return t.checkCeiling(h, gpu.Power, 1.5) // the draw overshoots its limit
	case h.is(gpu.MemoryTotal) && h.has("max", "limit"):
		return t.checkCeiling(h, gpu.MemoryUsed, 1)
	}
	return ""
}

// checkCeiling tells the most that a reading may be from the most that it has been.
func (t *table) checkCeiling(h *heading, reading gpu.Reading, overshoot float64) (whyNot string) {
	const why = "may be a peak, not a limit"
	of := t.beside(h, reading)
	if of == nil || t.rows < 2 || (reading == gpu.Power && !h.whole(h.scale)) {
		return why
	}
	for i, before := range t.before {
		if (before >= 0 && math.Abs(h.values[i]-h.values[before]) > 0) || h.values[i]*h.scale == of.peak*of.scale {
			return why
		}
	}
	if of.peak*of.scale > overshoot*h.peak*h.scale {
		return why
	}
	return ""
}

// checkEnergy holds the energy to the power. Where the log has no time, the two give its interval.
func (t *table) checkEnergy(h *heading) (whyNot string) {
	if t.falls(h, 1e-9, 0) > 0.05 {
		return "not a running total"
	}
	power := t.beside(h, gpu.Power)
	if power == nil {
		return ""
	}
	times := t.seconds()
	var joules, expected float64
	for i, before := range t.before {
		if before < 0 {
			continue
		}
		step := 1.0
		if times != nil {
			step = times[i] - times[before]
		}
		if used, drawn := (h.values[i]-h.values[before])*h.scale, power.values[i]*power.scale*step; used >= 0 && drawn >= 0 {
			joules, expected = joules+used, expected+drawn
		}
	}
	switch ratio := joules / expected; {
	case times == nil && h.unit == "mj" && ratio >= shortestStep && ratio <= longestStep && t.rows > 20: // the driver's own counter
		digit := math.Pow(10, math.Floor(math.Log10(ratio))-1) // it is good to two digits
		t.interval = math.Round(ratio/digit) * digit
	case times != nil && (ratio < 0.2 || ratio > 5):
		return "does not match the power"
	}
	return ""
}
