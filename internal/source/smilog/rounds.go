package smilog

import (
	"math"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// nvidia-smi takes up to about 30 ms for each GPU of a round.
	withinRound = 35 * time.Millisecond
	// Rows this far apart are of different rounds, however slow the driver.
	loopStep = 500 * time.Millisecond
	// More GPUs than this in one machine are not guessed at.
	maxCycle = 32
)

// cycle says how rows with no index take turns among the GPUs.
type cycle struct {
	gpus int
	// A longer step in time starts a round; zero where time does not tell.
	gap time.Duration
}

// findCycle counts the GPUs from the first rows of a log that does not number them.
func findCycle(rows []row) cycle {
	if rows[0].stamp != "" {
		if c, ok := cycleFromGaps(rows); ok {
			return c
		}
		step := rows[len(rows)-1].sample.Time.Sub(rows[0].sample.Time) / time.Duration(max(1, len(rows)-1))
		switch {
		case step >= loopStep:
			return cycle{gpus: blockSize(rows, true)}
		case step > withinRound:
			// This is also the pace of one GPU, so nearly every row must differ from the last.
			return cycle{gpus: max(blockSize(rows, true), periodOfValues(rows, true))}
		case len(rows) <= 16:
			return cycle{gpus: len(rows)} // one call of nvidia-smi
		}
	}
	if n := blockSize(rows, false); n > 1 {
		return cycle{gpus: n}
	}
	return cycle{gpus: periodOfValues(rows, false)}
}

// usualRound is the size of the rounds that hold most of the rows, or 0.
func usualRound(rows []row, startsRound func(i int) bool) int {
	rounds, start := map[int]int{}, 0
	for i := 1; i <= len(rows); i++ {
		if i == len(rows) || startsRound(i) {
			rounds[i-start]++
			start = i
		}
	}
	for size, n := range rounds {
		// The first or the last round may be cut short.
		if n >= 2 && size <= maxCycle && 5*n*size >= 4*(len(rows)-size+1) {
			return size
		}
	}
	return 0
}

// cycleFromGaps looks for a step that parts the rows into equal rounds, and
// still does when doubled: steps within and between rounds lie far apart.
func cycleFromGaps(rows []row) (cycle, bool) {
	sizeAt := func(gap time.Duration) int {
		return usualRound(rows, func(i int) bool { return rows[i].sample.Time.Sub(rows[i-1].sample.Time) > gap })
	}
	for gap := loopStep; gap > time.Millisecond/2; gap = gap * 2 / 3 {
		if n := sizeAt(gap); n > 1 && sizeAt(gap/2) == n {
			return cycle{gpus: n, gap: gap * 3 / 4}, true
		}
	}
	return cycle{}, false
}

// blockSize is the number of rows between headers, where each block is one
// call of nvidia-smi. Stamps that are seconds apart show a looping call instead.
func blockSize(rows []row, stamped bool) int {
	n := usualRound(rows, func(i int) bool { return rows[i].newBlock })
	if n < 2 || (stamped && rows[1].sample.Time.Sub(rows[0].sample.Time) >= loopStep) {
		return 1
	}
	return n
}

// periodOfValues finds the GPUs by what changes slowly on one GPU and differs
// between two: rows that are n apart then resemble each other far more than neighbours.
func periodOfValues(rows []row, strict bool) int {
	distance := func(lag int) float64 {
		sum := 0.0
		for i := lag; i < len(rows); i++ {
			a, b := &rows[i], &rows[i-lag]
			if a.device.Name != b.device.Name {
				sum++
			}
			sum += unlike(&a.sample, &b.sample, slowReadings)
		}
		return sum / float64(len(rows)-lag)
	}
	neighbours := distance(1)
	if len(rows) < 8 || (strict && neighbours < 0.75) {
		return 1
	}
	for n := 2; n <= min(maxCycle, len(rows)/4); n++ {
		if neighbours > 0.5/float64(n) && distance(n) < neighbours/4 {
			return n
		}
	}
	return 1
}

// difference is one that counts as wholly unlike.
type difference struct {
	reading gpu.Reading
	size    float64
}

var slowReadings = []difference{{gpu.Temperature, 5}, {gpu.MemoryUsed, 16 * gpu.MiB}, {gpu.MemoryTotal, 16 * gpu.MiB}}

// unlike adds up to 1 for each reading that differs.
func unlike(a, b *gpu.Sample, readings []difference) (sum float64) {
	for _, r := range readings {
		if d := math.Abs(a.Value(r.reading)-b.Value(r.reading)) / r.size; d > 0 {
			sum += min(1, d)
		}
	}
	return sum
}
