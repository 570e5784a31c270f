// Command demo writes the synthetic nvidia-smi log that "make run" plays on a
// machine with no GPU.
package main

import (
	"fmt"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/simulate"
)

func main() {
	starved := simulate.Training
	starved.Held = 0.4
	recording := simulate.Record(1, 2*time.Minute, time.Second,
		simulate.GPU{Card: simulate.A100, Work: simulate.Bursts(starved, 2, 3)},
		simulate.GPU{Card: simulate.A100, Work: simulate.Steady(simulate.Decoding)},
		simulate.GPU{Card: simulate.T4, Work: simulate.Steady(simulate.Training), Cooling: func(float64) float64 { return 2 }},
	)
	fmt.Println("# Synthetic: made by gpuwhy's simulator, not recorded on a GPU.")
	fmt.Println("timestamp, index, name, utilization.gpu [%], utilization.memory [%], memory.used [MiB], memory.total [MiB], power.draw [W], " +
		"power.limit [W], temperature.gpu, clocks.current.sm [MHz], clocks.max.sm [MHz], clocks_event_reasons.active")
	for i := range recording.Tracks[0].Samples {
		for _, track := range recording.Tracks {
			s := &track.Samples[i]
			var mask uint64
			for _, reason := range gpu.Reasons {
				if s.Value(reason.Share) >= 50 {
					mask |= reason.Bit
				}
			}
			fmt.Printf("%s, %d, %s, %.0f, %.0f, %.0f, %.0f, %.1f, %.0f, %.0f, %.0f, %.0f, 0x%016X\n",
				s.Time.Format("2006/01/02 15:04:05.000"), track.Device.Index, track.Device.Name, s.Value(gpu.Busy), s.Value(gpu.MemoryBusy),
				s.Value(gpu.MemoryUsed)/gpu.MiB, s.Value(gpu.MemoryTotal)/gpu.MiB, s.Value(gpu.Power), s.Value(gpu.PowerLimit),
				s.Value(gpu.Temperature), s.Value(gpu.SMClock), s.Value(gpu.MaxSMClock), mask)
		}
	}
}
