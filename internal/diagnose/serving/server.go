package serving

import (
	"maps"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// server is what all models of one server share.
type server struct {
	*gpu.ServerLoad
	// places has the index of each model in the load that was given.
	places    []int
	watched   map[string]diagnose.Diagnosis
	allGPUs   []string
	allRoom   room
	anyServed bool
	// executing is the most seconds that one model's executions took.
	executing float64
	// ensembles has the models with no queue at all.
	ensembles []*gpu.ModelLoad
}

// serversOf divides the series of several Tritons, as Prometheus gives them. An engine's replicas share no such evidence.
func serversOf(load *gpu.ServerLoad, watched map[string]diagnose.Diagnosis) (servers []*server) {
	places := map[string][]int{}
	for i := range load.Models {
		replica := ""
		if load.Terms.Name != "" {
			replica = load.Models[i].Replica
		}
		places[replica] = append(places[replica], i)
	}
	polls := map[string]map[string][]float64{}
	for uuid, replica := range load.GPUReplicas {
		if polls[replica] == nil {
			polls[replica] = map[string][]float64{}
		}
		polls[replica][uuid] = load.GPUBusy[uuid]
	}
	for replica, own := range places {
		part := *load
		if len(places) > 1 {
			part.Models, part.GPUBusy = make([]gpu.ModelLoad, len(own)), polls[replica]
			for i, place := range own {
				part.Models[i] = load.Models[place]
			}
		}
		s := newServer(&part, watched)
		s.places, servers = own, append(servers, s)
	}
	return servers
}

func newServer(load *gpu.ServerLoad, watched map[string]diagnose.Diagnosis) *server {
	s := &server{ServerLoad: load, watched: watched, allGPUs: slices.Sorted(maps.Keys(load.GPUBusy))}
	if len(s.allGPUs) == 0 {
		s.allGPUs = load.GPUs
	}
	s.allRoom = s.roomOn(s.allGPUs)
	for i := range load.Models {
		s.executing = max(s.executing, executionSeconds(&load.Models[i]))
		if m := &load.Models[i]; m.MayBeEnsemble && m.Tallies[gpu.Successes] > 0 && meanOf(m, gpu.QueueTime) < noQueue && len(load.Models) > 1 {
			s.ensembles = append(s.ensembles, m)
		}
	}
	s.anyServed = slices.ContainsFunc(load.Models, func(m gpu.ModelLoad) bool { return m.Tallies[gpu.Successes] > 0 })
	return s
}
