package nvml

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// field is one of the values that the driver gives by id, many in one call.
type field struct {
	id, scope uint32
	// store gets the value and the driver's time for it, in seconds.
	store  func(s *gpu.Sample, value, at float64)
	worked bool
}

func plainField(id uint32, r gpu.Reading) field {
	return field{id: id, store: func(s *gpu.Sample, value, _ float64) { s.Set(r, value) }}
}

// fields reads all the fields in one call, and stops asking for those never supported.
func fields(h ml.Device, wanted ...field) reader {
	return func(s *gpu.Sample) ml.Return {
		if len(wanted) == 0 {
			return ml.ERROR_NOT_SUPPORTED
		}
		values := make([]ml.FieldValue, len(wanted))
		for i, f := range wanted {
			values[i].FieldId, values[i].ScopeId = f.id, f.scope
		}
		if ret := invoke("nvmlDeviceGetFieldValues", func() ml.Return { return h.GetFieldValues(values) }); ret != ml.SUCCESS {
			return ret
		}
		// The call can succeed while every field fails.
		outcome := ml.ERROR_NOT_SUPPORTED
		for i, value := range slices.Backward(values) {
			switch ret := ml.Return(value.NvmlReturn); {
			case ret == ml.SUCCESS:
				at := cmp.Or(value.Timestamp, s.Time.UnixMicro()) // the driver can leave it 0
				wanted[i].store(s, decode(ml.ValueType(value.ValueType), value.Value), float64(at)/1e6)
				outcome, wanted[i].worked = ret, true
			case endsDevice(ret):
				return ret
			case !wanted[i].worked && (unsupported(ret) || ret == ml.ERROR_INVALID_ARGUMENT): // an id that this driver does not know
				wanted = slices.Delete(wanted, i, i+1)
				if ret == ml.ERROR_NO_PERMISSION && outcome == ml.ERROR_NOT_SUPPORTED {
					outcome = ret // as final, but it has a remedy
				}
			case outcome != ml.SUCCESS:
				outcome = ret
			}
		}
		return outcome
	}
}

func decode(kind ml.ValueType, raw [8]byte) float64 {
	order := binary.NativeEndian
	switch kind {
	case ml.VALUE_TYPE_DOUBLE:
		if bits := order.Uint64(raw[:]); bits > math.MaxUint32 {
			return math.Float64frombits(bits)
		}
		return float64(order.Uint32(raw[:])) // R545 marks the memory's temperature, an integer, as a double
	case ml.VALUE_TYPE_UNSIGNED_INT:
		return float64(order.Uint32(raw[:]))
	case ml.VALUE_TYPE_UNSIGNED_LONG, ml.VALUE_TYPE_UNSIGNED_LONG_LONG:
		return float64(order.Uint64(raw[:]))
	case ml.VALUE_TYPE_SIGNED_LONG_LONG:
		return float64(int64(order.Uint64(raw[:])))
	case ml.VALUE_TYPE_SIGNED_INT:
		return float64(int32(order.Uint32(raw[:])))
	case ml.VALUE_TYPE_UNSIGNED_SHORT:
		return float64(order.Uint16(raw[:]))
	}
	return math.NaN()
}

// counter turns a growing value into a rate.
type counter struct {
	value, at float64
	started   bool
}

// rate is the growth per second since the last call. It is NaN the first time,
// and where the counter has wrapped or was reset, or the clock has stepped back.
func (c *counter) rate(value, at float64) float64 {
	last := *c
	*c = counter{value, at, true}
	if !last.started || value < last.value || at <= last.at {
		return math.NaN()
	}
	return (value - last.value) / (at - last.at)
}
