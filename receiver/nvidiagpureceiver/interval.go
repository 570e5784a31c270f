package nvidiagpureceiver

import (
	"errors"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

type gpuKey struct {
	source monitor.SourceID
	id     string
}

// scrapedGPU is what one scrape leaves for the next.
type scrapedGPU struct {
	gpu.Observation
	sums monitor.Sums
	// means is the sample with utilisation and power as their means since the scrape before.
	means gpu.Sample
}

type scrapedGPUs map[gpuKey]*scrapedGPU

// advance returns the sources with the last scrape's readings for each GPU whose driver
// only pauses, so that its series do not end. It changes none of the published states.
func (s *scrapedGPUs) advance(sources []monitor.State) []monitor.State {
	current := scrapedGPUs{}
	sources = slices.Clone(sources)
	for i := range sources {
		sources[i].GPUs = slices.Clone(sources[i].GPUs)
		for j := range sources[i].GPUs {
			g := &sources[i].GPUs[j]
			key := gpuKey{sources[i].SourceID, g.Device.ID()}
			before := (*s)[key]
			if before == nil {
				before = new(scrapedGPU)
			} else if before.Err == nil && isPausing(g) {
				g.Sample, g.Processes, g.Err = before.Sample, before.Processes, nil
			}
			now := &scrapedGPU{Observation: g.Observation, sums: g.Sums, means: g.Sample.Clone()}
			if g.Err == nil {
				g.Sums.SetMeans(&now.means, &before.sums)
			}
			current[key] = now
		}
	}
	*s = current
	return sources
}

func isPausing(g *monitor.GPU) bool {
	return errors.Is(g.Err, gpu.ErrNoAnswer) &&
		!slices.ContainsFunc(g.Faults, func(f diagnose.Finding) bool { return f.Name == diagnose.FindingUnreadable })
}
