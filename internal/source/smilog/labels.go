package smilog

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

var (
	cardName   = regexp.MustCompile(`(?i)nvidia|geforce|tesla|quadro|titan|[rg]tx|orin|^G?[ABHKLPTV]\d{1,3}[GS]?\b`)
	busAddress = regexp.MustCompile(`^[[:xdigit:]]+:[[:xdigit:]:]+\.\d$`)
)

func isUUID(cell string) bool {
	return len(cell) > 12 && (strings.HasPrefix(cell, "GPU-") || strings.HasPrefix(cell, "MIG-"))
}

// settleLabels checks the columns that hold no plain number.
func (t *table) settleLabels() {
	isHomeMade := t.find(func(h *heading) bool { return h.role == number && !h.exact }) != nil
	if first := t.headings[0]; first.role == ignored && !first.chosen && first.isDated() && !t.has(timestamp) {
		first.role = timestamp
	}
	t.joinDate()
	for _, h := range t.headings {
		switch {
		case h.role == timestamp:
			t.settleTime(h)
		case h.chosen, h.exact && !isHomeMade:
		case h.role == index:
			t.settleIndex(h)
		case h.role == host && h.has("worker") && slices.ContainsFunc(h.cells, unread): // a job's pod, which comes and goes
			h.leaveOut("")
		case h.role == name && !h.mostly(cardName.MatchString) && (h.exact || !h.has("gpu")),
			h.role == uuid && !h.has("gpu") && !h.mostly(isUUID), h.role == busID && !h.mostly(busAddress.MatchString):
			h.leaveOut("")
		case h.isReading() && h.role != number && !h.exact && !h.holdsItsRole():
			h.leaveOut("values unlike " + ourName(h.column))
		}
	}
	t.settleRank()
	t.leaveOutDoubles()
}

// distinct counts the different rows that the columns have.
func distinct(columns ...*heading) int {
	seen := map[string]bool{}
	for i := range columns[0].cells {
		key := ""
		for _, h := range columns {
			key += h.cells[i] + "\n"
		}
		seen[key] = true
	}
	return len(seen)
}

// settleRank makes a rank stand for its node where several ranks have one index.
func (t *table) settleRank() {
	for _, h := range t.headings {
		if h.role == index && h.has("rank") && !h.chosen && !t.has(host) && !t.has(uuid) &&
			t.find(func(o *heading) bool { return o.role == index && distinct(o) > 1 && distinct(o, h) > distinct(o) }) != nil {
			h.role = host
		}
	}
}

// sensorColumn finds a column of names that take turns, in a table that says of no reading or row that it is a GPU's.
func (t *table) sensorColumn() *heading {
	if t.find((*heading).isReading) == nil || t.find(func(h *heading) bool { return h.saysGPU() || h.chosen }) != nil ||
		t.has(index) || t.has(uuid) || t.has(busID) || t.has(name) || t.has(host) {
		return nil
	}
	times := t.seconds()
	return t.find(func(h *heading) bool {
		if h.role != ignored {
			return false
		}
		turns, repeats := 0, 2*distinct(h) <= len(h.cells)
		for i := 1; i < min(len(h.cells), fewLines); i++ {
			cell := parsePhrase(h.cells[i])
			if h.cells[i] != h.cells[i-1] && !startsWithDigit(h.cells[i]) && !cell.ofGPU &&
				(cell.has("cpu") || (repeats && times != nil && times[i] == times[i-1])) {
				turns++
			}
		}
		return turns > 1 && 4*turns >= min(len(h.cells), fewLines)
	})
}

func (t *table) has(role role) bool {
	return t.find(func(h *heading) bool { return h.role == role }) != nil
}

func (h *heading) holdsItsRole() bool {
	// A bare "throttled" of 0 and 1 is no mask, whose 1 means idle.
	if h.role == reasonMask && !h.has("reasons", "controller") && h.mostly(func(cell string) bool { return len(cell) == 1 && cell < "2" }) {
		return false
	}
	h.lenient = h.role == reasonMask && slices.ContainsFunc(h.cells, func(cell string) bool { return reasonsByName(cell) != 0 })
	var scratch row
	return h.mostly(func(cell string) bool { return scratch.store(&h.column, cell) })
}

// settleIndex tells a GPU's number from the other things that "gpu", "device" or "id" may head.
func (t *table) settleIndex(h *heading) {
	counts := map[string]int{}
	for _, cell := range h.cells {
		counts[cell]++
	}
	most := slices.Max(append(slices.Collect(maps.Values(counts)), 0))
	isSmall := h.mostly(func(cell string) bool { n, ok := parseIndex(cell); return ok && (n < 64 || len(counts) > 64) })
	// Each GPU has about as many rows as the others, and a count of the rows never repeats.
	takeTurns := h.mostly(func(cell string) bool { return 3*counts[cell] >= most }) && (most > 1 || t.rows <= 8)
	isBare := h.doubt == 1
	switch {
	case h.mostly(isUUID):
		h.role = uuid
	case h.mostly(busAddress.MatchString):
		h.role = busID
	case h.mostly(cardName.MatchString) && !isSmall:
		h.role, h.doubt = name, 3
	case isSmall && (takeTurns || (h.doubt == 0 && most > 1)):
		if len(counts) == 1 && t.find(func(o *heading) bool { return o.has("rank") }) != nil {
			h.doubt += 2 // each rank may see its GPU as number 0
		}
	case isBare && h.mostly(isNumber):
		h.role, h.reading, h.doubt = number, gpu.Busy, 3
	default:
		h.leaveOut("")
	}
}

// isDated reports whether the cells are times on the clock.
func (h *heading) isDated() bool {
	var c clock
	first := heading{cells: h.cells[:min(len(h.cells), 50)]}
	return first.mostly(func(cell string) bool { _, ok := c.read(cell); return ok })
}

// joinDate finds a date that has a column apart from the time of day.
func (t *table) joinDate() {
	day := t.find(func(h *heading) bool { return h.role == timestamp && h.has("date") && !h.isDated() })
	hour := t.find(func(h *heading) bool { return h.role == timestamp && h != day && h.isDated() })
	if day != nil && hour != nil {
		if _, ok := new(clock).read(day.cells[0] + " " + hour.cells[0]); ok {
			day.role = date
		}
	}
}

// A logger's rounds are this many seconds apart.
const shortestStep, longestStep = 5e-4, 3600

// settleTime tells times on the clock from elapsed time, and both from durations and counts.
func (t *table) settleTime(h *heading) {
	if h.timeUnit != "" {
		return
	}
	h.parseCells()
	var steps []float64
	falls := 0
	for i := 1; i < len(h.values); i++ {
		if step := h.values[i] - h.values[i-1]; step > 0 {
			steps = append(steps, step)
		} else if step < 0 {
			falls++
		}
	}
	slices.Sort(steps)
	isDated := h.isDated()
	if isDated && (!h.has("elapsed") || len(steps) == 0 || h.unit == "" || h.unit == "s") {
		if len(h.cells) > MaxGPUs && !h.exact && !slices.ContainsFunc(h.cells, func(cell string) bool { return cell != h.cells[0] }) {
			h.leaveOut("never changes")
		}
		return
	}
	if len(steps) > 0 && (4*falls <= len(steps) || len(steps) <= falls/4) && h.mostly(isNumber) {
		h.timeUnit = h.unitOfElapsed(steps[len(steps)*9/10])
	}
	switch {
	case h.timeUnit != "":
		h.exact, h.doubt = false, h.doubt+1
	case !h.exact && !h.chosen:
		h.leaveOut("no time in a known form or unit")
	}
}

func (h *heading) unitOfElapsed(step float64) string {
	unit := h.unit
	if unit == "" && h.has("min") {
		unit = "minutes"
	}
	isDayCount := h.peak > 36526 && h.peak < 73050 && step < 0.05 // a spreadsheet's date
	isEpochCount := strings.Contains(strings.ToLower(h.text), "epoch")
	// A step of 100 may be seconds or milliseconds.
	if unit == "" && step < 100 && h.peak < 1e9 && !isDayCount && !isEpochCount {
		unit = "s"
	}
	if seconds := step * elapsedUnits[unit]; seconds < shortestStep || seconds > longestStep {
		return ""
	}
	return unit
}

// seconds has the time of each row, or is nil.
func (t *table) seconds() (seconds []float64) {
	h := t.find(func(h *heading) bool { return h.role == timestamp })
	if h == nil {
		return nil
	}
	c := clock{unit: h.timeUnit}
	for i, cell := range h.cells {
		seconds = append(seconds, math.NaN())
		if at, ok := c.read(cell); ok {
			seconds[i] = float64(at.UnixMicro()) / float64(time.Second/time.Microsecond)
		}
	}
	return seconds
}
