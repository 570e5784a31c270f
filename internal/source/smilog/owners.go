package smilog

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// In a header of more columns, a name that does not say whose it is must come so soon after one of the GPU's.
const manyColumns, nearColumns = 48, 12

func (h *heading) saysGPU() bool { return h.isReading() && h.has("gpu") }

func (h *heading) isMemory() bool {
	return h.is(gpu.MemoryUsed) || h.is(gpu.MemoryFree) || h.is(gpu.MemoryTotal)
}

// leaveOutHostReadings deals with the readings whose names do not say that they are the GPU's.
func (t *table) leaveOutHostReadings() {
	has := func(test func(*heading) bool) bool { return t.find(test) != nil }
	othersSay := has((*heading).saysGPU)
	watchesCPU := has(func(h *heading) bool { return h.has("cpu") })
	lacksHostMemory := watchesCPU && !has(func(h *heading) bool { return h.has("mem") && h.has("cpu", "system", "host") && !h.has("gpu") })
	hasOwnMemory := has(func(h *heading) bool { return h.isMemory() && h.has("gpu") && !h.has("util") })
	lastOwn := -1 // the last column of the GPU's, unless one of the CPU's has come since
	for i, h := range t.headings {
		switch isFar := lastOwn < 0 || i-lastOwn > nearColumns; {
		case h.has("cpu"):
			lastOwn = -1
		case h.has("gpu"):
			lastOwn = i
		case !h.isReading() || h.chosen || isCounter(h) || h.has("sm", "nvlink"):
		case othersSay && h.unknown > 0,
			watchesCPU && len(t.headings) > manyColumns && isFar,
			lacksHostMemory && h.isMemory() && (lastOwn < 0 || (hasOwnMemory && !h.has("util"))):
			h.leaveOut("may be the host's")
		}
	}
}

// numbersGPU reports whether the number in a name is a GPU's, and not a core's, a fan's or a sensor's.
func (t *table) numbersGPU(h *heading) bool {
	if h.number < 0 || h.ofGPU || !h.isLast {
		return h.ofGPU
	}
	if t.find(func(o *heading) bool { return o.ofGPU && o.isReading() }) != nil {
		return t.find(func(o *heading) bool { return o.ofGPU && o.number == h.number }) != nil && t.countsFromZero(h)
	}
	// Of series such as util_0, util_1, one must be the GPUs': it says so, or no column does.
	othersSay := t.find((*heading).saysGPU) != nil
	return t.countsFromZero(h) && t.find(func(o *heading) bool {
		return o.number == h.number && o.isLast && o.role == number && !o.is(gpu.Fan) && (o.has("gpu") || (!othersSay && !o.has("gr")))
	}) != nil
}

func (t *table) countsFromZero(h *heading) bool {
	return t.find(func(o *heading) bool { return o.number == 0 && slices.Equal(o.terms, h.terms) }) != nil
}

// numberGPUs gives each column of a file with a line for all GPUs to its own.
func (t *table) numberGPUs() {
	othersSay := t.find((*heading).saysGPU) != nil
	numbered := slices.DeleteFunc(slices.Clone(t.headings), func(h *heading) bool {
		return h.role == ignored || h.role == timestamp || h.role == host || !t.numbersGPU(h)
	})
	if !slices.ContainsFunc(numbered, (*heading).isReading) { // gpu0,gpu1 alone may hold anything
		numbered = nil
	}
	numbers := map[int]bool{}
	for _, h := range numbered {
		h.gpu, numbers[h.number] = h.number+1, true
		if h.role == index && h.has("id") {
			h.leaveOut("")
		} else if h.role == index {
			h.role, h.reading, h.doubt = number, gpu.Busy, 3
		}
	}
	for _, h := range t.headings {
		if h.gpu == 0 && h.number >= 0 && h.role != timestamp && h.role != host && !h.chosen {
			h.doubt += 4
			if h.isReading() && !h.is(gpu.Fan) && !h.has("gpu") && (othersSay || h.has("gr")) {
				h.leaveOut("")
			}
		}
		switch {
		case h.gpu > 0 || !h.isReading():
		case len(numbers) > 1:
			h.leaveOut("of no one GPU")
		case len(numbers) == 1:
			h.gpu = numbered[0].number + 1
		}
	}
}

// numberRepeats tells GPUs apart whose columns have the same names, and come one GPU after another.
func (t *table) numberRepeats() {
	if t.find(func(h *heading) bool { return h.gpu > 0 || (h.exact && h.isReading()) }) != nil {
		return
	}
	starts := []int{0}
	for i, h := range t.headings {
		from := starts[len(starts)-1]
		same := slices.IndexFunc(t.headings[from:i], func(o *heading) bool { return o.text == h.text })
		if h.saysGPU() && same >= 0 && t.headings[i-1].text != h.text {
			starts = append(starts, t.afterWidestGap(from+same, i))
		}
	}
	var busy, others [][]*heading
	for i, start := range starts {
		block := t.headings[start:append(starts, len(t.headings))[i+1]]
		if slices.ContainsFunc(block, func(h *heading) bool { return h.is(gpu.Busy) }) {
			busy = append(busy, block)
		} else {
			others = append(others, block)
		}
	}
	if len(busy) == 0 {
		busy, others = others, nil
	}
	for i, block := range slices.Concat(busy, others) {
		for _, h := range block {
			switch {
			case !h.isReading():
			case i >= len(busy):
				h.leaveOut("may be another GPU's")
			case len(busy) > 1:
				h.gpu = i + 1
			}
		}
	}
}

// afterWidestGap returns the GPU's column in (from, to] that is farthest from the one before it.
func (t *table) afterWidestGap(from, to int) (at int) {
	widest, last := 0, from
	for i := from + 1; i <= to; i++ {
		if t.headings[i].has("gpu") {
			if i-last >= widest {
				widest, at = i-last, i
			}
			last = i
		}
	}
	return at
}
