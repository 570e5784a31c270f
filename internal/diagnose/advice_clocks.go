package diagnose

import (
	"fmt"
	"math"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// advisePower names only a limit that the card is known to accept.
func advisePower(e *evidence) Advice {
	advice := Advice{Priority: 2, Title: "Raise the power limit", Explanation: "The power cap holds the clocks down: " + e.clockPhrase() + "."}
	standard, highest := e.all.Value(gpu.PowerLimitDefault), e.all.Value(gpu.PowerLimitMax)
	raise := func(watts float64) string {
		return "If the supply and the cooling allow: " + smi(e.card, "-pl %.0f", math.Floor(watts))
	}
	switch {
	case e.powerLimit < standard-1:
		advice.Priority, advice.Actions = 1, []string{raise(standard)}
		advice.Explanation += fmt.Sprintf(" Someone lowered the limit from %.0f to %.0f W.", standard, e.powerLimit)
	case e.powerLimit < highest-1:
		advice.Actions = []string{raise(highest)}
	case known(highest+e.powerLimit) && !e.limitAssumed:
		advice.Priority, advice.Title = 3, "Do more for each watt"
		advice.Explanation += fmt.Sprintf(" The limit is already the card's highest, %.0f W.", highest)
		advice.Actions = []string{"Use a lower precision (bf16, FP8, INT8)", "Cool the card better: a cooler chip leaks less and clocks higher"}
	default:
		advice.Actions = []string{
			"See whether the card allows more: " + smi(e.card, "-q -d POWER"),
			"If Max Power Limit is higher, set it: " + smi(e.card, "-pl <watts>"),
		}
	}
	return advice
}

func adviseHeat(e *evidence) Advice {
	advice := Advice{1, titleCool, "Heat holds the clocks down: " + e.clockPhrase() + ".", []string{
		"Check the fans, the inlet temperature, dust and the heat sink; a passive card needs the chassis fans high",
		"See whether the core or the memory is the hot part: " + smi(e.card, "-q -d TEMPERATURE"),
	}}
	if watts := math.Ceil(max(e.all.Value(gpu.PowerLimitMin), 0.9*e.power)); watts < e.powerLimit && !e.limitAssumed {
		advice.Actions = append(advice.Actions, "Until then, a lower power limit keeps the clock steady: "+smi(e.card, "-pl %.0f", watts))
	}
	return advice
}

func adviseBrake(c *card) Advice {
	return Advice{1, "Check the power supply", "A hardware signal halves the clocks or worse.", []string{
		"Look for a failed or overloaded supply in the BMC's log: ipmitool sel list",
		"Reseat the card's power cables, then confirm: " + smi(c, "-q -d PERFORMANCE"),
	}}
}

func adviseClockSetting(c *card) Advice {
	return Advice{1, "Free the clocks", "The clocks are held below what the card can do.", []string{
		"Lift a clock lock: " + smi(c, "-rgc"),
		"Reset the application clocks: " + smi(c, "-rac"),
		"If it stays low, see the reason (" + smi(c, "-q -d CLOCK,PERFORMANCE") + ") and power-cycle the machine",
	}}
}

func adviseSyncBoost() Advice {
	return Advice{2, "Find the slow GPU of the sync boost group", "All GPUs of the group run at the clock of its slowest.", []string{
		"It is the one with another reason active: nvidia-smi -q -d PERFORMANCE",
	}}
}
