package diagnose

import (
	"fmt"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func tooFewSamples(count int, time Account) Diagnosis {
	c := claimOf(unsure, "Too few samples: only %d, where a verdict needs %d.", count, fewestSamples)
	missing := []Missing{needTime.Missing}
	return Diagnosis{Verdict: Unknown, Confidence: c.confidence, Detail: c.detail, Time: time, Missing: missing, Advice: adviseReadings(missing)}
}

// reasonPhrases has the driver's reasons that matter in one instant, gravest first.
var reasonPhrases = []struct {
	reason gpu.Reading
	phrase string
	advise func(*evidence) Advice
}{
	{gpu.EventPowerBrake, "the power brake", func(e *evidence) Advice { return adviseBrake(e.card) }},
	{gpu.EventHardThermal, "a hardware slowdown for heat", adviseHeat},
	{gpu.EventSoftThermal, "a slowdown for heat", adviseHeat},
	{gpu.EventHardSlowdown, "a hardware slowdown", func(e *evidence) Advice { return adviseBrake(e.card) }},
	{gpu.EventPowerCap, "the power cap", nil},
	{gpu.EventClockSetting, "a clock setting", nil},
	{gpu.EventSyncBoost, "sync boost", nil},
}

// describeInstant adds what the latest sample shows to a diagnosis that has too few for a verdict.
func (d *Diagnosis) describeInstant(c *card, s *gpu.Sample) {
	m := moment{Sample: *s, seconds: driverSeconds}
	m.measure(c)
	alone, e := sumUp([]*moment{&m}), new(evidence)
	e.gather(c, &alone, witness{})
	d.Instant, d.Readings, d.Evidence = true, *s, e.facts(kernelBusy(s))

	d.Missing = e.askFor([]*need{needTime})
	d.Advice = adviseReadings(d.Missing)

	var shown, reasons []string
	if busy, glimpse := kernelBusy(s), s.Value(gpu.BusyPeak); known(glimpse) {
		shown = append(shown, fmt.Sprintf("it is %.0f%% busy%s, and was %.0f%% busy over the interval before", glimpse, e.wattsPhrase(), busy))
	} else if known(busy) {
		shown = append(shown, fmt.Sprintf("it is %.0f%% busy%s", busy, e.wattsPhrase()))
	}
	if known(e.counters.dram) && e.level >= quietBelow {
		shown = append(shown, "while kernels run, "+e.loadsPhrase())
	}
	if e.level >= clockMattersFrom && e.fullClockSure && e.clockLoss >= clockDown {
		shown = append(shown, e.clockPhrase())
	}
	if limit, standard := s.Value(gpu.PowerLimit), s.Value(gpu.PowerLimitDefault); limit < standard-1 {
		shown = append(shown, fmt.Sprintf("the power limit is lowered from %.0f to %.0f W", standard, limit))
	}
	for _, r := range reasonPhrases {
		if e.flag(r.reason) >= flagged {
			if reasons = append(reasons, r.phrase); len(reasons) == 1 && r.advise != nil {
				d.Advice = append(d.Advice, r.advise(e))
			}
		}
	}
	if len(reasons) > 0 {
		shown = append(shown, "the driver reports "+strings.Join(reasons, " and "))
	}
	if len(shown) > 0 {
		d.Detail = "At that instant " + strings.Join(shown, "; ") + ". " + d.Detail
	}
}
