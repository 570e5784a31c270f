package smilog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// A note names so many columns, and counts the rest.
const listedColumns = 30

// notes say what each home-made column was taken for. nvidia-smi's own need none.
func (t *table) notes() (notes []string) {
	if t.find(func(h *heading) bool { return h.leftOut != "" || h.chosen || (h.role != ignored && !h.exact) }) == nil {
		return nil
	}
	taken := t.describe(func(h *heading) bool { return h.role != ignored && (!h.exact || h.chosen || h.isLookalike()) })
	if taken != "" {
		notes = append(notes, "Columns read as: "+taken+". --columns THEIRS=OURS corrects one.")
	}
	isLeft := func(h *heading) bool { return h.role == ignored && h.text != "" }
	left := t.describe(isLeft)
	// The GPU's would be lost among so many of the host's.
	if own := t.describe(func(h *heading) bool { return isLeft(h) && h.has("gpu") }); len(t.headings) > 2*manyColumns && own != "" {
		left = own + ", and others that do not name the GPU"
	}
	if left != "" {
		notes = append(notes, "Columns left out: "+left+".")
	}
	return notes
}

var gpuNumber = regexp.MustCompile(`\d+`)

// describe lists the headings that pass the test. Those that differ only in their GPU's number come once.
func (t *table) describe(test func(*heading) bool) string {
	hasSeveral := len(t.layout().parts) > 1
	var items []string
	for _, h := range t.headings {
		if !test(h) {
			continue
		}
		item := fmt.Sprintf("%.40s", strings.ReplaceAll(h.text, "\ufffd", ""))
		if hasSeveral && (h.ofGPU || (h.isLast && h.gpu == h.number+1)) {
			item = gpuNumber.ReplaceAllStringFunc(item, func(digits string) string {
				if digits == strconv.Itoa(h.number) {
					return "N"
				}
				return digits
			})
		}
		switch {
		case h.leftOut != "":
			item += " (" + h.leftOut + ")"
		case h.role != ignored:
			item += "=" + ourName(h.column) + h.assumedUnit()
		}
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	if len(items) > listedColumns {
		items = append(items[:listedColumns], fmt.Sprintf("and %d more", len(items)-listedColumns))
	}
	return strings.Join(items, ", ")
}

var unitSymbols = map[string]string{
	"w": "W", "mw": "mW", "c": "C", "hz": "Hz", "khz": "kHz", "mhz": "MHz", "ghz": "GHz", "b": "B", "mib": "MiB", "gib": "GiB", "j": "J", "mj": "mJ",
}

// assumedUnit is empty where the column's name says its unit.
func (h *heading) assumedUnit() string {
	if h.role != number || h.exact || h.unit == "" || h.unit == parsePhrase(h.text).unit {
		return ""
	}
	unit := h.unit
	if symbol, ok := unitSymbols[unit]; ok {
		unit = symbol
	}
	if h.quantity.Unit == gpu.BytesPerSecond {
		unit += "/s"
	}
	return " [" + unit + "]"
}

var roleNames = map[role]string{
	reasonMask: "clocks_event_reasons.active", perfCap: "perfcap_reason", timestamp: "timestamp", date: "date", index: "index", uuid: "uuid",
	busID: "pci.bus_id", name: "name", driver: "driver_version", host: "host", applicationClock: "clocks.applications.gr",
}

// ourName is the name that --columns takes for a column.
func ourName(c column) string {
	if c.timeUnit != "" {
		return "elapsed_" + c.timeUnit
	}
	if name, ok := roleNames[c.role]; ok {
		return name
	}
	for _, reason := range gpu.Reasons {
		if c.role == flag && c.reading == reason.Share {
			return "clocks_event_reasons." + reason.Name
		}
	}
	return strings.Fields(c.reading.Spec().Query + " " + c.reading.Spec().Name)[0]
}
