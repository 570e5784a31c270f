package live

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/host"
)

// placement is what is known of where a server runs.
type placement struct {
	// configured holds the indexes of the GPUs that the user gave, and setting is how to give them.
	configured []int
	setting    string
	// local is false unless the server's address is this machine's, or one of its containers'.
	local, onlyServer bool
	// listener is nil where the server's process cannot be seen.
	listener *host.Listener
}

const lookupTimeout = 2 * time.Second

func (s *Server) locate(ctx context.Context, feed *monitor.Feed) placement {
	p := placement{configured: s.GPUs, setting: "--gpu, for one --server at a time", onlyServer: len(serversOf(feed)) == 1}
	if s.Endpoint.Section != "" {
		p.setting = s.Endpoint.Section + ".gpus"
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	name, port := s.Endpoint.Address()
	addresses, _ := net.DefaultResolver.LookupIP(ctx, "ip", name) // a name that only a proxy knows is remote
	for _, address := range addresses {
		own, contained := host.IsLocal(address)
		p.local = p.local || own || contained
		if own {
			p.listener = host.FindListener(s.ProcRoot, addresses, port)
			break
		}
	}
	return p
}

func serversOf(feed *monitor.Feed) []monitor.SourceID {
	return slices.DeleteFunc(feed.Sources(), func(id monitor.SourceID) bool { return id.Name != NameServer && id.Name != NameTriton })
}

func (p *placement) listenerEnded() bool { return p.listener != nil && !p.listener.Runs() }

// join tells a load its GPUs, unless its series name them, and returns what it shows about them.
func (p *placement) join(load *gpu.ServerLoad, all []monitor.GPU, isEngine bool) serverDemand {
	ids := slices.Collect(maps.Keys(load.GPUBusy))
	if len(ids) == 0 {
		load.GPUs, load.GPUsFrom = p.match(all, isEngine)
		ids = load.GPUs
	}
	return serverDemand{demand: load.Demand(), gpus: ids, strangers: p.strangers(all)}
}

// match returns the ids of the server's GPUs among the machine's, and a sentence on how they were found.
// Triton runs as often without a GPU as with one, so only an engine is presumed to have any.
func (p *placement) match(all []monitor.GPU, isEngine bool) (ids []string, sentence string) {
	say := func(format string, is func(*monitor.GPU) bool) bool {
		var labels []string
		for i := range all {
			if g := &all[i]; !g.Device.Partitioned && is(g) {
				ids, labels = append(ids, g.Device.ID()), append(labels, g.Device.Label())
			}
		}
		if ids != nil {
			sentence = fmt.Sprintf(format, strings.Join(labels, ", "))
		}
		return ids != nil
	}
	howToSay := " If it runs on GPUs of this machine, name them with " + p.setting + "."
	switch {
	case len(p.configured) > 0:
		if !say("The server runs on %s, as configured.", p.isConfigured) {
			sentence = "The GPUs that were given for the server cannot be read, so it is judged alone."
		}
	case say("The server runs on %s, found by the process that listens on its port.", p.hasItsProcess):
	case !isEngine:
	case len(all) == 0:
		sentence = "No GPU of this machine can be read, so the server is judged alone."
	case !p.local:
		sentence = "The server's address is not this machine's, so it is judged alone." + howToSay
	case !p.onlyServer:
		sentence = "There are several servers and no GPU shows this one's process, so it is judged alone." + howToSay
	case !say("The server is taken to run on %s, as it is this machine's only one; if not, name its GPUs with "+p.setting+".", p.mayHaveItsProcess):
		sentence = "No GPU has a process of the server, so it is judged alone." + howToSay
	}
	return ids, sentence
}

// isConfigured picks among a GPU's MIG instances, which share its index.
func (p *placement) isConfigured(g *monitor.GPU) bool {
	return slices.Contains(p.configured, g.Device.Index) && (g.Device.Instance == "" || p.mayHaveItsProcess(g))
}

func (p *placement) hasItsProcess(g *monitor.GPU) bool {
	return slices.ContainsFunc(g.Processes, func(process gpu.Process) bool {
		has, _ := p.listener.Has(process.PID)
		return has
	})
}

func (p *placement) mayHaveItsProcess(g *monitor.GPU) bool {
	return g.Processes == nil || slices.ContainsFunc(g.Processes, func(process gpu.Process) bool {
		has, known := p.listener.Has(process.PID)
		return has || !known
	})
}

// strangers returns the PIDs on the GPUs that are known not to be the server's. There are none unless some process
// is known to be its own: a listener with no GPU may be a front for workers that were started apart.
func (p *placement) strangers(all []monitor.GPU) (pids []int) {
	anyOwn := false
	for i := range all {
		for _, process := range all[i].Processes {
			has, known := p.listener.Has(process.PID)
			anyOwn = anyOwn || has
			if known && !has {
				pids = append(pids, process.PID)
			}
		}
	}
	if !anyOwn {
		return nil
	}
	return pids
}
