package smilog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// synonyms has the words of home-made column names, under the terms that they stand for.
var synonyms = map[string]string{
	"gpu":        "gpu nvidia nvml pynvml cuda device dev card nv smi dcgm",
	"cpu":        "cpu cpus rapl pkg package psutil",
	"system":     "sys system",
	"system mem": "ram swap rss vms vmem",

	"util":       "util utils utilization utilisation utilize utl 使用率 利用率 auslastung",
	"load":       "load",
	"usage":      "usage use uso",
	"busy":       "busy",
	"active":     "active activity act",
	"controller": "controller ctrl copy bandwidth bw io access",
	"compute":    "compute kernel",
	"enc":        "enc encoder encode nvenc",
	"dec":        "dec decoder decode nvdec",

	"mem":       "mem memory memoria",
	"gpu mem":   "vram fb framebuffer hbm gmem gram 显存",
	"used":      "used consumed consumption occupied",
	"allocated": "allocated alloc",
	"free":      "free avail available",
	"total":     "total tot capacity",

	"power":       "power pwr pow draw wattage 功率 功耗 leistung potencia",
	"limit":       "limit lim cap enforced",
	"power limit": "tdp pl",
	"energy":      "energy",
	"max":         "max maximum",
	"min":         "min minimum",
	"default":     "default",
	"mean":        "avg average mean",

	"temp":      "temp temps temperature tmp gtemp temperatur temperatura 温度",
	"mem temp":  "mtemp",
	"clock":     "clock clocks clk freq frequency 频率",
	"sm clock":  "pclk",
	"gr clock":  "sclk gclk",
	"mem clock": "mclk",
	"sm":        "sm",
	"gr":        "gr graphics graphic gfx core 核心",
	"fan":       "fan",
	"speed":     "speed",
	"pstate":    "pstate",
	"perf":      "perf performance p",
	"state":     "state",
	"throttle":  "throttle throttled throttling event events slowdown",
	"reasons":   "reason reasons mask bitmask bits flags",
	"thermal":   "thermal",
	"sw":        "sw",
	"hw":        "hw",
	"brake":     "brake",

	"pcie":      "pcie pci",
	"nvlink":    "nvlink nvl",
	"tx":        "tx transmit sent",
	"rx":        "rx receive recv received",
	"gen":       "gen generation",
	"width":     "width",
	"tensor":    "tensor tensorcore",
	"dram":      "dram",
	"occupancy": "occupancy occ",
	"fp16":      "fp16",
	"fp32":      "fp32",
	"fp64":      "fp64",

	"time":    "time timestamp ts t stamp datetime epoch unix utc iso wall wallclock",
	"date":    "date day",
	"elapsed": "elapsed rel relative offset since uptime runtime monotonic mono",
	"id":      "id idx index no num number minor ordinal",
	"rank":    "rank",
	"name":    "name model product type",
	"uuid":    "uuid",
	"bus":     "bus",
	"driver":  "driver",
	"host":    "host hostname node machine server",
	"worker":  "worker instance ip addr address pod",

	// These add nothing to the rest of a name.
	"": "current cur curr now instant inst value val reading raw board engine pipe rate rates throughput link per in of deg " +
		"degrees info stat stats metric metrics sample local dedicated edge version prof fi mgmt management level start cumulative " +
		"measured actual reported observed sampled live overall instantaneous",
	// These make it something that is no reading: a part, a setting, or a figure derived from one.
	"other": "hot spot hotspot junction voltage volt volts v mv src pin slot chip rail vrm mvddc vddc soc ambient inlet psu video jpeg jpg ofa " +
		"disk net network proc process procs processes pid torch reserved cached cache kv shared dynamic bar peak std var delta " +
		"diff sum count gpus target threshold pred predicted idle base baseline app application applications loss step " +
		"iter batch token tokens efficiency score margin headroom violation duration latency interval dt client workers instances pods",
}

// unitWords has the spellings of each unit that a name may hold.
var unitWords = map[string]string{
	"%": "pct percent percentage perc", "ratio": "ratio frac fraction",
	"w": "w watt watts", "mw": "mw milliwatts", "uw": "uw", "kw": "kw",
	"c": "c celsius degc", "f": "f fahrenheit", "rpm": "rpm",
	"hz": "hz hertz", "khz": "khz", "mhz": "mhz", "ghz": "ghz",
	"b": "b byte bytes bps", "kb": "kb kbs kbps", "kib": "kib", "mb": "mb mbs mbps", "mib": "mib", "gb": "gb gbs gbps", "gib": "gib",
	"j": "j joule joules", "mj": "mj millijoules", "kj": "kj", "wh": "wh", "kwh": "kwh",
	"s": "s sec secs second seconds", "ms": "ms millis msec milliseconds", "us": "us usec", "ns": "ns", "minutes": "minutes mins",
}

var termsOf, unitOf = byWord(synonyms), byWord(unitWords)

func byWord(lists map[string]string) map[string]string {
	keys := map[string]string{}
	for key, list := range lists {
		for word := range strings.FieldsSeq(list) {
			keys[word] = key
		}
	}
	return keys
}

// phrase is what the words of a column's name say.
type phrase struct {
	terms   []string
	unit    string
	unknown int // words
	// qualified says that an unknown word stands before the last known one, and after any word for the GPU: UVD Clock.
	qualified bool
	// number is the one in gpu0_util or util_0, or -1. ofGPU says that it is right beside a word for the GPU.
	number        int
	ofGPU, isLast bool
}

func (p *phrase) has(terms ...string) bool {
	return slices.ContainsFunc(terms, func(term string) bool { return slices.Contains(p.terms, term) })
}

var (
	nameParts = regexp.MustCompile(`fp(16|32|64)|\d+|\pL+`)
	nameSigns = strings.NewReplacer("%", " pct ", "℃", " c ", "µ", "u", "fp", " fp", "yes/no", "")
	// A card's model stands for the GPU, as in a100_util.
	cardModel = regexp.MustCompile(`(^|[^a-z\d])([rg]tx[ _]?\d{3,4}([ _]?ti)?|[abhpv][12]00|[al]40s?)($|[^a-z\d])`)
)

func parsePhrase(text string) phrase {
	p := phrase{number: -1}
	previous, afterUnknown := "", false // previous is a term, or # for the number
	text = cardModel.ReplaceAllString(strings.ToLower(clip(text)), " gpu ")
	for _, part := range nameParts.FindAllString(nameSigns.Replace(text), -1) {
		if number, err := strconv.Atoi(part); err == nil && number < MaxGPUs && p.number < 0 {
			p.number, p.ofGPU, p.isLast, previous = number, previous == "gpu", true, "#"
			continue
		}
		words := splitWords(part)
		if words == nil {
			p.unknown++
			afterUnknown, p.isLast, previous = afterUnknown || !startsWithDigit(part), false, ""
		}
		for _, word := range words {
			term := termsOf[word]
			p.ofGPU = p.ofGPU || (previous == "#" && term == "gpu" && len(p.terms) == 0 && p.unknown == 0)
			afterUnknown = afterUnknown && term != "gpu"
			if term != "" {
				p.qualified, p.isLast = p.qualified || afterUnknown, false
			}
			p.terms, previous = append(p.terms, strings.Fields(term)...), term
			if p.unit == "" { // the second is the s of KB/s
				p.unit = unitOf[word]
			}
		}
	}
	return p
}

// splitWords cuts "memutil" or "powerw" into the fewest known words, or returns nil. Only the last may be one letter.
func splitWords(letters string) []string {
	best := make([][]string, len(letters)+1)
	best[0] = []string{}
	for end := 1; end <= len(letters); end++ {
		for start := range end {
			word := letters[start:end]
			if best[start] == nil || (len(word) == 1 && end < len(letters)) {
				continue
			}
			_, isTerm := termsOf[word]
			if (isTerm || unitOf[word] != "") && (best[end] == nil || len(best[start])+1 < len(best[end])) {
				best[end] = append(slices.Clone(best[start]), word)
			}
		}
	}
	return best[len(letters)]
}
