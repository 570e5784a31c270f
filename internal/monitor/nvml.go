package monitor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/owner"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// NVMLConfig watches the machine's own GPUs.
type NVMLConfig struct {
	nvml.Options
	Interval time.Duration
	// GPUs holds the indexes to report, or none for all. The others are still
	// read, as a verdict can rest on a GPU's peers.
	GPUs   []int
	Owners OwnersConfig
	// OnRound, if set, gets every round. It must not block.
	OnRound func([]GPU)
}

// Time between two rounds past this many intervals and timeouts is a suspended machine, not GPU time.
const longestRound = 3

func (c *NVMLConfig) run(ctx context.Context, f *feed) error {
	source, err := nvml.Open(ctx, c.Options)
	if err != nil {
		return err
	}
	defer source.Close()
	live, ticker := diagnose.NewLive(f.monitor.window), time.NewTicker(c.Interval)
	defer ticker.Stop()
	doubt, owners := doubts{}, owner.NewTracker(c.Owners.ProcRoot, c.Owners.Slurm)
	upsets := newNotices(f.logger)
	// These times carry the monotonic clock, so a step of the wall clock changes nothing.
	for previous := time.Now(); ; {
		now := time.Now()
		round, err := source.Poll(ctx, now)
		if err != nil || ctx.Err() != nil {
			return err
		}
		state := Source{PollTime: time.Since(now)}
		owners.Assign(round, f.monitor.allocations(now))
		f.monitor.inform(live)
		state.GPUs = c.chosen(f.judged(round, live.Observe(now, round), min(now.Sub(previous), longestRound*(c.Interval+c.Timeout))))
		if c.KernelLog != "" {
			state.KernelLog = new(source.KernelLogError() == nil)
			f.warn("kernel log", "The kernel log cannot be read, so XIDs that NVML does not deliver (79, 119, 120) may be missed", source.KernelLogError())
		}
		f.warnOfDevices(state.GPUs)
		upsets.ofRound(now, f.known, state.GPUs)
		upsets.ofClock(now, now.Round(0).Sub(previous.Round(0)), now.Sub(previous))
		if f.publish(state); c.OnRound != nil {
			c.OnRound(state.GPUs)
		}
		doubt.weigh(now, state.GPUs, f.monitor)
		previous = now
		select {
		case f.monitor.polled <- struct{}{}:
		default:
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

func (c *NVMLConfig) chosen(gpus []GPU) []GPU {
	return slices.DeleteFunc(gpus, func(g GPU) bool { return len(c.GPUs) > 0 && !slices.Contains(c.GPUs, g.Device.Index) })
}

func (f *feed) warnOfDevices(round []GPU) {
	for _, o := range round {
		err := o.Err
		if err != nil {
			f.allFailures++
			err = fmt.Errorf("%s: %w", o.Device.Label(), err)
		}
		if f.warn(o.Device.Label(), "A GPU cannot be read", err) {
			f.logger.Info("A GPU can be read again", zap.String("gpu", o.Device.Label()))
		}
	}
}
