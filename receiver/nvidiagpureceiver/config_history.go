package nvidiagpureceiver

import (
	"fmt"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/history"
)

// HistoryConfig stores the live GPUs' health for gpuwhy history. It is off while Path is empty.
type HistoryConfig struct {
	Path string `mapstructure:"path"`
	// Interval is the time that one entry sums up.
	Interval time.Duration `mapstructure:"interval"`
	// Retention is written to the file, so that its other writers keep to it too.
	Retention time.Duration `mapstructure:"retention"`
}

func defaultHistoryConfig() HistoryConfig {
	return HistoryConfig{Interval: 10 * time.Minute, Retention: history.DefaultRetention}
}

func (c *HistoryConfig) enabled() bool { return c.Path != "" && c.Path != history.Off }

// Validate reports a setting that cannot work.
func (c *HistoryConfig) Validate() error {
	switch {
	case c.Interval < time.Second:
		return fmt.Errorf("interval must be 1s or more, and have a unit; it is %s", c.Interval)
	case c.Retention < 24*time.Hour:
		return fmt.Errorf("retention must be 24h or more, and have a unit; it is %s", c.Retention)
	}
	return nil
}
