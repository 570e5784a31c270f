package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// check looks for one kind of hardware fault. Its subject counts as checked
// when a sample has one of the readings.
type check struct {
	subject  string
	readings []gpu.Reading
	find     func(h *hardware) []Finding
}

var checks = []check{
	{"temperature", []gpu.Reading{gpu.Temperature, gpu.EventSoftThermal, gpu.EventHardThermal}, checkHeat},
	{"clocks", []gpu.Reading{gpu.SMClock, gpu.GraphicsClock, gpu.EventHardSlowdown, gpu.EventPowerBrake}, checkClocks},
	{"memory errors", []gpu.Reading{gpu.ECCUncorrected, gpu.ECCCorrected, gpu.RemapFailed, gpu.RetirementPending}, checkMemory},
	{"PCIe link", []gpu.Reading{gpu.PCIeMaxWidth, gpu.PCIeMaxGen, gpu.PCIeReplays}, checkPCIe},
	{"NVLink", []gpu.Reading{gpu.NVLinksUp, gpu.NVLinkErrors}, checkNVLink},
	{"driver's advice", []gpu.Reading{gpu.RecoveryAction}, checkRecovery},
}

func fault(name string, severity Severity, points int, detail, title string, actions ...string) Finding {
	return Finding{Name: name, Severity: severity, Detail: detail, points: points, advice: Advice{Title: title, Actions: actions}}
}

// A reason that shows for less than this % of the time is a P-state change.
const lastingReason = 10

func checkHeat(h *hardware) []Finding {
	hottest := &h.all
	if h.loaded.Value(gpu.Temperature) > h.all.Value(gpu.Temperature) {
		hottest = &h.loaded
	}
	temperature := hottest.Value(gpu.Temperature)
	throttled := firstKnown(h.throttledHeat.get(), temperature)
	at := atTemperature(temperature)
	cool := func(name string, severity Severity, points int, detail string) Finding {
		advice := adviseCooling(h.card)
		return fault(name, severity, points, strings.TrimSpace(detail+" "+advice.Explanation), advice.Title, advice.Actions...)
	}
	var found []Finding
	// Some laptops keep the software flag on while cool. Memory has its own limit, and often no sensor.
	plausible := notUnder(throttled, min(coolBelow, cmp.Or(h.card.throttleHeat, coolBelow+2)-2)) || hottest.Value(gpu.MemoryTemperature) >= hotMemory
	limit := firstKnown(h.latest(gpu.TemperatureSlowdown)-3, 90)
	if h.all.Value(gpu.EventHardThermal) >= lastingReason {
		found = append(found, cool("hardware_thermal_slowdown", Critical, 55, "The hardware halves the clocks for heat"+atTemperature(throttled)+"."))
	} else if h.all.Value(gpu.EventSoftThermal) >= lastingReason && (plausible || h.slowWithoutCap()) {
		found = append(found, cool("thermal_slowdown", Warning, 25, "The driver lowers the clocks for heat"+atTemperature(throttled)+"."))
	} else if !known(heatFlag(&h.all.Sample)) && h.loaded.Value(gpu.Temperature) >= throttleHeat && h.slowWithoutCap() {
		found = append(found, cool("thermal_slowdown", Warning, 25, fmt.Sprintf("The clock is down%s, where drivers lower it for heat.", at)))
	} else if temperature >= limit {
		found = append(found, cool("overheating", Warning, 20, fmt.Sprintf("The GPU runs%s, at the edge of its hardware slowdown.", at)))
	}
	if fan := hottest.Value(gpu.Fan); fan == 0 && temperature >= warmFrom {
		found = append(found, cool("fan_stopped", Warning, 15, "The fan is off"+at+"."))
	} else if fan > 90 {
		found = append(found, cool("fan_at_limit", Info, 0, fmt.Sprintf("The fan runs at %.0f%%%s, so the cooling has no reserve.", fan, at)))
	}
	return found
}

// slowWithoutCap is true where the clock is down under load, and neither the power cap nor a setting explains it.
func (h *hardware) slowWithoutCap() bool {
	full, sure := h.card.fullClock(&h.loaded.Sample)
	return sure && 1-smClock(&h.loaded.Sample)/full >= clockDown && !h.cappedOrSet()
}

func (h *hardware) cappedOrSet() bool {
	return AtPowerLimit(&h.loaded.Sample) || greatest(h.loaded.Value(gpu.EventPowerCap), h.loaded.Value(gpu.EventClockSetting)) >= flagged
}

func checkClocks(h *hardware) []Finding {
	brake := adviseBrake(h.card)
	if share := h.all.Value(gpu.EventPowerBrake); share >= lastingReason {
		return []Finding{fault("power_brake", Critical, 55, fmt.Sprintf("The power brake is on %.0f%% of the time.", share), brake.Title, brake.Actions...)}
	}
	if share := h.all.Value(gpu.EventHardSlowdown); share >= lastingReason && notOver(h.all.Value(gpu.EventHardThermal), lastingReason) {
		return []Finding{fault("hardware_slowdown", Critical, 45, fmt.Sprintf("The hardware halves the clocks %.0f%% of the time.", share), brake.Title, brake.Actions...)}
	}
	loaded := &h.loaded.Sample
	clock := smClock(loaded)
	full, sure := h.card.fullClock(loaded)
	explained := h.cappedOrSet() || h.latest(gpu.VGPUUnlicensed) > 0 || greatest(heatFlag(loaded), loaded.Value(gpu.EventSyncBoost)) >= flagged || loaded.Value(gpu.Temperature) >= throttleHeat
	if sure && clock < full/2 && !explained && h.loaded.Seconds >= sureAfterSeconds {
		advice, cause := adviseClockSetting(h.card), "Unless someone locked it, that is a fault."
		if restsUnderLoad(loaded) {
			advice, cause = adviseRestingState(h.card), "The GPU has not left its resting state."
		}
		return []Finding{fault("clock_stuck_low", Warning, 20,
			fmt.Sprintf("Under load the SM clock stays at %.0f of %.0f MHz. %s", clock, full, cause), advice.Title, advice.Actions...)}
	}
	return nil
}

func checkMemory(h *hardware) []Finding {
	const titleReset = "Drain and reset the GPU"
	var found []Finding
	if total := h.latest(gpu.ECCUncorrected); total > 0 && h.card.containment.holds() {
		found = append(found, containedECC(h.card, total))
	} else if total > 0 {
		// The count restarts at a reset, which is also the cure.
		found = append(found, fault(uncorrectedECC, Critical, 60, fmt.Sprintf("Uncorrected memory errors since the driver loaded: %.0f. Results may be wrong.", total),
			titleReset, resetAction(h.card), "If they come back, send the vendor the output of nvidia-bug-report.sh"))
	}
	// A corrected error now and then is ECC doing its job.
	if fresh := h.rise(gpu.ECCCorrected); fresh >= max(10, h.seconds/60) {
		found = append(found, fault("ecc_corrected_rising", Warning, 15, fmt.Sprintf("%.0f corrected memory errors in %s.", fresh, Brief(duration(h.seconds))),
			"Watch the memory", "If the rate persists, ask the vendor: "+smi(h.card, "-q -d ECC,ROW_REMAPPER")))
	}
	if h.latest(gpu.RemapFailed) > 0 {
		found = append(found, fault("row_remap_failed", Critical, 70, "A bad memory row could not be remapped.",
			"Replace the GPU", "Take it out of service, and send the vendor: "+smi(h.card, "-q -d ROW_REMAPPER")))
	}
	if h.latest(gpu.RemapPending) > 0 || h.latest(gpu.RetirementPending) > 0 {
		found = append(found, fault("memory_repair_pending", Warning, 15, "A bad memory row or page waits for a reset to be taken out of use.",
			"Reset the GPU when convenient", resetAction(h.card)))
	}
	// NVIDIA takes a card back at 60 retired pages; its table holds 64.
	if pages := h.latest(gpu.RetiredCorrectable) + h.latest(gpu.RetiredUncorrectable); pages >= 60 {
		found = append(found, fault("retired_pages_exhausted", Critical, 55, fmt.Sprintf("%.0f memory pages are retired, and no more can be.", pages),
			"Replace the GPU", "Send the vendor: "+smi(h.card, "-q -d PAGE_RETIREMENT")))
	}
	return found
}

const uncorrectedECC = "ecc_uncorrected"

func checkPCIe(h *hardware) []Finding {
	var found []Finding
	const title = "Check the PCIe link"
	actions := []string{"Reseat the card and its riser", "Compare LnkCap with LnkSta in lspci -vv, and check the slot's lanes and generation in the BIOS"}
	// A link at rest drops its generation, and on laptops its lanes, to save power.
	gen, width := cmp.Or(h.pcieGen, absent), cmp.Or(h.pcieWidth, absent)
	maxGen, maxWidth := h.latest(gpu.PCIeMaxGen), h.latest(gpu.PCIeMaxWidth)
	switch {
	case h.loadedSamples < fewestSamples || h.card.SharedMemory: // there the chip is not on PCIe at all
	case h.lostLanes(width) != "":
		found = append(found, fault(PCIeDegraded, Warning, 20, fmt.Sprintf("Under load the link has %.0f lanes, %s.", width, h.lostLanes(width)), title, actions...))
	case gen < maxGen && !restsUnderLoad(&h.loaded.Sample):
		found = append(found, fault(PCIeDegraded, Warning, 15, fmt.Sprintf("Under load the link runs at Gen %.0f where card and slot allow Gen %.0f.", gen, maxGen), title, actions...))
	case width < maxWidth:
		found = append(found, fault("pcie_fewer_lanes", Info, 0, fmt.Sprintf("The link has %s of the card's %.0f. Slots, risers and cloud machines are often wired so.", counted(width, "lane"), maxWidth),
			"Use a wider slot if copies matter", "Move the card only if the verdict is transfer_bound"))
	case maxGen < h.latest(gpu.PCIeCardGen):
		found = append(found, fault("pcie_slot_slower", Info, 0, fmt.Sprintf("The slot allows Gen %.0f; the card could do Gen %.0f.", maxGen, h.latest(gpu.PCIeCardGen)),
			"Use a faster slot if copies matter", "Move the card only if the verdict is transfer_bound"))
	}
	// A sound link retries a packet now and then.
	if replays := h.rise(gpu.PCIeReplays); replays >= max(20, 8*h.seconds/60) {
		found = append(found, fault("pcie_replays", Warning, 15, fmt.Sprintf("The link had to resend %.0f times in %s.", replays, Brief(duration(h.seconds))), title, actions...))
	}
	return found
}

// lostLanes says what shows that the link should be wider, if anything does. The driver's maximum is the card's, not the slot's.
func (h *hardware) lostLanes(width float64) string {
	slot := min(h.latest(gpu.PCIeSlotWidth), firstKnown(h.latest(gpu.PCIeMaxWidth), h.latest(gpu.PCIeSlotWidth)))
	switch {
	case width < h.card.widestLink:
		return fmt.Sprintf("where it had %.0f before", h.card.widestLink)
	case width < slot:
		return fmt.Sprintf("where card and slot have %.0f", slot)
	case width < h.card.neighbours.pcieWidth && !known(slot):
		return fmt.Sprintf("where a like card in this machine has %.0f", h.card.neighbours.pcieWidth)
	}
	return ""
}

// PCIeDegraded is the finding of a link that runs below what card and slot allow.
const PCIeDegraded = "pcie_degraded"

var bridgedName = regexp.MustCompile(`(?i)\b(PCIe|NVL)\b`)

func checkNVLink(h *hardware) []Finding {
	var found []Finding
	const title = "Check the NVLinks"
	actions := []string{fmt.Sprintf("See which link: nvidia-smi nvlink -i %s -s, and -e for its errors", h.card.address()), resetAction(h.card)}
	// Links are down by design on a card with no bridge, on one whose bridges do not carry
	// them all (12 of an H100 NVL's 18), and while MIG is on.
	up, links := h.latest(gpu.NVLinksUp), h.latest(gpu.NVLinks)
	const mostBridged = 4 // on cards whose names do not show that they take a bridge
	onBoard := links > mostBridged && !bridgedName.MatchString(h.card.Name)
	switch peers := h.card.neighbours.linksUp; {
	case h.card.Partitioned:
	case up == 0 && (h.card.mostLinksUp > 0 || (onBoard && peers > 0)):
		found = append(found, fault("nvlink_down", Critical, 55, fmt.Sprintf("None of its %.0f NVLinks is up, where it or a like card here has had %.0f.",
			links, max(peers, h.card.mostLinksUp)), title, append(actions, "See that the fabric manager runs: systemctl status nvidia-fabricmanager")...))
	case up < h.card.mostLinksUp || (onBoard && (up < peers || (up > links/2 && up < links))):
		found = append(found, fault("nvlink_down", Warning, 25, fmt.Sprintf("Only %.0f of %.0f NVLinks are up.", up, links), title, actions...))
	}
	if errs := h.rise(gpu.NVLinkErrors); errs >= max(10, h.seconds/60) {
		found = append(found, fault("nvlink_errors", Warning, 15, fmt.Sprintf("%.0f NVLink errors in %s.", errs, Brief(duration(h.seconds))), title, actions...))
	}
	return found
}

const recoveryNeeded = "recovery_needed"

var recoveryActions = map[float64]string{
	1: "reset the GPU", 2: "reboot the node", 3: "drain peer-to-peer traffic", 4: "drain and reset the GPU",
	5: "recover the IMEX domain", 6: "reset the PCIe bus", 7: "reboot the system",
}

func checkRecovery(h *hardware) []Finding {
	code := h.latest(gpu.RecoveryAction)
	if !(code > 0) {
		return nil
	}
	action, ok := recoveryActions[code]
	if !ok {
		action = fmt.Sprintf("take recovery action %.0f", code)
	}
	actions := []string{"Stop its jobs, then " + action, "See GPU Recovery Action in " + smi(h.card, "-q")}
	if code == 1 || code == 4 {
		actions[0] = resetAction(h.card)
	}
	return []Finding{fault(recoveryNeeded, Critical, 60, "The driver asks you to "+action+".", "Do what the driver asks", actions...)}
}

func checkLicence(h *hardware) []Finding {
	if notOver(h.latest(gpu.VGPUUnlicensed), 1) {
		return nil
	}
	return []Finding{fault("vgpu_unlicensed", Critical, 55, "The vGPU has no licence. After 20 minutes the driver slows it down, and after a day CUDA stops.",
		"License the vGPU", "See why it has none: "+smi(h.card, "-q")+" | grep -i -A3 license, and journalctl -u nvidia-gridd",
		"Check the client token in /etc/nvidia/ClientConfigToken, the clock, and the way to the licence server")}
}
