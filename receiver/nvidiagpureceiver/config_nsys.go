package nvidiagpureceiver

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

// NsysConfig configures Nsight Systems. It is off until Path, Command, Duration or Trigger is set.
type NsysConfig struct {
	// Path names a saved report or a PyTorch trace, or a folder or glob of them. It turns all profiling off.
	Path string `mapstructure:"path"`
	// Command is profiled in each round. It is split into words as a shell would, and never given to one.
	Command string `mapstructure:"command"`
	// Duration ends Command. With no command, the whole GPU is sampled for this long.
	Duration time.Duration `mapstructure:"duration"`
	// IntervalSeconds is the pause after each round. It is a plain number so that
	// it can take the nsys exporter's INTERVAL, which a duration would read as nanoseconds.
	IntervalSeconds float64 `mapstructure:"interval_seconds"`
	// Output is the base name under which each round's report and export are kept. Empty keeps neither.
	Output string `mapstructure:"output"`

	// Metrics picks counters as the nsys exporter's METRIC does.
	Metrics string `mapstructure:"metrics"`
	// AllCounters gives every counter its statistics, and not only those that Metrics picks.
	AllCounters bool `mapstructure:"all_counters"`
	// Diagnose can be turned off where only the nsys exporter's means are wanted, which is quicker.
	Diagnose bool `mapstructure:"diagnose"`

	// Devices, Frequency (Hz) and MetricSet are nsys's --gpu-metrics flags.
	Devices   string `mapstructure:"devices"`
	Frequency int    `mapstructure:"frequency"`
	MetricSet string `mapstructure:"metric_set"`

	// Executable is empty for the nsys on PATH.
	Executable string `mapstructure:"executable"`
	// Timeout and MaxDiskMiB bound one profile with its export, or one conversion.
	Timeout    time.Duration `mapstructure:"timeout"`
	MaxDiskMiB int64         `mapstructure:"max_disk_mib"`

	// CountersTTL is how long a profile's counters may judge the live GPU.
	CountersTTL time.Duration `mapstructure:"counters_ttl"`
	Trigger     TriggerConfig `mapstructure:"trigger"`
}

// TriggerConfig takes a short capture when NVML alone leaves a busy GPU's verdict unsure.
type TriggerConfig struct {
	Enabled  bool          `mapstructure:"enabled"`
	Duration time.Duration `mapstructure:"duration"`
	// MinInterval is the least time between two captures.
	MinInterval time.Duration `mapstructure:"min_interval"`
}

func defaultNsysConfig() NsysConfig {
	return NsysConfig{
		IntervalSeconds: 60, Metrics: nsys.DefaultMetrics, Diagnose: true,
		Devices: "all", Frequency: 99, // as the nsys exporter has them
		Timeout: 10 * time.Minute, MaxDiskMiB: 4096, CountersTTL: 10 * time.Minute,
		Trigger: TriggerConfig{Duration: 3 * time.Second, MinInterval: 10 * time.Minute},
	}
}

const (
	secondsInAYear  = 365 * 24 * 3600
	shortestCapture = 100 * time.Millisecond
)

var nsysDevices = regexp.MustCompile(`^(all|cuda-visible|\d+(,\d+)*)$`)

// Validate reports every setting that cannot work.
func (c *NsysConfig) Validate() error {
	var errs []error
	need := func(holds bool, format string, args ...any) {
		if !holds {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	_, err := shellquote.Split(c.Command)
	need(err == nil || c.Path != "", "command cannot be split into words: %w", err)
	need(c.IntervalSeconds >= 0 && c.IntervalSeconds <= secondsInAYear, "interval_seconds must be between 0 and a year; it is %g", c.IntervalSeconds)
	need(c.Duration == 0 || c.Duration >= shortestCapture, "duration must be 100ms or more, and have a unit; it is %s", c.Duration)
	need(c.Timeout >= time.Second && c.Timeout > c.Duration && (!c.Trigger.Enabled || c.Timeout > c.Trigger.Duration),
		"timeout must be 1s or more, and longer than a capture's duration; it is %s", c.Timeout)
	need(nsysDevices.MatchString(c.Devices), `devices must be all, cuda-visible or a list such as "0,2"; it is %q`, c.Devices)
	need(c.Frequency >= 10 && c.Frequency <= 200_000, "frequency must be between 10 and 200000 Hz; it is %d", c.Frequency)
	need(c.MaxDiskMiB > 0 && c.MaxDiskMiB < 1<<40, "max_disk_mib must be a positive number of MiB; it is %d", c.MaxDiskMiB)
	need(c.CountersTTL >= time.Second, "counters_ttl must be 1s or more, and have a unit; it is %s", c.CountersTTL)
	need(c.Trigger.Duration >= shortestCapture, "trigger.duration must be 100ms or more, and have a unit; it is %s", c.Trigger.Duration)
	need(c.Trigger.MinInterval >= time.Second, "trigger.min_interval must be 1s or more, and have a unit; it is %s", c.Trigger.MinInterval)
	need(c.Diagnose || !c.Trigger.Enabled, "the trigger needs diagnose")
	return errors.Join(errs...)
}

func (c *NsysConfig) sources(profiler *live.Profiler) []monitor.Source {
	switch {
	case c.Path != "":
		return []monitor.Source{&live.SavedReports{Nsys: c.common(), Path: c.Path}}
	case profiler != nil:
		return []monitor.Source{profiler}
	}
	return nil
}

func (c *NsysConfig) common() live.Nsys {
	return live.Nsys{
		Tool:     nsys.Tool{Path: c.Executable, Timeout: c.Timeout, MaxBytes: c.MaxDiskMiB << 20},
		Options:  nsys.Options{Means: nsys.ParseSelector(c.Metrics), MeansOnly: !c.Diagnose, AllCounters: c.AllCounters && c.Diagnose},
		Interval: time.Duration(c.IntervalSeconds * float64(time.Second)),
	}
}

// profiler is nil unless captures are to be made.
func (c *NsysConfig) profiler() *live.Profiler {
	p := live.NewProfiler(c.common(), c.CountersTTL)
	capture := nsys.Capture{Devices: c.Devices, Frequency: c.Frequency, MetricSet: c.MetricSet}
	if c.Trigger.Enabled {
		capture.Duration = c.Trigger.Duration
		p.Trigger = &live.Trigger{Capture: capture, MinInterval: c.Trigger.MinInterval}
	}
	capture.Command, _ = shellquote.Split(c.Command) // Validate has seen to the error
	capture.Duration, capture.Output = c.Duration, c.Output
	if len(capture.Command) > 0 || c.Duration > 0 {
		p.Periodic = &capture
	}
	if c.Path != "" || (p.Periodic == nil && p.Trigger == nil) {
		return nil
	}
	return p
}
