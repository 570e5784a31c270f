package diagnose

import "slices"

// The server's share is over its window and errs low, so a little more than that of the gaps counts as explained.
const demandSlack = 1.25

var noRequests = rule{
	name: "no_requests", from: gaps, use: Held, verdict: LightLoad, cause: NoRequests,
	take: func(e *evidence) float64 {
		if e.demand == nil || e.demand.Empty == 0 {
			return 0
		}
		return demandSlack * e.demand.Empty / max(0.01, 1-e.recentBusy/100)
	},
	explain: func(e *evidence) *claim {
		return claimOf(0.75, "Busy %.0f%% of the time: the GPU rests between requests.", e.busy())
	},
}

func (e *evidence) serverRests() bool { return e.demand != nil && e.demand.Empty >= lossesMatter }

// hearServer gives rest its cause, where the GPU's server had nothing to do for much of the time.
func (c *claim) hearServer(lead *rule, e *evidence) {
	if !e.serverRests() || lead.isLoss() || lead.verdict == Unknown || lead.use == Broken {
		return
	}
	c.cause = NoRequests
	c.adding("Its server had no request for about %.0f%% of the time.", 100*e.demand.Empty)
	c.missing = slices.DeleteFunc(c.missing, func(n *need) bool { return n == needHostView || n == needLonger })
	room := Advice{3, titleSendMore, "Its server has room for more requests.",
		[]string{"Send it more of the traffic, or serve this load with fewer replicas"}}
	if lead.verdict == LightLoad || lead.verdict == Idle {
		c.advice = nil
	}
	c.advising(room)
}

func adviseServerHost(e *evidence) Advice {
	return Advice{1, "See what holds up the server's steps", waitingPhrase(e), []string{
		"See that it uses CUDA graphs, and has whole cores: top -H -p <PID> shows a thread at 100%",
		"See where it is: py-spy top --pid <PID>",
	}}
}
