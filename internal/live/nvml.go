package live

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/owner"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// NameNVML labels the machine's own GPUs.
const NameNVML monitor.SourceName = "nvml"

// NVML watches the machine's own GPUs.
type NVML struct {
	nvml.Options
	Interval time.Duration
	// GPUs holds the indexes to report, or none for all. The others are still
	// read, as a verdict can rest on a GPU's peers.
	GPUs []int

	// Slurm finds the job of each process, under ProcRoot.
	Slurm    bool
	ProcRoot string
	// SlurmJobDir, if set, has a prolog's files, which name the jobs that each GPU is allocated to.
	SlurmJobDir string
	// Kubelet, if set, knows the pods. Profiler, if set, lends its counters and may be asked for more.
	Kubelet  *Kubelet
	Profiler *Profiler
	// DCGM, if set, lends its counters.
	DCGM *DCGM

	// Host, if set, reads what each GPU's job does on the machine.
	Host *Host

	// Polled, if set, gets each round as it is read. Completed gets it up to 5 s later, with the time between
	// the polls, as the judge does, and has had every round when Run ends. Neither may change a round.
	Polled, Completed func([]gpu.Observation)

	bookmark nvml.Bookmark
	demands  demands
}

// KernelLog is the detail of NVML's state, where it has a kernel log to read.
type KernelLog struct{ Readable bool }

// ID implements monitor.Source.
func (*NVML) ID() monitor.SourceID { return monitor.SourceID{Name: NameNVML} }

// LetGo implements monitor.Holder.
func (*NVML) LetGo(ctx context.Context) error { return nvml.LetGo(ctx) }

// Run implements monitor.Source.
func (n *NVML) Run(ctx context.Context, feed *monitor.Feed) error {
	source, err := n.open(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	n.demands = demands{}
	backlog := nvml.NewBacklog(source)
	defer func() {
		last := ctx
		if n.Completed != nil { // an answer follows
			last = context.WithoutCancel(ctx)
		}
		n.judge(feed, backlog.Flush(last))
	}()
	ticker := time.NewTicker(n.Interval)
	defer ticker.Stop()
	owners, upsets, unsure := owner.NewTracker(n.ProcRoot, n.Slurm), newNotices(feed.Logger), doubts{}
	owners.JobDir = n.SlurmJobDir
	// These times carry the monotonic clock, so a step of the wall clock changes nothing.
	for previous := time.Now(); ; {
		now := time.Now()
		round, err := source.Poll(ctx, now)
		if err != nil || ctx.Err() != nil {
			return err
		}
		state := monitor.State{PollTime: time.Since(now)}
		owners.Assign(round, n.Kubelet.allocations(now))
		feed.Warn("job files", "Slurm's job files cannot be read, so a job owns a GPU only while it has a process there", owners.JobDirErr)
		n.Host.read(now, round)
		n.DCGM.lend(round)
		for _, profile := range n.Profiler.takeProfiles() {
			feed.Inform(profile)
		}
		if n.Polled != nil {
			n.Polled(round)
		}
		n.judge(feed, backlog.Add(ctx, round))
		state.GPUs = n.chosen(withReadingsOf(round, feed.GPUs()))
		n.Host.follow(state.GPUs)
		if n.KernelLog != "" {
			err := source.KernelLogError()
			state.Detail = KernelLog{Readable: err == nil}
			feed.Warn("kernel log", "The kernel log cannot be read, so XIDs from before the start, and those that NVML does not deliver (79, 119, 120), may be missed", err)
		}
		feed.CountUnreadable(onePerLabel(state.GPUs))
		upsets.ofRound(now, state.GPUs)
		upsets.ofClock(now, now.Round(0).Sub(previous.Round(0)), now.Sub(previous))
		feed.Publish(state)
		// A job that has just started settles by itself, so a doubt must last a window.
		if n.Profiler != nil && unsure.longest(now, state.GPUs) >= feed.Window() {
			n.Profiler.request()
		}
		previous = now
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

func (n *NVML) judge(feed *monitor.Feed, rounds [][]gpu.Observation) {
	// The rounds were held back, so a server's latest window is about their time.
	n.demands.refresh(feed, time.Now())
	for _, round := range rounds {
		for i := range round {
			round[i].Demand = n.demands.on(&round[i])
		}
		feed.Observe(round)
		if n.Completed != nil {
			n.Completed(round)
		}
	}
}

// withReadingsOf shows the latest poll beside verdicts that are of earlier ones.
func withReadingsOf(round []gpu.Observation, gpus []monitor.GPU) []monitor.GPU {
	for i := range min(len(round), len(gpus)) {
		if g, o := &gpus[i], &round[i]; g.Device == o.Device && g.Err == nil && o.Err == nil && !g.Sample.Time.Equal(o.Sample.Time) {
			g.Sample, g.Processes = o.Sample, o.Processes
		}
	}
	return gpus
}

// open waits out a pause of the driver, which is no reason to call the source down.
func (n *NVML) open(ctx context.Context) (*nvml.Source, error) {
	options := n.Options
	options.Bookmark = &n.bookmark
	for start := time.Now(); ; {
		source, err := nvml.Open(ctx, options)
		if !errors.Is(err, gpu.ErrNoAnswer) || time.Since(start) >= nvml.LongestPause || !monitor.Sleep(ctx, time.Second/4) {
			return source, err
		}
	}
}

// onePerLabel leaves out a sound GPU that has taken the index of one that is gone, as the log knows GPUs by their label.
func onePerLabel(gpus []monitor.GPU) []monitor.GPU {
	for i := len(gpus) - 1; i >= 0 && errors.Is(gpus[i].Err, gpu.ErrGone); i-- {
		label := gpus[i].Device.Label()
		if heir := slices.IndexFunc(gpus[:i], func(g monitor.GPU) bool { return g.Device.Label() == label }); heir >= 0 {
			return onePerLabel(slices.Concat(gpus[:heir], gpus[heir+1:]))
		}
	}
	return gpus
}

func (n *NVML) chosen(gpus []monitor.GPU) []monitor.GPU {
	return slices.DeleteFunc(gpus, func(g monitor.GPU) bool { return len(n.GPUs) > 0 && !slices.Contains(n.GPUs, g.Device.Index) })
}

// doubts holds since when each GPU has wanted counters.
type doubts map[string]time.Time

// longest takes a round, and returns the age of the oldest doubt that still stands.
func (d *doubts) longest(now time.Time, gpus []monitor.GPU) (longest time.Duration) {
	current := doubts{}
	for i := range gpus {
		if !gpus[i].WantsCounters() || gpus[i].Device.Instance != "" {
			continue
		}
		id := gpus[i].Device.ID()
		since, lasting := (*d)[id]
		if !lasting {
			since = now
		}
		current[id], longest = since, max(longest, now.Sub(since))
	}
	*d = current
	return longest
}
