package report

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

// The text lists this many kernels and ranges; the JSON has more.
const listedRows = 5

func (p *page) profile(profile *Profile) {
	if profile == nil || profile.Trace == nil {
		return
	}
	t := profile.Trace
	var parts []string
	for _, part := range t.Division {
		if part.Share >= 0.005 {
			parts = append(parts, fmt.Sprintf("%s %.0f%%", part.Name, 100*part.Share))
		}
	}
	p.entry("Trace", "of "+brief(t.Seconds)+": "+strings.Join(parts, ", "))
	if len(t.Kernels) > 0 {
		const row = "%4s %9s %4s %6s %4s  %-22s %.60s"
		p.table("Kernels", append([]string{fmt.Sprintf(row, "time", "launches", "SMs", "tensor", "DRAM", "verdict", "name")},
			each(t.Kernels[:min(listedRows, len(t.Kernels))], func(k Kernel) string {
				return fmt.Sprintf(row, fmt.Sprintf("%.0f%%", 100*k.Share), fmt.Sprint(k.Launches),
					k.counter("sm_active"), k.counter("tensor_active"), k.counter("dram_active"), cell("%s", k.Bottleneck), k.Name)
			})...)...)
		p.entry("Launches", t.Launch.text())
	}
	p.table("Copies", each(t.Copies, func(c Copies) string {
		text := fmt.Sprintf("%s: %d, %s in %s", c.Direction, c.Count, humanize.Bytes(uint64(c.Bytes)), brief(c.Seconds))
		if c.PageableBytes > 0 {
			text += ", of which " + humanize.Bytes(uint64(c.PageableBytes)) + " pageable"
		}
		return text
	})...)
	p.table("NVTX ranges", each(t.Ranges[:min(listedRows, len(t.Ranges))], func(r Range) string {
		text := fmt.Sprintf("%.60s: %d, %s", r.Name, r.Count, brief(r.Seconds))
		if r.KernelSeconds != nil {
			text += ", launching " + brief(*r.KernelSeconds) + " of kernels"
		}
		return text
	})...)
}

func (l Launch) text() string {
	text := fmt.Sprintf("%d, with %s in gaps under 100 us", l.Kernels, brief(l.ShortGapSeconds))
	if l.CallSeconds != nil {
		text += "; the calls take the host " + brief(*l.CallSeconds)
	}
	return text
}

func (k Kernel) counter(name string) string {
	if value, ok := k.Counters[name]; ok {
		return fmt.Sprintf("%.0f%%", value)
	}
	return "-"
}
