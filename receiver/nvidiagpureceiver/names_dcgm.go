package nvidiagpureceiver

import (
	"math"
	"slices"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

// dcgmRecorder adds points under the chosen generations of dcgm-exporter's names.
type dcgmRecorder struct {
	out      *dynamicMetrics
	old, new bool
	start    pcommon.Timestamp
}

// recordDCGM serves live GPUs only: dcgm-exporter's labels could not tell a replay from the GPU with the same index.
func recordDCGM(out *dynamicMetrics, sources []monitor.State, names []string, host string) {
	both := slices.Contains(names, dcgmNames)
	r := dcgmRecorder{out: out, old: both || slices.Contains(names, dcgmOldNames), new: both || slices.Contains(names, dcgmNewNames)}
	if !r.old && !r.new {
		return
	}
	for _, source := range sources {
		if source.Name != live.NameNVML {
			continue
		}
		r.start = pcommon.NewTimestampFromTime(source.Since)
		for _, e := range dcgmEntities(source.GPUs) {
			for _, labels := range e.labelSets(host) {
				for _, field := range dcgmFields {
					r.record(field, field.value(&e.sample), labels)
				}
				r.recordXID(e.card, labels)
			}
		}
	}
}

// recordXID is all that a GPU which cannot be read still gives: its last XID may say why.
func (r *dcgmRecorder) recordXID(card *monitor.GPU, labels []string) {
	message := "No Error"
	if card.LastXID != 0 {
		message = diagnose.XIDMeaning(card.LastXID)
	} else if card.Err != nil {
		return
	}
	r.record(dcgmXID, float64(card.LastXID), slices.Concat(labels, []string{"err_code", strconv.Itoa(card.LastXID), "err_msg", message}))
}

func (r *dcgmRecorder) record(field dcgmField, value float64, labels []string) {
	if math.IsNaN(value) {
		return
	}
	if r.old {
		r.recordAs(field.old, field, value, labels)
	}
	if r.new && (!r.old || field.new.name != field.old.name) {
		r.recordAs(field.new, field, value, labels)
	}
}

func (r *dcgmRecorder) recordAs(spelling dcgmSpelling, field dcgmField, value float64, labels []string) {
	name, help := "DCGM_FI_"+spelling.name, field.help+"."
	if spelling.unit.words != "" {
		help = field.help + ", in " + spelling.unit.words + "."
	}
	if spelling.unit.from != nil {
		value = spelling.unit.from(value)
	}
	if field.kind == counter {
		r.out.counter(name, help, r.start, value, labels...)
	} else {
		r.out.gauge(name, help, value, labels...)
	}
}
