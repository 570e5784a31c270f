package monitor

import (
	"context"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/owner"
)

// OwnersConfig says where to learn who owns the live GPUs. The zero value learns nothing.
type OwnersConfig struct {
	KubeletSocket   string
	KubeletInterval time.Duration
	Slurm           bool
	ProcRoot        string
}

// Pods run on while the kubelet restarts, so its last answer stands for this long.
const kubeletGrace = 2 * time.Minute

type kubeletAnswer struct {
	owner.Allocations
	at time.Time
}

func (c OwnersConfig) askKubelet(ctx context.Context, f *feed) error {
	kubelet, err := owner.NewKubelet(c.KubeletSocket)
	if err != nil {
		return err
	}
	defer kubelet.Close()
	for {
		allocations, err := kubelet.Allocations(ctx)
		if err != nil {
			return err
		}
		f.monitor.LearnPods(allocations)
		if f.publish(Source{}); !sleep(ctx, c.KubeletInterval) {
			return nil
		}
	}
}

// LearnPods takes an answer of the kubelet's.
func (m *Monitor) LearnPods(allocations owner.Allocations) {
	m.pods.Store(&kubeletAnswer{allocations, time.Now()})
}

func (m *Monitor) allocations(now time.Time) owner.Allocations {
	if answer := m.pods.Load(); answer != nil && now.Sub(answer.at) < kubeletGrace {
		return answer.Allocations
	}
	return nil
}
