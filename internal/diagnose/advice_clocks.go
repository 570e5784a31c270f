package diagnose

import (
	"fmt"
	"math"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const titleRaiseLimit, titleCool = "Raise the power limit", "Cool the GPU"

// setsPowerLimit is false where nvidia-smi -pl is refused: on laptops, on a chip that shares the host's memory, and in a guest.
func (c *card) setsPowerLimit() bool {
	return !c.laptop && !c.SharedMemory && !c.integrated && !c.virtual && !c.noSetLimit
}

// cappedFromOutside is true of a cap under the one that nvidia-smi sets: that of a BMC, or of a supply that has lost a unit.
func (e *evidence) cappedFromOutside() bool {
	if e.all.Value(gpu.PowerLimit) < e.all.Value(gpu.PowerLimitSet)-1 {
		return true
	}
	// A cap that only cuts the peaks of uneven work leaves the mean under it, but not flat.
	return e.flag(gpu.EventPowerCap) >= flagged && !e.limitAssumed && (e.powerShare < peaksCutFrom || (e.powerShare < atLimitShare && e.powerFlat() && e.level >= neverFree))
}

// advisePower names only a limit that the card is known to accept.
func advisePower(e *evidence) Advice {
	advice := Advice{Priority: 2, Title: titleRaiseLimit, Explanation: "The power cap holds the clocks down: " + e.clockPhrase() + "."}
	standard, highest := e.all.Value(gpu.PowerLimitDefault), e.all.Value(gpu.PowerLimitMax)
	raise := func(watts float64) string {
		return raiseLimit + "if the supply and the cooling allow: " + smi(e.card, "-pl %.0f", math.Floor(watts))
	}
	if !known(highest) && e.card.dataCentre && e.powerLimit >= e.card.watts-1 && e.card.watts > 0 { // these come set to their highest
		highest = e.powerLimit
	}
	switch {
	case e.card.sensors.isFaulty(gpu.Power):
		return adviseSensor(e.card)
	case e.card.laptop || (e.card.noSetLimit && e.card.consumer):
		advice.Title, advice.Actions = "Let the laptop give the GPU more power", []string{
			"Run on the laptop's own charger, in its maker's fastest power mode",
			"On Linux, Dynamic Boost needs its service: systemctl status nvidia-powerd",
		}
		advice.Explanation += " The laptop's firmware sets this limit."
	case (e.cappedFromOutside() && e.card.consumer) || (!e.card.setsPowerLimit() && !e.card.virtual && e.clockLoss >= clockFarDown):
		advice.Priority, advice.Title, advice.Actions = 1, "Check the power supply", []string{
			"Check the supply or charger and the card's power cables: a GPU that senses too little holds itself down",
			"Shut down, unplug the machine for a minute and start again; then see: " + smi(e.card, "-q -d POWER,PERFORMANCE"),
		}
	case e.cappedFromOutside():
		advice.Priority, advice.Title, advice.Actions = 1, "Lift the power cap that the server sets", []string{
			"Look for a cap in the BMC (ipmitool dcmi power get_limit) or the cluster's power manager",
			"Look for a failed or missing power supply, or a loose power cable: ipmitool sel list",
			"Compare the requested limit with the current one: " + smi(e.card, "-q -d POWER"),
		}
		advice.Explanation += " The cap is under the limit that nvidia-smi sets, so raising that would change nothing."
	case !e.card.setsPowerLimit() || (e.powerLimit >= highest-1 && !e.limitAssumed):
		advice.Priority, advice.Title = 3, "Do more for each watt"
		advice.Actions = []string{"Cool the card better: a cooler chip leaks less and clocks higher"}
		if e.card.setsPowerLimit() {
			advice.Explanation += fmt.Sprintf(" The limit is already the card's highest, %.0f W.", highest)
		}
		advice.Actions = append(e.card.lowerPrecision(), advice.Actions...)
	case e.powerLimit < standard-1 && notUnder(highest, standard):
		advice.Priority, advice.Actions = 1, []string{raise(standard)}
		advice.Explanation += fmt.Sprintf(" The limit is lowered from %.0f to %.0f W.", standard, e.powerLimit)
	case e.powerLimit < highest-1:
		advice.Actions = []string{raise(highest)}
	default:
		advice.Actions = []string{
			"See whether the card allows more: " + smi(e.card, "-q -d POWER"),
			raiseLimit + "if Max Power Limit is higher: " + smi(e.card, "-pl <watts>"),
		}
	}
	return advice
}

// Cards are made to run at this many °C. A lower thermal limit was set by someone.
const lowThermalLimit = 70

// adviseCooling is for a GPU that heat slows down.
func adviseCooling(c *card) Advice {
	if c.throttleHeat > 0 && c.throttleHeat < lowThermalLimit {
		return Advice{1, "Raise the thermal limit", fmt.Sprintf("The GPU is not hot: its thermal limit is only %.0f C.", c.throttleHeat), []string{
			fmt.Sprintf("Find what sets the limit of %.0f C: the firmware's quiet or lap mode, thermald, or an earlier nvidia-smi -gtt", c.throttleHeat),
			"See the limits: " + smi(c, "-q -d TEMPERATURE"),
		}}
	}
	check := "Check the fans, the inlet temperature, dust and the heat sink; a passive card needs the chassis fans high"
	if c.laptop {
		check = "Keep the laptop's vents free, clear its fans of dust, and choose its maker's fastest fan mode"
	}
	return Advice{1, titleCool, "", []string{check, "See whether the core or the memory is the hot part: " + smi(c, "-q -d TEMPERATURE")}}
}

func adviseHeat(e *evidence) Advice {
	advice := adviseCooling(e.card)
	if advice.Explanation != "" {
		return advice
	}
	advice.Explanation = "Heat holds the clocks down: " + e.clockPhrase() + "."
	if watts := math.Ceil(max(e.all.Value(gpu.PowerLimitMin), 0.9*e.power)); watts < e.powerLimit && !e.limitAssumed && e.card.setsPowerLimit() {
		advice.Actions = append(advice.Actions, lowerLimit+"until then, to keep the clock steady: "+smi(e.card, "-pl %.0f", watts))
	}
	return advice
}

func adviseBrake(c *card) Advice {
	advice := Advice{1, "Check the power supply", "A hardware signal halves the clocks or worse.", []string{
		"Look for a failed or overloaded supply in the BMC's log: ipmitool sel list",
		"Reseat the card's power cables, then confirm: " + smi(c, "-q -d PERFORMANCE"),
	}}
	if c.laptop {
		advice.Actions = []string{"Run on the laptop's own charger, then confirm: " + smi(c, "-q -d PERFORMANCE")}
	} else if c.consumer {
		advice.Actions[0] = "Check that the supply is rated for the card, and that each connector has a cable of its own"
	}
	return advice
}

// locksClocks is false where nvidia-smi -lgc and -rgc are refused.
func (c *card) locksClocks() bool { return (c.generation == 0 || c.generation >= volta) && !c.virtual }

func adviseClockSetting(c *card) Advice {
	advice := Advice{Priority: 1, Title: "Free the clocks", Explanation: "The clocks are held below what the card can do."}
	if c.locksClocks() {
		advice.Actions = append(advice.Actions, liftLock+smi(c, "-rgc"))
	}
	if !c.consumer && !c.virtual {
		advice.Actions = append(advice.Actions, "Reset the application clocks: "+smi(c, "-rac"))
	}
	advice.Actions = append(advice.Actions, "If it stays low, see the reason ("+smi(c, "-q -d CLOCK,PERFORMANCE")+") and power-cycle the machine")
	return advice
}

func adviseRestingState(c *card) Advice {
	return Advice{1, "Get the GPU out of its resting state", "Under load it should be in P0 or P2, with its memory at full speed.", []string{
		"Stop any tool that forces a performance state to save power, such as nvidia-pstated, and any battery-saving mode",
		"If the memory clock was locked, lift that: " + smi(c, "-rmc"),
		"If it stays there, the driver is stuck: restart the machine, or try another driver version",
	}}
}

func adviseSyncBoost() Advice {
	return Advice{2, "Find the slow GPU of the sync boost group", "All GPUs of the group run at the clock of its slowest.", []string{
		"It is the one with another reason active: nvidia-smi -q -d PERFORMANCE",
	}}
}
