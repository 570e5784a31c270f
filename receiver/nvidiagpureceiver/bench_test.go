package nvidiagpureceiver

import (
	"fmt"
	"testing"
	"time"

	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

// BenchmarkConvert turns 8 GPUs, each with every reading and an owner, into metrics.
func BenchmarkConvert(b *testing.B) {
	source := monitor.State{SourceID: monitor.SourceID{Name: live.NameNVML}, GPUs: make([]monitor.GPU, 8)}
	for i := range source.GPUs {
		g, owner := &source.GPUs[i], gpu.Owner{Namespace: "team", Pod: fmt.Sprint("pod-", i), Container: "main"}
		g.Device = gpu.Device{Index: i, UUID: fmt.Sprint("GPU-", i), Name: "H100"}
		g.Owners, g.Accounts = []gpu.Owner{owner}, []monitor.Account{{Owner: owner, Share: 1, Opened: time.Now()}}
		for reading := range gpu.Readings {
			g.Sample.Set(gpu.Reading(reading), 50)
		}
	}
	s := newMetricsScraper(createDefaultConfig().(*Config), receivertest.NewNopSettings(metadata.Type))
	b.ReportAllocs()
	for b.Loop() {
		s.convert([]monitor.State{source})
	}
}
