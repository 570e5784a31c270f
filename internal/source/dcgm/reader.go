package dcgm

import (
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Interval is how often DCGM reads a GPU, by default.
const Interval = 30 * time.Second

// Reader turns series into observations, one stretch of time after another.
type Reader struct {
	Exporters

	grid    gpu.Grid
	cards   map[string]gpu.Device
	devices map[string]*device
}

// NewReader gives each GPU at most one observation in a step.
func NewReader(step time.Duration) *Reader {
	return &Reader{
		Exporters: Exporters{renaming: map[[3]string]bool{}},
		grid:      gpu.Grid{Step: step}, cards: map[string]gpu.Device{}, devices: map[string]*device{},
	}
}

// Add takes series in any order. Those of one GPU are stitched together, and never added up, whatever their other labels.
func (r *Reader) Add(all model.Matrix) {
	for _, series := range all {
		r.Learn(series.Metric)
	}
	for _, series := range all {
		f, known := fields[string(series.Metric[model.MetricNameLabel])]
		if !known {
			continue
		}
		if d, isGPU := r.deviceOf(series.Metric); isGPU {
			r.add(r.grid.Row(d), f, series)
		}
	}
}

func (r *Reader) add(row *gpu.GridRow, f field, series *model.SampleStream) {
	owners := row.Owning(r.OwnerOf(series.Metric))
	for _, point := range series.Values {
		value := float64(point.Value)
		if math.IsNaN(value) || f.isBlank(value) {
			continue
		}
		slot := row.At(int64(point.Timestamp))
		switch slot.AddOwners(owners); f.kind {
		case reasonMask:
			slot.SetReasons(uint64(max(0, value)))
		case latchedXID:
			slot.LatchedXID = max(slot.LatchedXID, int(min(value, math.MaxInt32)))
		default:
			slot.Set(f.reading, value*f.scale)
		}
	}
}

// Take returns the observations of each device that were added since the last call, each card before its MIG instances.
func (r *Reader) Take() (devices [][]gpu.Observation) {
	r.liftCards()
	for _, row := range r.grid.Rows() {
		if r.devices[row.Key] == nil {
			r.devices[row.Key] = new(device)
		}
		if observations := r.devices[row.Key].observe(row); len(observations) > 0 {
			devices = append(devices, observations)
		}
	}
	r.grid = gpu.Grid{Step: r.grid.Step}
	return devices
}

// An instance's series repeat these, which are its card's.
var (
	ofTheCard = []gpu.Reading{gpu.Power, gpu.Energy, gpu.PowerLimit, gpu.PowerLimitSet, gpu.PCIeReplays, gpu.RemappedCorrectable,
		gpu.RemappedUncorrectable, gpu.RemapFailed, gpu.RemapPending, gpu.ECCCorrected, gpu.ECCUncorrected}
	// With MIG on, these read 0 or describe the whole card.
	notOfAnInstance = []gpu.Reading{gpu.Busy, gpu.MemoryBusy, gpu.EncoderBusy, gpu.DecoderBusy}

	givenToTheCard       = slices.Concat(ofTheCard, []gpu.Reading{gpu.Temperature, gpu.SMClock})
	takenFromTheInstance = slices.Concat(ofTheCard, notOfAnInstance)
	takenFromTheCard     = slices.Concat(notOfAnInstance, gpu.Counters)
)

// liftCards gives each partitioned card a row as the driver has it: with its own readings, and with no work and no owner.
func (r *Reader) liftCards() {
	for _, row := range r.grid.Rows() {
		if row.Device.Instance == "" {
			continue
		}
		card := r.grid.Row(r.cards[row.Device.Parent])
		for _, slot := range row.Slots() {
			whole := card.At(slot.Time.UnixMilli())
			whole.Partitioned, whole.Owners, whole.LatchedXID = true, nil, max(whole.LatchedXID, slot.LatchedXID)
			for _, reading := range givenToTheCard {
				whole.Set(reading, slot.Value(reading))
			}
			for _, reading := range takenFromTheInstance {
				slot.Remove(reading)
			}
			for _, reading := range takenFromTheCard {
				whole.Remove(reading)
			}
		}
	}
}
