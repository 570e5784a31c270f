package diagnose

import "github.com/gpuwhy/gpuwhy/internal/gpu"

const (
	// Pageable copies that never rest show about half of PCIe's nominal rate.
	busyLink = 45
	// A link this full is a limit even beside kernels that always read as busy.
	fullLink = 70
)

var exposedCopies = rule{
	name: "exposed_copies", from: copies, use: Copying, verdict: TransferBound, take: takeAll,
	explain: func(e *evidence) *claim {
		if !e.all.Has(gpu.CopyWait) {
			return explainLink(e, Copying)
		}
		c := claimOf(0.75, "For %.0f%% of the time only copies run, with no kernel beside them.", e.percent(Copying))
		if e.time.Share(Copying) >= 2*lossesMatter {
			c.confidence = 0.9
		}
		return c.advising(adviseCopies(e))
	},
}

// A collective's time includes the wait for the slowest rank, so the link is never surely at fault.
var exposedCollectives = rule{
	name: "exposed_collectives", from: kernels, use: Peers, verdict: TransferBound,
	take: func(e *evidence) float64 { return e.trace.collectiveWait / e.sums.busy.value },
	explain: func(e *evidence) *claim {
		return claimOf(0.75, "For %.0f%% of the time only collectives run, with no other kernel beside them.", e.percent(Peers)).advising(adviseCollectives(e))
	},
}

var busyNVLink = rule{
	name: "busy_nvlink", from: kernels, use: Peers, verdict: TransferBound,
	take:    func(e *evidence) float64 { return e.waitsOnLink(e.card.nvlinkLoad(e.all)) },
	explain: func(e *evidence) *claim { return explainLink(e, Peers) },
}

var busyPCIe = rule{
	name: "busy_pcie", from: kernels, use: Copying, verdict: TransferBound,
	take:    func(e *evidence) float64 { return e.waitsOnLink(e.card.pcieLoad(e.all)) },
	explain: func(e *evidence) *claim { return explainLink(e, Copying) },
}

// waitsOnLink is the share of the busy time that is a link's: the driver counts copies
// and collectives as busy. Those that are hidden behind hard work cost nothing.
func (e *evidence) waitsOnLink(load float64) float64 {
	switch {
	case notOver(load, busyLink) || e.all.Has(gpu.CopyWait) || e.worksHard():
		return 0
	case e.counters.present():
		return takeIf(e.counters.sm < saturated) * (1 - e.counters.sm/100)
	case e.level >= neverFree && !known(e.powerShare) && load < fullLink:
		return 0
	}
	return linkBusy(load) / 100
}

func explainLink(e *evidence, use Use) *claim {
	link, load, advice := "PCIe", e.card.pcieLoad(e.all), adviseCopies(e)
	if nvlink := e.card.nvlinkLoad(e.all); nvlink > firstKnown(load, 0) {
		link, load, advice = "NVLink", nvlink, adviseCollectives(e)
	}
	return claimOf(0.6, "%s carries %.0f%% of its nominal rate, which takes about %.0f%% of the time.", link, load, e.percent(use)).
		backedBy(e.counters.present(), 0.2, needTrace).advising(advice)
}
