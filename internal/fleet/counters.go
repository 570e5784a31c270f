package fleet

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
)

const (
	timeCounter    = "gpuwhy_gpu_time_seconds_total"
	verdictCounter = "gpuwhy_bottleneck_time_seconds_total"
	liveSources    = `source=~"nvml|dcgm"`

	// As in the rules, a counter is followed across failed scrapes for this long, and one under this many seconds is new.
	longestGap, youngCounter = 5 * time.Minute, 360
)

// Only these verdicts say more than the uses do.
var countedVerdicts = []string{string(diagnose.Underutilized), string(diagnose.ThermalThrottled), string(diagnose.PowerLimited), string(diagnose.ClockLimited)}

// ownGauge is one of the collector's series of a reading.
type ownGauge struct {
	metric       string
	label, value string
	reading      gpu.Reading
	scale        float64
}

// The first four are all that the comparison of ranks needs.
const rankGauges = 4

var ownGauges = []ownGauge{
	{"hw_gpu_utilization_ratio", "hw_gpu_task", "general", gpu.Busy, 100},
	{"gpuwhy_memory_activity_ratio", "", "", gpu.MemoryBusy, 100},
	{"gpuwhy_clock_frequency_hertz", "clock", "sm", gpu.SMClock, 1e-6},
	{"hw_gpu_memory_usage_bytes", "", "", gpu.MemoryUsed, 1},

	{"hw_gpu_memory_limit_bytes", "", "", gpu.MemoryTotal, 1},
	{"gpuwhy_clock_limit_hertz", "clock", "sm", gpu.MaxSMClock, 1e-6},
	{"hw_power_watts", "", "", gpu.Power, 1},
	{"gpuwhy_power_limit_watts", "limit", "enforced", gpu.PowerLimit, 1},
	{"gpuwhy_power_limit_watts", "limit", "default", gpu.PowerLimitDefault, 1},
	{"hw_temperature_celsius", "hw_sensor_location", "core", gpu.Temperature, 1},
	{"gpuwhy_clock_event_activity_ratio", "reason", "sw_power_cap", gpu.EventPowerCap, 100},
	{"gpuwhy_clock_event_activity_ratio", "reason", "sw_thermal_slowdown", gpu.EventSoftThermal, 100},
	{"gpuwhy_clock_event_activity_ratio", "reason", "hw_thermal_slowdown", gpu.EventHardThermal, 100},
	{"gpuwhy_clock_event_activity_ratio", "reason", "hw_power_brake_slowdown", gpu.EventPowerBrake, 100},
	{"gpuwhy_clock_event_activity_ratio", "reason", "applications_clocks_setting", gpu.EventClockSetting, 100},
	{"gpuwhy_unit_activity_ratio", "unit", "sm", gpu.SMActive, 100},
	{"gpuwhy_unit_activity_ratio", "unit", "tensor", gpu.TensorActive, 100},
	{"gpuwhy_unit_activity_ratio", "unit", "fp32", gpu.FP32Active, 100},
	{"gpuwhy_unit_activity_ratio", "unit", "dram", gpu.DRAMActive, 100},
}

func (g ownGauge) matcher() string {
	if g.label == "" {
		return ""
	}
	return g.label + "=" + strconv.Quote(g.value)
}

// counters turns the collector's own series into entries and observations.
type counters struct {
	// parts holds the card and the instance of each MIG instance, by its id.
	parts       map[string][2]string
	partitioned map[string]bool
	// latest has each counter's last sample, and watched the time of each GPU's first and last.
	latest  map[counterID]model.SamplePair
	watched map[string]*[2]model.Time

	points map[counterID][]model.SamplePair
	grid   gpu.Grid
}

// counterID leaves out the labels of the scrape, so that replicas and restarts of Prometheus give one counter.
type counterID struct {
	device  gpu.Device
	owner   gpu.Owner
	use     string
	verdict diagnose.Verdict
}

func newCounters() *counters {
	return &counters{
		parts: map[string][2]string{}, partitioned: map[string]bool{}, latest: map[counterID]model.SamplePair{}, watched: map[string]*[2]model.Time{},
		points: map[counterID][]model.SamplePair{}, grid: gpu.Grid{Step: dcgm.Interval},
	}
}

const ownIdentityLabels = "hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id"

func ownOwnerOf(m model.Metric) gpu.Owner {
	return gpu.Owner{
		Namespace: string(m["k8s_namespace_name"]), Pod: string(m["k8s_pod_name"]), Container: string(m["k8s_container_name"]),
		SlurmJob: string(m["slurm_job_id"]), SlurmUser: string(m["slurm_user"]), SlurmAccount: string(m["slurm_account"]),
	}
}

func (c *counters) deviceOf(m model.Metric) gpu.Device {
	index, _ := strconv.Atoi(string(m["gpu"])) // a dropped label reads as 0
	part := c.parts[string(m["hw_id"])]
	return gpu.Device{
		Host: string(m["instance"]), Index: index, UUID: string(m["hw_id"]), Name: string(m["hw_name"]),
		Parent: part[0], Instance: part[1], Partitioned: c.partitioned[string(m["hw_id"])], Origin: gpu.Origin{Kind: gpu.FromDriver},
	}
}

func (c *counters) add(all model.Matrix) {
	for _, series := range all {
		m := series.Metric
		device, owner, name := c.deviceOf(m), ownOwnerOf(m), string(m[model.MetricNameLabel])
		if name == timeCounter || name == verdictCounter {
			id := counterID{device, owner, string(m["use"]), diagnose.Verdict(m["verdict"])}
			c.points[id] = append(c.points[id], series.Values...)
			continue
		}
		i := slices.IndexFunc(ownGauges, func(g ownGauge) bool { return g.metric == name && string(m[model.LabelName(g.label)]) == g.value })
		row := c.grid.Row(device)
		owners := row.Owning(owner)
		for _, point := range series.Values {
			slot := row.At(int64(point.Timestamp))
			slot.AddOwners(owners)
			slot.Set(ownGauges[i].reading, float64(point.Value)*ownGauges[i].scale)
		}
	}
}

// ownBooking is what the counters of one GPU and owner gained in a short time.
type ownBooking struct {
	diagnose.Booking
	verdicts map[diagnose.Verdict]float64
}

// underused weighs the work by the share of the time that had that verdict. The verdict's counter has whole seconds.
func (b *ownBooking) underused() float64 {
	return b.Time[diagnose.Working] * min(1, b.verdicts[diagnose.Underutilized]*b.Device.Share()/max(b.Time.Total(), 1e-9))
}

// take returns what was added since the last call, and for each card the stretches that its counters cover.
func (c *counters) take() (bookings []*ownBooking, devices [][]gpu.Observation, covered coverage) {
	const slice = 2 * time.Minute
	type place struct {
		id    counterID
		start model.Time
	}
	covered = c.noteWatched()
	byPlace := map[place]*ownBooking{}
	for id, points := range c.points {
		use := slices.IndexFunc(diagnose.Uses[:], func(u diagnose.Use) bool { return u.String() == id.use })
		for _, point := range points {
			gain := c.advance(id, point)
			if gain <= 0 {
				continue
			}
			at := place{counterID{device: id.device, owner: id.owner}, point.Timestamp - point.Timestamp%model.Time(slice.Milliseconds())}
			if byPlace[at] == nil {
				byPlace[at] = &ownBooking{diagnose.Booking{Device: id.device, Owners: []gpu.Owner{id.owner}, Start: point.Timestamp.Time()}, map[diagnose.Verdict]float64{}}
				bookings = append(bookings, byPlace[at])
			}
			b := byPlace[at]
			if use >= 0 {
				b.Time[use] += gain
			} else if b.verdicts[id.verdict] += gain; b.verdicts[id.verdict] > b.verdicts[b.Verdict] {
				b.Verdict = id.verdict
			}
		}
	}
	for _, row := range c.grid.Rows() {
		var observations []gpu.Observation
		for _, slot := range row.Slots() {
			observations = append(observations, slot.Observation(row.Device))
		}
		devices = append(devices, observations)
	}
	c.points, c.grid = map[counterID][]model.SamplePair{}, gpu.Grid{Step: c.grid.Step}
	return bookings, devices, covered
}

// noteWatched also puts each counter's samples in order.
func (c *counters) noteWatched() coverage {
	covered := coverage{}
	for id, points := range c.points {
		slices.SortFunc(points, func(a, b model.SamplePair) int { return cmp.Compare(a.Timestamp, b.Timestamp) })
		card, first, last := cardID(id.device), points[0].Timestamp, points[len(points)-1].Timestamp
		if c.watched[card] == nil {
			c.watched[card] = &[2]model.Time{first, last}
		}
		c.watched[card][0], c.watched[card][1] = min(c.watched[card][0], first), max(c.watched[card][1], last)
		if id.use == diagnose.Free.String() {
			covered.add(id.device, c.latest[id].Timestamp, points)
		}
	}
	return covered
}

// advance returns what a counter gained by a sample. It never counts a lifetime's total.
func (c *counters) advance(id counterID, point model.SamplePair) float64 {
	before, known := c.latest[id]
	c.latest[id] = point
	isNew := point.Value <= youngCounter && point.Timestamp.Sub(c.watched[cardID(id.device)][0]) > time.Second
	switch {
	case known && point.Timestamp.Sub(before.Timestamp) > longestGap, !known && !isNew:
		return 0
	case !known || (point.Value < before.Value/2 && isNew):
		return float64(point.Value)
	case point.Value < before.Value && point.Value >= before.Value/2: // two scrapers read it at almost the same time
		c.latest[id] = before
	}
	return float64(point.Value - before.Value)
}

// forget drops the counters of owners who have left.
func (c *counters) forget(before time.Time) {
	for id, point := range c.latest {
		if point.Timestamp.Time().Before(before.Add(-longestGap)) {
			delete(c.latest, id)
		}
	}
}

// coverage holds, by card, the stretches for which the collector's counters have the time.
type coverage map[string]*cardCoverage

type cardCoverage struct {
	device    gpu.Device
	stretches [][2]model.Time
}

func (c coverage) add(device gpu.Device, previous model.Time, points []model.SamplePair) {
	if c[cardID(device)] == nil {
		c[cardID(device)] = &cardCoverage{device: device}
	}
	card := c[cardID(device)]
	for i, point := range points {
		switch near := point.Timestamp.Sub(previous) <= longestGap; {
		case near && i > 0:
			card.stretches[len(card.stretches)-1][1] = point.Timestamp
		case near:
			card.stretches = append(card.stretches, [2]model.Time{previous, point.Timestamp})
		default:
			card.stretches = append(card.stretches, [2]model.Time{point.Timestamp, point.Timestamp})
		}
		previous = point.Timestamp
	}
}

// has allows for a round's stamp, which is the start of its step.
func (c coverage) has(device gpu.Device, at time.Time) bool {
	card, t := c[cardID(device)], model.Time(at.UnixMilli())
	return card != nil && slices.ContainsFunc(card.stretches, func(s [2]model.Time) bool { return t >= s[0].Add(-dcgm.Interval) && t <= s[1].Add(dcgm.Interval) })
}
