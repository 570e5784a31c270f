package main

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/report/render"
)

// formatFlags has a switch for each of render.Formats.
type formatFlags []bool

func (f *formatFlags) register(flags *pflag.FlagSet) {
	*f = make(formatFlags, len(render.Formats))
	for i, format := range render.Formats {
		flags.BoolVar(&(*f)[i], format.Flag, false, format.Help)
	}
}

// registerOnly takes the help of each flag that a command has.
func (f *formatFlags) registerOnly(flags *pflag.FlagSet, help map[string]string) {
	*f = make(formatFlags, len(render.Formats))
	for i, format := range render.Formats {
		if help[format.Flag] != "" {
			flags.BoolVar(&(*f)[i], format.Flag, false, help[format.Flag])
		}
	}
}

func (f formatFlags) validate() error {
	if first := slices.Index(f, true); first < 0 || !slices.Contains(f[first+1:], true) {
		return nil
	}
	var names []string
	for _, format := range render.Formats {
		names = append(names, "--"+format.Flag)
	}
	return usageError{fmt.Errorf("give at most one of %s", english.WordSeries(names, "and"))}
}

// isText reports whether the report is for a person rather than a script.
func (f formatFlags) isText() bool { return !slices.Contains(f, true) }

func (f formatFlags) renderer() render.Renderer {
	if f.isText() {
		return render.Text
	}
	return render.Formats[slices.Index(f, true)].Write
}
