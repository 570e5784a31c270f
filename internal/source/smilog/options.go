package smilog

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Options supplies what a log does not say itself.
type Options struct {
	// Columns names the columns, as --query-gpu does, in place of a header,
	// or holds THEIRS=OURS pairs that correct a header.
	Columns []string
	// PowerLimit, in watts, is used where the log has none.
	PowerLimit float64
	// Interval is the time between the rounds of a log with no time. Default 1 s.
	Interval time.Duration
	// GPUs is the number of GPUs in a log with no index. Default: counted.
	GPUs int
}

// Validate reports an option that no log could satisfy.
func (o Options) Validate() error {
	switch {
	case o.PowerLimit < 0 || math.IsNaN(o.PowerLimit) || o.PowerLimit > gpu.Watts.Max:
		return fmt.Errorf("the power limit must be in watts, between 0 and %g", gpu.Watts.Max)
	case o.Interval < 0:
		return errors.New("the interval must not be negative")
	case o.GPUs < 0 || o.GPUs > MaxGPUs:
		return fmt.Errorf("the number of GPUs must be between 1 and %d", MaxGPUs)
	}
	_, _, err := o.columns()
	return err
}

// columns returns the layout of a list of positions, or else the pairs.
func (o Options) columns() (*layout, []pair, error) {
	pairs, err := parsePairs(o.Columns)
	if len(o.Columns) == 0 || pairs != nil || err != nil {
		return nil, pairs, err
	}
	l, err := newLayout(o.Columns)
	if err == nil && l.readings() == 0 {
		err = fmt.Errorf("the columns %q name no reading; use --query-gpu's names, such as utilization.gpu", strings.Join(o.Columns, ","))
	}
	return l, nil, err
}
