package trace

import (
	"maps"
	"slices"
	"time"
)

const (
	// Fewer repeats than this may be chance.
	fewestRepeats = 4
	// Kernels that are rarer than a step, such as those of logging, are under this share of the launches and of their time.
	rareShare = 0.01
	// A kernel of the outermost loop may run this often in it.
	mostPerStep = 4
)

// repeatedSteps finds the outermost loop of a trace with no marks. A kernel that runs once in it is among the rarest
// that matter, and as many other kernels lie between any two of its runs. It returns nil where nothing repeats.
func repeatedSteps(ops operations, names int) *stepList {
	type kernels struct {
		names    []KernelName
		launches int
		time     time.Duration
	}
	byName, all := make([]kernels, names), kernels{}
	for i := range ops {
		if op := &ops[i]; op.isKernel() {
			byName[op.name].launches, byName[op.name].time = byName[op.name].launches+1, byName[op.name].time+op.Duration()
			all.launches, all.time = all.launches+1, all.time+op.Duration()
		}
	}
	byCount := map[int]kernels{}
	for name, k := range byName {
		if like := byCount[k.launches]; k.launches >= fewestRepeats {
			byCount[k.launches] = kernels{append(like.names, KernelName(name)), like.launches + k.launches, like.time + k.time}
		}
	}
	tries := 12 // each is a pass over the trace
	for _, count := range slices.Sorted(maps.Keys(byCount)) {
		// The recording may begin and end within a step.
		k, more := byCount[count], byCount[count+1]
		if float64(k.launches+more.launches) < rareShare*float64(all.launches) && float64(k.time+more.time) < rareShare*float64(all.time) {
			continue
		}
		for _, name := range slices.Compact([]KernelName{k.names[len(k.names)-1], k.names[0]}) {
			if tries--; tries < 0 {
				return nil
			}
			if list := stepsAround(name, ops, all.launches, count); list != nil {
				return list
			}
		}
	}
	return nil
}

func stepsAround(name KernelName, ops operations, kernels, count int) *stepList {
	// Of a kernel that runs very often, the first runs show the pattern.
	const looked = 1 << 12
	places, place := make([]int, 0, min(count, looked)), 0
	for i := 0; i < len(ops) && len(places) < looked; i++ {
		if ops[i].name == name {
			places = append(places, place)
		}
		if ops[i].isKernel() {
			place++
		}
	}
	for stride := 1; stride <= mostPerStep && len(places)/stride >= fewestRepeats; stride++ {
		if length, even := evenLength(places, stride); even && 2*length*(count/stride) >= kernels {
			return stepsEndingIn(name, stride, ops, count)
		}
	}
	return nil
}

// evenLength returns the usual number of kernels from a place to the stride-th next, and whether nearly all have it.
func evenLength(places []int, stride int) (int, bool) {
	var lengths []int
	for i := stride; i < len(places); i += stride {
		lengths = append(lengths, places[i]-places[i-stride])
	}
	slices.Sort(lengths)
	usual, like := lengths[len(lengths)/2], 0
	for _, length := range lengths {
		// Kernels on other streams, and inputs of other sizes, shift a few.
		if 20*max(length-usual, usual-length) <= usual {
			like++
		}
	}
	return usual, 4*like >= 3*len(lengths)
}

func stepsEndingIn(name KernelName, stride int, ops operations, count int) *stepList {
	list, seen := &stepList{ends: make([]int64, 0, count/stride+1)}, 0
	list.steps.Untimed = 1
	for i := range ops {
		if op := &ops[i]; op.name == name {
			if end := op.End; seen%stride == 0 {
				if n := len(list.ends); n > 0 {
					end = max(end, list.ends[n-1])
				}
				list.ends = append(list.ends, end)
			}
			seen++
		}
	}
	return list
}
