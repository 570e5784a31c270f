package live

import (
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/host"
)

// serverDemand is what one server shows of the work that was asked of its GPUs.
type serverDemand struct {
	// demand is nil where the server's load does not tell.
	demand *gpu.Demand
	gpus   []string
	// strangers holds the PIDs on the GPUs that are known not to be the server's.
	strangers []int
	expires   time.Time
}

// demands holds the latest of each server. One that is down keeps its GPUs, on which it may still work.
type demands map[monitor.SourceID]serverDemand

func (d demands) refresh(feed *monitor.Feed, now time.Time) {
	for _, id := range serversOf(feed) {
		if server, up := feed.StateOf(id).Detail.(*ServerState); up && now.Before(server.shown.expires) {
			d[id] = server.shown
		} else {
			d[id] = serverDemand{gpus: d[id].gpus}
		}
	}
}

// on returns what holds for all the servers of a GPU. It is nil if one of them does not tell, or another job works there.
func (d demands) on(o *gpu.Observation) (all *gpu.Demand) {
	var others []gpu.Process
	for _, server := range d {
		if !slices.Contains(server.gpus, o.Device.ID()) {
			continue
		}
		if server.demand == nil {
			return nil
		}
		if all == nil {
			all, others = new(*server.demand), host.WorkingProcesses(o.Processes)
		}
		all.Empty, all.CacheFull = min(all.Empty, server.demand.Empty), all.CacheFull || server.demand.CacheFull
		all.ReservesMemory = all.ReservesMemory || server.demand.ReservesMemory
		others = slices.DeleteFunc(others, func(p gpu.Process) bool { return !slices.Contains(server.strangers, p.PID) })
	}
	if len(others) > 0 {
		return nil
	}
	return all
}
