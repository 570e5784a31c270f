package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/kballard/go-shellquote"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/fleet"
)

// Fix is the lost time that one change would go towards.
type Fix struct {
	// Kind is unallocated, unused, straggler, or the use that is lost.
	Kind    string   `json:"kind"`
	Owner   *string  `json:"owner"`
	Node    *string  `json:"node"`
	Hours   float64  `json:"gpu_hours"`
	Cost    *float64 `json:"cost"`
	Title   string   `json:"title"`
	Detail  string   `json:"detail"`
	Actions []string `json:"actions"`
}

// The kinds of loss that are no use of their own.
const (
	unallocated = "unallocated"
	unused      = "unused"
)

// kind tells the time that nobody was given from the time that somebody was given and left unused.
func (l ledgerLine) kind() string {
	switch {
	case l.Use == diagnose.Free && l.Owner.Name == "":
		return unallocated
	case l.Use == diagnose.Free || l.Use == diagnose.Held:
		return unused
	}
	return l.Use.String()
}

type fixKey struct{ kind, owner, node string }

// A straggler's loss and its job's are one. What is due to a node is one, whoever ran there.
func (l ledgerLine) fixKey() fixKey {
	switch {
	case l.Blame.Lag != "":
		return fixKey{Straggler, l.Owner.Name, l.Blame.Node}
	case l.Blame.Some:
		return fixKey{l.kind(), "", l.Blame.Node}
	}
	return fixKey{l.kind(), l.Owner.Name, ""}
}

// withLags gives a straggler all of its own loss in that job, also that of the windows in which it did not stand out.
func withLags(lines []ledgerLine) []ledgerLine {
	keyOf := func(l ledgerLine) fleet.Key {
		return fleet.Key{Owner: l.Owner, Use: l.Use, Blame: fleet.Blame{Node: l.Blame.Node, GPU: l.Blame.GPU, Some: l.Blame.Some}}
	}
	lags := map[fleet.Key]fleet.Lag{}
	for _, l := range lines {
		lags[keyOf(l)] = cmp.Or(lags[keyOf(l)], l.Blame.Lag)
	}
	return each(lines, func(l ledgerLine) ledgerLine {
		l.Blame.Lag = cmp.Or(l.Blame.Lag, lags[keyOf(l)])
		return l
	})
}

// fixesOf ranks by cost where every fix has one, and else by hours.
func fixesOf(lines []ledgerLine, ledger *fleet.Ledger) []Fix {
	const most = 100
	groups := groupsOf(withLags(lostAmong(lines)), ledgerLine.fixKey)
	_, priced := sumOf(lostAmong(lines))
	worth := map[fixKey]float64{}
	for _, own := range groups {
		hours, cost := sumOf(own)
		if worth[own[0].fixKey()] = hours; priced != nil {
			worth[own[0].fixKey()] = *cost
		}
	}
	slices.SortStableFunc(groups, func(a, b []ledgerLine) int { return cmp.Compare(worth[b[0].fixKey()], worth[a[0].fixKey()]) })
	accounts := map[string]diagnose.Account{}
	for _, own := range groupsOf(lines, func(l ledgerLine) string { return l.Owner.Name }) {
		accounts[own[0].Owner.Name] = hoursOf(own).account
	}
	// A sound job waits a little too.
	groups = slices.DeleteFunc(groups, func(own []ledgerLine) bool {
		const usual = 0.05
		hours, _ := sumOf(own)
		return !own[0].Blame.Some && own[0].Use.InJob() && hours < usual*accounts[own[0].Owner.Name].Job()
	})
	return each(firstRows(groups, most), func(own []ledgerLine) Fix {
		key := own[0].fixKey()
		f := Fix{Kind: key.kind, Owner: orNil(key.owner), Node: orNil(key.node)}
		f.Hours, f.Cost = sumOf(own)
		if own[0].Blame.Some {
			f.explainNode(own, ledger)
		} else {
			f.explainOwner(own, accounts[key.owner])
		}
		if uncarved := ledger.Uncarved / secondsInAnHour; key.kind == unallocated && uncarved >= 0.05*f.Hours {
			f.Detail += fmt.Sprintf(" Of those, %s are slices of MIG cards that no instance has.", hoursText(uncarved))
			f.Actions = append(f.Actions, "For those slices, choose a MIG layout that leaves none over")
		}
		return f
	})
}

func jobCommand(owner string) string { return shellquote.Join("gpuwhy", "job", owner) }

func (f *Fix) explainOwner(own []ledgerLine, all diagnose.Account) {
	all[diagnose.Unseen] = 0
	share := percent(f.Hours / all.Total())
	name, look := own[0].Owner.Name, "See when, and on which nodes: "+jobCommand(own[0].Owner.Name)
	whose := "Its GPUs"
	if name == "" {
		name, look, whose = "work with no known owner", "Turn on owners, to see whose it is", "GPUs with no known owner"
	}
	switch f.Kind {
	case unallocated:
		f.Title, f.Detail = "Fill or remove the unallocated GPUs", "No job had them: "+hoursByModel(own)+"."
		f.Actions = []string{"If jobs were waiting meanwhile, see what kept them out: quotas, taints, or requests that fit no node or MIG profile",
			"If none were, scale these nodes down, or lend them to work that can be preempted"}
	case unused:
		f.Title, f.Detail = "Release the GPUs of "+name, fmt.Sprintf("%s were taken and had nothing to do for %s of their time.", whose, share)
		f.Actions = []string{"End a forgotten notebook or shell, and set an idle timeout; start the CPU-only stages before the GPUs are allocated", look}
		const works, fewerGPUs = 0.05, "If some of its GPUs never work, ask for fewer, or see that the launcher starts a rank on each"
		switch {
		case own[0].Owner.Replicated:
			f.Actions[0] = "Run fewer replicas, scale them with the load, or give each a MIG slice"
		case all[diagnose.Working] >= works*all.Total() && own[0].Use == diagnose.Free:
			f.Actions = []string{fewerGPUs, "If all of them work at times, start the CPU-only stages before the GPUs are allocated", look}
		case all[diagnose.Working] >= works*all.Total():
			f.Title = "Fill the pauses of " + name
			f.Detail = fmt.Sprintf("%s work at times, and hold memory with no work for %s of their time.", whose, share)
			f.Actions = []string{"If the pauses are checkpoints, evaluation or a stage on the CPU, run those beside the GPU's work",
				"If the load is light all the time, or the work is over, share or release the GPUs", fewerGPUs, look}
		}
	case diagnose.Waiting.String():
		f.Title, f.Detail = "Find what "+name+" waits for", fmt.Sprintf("%s wait for the host %s of the time.", whose, share)
		f.Actions = []string{"See whether its data loading, its CPU limit or its storage holds it up: gpuwhy report, on one of its nodes", look}
		if own[0].Owner.Replicated {
			f.Detail += " A server between requests reads the same."
			f.Actions[0] = "If it has no queue, run fewer replicas; if it has one, ask why: gpuwhy report --server URL"
		}
	case diagnose.Copying.String():
		f.Title, f.Detail = "Overlap the copies of "+name, fmt.Sprintf("%s only copy for %s of the time.", whose, share)
		f.Actions = []string{"Keep the data on the GPU, or copy from pinned memory beside the kernels; a trace shows which copies", look}
	default:
		f.Title, f.Detail = "Find what the ranks of "+name+" wait for", fmt.Sprintf("%s spin or wait for each other %s of the time, as in a hang or beside a late rank.", whose, share)
		f.Actions = []string{"Set a timeout on its collectives, so that a hang ends the job", look}
	}
}

func hoursByModel(lines []ledgerLine) string {
	models := groupsOf(lines, func(l ledgerLine) string { return l.Model })
	return strings.Join(each(firstRows(models, 3), func(own []ledgerLine) string {
		hours, _ := sumOf(own)
		return hoursText(hours) + " hours of " + cmp.Or(own[0].Model, "an unnamed model")
	}), ", ")
}

func (f *Fix) explainNode(own []ledgerLine, ledger *fleet.Ledger) {
	blame, indexes := own[0].Blame, each(blamedGPUs(own), strconv.Itoa)
	which := english.PluralWord(len(indexes), "GPU", "") + " " + english.WordSeries(indexes, "and") + filled(" on %s", blame.Node)
	smi := "on that node, nvidia-smi -i " + strings.Join(indexes, ",")
	if named := slices.IndexFunc(own, func(l ledgerLine) bool { return l.Blame.Verdict != "" }); named >= 0 {
		blame.Verdict = own[named].Blame.Verdict
	}
	switch isBroken := f.Kind == diagnose.Broken.String() || blame.Lag == fleet.Dead; {
	case isBroken && !slices.ContainsFunc(blamedGPUs(own), func(index int) bool { return !ledger.IsBack(blame.Node, index) }):
		f.Title, f.Detail = "Find what broke "+which, "It was lost or in need of a reset, and has worked since."
		f.Actions = []string{"Look for the XID in that node's kernel log, and see whether it keeps coming"}
	case isBroken:
		f.Title, f.Detail = "Get back "+which, "It was lost, or in need of a reset."
		f.Actions = []string{"Drain the node, and look for the XID: dmesg | grep Xid", "Reset the GPU; after XID 79, restart the machine"}
	case blame.Lag == fleet.SlowHost:
		f.Title, f.Detail = "Speed up the host of "+which, "Its rank is late at every step."
		f.Actions = []string{"See what that rank's process waits for: gpuwhy report, on that node"}
	case blame.Verdict == diagnose.ThermalThrottled:
		f.Title, f.Detail = "Cool "+which, "Heat holds the clock down."
		f.Actions = []string{"Check the fans, the airflow and the heat sink: " + smi + " -q -d TEMPERATURE,PERFORMANCE"}
	case blame.Verdict == diagnose.PowerLimited:
		f.Title, f.Detail = "Check the power limit of "+which, "A power cap holds the clock down. At the default limit that is the card's normal pace, and cannot be won back."
		f.Actions = []string{"See whether the limit is under the default, and raise it if so: " + smi + " -q -d POWER"}
	default:
		f.Title, f.Detail = "Find what holds down the clock of "+which, "A lowered power limit, a clock setting and the power brake all read so."
		f.Actions = []string{"See which: " + smi + " -q -d PERFORMANCE,POWER,CLOCK"}
	}
	if f.Kind == Straggler {
		others, _ := sumOf(slices.DeleteFunc(slices.Clone(own), func(l ledgerLine) bool { return l.Use != diagnose.Peers }))
		f.Detail += fmt.Sprintf(" All of %s goes at its pace: %s of these hours are the other ranks' wait.", own[0].Owner.Name, hoursText(others))
		if blame.Lag != fleet.Dead {
			f.Detail += " That is inferred from their like memory traffic, and is no loss if they are independent tasks."
		}
		f.Actions = append(f.Actions, "Until then keep multi-GPU jobs off that node. For the job's timeline: "+jobCommand(own[0].Owner.Name))
	}
}
