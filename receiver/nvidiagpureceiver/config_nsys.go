package nvidiagpureceiver

import (
	"fmt"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

// NsysConfig configures Nsight Systems. It is off while Path is empty.
type NsysConfig struct {
	// Path names a saved report.
	Path string `mapstructure:"path"`
	// Metrics picks counters as the nsys exporter's METRIC does.
	Metrics string `mapstructure:"metrics"`
	// IntervalSeconds is the pause after each round. It is a plain number so that
	// it can take the nsys exporter's INTERVAL, which a duration would read as nanoseconds.
	IntervalSeconds float64 `mapstructure:"interval_seconds"`
	// Diagnose can be turned off where only the nsys exporter's means are wanted, which is quicker.
	Diagnose bool `mapstructure:"diagnose"`
}

const secondsInAYear = 365 * 24 * 3600

// Validate reports a setting that cannot work.
func (c *NsysConfig) Validate() error {
	if !(c.IntervalSeconds >= 0 && c.IntervalSeconds <= secondsInAYear) {
		return fmt.Errorf("interval_seconds must be between 0 and a year; it is %g", c.IntervalSeconds)
	}
	return nil
}

func (c *NsysConfig) monitor() *monitor.NsysConfig {
	if c.Path == "" {
		return nil
	}
	return &monitor.NsysConfig{
		Path: c.Path, Interval: time.Duration(c.IntervalSeconds * float64(time.Second)),
		Options: nsys.Options{Means: nsys.ParseSelector(c.Metrics), MeansOnly: !c.Diagnose},
	}
}
