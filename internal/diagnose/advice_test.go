package diagnose_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/simulate"
)

func TestAdviceFitsTheCause(t *testing.T) {
	const laptop = "NVIDIA GeForce RTX 4080 Laptop GPU"
	full := readings{gpu.MemoryUsed: 73_000 * gpu.MiB}
	for name, c := range map[string]struct {
		card       string
		readings   readings
		verdict    diagnose.Verdict
		says, omit string
	}{
		"a limit set with -pl":     {"", capped.with(readings{gpu.PowerLimitDefault: 500}), diagnose.PowerLimited, "-pl 500", "BMC"},
		"a BMC's cap":              {"", capped.with(readings{gpu.PowerLimitSet: 700, gpu.PowerLimitDefault: 700}), diagnose.PowerLimited, "BMC", "-pl "},
		"a flag far under a limit": {"", capped.with(readings{gpu.Power: 240}), diagnose.PowerLimited, "BMC", "-pl "},
		"a laptop's cap":           {laptop, capped.with(readings{gpu.Power: 80, gpu.MaxSMClock: 3105}).without(gpu.PowerLimit), diagnose.PowerLimited, "enforced.power.limit", "-pl "},
		"reasons with no flag": {"", capped.with(readings{gpu.SMClock: 900, gpu.EventPowerCap: 0, gpu.EventHardSlowdown: 0}),
			diagnose.ClockLimited, "-rgc", "-pl "},
		"layers on the CPU": {"", sound.with(full).with(readings{gpu.Busy: 14, gpu.MemoryBusy: 11, gpu.Power: 150}),
			diagnose.LightLoad, "may not fit and run partly on the CPU", "smaller one"},
		"a full cache": {"", sound.with(full).with(readings{gpu.MemoryBusy: 95}), diagnose.MemoryBandwidthBound, "Raise the batch size only if", "size, so"},
		"P8": {"", sound.with(readings{gpu.PState: 8, gpu.MemoryBusy: 95, gpu.SMClock: 645, gpu.Power: 60, gpu.MemoryClock: 405, gpu.MaxMemoryClock: 7000}),
			diagnose.ClockLimited, "P8.*405 of 7000 MHz", "-rgc"},
		"a low thermal limit": {"", hot.with(readings{gpu.Temperature: 57, gpu.TemperatureTarget: 57}), diagnose.ThermalThrottled, "only 57 C", "fans"},
		"a full encoder":      {"", resting.with(readings{gpu.EncoderBusy: 99}), diagnose.LightLoad, "video encoder is the limit", "more work|Release"},
		"heavy PCIe traffic": {"", drawing(150).with(readings{gpu.PCIeReceive: 8e9, gpu.PCIeTransmit: 0, gpu.MemoryBusy: 10}),
			diagnose.Underutilized, "PCIe carries 8.0 GB/s", "well used"},
		"a card with no bf16": {"Tesla V100-SXM2-32GB", sound.with(readings{gpu.SMActive: 95, gpu.DRAMActive: 20, gpu.TensorActive: 0, gpu.FP32Active: 80}),
			diagnose.ComputeBound, `torch\.float16`, "bf16|bfloat16|TF32"},
		"SM activity alone": {"", sound.with(readings{gpu.SMActive: 40, gpu.DRAMActive: 20, gpu.TensorActive: 10}).without(gpu.Busy),
			diagnose.Underutilized, "cannot be told", "DataLoader|times as fast"},
		"engine activity": {"", sound.with(readings{gpu.GraphicsActive: 98, gpu.SMActive: 15, gpu.DRAMActive: 5, gpu.TensorActive: 2}).without(gpu.Busy),
			diagnose.Underutilized, "only 15% of the SMs", "DataLoader"},
	} {
		a := assessAll(named(c.card, logOf(90, steady(c.readings))))[0]
		text := fmt.Sprint(a.Detail, a.Recommendations, a.Missing)
		assert.Equal(t, c.verdict, a.Verdict, name)
		assert.Regexp(t, c.says, text, name)
		assert.NotRegexp(t, c.omit, text, name)
		assert.Equal(t, name == "layers on the CPU", a.Cause == diagnose.Offload, name)
	}
}

func TestAdviceNamesTheProcesses(t *testing.T) {
	process := func(pid int, mib, busy float64) gpu.Process {
		return gpu.Process{PID: pid, Memory: new(mib * gpu.MiB), Busy: &busy}
	}
	little := drawing(90).with(readings{gpu.MemoryBusy: 1, gpu.MemoryUsed: 900 * gpu.MiB})
	for _, c := range []struct {
		readings   readings
		processes  []gpu.Process
		says, omit string
	}{
		{drawing(220), []gpu.Process{process(7, 1000, 49), process(8, 1000, 48)}, "2 processes share the GPU: PID 7 has 49%, PID 8 has 48%", "Put more work|faster card"},
		{little, []gpu.Process{process(7, 300, 0)}, "no process accounts for the load", "batch size"},
		{drawing(130), []gpu.Process{}, "batch size", "no process"}, // as in a container
	} {
		for _, a := range bothWays(logOf(60, steady(c.readings)), func(_, _ int, o *gpu.Observation) { o.Processes = c.processes }) {
			assert.Regexp(t, c.says, fmt.Sprint(a.Detail, a.Recommendations))
			assert.NotRegexp(t, c.omit, fmt.Sprint(a.Detail, a.Recommendations))
		}
	}
}

func TestWhenEveryRankSpinsThePathBetweenThemIsNamed(t *testing.T) {
	for _, a := range assessAll(logOf(60, steady(spin), steady(spin))) {
		assert.Regexp(t, "(?s)peer-to-peer.*ACS.*IOMMU.*TORCH_NCCL_DESYNC_DEBUG", actions(a))
	}
	assert.NotContains(t, actions(assess(60, steady(spin))), "IOMMU")
}

var (
	commandIndex = regexp.MustCompile(`nvidia-smi (?:nvlink )?-i (\d+)`)
	askedColumns = regexp.MustCompile(`add (\S+) to nvidia-smi's --query-gpu`)
	limitSetTo   = regexp.MustCompile(`-pl (\d+)`)
)

// TestNoAdviceBreaksTheRules gives each simulated scene other cards, other sources and fewer readings.
func TestNoAdviceBreaksTheRules(t *testing.T) {
	cards := []struct {
		name         string
		bf16, setsPL bool
	}{
		{"Tesla P100-PCIE-16GB", false, true}, {"Tesla T4", false, true}, {"NVIDIA GeForce RTX 2080 Ti", false, true}, {"Quadro RTX 8000", false, true},
		{"NVIDIA GeForce GTX 1650 with Max-Q Design", false, false}, {"NVIDIA GeForce RTX 4080 Laptop GPU", true, false},
		{"NVIDIA L40S-24Q", true, false}, {"NVIDIA H100 80GB HBM3", true, true}, {"", false, true},
	}
	for seed := range runs(4) {
		random := rand.New(rand.NewPCG(seed, 5))
		cases := simulate.Cases(seed)
		for _, c := range cases {
			card, kept, origin := cards[random.IntN(len(cards))], []gpu.Reading{}, gpu.Origin{Kind: gpu.OriginKind(random.IntN(3))}
			for reading := range gpu.Specs() {
				if chance := random.IntN(8); chance > 0 {
					origin.Columns.Add(reading)
					if chance > 1 {
						kept = append(kept, reading)
					}
				}
			}
			// Half of the time another scene follows, so that verdicts and their advice mix.
			samples := c.Recording.Tracks[0].Samples
			for _, next := range cases[random.IntN(len(cases))].Recording.Tracks[0].Samples[:random.IntN(2)*80] {
				next.Time = next.Time.Add(c.Recording.Length() + 1e9)
				samples = append(samples[:len(samples):len(samples)], next)
			}
			track := gpu.Track{Device: gpu.Device{Index: 5, Name: card.name, Origin: origin}}
			for _, s := range samples {
				track.Samples = append(track.Samples, s.Only(kept...))
			}
			a, name := assessAll(&gpu.Recording{Tracks: []gpu.Track{track}})[0], fmt.Sprintf("%s as %s, seed %d", c.Name, card.name, seed)
			checkAdvice(t, name, a, origin)
			if !card.bf16 {
				assert.NotRegexp(t, "bf16|bfloat16|TF32|FP8", actions(a), name)
			}
			if !card.setsPL {
				assert.NotContains(t, actions(a), " -pl ", name)
			}
		}
	}
}

func checkAdvice(t *testing.T, name string, a diagnose.Assessment, origin gpu.Origin) {
	t.Helper()
	text := actions(a) + fmt.Sprint(a.Missing)
	for _, match := range commandIndex.FindAllStringSubmatch(text, -1) {
		assert.Equal(t, "5", match[1], name)
	}
	if origin.Kind == gpu.FromDriver {
		assert.NotRegexp(t, "--query-gpu|dmon|--power-limit", text, name)
	}
	for _, match := range askedColumns.FindAllStringSubmatch(text, -1) {
		for reading := range origin.Columns.All() {
			asked := strings.Fields(reading.Spec().Query)
			for column := range strings.SplitSeq(match[1], ",") {
				assert.NotContains(t, asked, column, name)
			}
		}
	}
	for _, pair := range [][2]string{
		{"Raise the power limit", "Lower the power limit"}, {"Raise the batch size", "Lower the batch size"},
		{"Lift a clock lock", "-lgc"}, {"Put more work", "Lower the batch size"}, {"Raise the batch size", "whether the model fits"},
	} {
		assert.False(t, strings.Contains(text, pair[0]) && strings.Contains(text, pair[1]), "%s: %q", name, pair)
	}
	for _, match := range limitSetTo.FindAllStringSubmatch(text, -1) {
		watts, _ := strconv.ParseFloat(match[1], 64)
		assert.Positive(t, watts, name)
	}
	for _, fact := range a.Evidence {
		if fact.Name == "memory_used" && fact.Value >= 90 && len(a.Also) == 0 {
			assert.NotRegexp(t, "Raise the batch size,|smaller one", text+fmt.Sprint(titles(a)), name)
		}
	}
	if a.Verdict == diagnose.Unknown {
		assert.NotEmpty(t, a.Recommendations, name)
	}
}
