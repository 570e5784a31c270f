package diagnose

import (
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

var (
	// Copies lead when they keep kernels off the GPU for this % of the time.
	exposedCopies = threshold{33, 5}
	// Pageable copies that never rest show about half of PCIe's nominal rate.
	busyLink = threshold{45, 8}
	// A link this full is a limit even beside kernels that read as busy.
	fullLink = threshold{70, 8}
)

func judgeTransfer(e *evidence) *claim {
	if t := e.trace; known(t.copyWait) {
		exposed := t.copyWait + firstKnown(t.collectiveWait, 0)
		if exposed < 100*notableWaits.at || e.hangsInCollective() {
			return nil
		}
		what, advice := "copies", adviseCopies(e)
		if t.collectiveWait > t.copyWait {
			what, advice = "collectives", adviseCollectives()
		}
		c := claimOf(TransferBound, 0.75, "For %.0f%% of the time only %s run, with no other kernel beside them.", exposed, what)
		if exposed >= 60 && what == "copies" { // a collective's time includes the wait for the slowest rank
			c.confidence = 0.9
		}
		c.minor, c.lost = !e.reaches(TransferBound, exposed, exposedCopies) || exposed < 100*e.waiting(), exposed/100
		return c.advising(advice)
	}

	link, load, advice := "PCIe", e.job.mean(pcieLoad), adviseCopies(e)
	if nvlink := e.job.mean(nvlinkLoad); nvlink > firstKnown(load, 0) {
		link, load, advice = "NVLink", nvlink, adviseCollectives()
	}
	if !e.reaches(TransferBound, load, busyLink) {
		return nil
	}
	c := claimOf(TransferBound, 0.6, "%s carries %.0f%% of its nominal rate.", link, load)
	// Copies hidden behind kernels cost nothing.
	if smActive := e.job.mean(reading(gpu.SMActive)); known(smActive) {
		c.confidence, c.minor, c.lost = 0.8, !e.staysUnder(TransferBound, smActive, threshold{60, 8}), 1-smActive/100
		c.detail += fmt.Sprintf(" The SMs are active %.0f%% of the time.", smActive)
	} else {
		c.minor = e.reaches(ComputeBound, e.powerShare, hardWork) || e.memoryBusy >= memorySaturated.at ||
			(e.busy >= 90 && !known(e.powerShare) && !e.reaches(TransferBound, load, fullLink))
		c.lacking(needTrace)
	}
	return c.advising(advice)
}
