package nsys

import (
	"regexp"
	"strings"
)

// role is a counter that the diagnosis uses, whatever a report calls it.
type role int

const (
	engineActive role = iota
	smActive
	smIssue
	tensorActive
	occupancy
	dramRead
	dramWrite
	pcieReceive
	pcieTransmit
	nvlinkReceiveRequests
	nvlinkReceiveResponses
	nvlinkTransmitRequests
	nvlinkTransmitResponses
	smClock

	roleCount
	noRole = roleCount
)

var roles = map[string]role{
	"gr active": engineActive, "sms active": smActive,
	"sm issue": smIssue, "sm issue active": smIssue,
	"tensor active": tensorActive, "tensor active / fp16 active": tensorActive, "sm tensor pipe active": tensorActive,
	"compute warps in flight": occupancy,
	"dram read bandwidth":     dramRead, "vram read bandwidth": dramRead,
	"dram write bandwidth": dramWrite, "vram write bandwidth": dramWrite,
	"pcie rx throughput": pcieReceive, "pcie tx throughput": pcieTransmit,
	"nvlink rx requests user data": nvlinkReceiveRequests, "nvlink rx responses user data": nvlinkReceiveResponses,
	"nvlink tx requests user data": nvlinkTransmitRequests, "nvlink tx responses user data": nvlinkTransmitResponses,
	"gpc clock frequency": smClock,
}

// renamed maps the names in older reports to today's.
var renamed = map[string]string{
	"SM Active":               "SMs Active",
	"DRAM Read Throughput":    "DRAM Read Bandwidth",
	"DRAM Write Throughput":   "DRAM Write Bandwidth",
	"Compute Warps In Flight": "Compute Warps in Flight",
}

// metric is one counter of one GPU.
type metric struct {
	id     int64
	stored string // the report's name for it, such as "SMs Active [Throughput %]"
	name   string // today's name, with no unit
	unit   string
	role   role
	// invalidFirst marks a clock of an older recorder, whose first sample is wrong.
	invalidFirst bool
}

func newMetric(id int64, stored string) metric {
	if seriesName(stored) == "" {
		stored = "Unnamed" + stored
	}
	bare, suffix, hasSuffix := strings.Cut(stored, " [")
	m := metric{id: id, stored: stored, name: bare, role: noRole}
	if current, ok := renamed[bare]; ok {
		m.name = current
	}
	switch {
	case strings.HasSuffix(bare, "Clock Frequency"):
		m.unit, m.invalidFirst = "MHz", !hasSuffix
	case !hasSuffix || strings.Contains(suffix, "%"):
		m.unit = "%"
	default: // one of several counts that share a name
		m.name += " [" + suffix
	}
	if known, ok := roles[strings.ToLower(m.name)]; ok {
		m.role = known
	}
	return m
}

// scale turns a stored value into the metric's unit. Clocks are stored in Hz, whatever their name says.
func (m metric) scale() float64 {
	if m.unit == "MHz" {
		return 1e-6
	}
	return 1
}

// Selector picks counters as the nsys exporter's METRIC does: each item takes the
// first counter whose name holds it, in any case, with SQL's % and _ as wildcards.
type Selector []selectorItem

type selectorItem struct {
	text    string
	pattern *regexp.Regexp
}

// DefaultMetrics is the nsys exporter's choice.
const DefaultMetrics = "SMs Active,GR Active"

// ParseSelector takes a list with commas between its items.
func ParseSelector(list string) Selector {
	var selector Selector
	for item := range strings.SplitSeq(strings.ToValidUTF8(list, ""), ",") {
		if item = strings.TrimSpace(item); item != "" {
			pattern := strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(item))
			selector = append(selector, selectorItem{item, regexp.MustCompile("(?i)" + pattern)})
		}
	}
	return selector
}

// pick returns the item's counter and its series' names, or -1. An item written
// for one generation of nsys also finds its counter in a report of another.
func (item selectorItem) pick(metrics []metric) (int, []string) {
	for i, m := range metrics {
		switch {
		case !item.pattern.MatchString(m.stored):
		case m.role == smActive && !item.pattern.MatchString(m.name):
			return i, []string{seriesName(m.name), seriesName(m.stored)}
		case m.role == smActive:
			return i, []string{seriesName(m.name)}
		default:
			return i, []string{seriesName(m.stored)}
		}
	}
	for i, m := range metrics {
		if item.pattern.MatchString(m.name) {
			return i, []string{seriesName(m.name)}
		}
		for former, current := range renamed {
			if current == m.name && item.pattern.MatchString(former) {
				return i, []string{seriesName(m.name), seriesName(former)}
			}
		}
	}
	return -1, nil
}

var notInSeriesName = regexp.MustCompile(`[^a-z0-9_]`)

// seriesName is the nsys exporter's name for a counter.
func seriesName(name string) string {
	name, _, _ = strings.Cut(name, " [")
	return notInSeriesName.ReplaceAllString(strings.ToLower(strings.ReplaceAll(name, "/", "Or")), "_")
}
