package nvidiagpureceiver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/scraper/scraperhelper"

	"github.com/gpuwhy/gpuwhy/internal/control"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

// Config configures the receiver. Empty, it watches every GPU and reports every 10 s.
type Config struct {
	scraperhelper.ControllerConfig `mapstructure:",squash"`
	metadata.MetricsBuilderConfig  `mapstructure:",squash"`

	// Window is the stretch of time that a verdict is about.
	Window time.Duration `mapstructure:"window"`
	// Names chooses whose metric names to emit.
	Names []string `mapstructure:"names"`
	// HostName replaces the machine's own, which in a container is not the node's.
	HostName string `mapstructure:"host_name"`
	// ControlDir is where gpuwhy release reaches the receiver: empty for the command's own default, or "off".
	ControlDir string `mapstructure:"control_dir"`

	NVML   NVMLConfig   `mapstructure:"nvml"`
	Replay ReplayConfig `mapstructure:"replay"`
	Nsys   NsysConfig   `mapstructure:"nsys"`
	DCGM   DCGMConfig   `mapstructure:"dcgm"`

	Servers ServersConfig `mapstructure:"servers"`
	// Triton is the older name of Servers, and gives its own as the source label.
	Triton      ServersConfig     `mapstructure:"triton"`
	PassThrough PassThroughConfig `mapstructure:"pass_through"`

	Host    HostConfig    `mapstructure:"host"`
	Owners  OwnersConfig  `mapstructure:"owners"`
	History HistoryConfig `mapstructure:"history"`
}

// NVMLConfig configures the live GPUs.
type NVMLConfig struct {
	Enabled bool `mapstructure:"enabled"`
	// LibraryPath is empty for the system's libnvidia-ml.so.1.
	LibraryPath    string        `mapstructure:"library_path"`
	SampleInterval time.Duration `mapstructure:"sample_interval"`
	// Timeout is how long one GPU may take over one sample.
	Timeout time.Duration `mapstructure:"timeout"`
	// KernelLog is read for the XIDs that NVML does not deliver. Empty turns that off.
	KernelLog string `mapstructure:"kernel_log"`
	// GPUs holds the indexes of the GPUs to report, or none for all.
	GPUs []int `mapstructure:"gpus"`
}

// ReplayConfig plays an nvidia-smi log in a loop. It is off while Path is empty.
type ReplayConfig struct {
	Path string `mapstructure:"path"`
	// Columns names the columns as --query-gpu does, with commas between.
	Columns string `mapstructure:"columns"`
	// PowerLimit, in watts, is for a log that lacks it.
	PowerLimit float64 `mapstructure:"power_limit"`
	// Interval is the time between the samples of a log with no timestamps.
	Interval time.Duration `mapstructure:"interval"`
	// GPUCount is for a log with no index column.
	GPUCount int `mapstructure:"gpu_count"`
}

const (
	// The driver has nothing new to say any sooner.
	shortestSampleInterval = 100 * time.Millisecond
	// Each GPU's samples are kept for ten windows.
	longestWindow = time.Hour
)

// Validate reports every setting that cannot work. A file that is missing is not
// one: it may come later.
func (c *Config) Validate() error {
	var errs []error
	if c.Window < time.Second || c.Window > longestWindow {
		errs = append(errs, fmt.Errorf("window must be between 1s and 1h, and have a unit; it is %s", c.Window))
	}
	if len(c.Names) == 0 {
		errs = append(errs, errors.New("names must not be empty"))
	}
	for _, name := range c.Names {
		if !slices.Contains(nameSets(), name) {
			errs = append(errs, fmt.Errorf("names holds %q; the choices are %s", name, strings.Join(nameSets(), ", ")))
		}
	}
	for _, name := range c.Servers.names() {
		if slices.Contains(c.Triton.names(), name) {
			errs = append(errs, fmt.Errorf("%s is in both servers and triton (SERVERS and TRITON); give it once", name))
		}
	}
	if len(c.sources(serverClients{})) == 0 {
		errs = append(errs, errors.New("nvml is disabled and no other source is set"))
	}
	if c.Nsys.Trigger.Enabled && !c.NVML.Enabled {
		errs = append(errs, errors.New("nsys.trigger needs nvml"))
	}
	if c.History.enabled() && !c.NVML.Enabled {
		errs = append(errs, errors.New("history needs nvml: only live GPUs are stored"))
	}
	return errors.Join(errs...)
}

// Validate reports a setting that cannot work.
func (c *NVMLConfig) Validate() error {
	switch {
	case c.SampleInterval < shortestSampleInterval:
		return fmt.Errorf("sample_interval must be 100ms or more, and have a unit; it is %s", c.SampleInterval)
	case c.Timeout < shortestSampleInterval:
		return fmt.Errorf("timeout must be 100ms or more, and have a unit; it is %s", c.Timeout)
	case len(c.GPUs) > 0 && slices.Min(c.GPUs) < 0:
		return fmt.Errorf("gpus must hold indexes from 0 on, or be empty for all; it is %v", c.GPUs)
	}
	return nil
}

func (c *NVMLConfig) sources(owners OwnersConfig, host HostConfig, profiler *live.Profiler, exporter *live.DCGM) []monitor.Source {
	if !c.Enabled {
		return nil
	}
	gpus := &live.NVML{
		Options:  nvml.Options{LibraryPath: c.LibraryPath, Timeout: c.Timeout, KernelLog: c.KernelLog},
		Interval: c.SampleInterval, GPUs: c.GPUs, Slurm: owners.Slurm, ProcRoot: owners.ProcRoot, Profiler: profiler,
		Host: host.reader(owners.ProcRoot), DCGM: exporter, SlurmJobDir: owners.SlurmJobDir,
	}
	if owners.KubeletSocket == "" {
		return []monitor.Source{gpus}
	}
	gpus.Kubelet = &live.Kubelet{Socket: owners.KubeletSocket, Interval: owners.KubeletInterval}
	return []monitor.Source{gpus, gpus.Kubelet}
}

// Validate reports a setting that no log could satisfy.
func (c *ReplayConfig) Validate() error {
	if c.Interval > 0 && c.Interval < time.Millisecond {
		return fmt.Errorf("interval must have a unit; it is %s", c.Interval)
	}
	return c.options().Validate()
}

func (c *ReplayConfig) options() smilog.Options {
	options := smilog.Options{PowerLimit: c.PowerLimit, Interval: c.Interval, GPUs: c.GPUCount}
	if c.Columns != "" {
		options.Columns = strings.Split(c.Columns, ",")
	}
	return options
}

func (c *ReplayConfig) sources() []monitor.Source {
	if c.Path == "" {
		return nil
	}
	return []monitor.Source{&live.Replay{Path: c.Path, Options: c.options()}}
}

// sources lists those that are on.
func (c *Config) sources(clients serverClients) []monitor.Source {
	profiler, exporter := c.Nsys.profiler(), c.DCGM.source(clients.dcgm)
	var exporters []monitor.Source
	if exporter != nil {
		exporters = append(exporters, exporter)
	}
	return slices.Concat(
		c.NVML.sources(c.Owners, c.Host, profiler, exporter), exporters,
		c.Replay.sources(),
		c.Nsys.sources(profiler),
		c.Servers.sources(live.NameServer, clients.servers, c.Owners.ProcRoot, &c.PassThrough),
		c.Triton.sources(live.NameTriton, clients.triton, c.Owners.ProcRoot, &c.PassThrough),
	)
}

func (c *Config) monitor(clients serverClients) monitor.Config {
	config := monitor.Config{Window: c.Window, Sources: c.sources(clients)}
	if dir := cmp.Or(c.ControlDir, control.DefaultDir()); dir != control.Off {
		config.ControlDir = dir
	}
	return config
}
