package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/fleet"
)

// Prices holds the price of a GPU hour by words of a model's name. The empty key is for every other model.
type Prices map[string]float64

// of takes the longest key that fits, and is NaN where none does.
func (p Prices) of(model string) float64 {
	price, longest := math.NaN(), -1
	for words, amount := range p {
		if len(words) > longest && (words == "" || regexp.MustCompile(`(?i)(^|\W)`+regexp.QuoteMeta(words)+`($|\W)`).MatchString(model)) {
			price, longest = amount, len(words)
		}
	}
	return price
}

// Fleet is the ledger of a fleet. A cost is null where any of its hours has no price.
type Fleet struct {
	Source FleetSource `json:"source"`
	GPUs   int         `json:"gpus"`
	Nodes  int         `json:"nodes"`
	// SeenShare is the part of the GPU hours that is not unseen.
	SeenShare float64 `json:"seen_share"`
	Hours
	Models []ModelHours `json:"models"`
	// Teams sums the owners by namespace or Slurm account. Both have the most lost hours first.
	Teams  []OwnerHours `json:"teams"`
	Owners []OwnerHours `json:"owners"`
	Losses []Loss       `json:"losses"`
	Fixes  []Fix        `json:"fixes"`

	lines []ledgerLine
}

// FleetSource says what was read.
type FleetSource struct {
	Server string `json:"server"`
	// Series holds "gpuwhy", "dcgm-exporter" or both.
	Series []string  `json:"series"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	Notes  []string  `json:"notes"`
}

// Hours is some GPU time, in hours of a whole card.
type Hours struct {
	ByUse *Time   `json:"gpu_hours"`
	Lost  float64 `json:"lost_gpu_hours"`
	// Underused is an estimate, and a part of the working hours.
	Underused float64  `json:"underused_gpu_hours"`
	LostCost  *float64 `json:"lost_cost"`

	account diagnose.Account
}

func (h Hours) seen() float64 { return h.account.Total() - h.account[diagnose.Unseen] }

// ModelHours is the time of one kind of card.
type ModelHours struct {
	Model string   `json:"model"`
	GPUs  int      `json:"gpus"`
	Price *float64 `json:"price"`
	Hours
}

// OwnerHours is the time of an owner, or of a team. The name is null for nobody.
type OwnerHours struct {
	Name         *string `json:"name"`
	SlurmUser    string  `json:"slurm_user,omitempty"`
	SlurmAccount string  `json:"slurm_account,omitempty"`
	Hours
}

// Loss is the time that one owner lost to one use.
type Loss struct {
	Owner *string  `json:"owner"`
	Use   string   `json:"use"`
	Hours float64  `json:"gpu_hours"`
	Cost  *float64 `json:"cost"`
	// Node and GPU name the card that nearly all of it is due to, where one is.
	Node *string `json:"node"`
	GPU  *int    `json:"gpu"`
}

// ledgerLine is one of the ledger's sums.
type ledgerLine struct {
	fleet.Key
	hours, underused, price float64
}

func (l ledgerLine) isLost() bool { return l.Use != diagnose.Working && l.Use != diagnose.Unseen }

func (l ledgerLine) team() string {
	return cmp.Or(l.Owner.Namespace, filled("slurm/%s", cmp.Or(l.Owner.SlurmAccount, l.Owner.SlurmUser)), strings.Split(l.Owner.Name, "/")[0])
}

const secondsInAnHour = 3600

func linesOfLedger(l *fleet.Ledger, prices Prices) (lines []ledgerLine) {
	byModel := map[string]float64{}
	for key, seconds := range l.Seconds {
		if _, known := byModel[key.Model]; !known {
			byModel[key.Model] = prices.of(key.Model)
		}
		lines = append(lines, ledgerLine{key, seconds / secondsInAnHour, l.Underused[key] / secondsInAnHour, byModel[key.Model]})
	}
	slices.SortFunc(lines, func(a, b ledgerLine) int {
		return cmp.Or(cmp.Compare(b.hours, a.hours), cmp.Compare(a.Owner.Name, b.Owner.Name), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Use, b.Use),
			cmp.Compare(a.Blame.Node, b.Blame.Node), cmp.Compare(a.Blame.GPU, b.Blame.GPU))
	})
	return lines
}

// sumOf gives the hours, and their cost.
func sumOf(lines []ledgerLine) (hours float64, cost *float64) {
	amount := 0.0
	for _, line := range lines {
		hours, amount = hours+line.hours, amount+line.hours*line.price
	}
	return round(hours, 6), rounded(amount, 2)
}

func lostAmong(lines []ledgerLine) []ledgerLine {
	return slices.DeleteFunc(slices.Clone(lines), func(l ledgerLine) bool { return !l.isLost() })
}

func hoursOf(lines []ledgerLine) (h Hours) {
	for _, line := range lines {
		h.account[line.Use] += line.hours
		h.Underused += line.underused
	}
	if h.Lost, h.LostCost = sumOf(lostAmong(lines)); h.Lost == 0 && (len(lines) == 0 || math.IsNaN(lines[0].price)) {
		h.LostCost = nil
	}
	h.ByUse, h.Underused = newTime(h.account), round(h.Underused, 6)
	return h
}

func ownersOf(lines []ledgerLine, name func(ledgerLine) string) []OwnerHours {
	seen := slices.DeleteFunc(slices.Clone(lines), func(l ledgerLine) bool { return l.Use == diagnose.Unseen })
	owners := each(groupsOf(seen, name), func(own []ledgerLine) OwnerHours {
		o := OwnerHours{Name: orNil(name(own[0])), Hours: hoursOf(own)}
		if name(own[0]) == own[0].Owner.Name {
			o.SlurmUser, o.SlurmAccount = own[0].Owner.SlurmUser, own[0].Owner.SlurmAccount
		}
		return o
	})
	slices.SortStableFunc(owners, func(a, b OwnerHours) int { return cmp.Compare(b.Lost, a.Lost) })
	return owners
}

func lossesOf(lines []ledgerLine) []Loss {
	type key struct {
		owner string
		use   diagnose.Use
	}
	losses := each(groupsOf(lostAmong(lines), func(l ledgerLine) key { return key{l.Owner.Name, l.Use} }), func(own []ledgerLine) Loss {
		loss := Loss{Owner: orNil(own[0].Owner.Name), Use: own[0].Use.String()}
		loss.Hours, loss.Cost = sumOf(own)
		for _, due := range groupsOf(own, func(l ledgerLine) string { return l.Blame.Node }) {
			if hours, _ := sumOf(due); due[0].Blame.Some && hours >= 0.9*loss.Hours {
				loss.Node = &due[0].Blame.Node
				if gpus := blamedGPUs(due); len(gpus) == 1 {
					loss.GPU = &gpus[0]
				}
			}
		}
		return loss
	})
	slices.SortStableFunc(losses, func(a, b Loss) int { return cmp.Compare(b.Hours, a.Hours) })
	return slices.DeleteFunc(losses, func(l Loss) bool { return l.Hours == 0 })
}

// blamedGPUs leaves out those with a small part of what the worst has.
func blamedGPUs(lines []ledgerLine) (indexes []int) {
	const small = 0.2
	hours := map[int]float64{}
	for _, line := range lines {
		hours[line.Blame.GPU] += line.hours
	}
	most := slices.Max(slices.Collect(maps.Values(hours)))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(hours)), func(index int) bool { return hours[index] < small*most })
}

func newFleetSource(server string, c fleet.Coverage) FleetSource {
	s := FleetSource{Server: server, Series: []string{}, From: c.From.Truncate(time.Second), To: c.To.Truncate(time.Second), Notes: list(c.Notes)}
	if c.Own {
		s.Series = append(s.Series, "gpuwhy")
	}
	if c.DCGM {
		s.Series = append(s.Series, "dcgm-exporter")
	}
	return s
}

// NewFleet sums up a ledger.
func NewFleet(server string, l *fleet.Ledger, prices Prices) *Fleet {
	f := &Fleet{Source: newFleetSource(server, l.Coverage), Nodes: l.Nodes, lines: linesOfLedger(l, prices)}
	f.Hours = hoursOf(f.lines)
	f.SeenShare = round(1-f.account[diagnose.Unseen]/f.account.Total(), 4)
	var unpriced []string
	for _, own := range groupsOf(f.lines, func(l ledgerLine) string { return l.Model }) {
		m := ModelHours{own[0].Model, l.Cards[own[0].Model], rounded(own[0].price, 6), hoursOf(own)}
		if f.Models, f.GPUs = append(f.Models, m), f.GPUs+m.GPUs; m.Price == nil && len(prices) > 0 {
			unpriced = append(unpriced, cmp.Or(m.Model, "cards of no stated model"))
		}
	}
	if len(unpriced) > 0 {
		f.Source.Notes = append(f.Source.Notes, fmt.Sprintf("No --price fits %s, so a sum with such hours has no cost.", strings.Join(unpriced, ", ")))
	}
	f.Teams, f.Owners = ownersOf(f.lines, ledgerLine.team), ownersOf(f.lines, func(l ledgerLine) string { return l.Owner.Name })
	f.Losses, f.Fixes = lossesOf(f.lines), fixesOf(f.lines, l)
	if !l.Owned && !slices.ContainsFunc(f.Owners, func(o OwnerHours) bool { return o.Name != nil }) {
		f.Source.Notes = append(f.Source.Notes, "No series names an owner, so a GPU that is allocated and empty counts as unallocated. "+
			"Turn on dcgm-exporter's --kubernetes or --hpc-job-mapping-dir, or gpuwhy's owners.")
	}
	return f
}
