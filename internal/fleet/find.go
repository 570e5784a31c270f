package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
)

// place is where and when an owner had GPUs.
type place struct {
	owners     map[gpu.Owner]bool
	cards, ids map[string]bool
	from, to   time.Time
	// workload is set for a pod that may be one rank of it.
	workload string
}

// find returns the whole name of the one owner that fits.
func (s *server) find(ctx context.Context, name string) (string, *place, error) {
	exporters, names := &dcgm.NewReader(dcgm.Interval).Exporters, workloads{server: s}
	workloadsFound, podsFound, others := map[string]*place{}, map[string]*place{}, map[string]bool{}
	fits := func(whole string) bool { return whole == name || strings.HasSuffix(whole, "/"+name) }
	for from := s.From; from.Before(s.To); from = from.Add(countedStretch) {
		to := earlier(from.Add(countedStretch), s.To)
		holders, err := s.holders(ctx, exporters, from, to)
		if err != nil {
			return "", nil, err
		}
		owners := map[gpu.Owner]bool{}
		for owner := range holders {
			owners[owner] = true
		}
		if err := names.learn(ctx, owners, from, to); err != nil {
			return "", nil, err
		}
		for owner, series := range holders {
			workload, pod := names.of(owner).Name, owner.Namespace+"/"+owner.Pod
			switch short := owner.Namespace + workload[strings.LastIndexByte(workload, '/'):]; {
			case fits(workload) || short == name:
				workloadsFound[workload] = workloadsFound[workload].with(owner, series, from, to)
			case owner.Pod != "" && (fits(pod) || fits(owner.Namespace+"/Pod/"+owner.Pod)):
				podsFound[pod] = podsFound[pod].with(owner, series, from, to)
				if workload != pod && !names.of(owner).Replicated {
					podsFound[pod].workload = workload
				}
			default:
				others[workload] = true
			}
		}
	}
	found := workloadsFound
	if len(found) == 0 {
		found = podsFound
	}
	whole := slices.Sorted(maps.Keys(found))
	switch {
	case found[name] != nil:
		return name, found[name], nil
	case len(whole) == 1:
		return whole[0], found[whole[0]], nil
	case len(whole) > 1:
		return "", nil, fmt.Errorf("%q fits several owners; give one of %s", name, firstFew(whole))
	case len(others) == 0:
		return "", nil, fmt.Errorf("no GPU on %s has an owner in that time; turn on dcgm-exporter's --kubernetes or --hpc-job-mapping-dir, or gpuwhy's owners", s.Client.Name)
	}
	return "", nil, fmt.Errorf("no pod, workload or Slurm job named %q had a GPU from %s to %s; try a longer --since, or a name that gpuwhy fleet gives, such as %s",
		name, s.From.Format(time.DateTime), s.To.Format(time.DateTime), firstFew(slices.Sorted(maps.Keys(others))))
}

func firstFew(names []string) string {
	const most = 5
	return strings.Join(names[:min(most, len(names))], ", ")
}

// holders gives the series of each owner's GPUs.
func (s *server) holders(ctx context.Context, exporters *dcgm.Exporters, from, to time.Time) (map[gpu.Owner][]model.Metric, error) {
	holders := map[gpu.Owner][]model.Metric{}
	if every := s.everyGPU(); every != "" {
		found, err := s.grouped(ctx, dcgm.IdentityLabels, selectorOf("", every, s.Selector), from, to)
		if err != nil {
			return nil, err
		}
		var labels []model.Metric
		for _, f := range found {
			labels = append(labels, f.Metric)
			exporters.Learn(f.Metric)
		}
		exporters.Targets, _ = s.targets(ctx, labels, from, to)
		for _, f := range found {
			if owner := exporters.OwnerOf(f.Metric); owner != (gpu.Owner{}) {
				holders[owner.Job()] = append(holders[owner.Job()], f.Metric)
			}
		}
	}
	if !s.hasOwn {
		return holders, nil
	}
	found, err := s.grouped(ctx, ownIdentityLabels, selectorOf(timeCounter, `use="free"`, liveSources, s.Selector), from, to)
	for _, f := range found {
		if owner := ownOwnerOf(f.Metric).Job(); owner.Pod != "" || owner.SlurmJob != "" {
			holders[owner] = append(holders[owner], f.Metric)
		}
	}
	return holders, err
}

func (p *place) with(owner gpu.Owner, series []model.Metric, from, to time.Time) *place {
	if p == nil {
		p = &place{owners: map[gpu.Owner]bool{}, cards: map[string]bool{}, ids: map[string]bool{}, from: from}
	}
	p.owners[owner], p.to = true, to
	for _, m := range series {
		p.cards[string(m["UUID"]+m["hw_id"])], p.ids[dcgm.CardOf(m)+string(m["hw_id"])] = true, true
	}
	return p
}
