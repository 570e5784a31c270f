package nvidiagpureceiver

import (
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

// PassThroughConfig says which servers' own families are sent on beside the verdicts.
type PassThroughConfig struct {
	// Engines sends on those of LLM engines that serve by themselves, which their users mostly scrape already.
	Engines bool `mapstructure:"engines"`
	// MaxModels is the number of models, over all servers, past which none are sent on.
	MaxModels int `mapstructure:"max_models"`
}

// This many fit the 512 MiB of deploy/, as docs/performance.md measures.
const defaultMaxPassedModels = 1500

// Validate reports a setting that cannot work.
func (c *PassThroughConfig) Validate() error {
	if c.MaxModels < 0 {
		return fmt.Errorf("max_models must be 0 or more; it is %d", c.MaxModels)
	}
	return nil
}

// excludes reports whether a server's families are never sent on, whatever the other servers hold.
func (c *PassThroughConfig) excludes(capture *inference.Capture) bool {
	return !c.wants(capture) || capture.ModelCount() > c.MaxModels
}

func (c *PassThroughConfig) wants(capture *inference.Capture) bool {
	return capture.Engine == "" || c.Engines
}

// passThrough gives up the servers' own families before they can use up the memory, which would end the watch on the GPUs too.
type passThrough struct {
	PassThroughConfig
	logger *zap.Logger
	warned bool
}

// choose returns the servers whose families are sent on, and whether the models' own figures must go too.
// The exporter's cost is by the series, and those figures are over half of a model's.
func (p *passThrough) choose(sources []monitor.State) (chosen []monitor.State, verdictsOnly bool) {
	models := 0
	chosen = slices.DeleteFunc(slices.Clone(sources), func(source monitor.State) bool {
		server, answered := source.Detail.(*live.ServerState)
		if !answered {
			return true
		}
		models += server.ModelCount()
		return !p.wants(server.Capture)
	})
	verdictsOnly = models > max(p.MaxModels, defaultMaxPassedModels)
	if models <= p.MaxModels || (len(chosen) == 0 && !verdictsOnly) {
		return chosen, false
	}
	if !p.warned {
		p.warned = true
		p.logger.Warn("The servers have too many models for their metrics to be sent on; the verdicts still are. "+
			"To send them, raise pass_through.max_models and the memory limit", zap.Int("models", models), zap.Int("max_models", p.MaxModels))
	}
	return nil, verdictsOnly
}
