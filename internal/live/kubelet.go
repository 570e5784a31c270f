package live

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/owner"
)

// NameKubelet labels the source of pods.
const NameKubelet monitor.SourceName = "kubelet"

// Pods run on while the kubelet restarts, so its last answer stands for this long.
const kubeletGrace = 2 * time.Minute

// Kubelet learns which pod has each GPU, for NVML.
type Kubelet struct {
	Socket   string
	Interval time.Duration

	latest atomic.Pointer[kubeletAnswer]
}

type kubeletAnswer struct {
	owner.Allocations
	at time.Time
}

// ID implements monitor.Source.
func (*Kubelet) ID() monitor.SourceID { return monitor.SourceID{Name: NameKubelet} }

// Run implements monitor.Source.
func (k *Kubelet) Run(ctx context.Context, feed *monitor.Feed) error {
	kubelet, err := owner.NewKubelet(k.Socket)
	if err != nil {
		return err
	}
	defer kubelet.Close()
	for {
		allocations, err := kubelet.Allocations(ctx)
		if err != nil {
			return err
		}
		k.Learn(allocations)
		feed.Publish(monitor.State{})
		if !monitor.Sleep(ctx, k.Interval) {
			return nil
		}
	}
}

// Learn takes an answer of the kubelet's.
func (k *Kubelet) Learn(allocations owner.Allocations) {
	k.latest.Store(&kubeletAnswer{allocations, time.Now()})
}

func (k *Kubelet) allocations(now time.Time) owner.Allocations {
	if k == nil {
		return nil
	}
	if answer := k.latest.Load(); answer != nil && now.Sub(answer.at) < kubeletGrace {
		return answer.Allocations
	}
	return nil
}
