package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/gpuwhy/gpuwhy/internal/inert"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

const (
	pageWidth  = 100
	labelWidth = 21
)

// WriteJSON writes the report as one object.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// WriteText writes the answer, then the sources, the host and the GPUs.
func (r *Report) WriteText(w io.Writer) error {
	p := page{explained: map[[2]string]bool{}}
	p.wrapped("", r.Summary)
	p.WriteString("\nSources\n")
	for _, source := range r.Sources {
		p.check(source)
	}
	p.WriteString("\nThe host, which tells why a GPU waits\n")
	for _, reading := range r.Host {
		p.check(reading)
	}
	for _, g := range r.GPUs {
		p.group(g)
	}
	_, err := io.WriteString(w, p.String())
	return err
}

type page struct {
	strings.Builder
	// explained keeps a remedy and its gain from being spelt out for each group again.
	explained map[[2]string]bool
}

func (p *page) wrapped(lead, text string) {
	for line := range strings.SplitSeq(wordwrap.WrapString(inert.Line(text), uint(pageWidth-len(lead))), "\n") {
		p.WriteString(lead + line + "\n")
		lead = strings.Repeat(" ", len(lead))
	}
}

func (p *page) entry(label, lead, text string) {
	if text != "" {
		p.wrapped(fmt.Sprintf("  %-*s%s", labelWidth, label, lead), text)
	}
}

func (p *page) check(c Check) {
	p.entry(c.title, "", strings.ReplaceAll(string(c.Status), "_", " ")+": "+c.Detail)
	if advice := [2]string{c.Remedy, c.Adds}; c.Status != nvml.Works && !p.explained[advice] {
		p.explained[advice] = true
		p.entry("", "Do: ", c.Remedy)
		p.entry("", "Would add: ", c.Adds)
	}
}

func (p *page) group(g Group) {
	p.WriteString("\n")
	p.wrapped("", label(g.Devices)+": "+cmp.Or(g.Name, "name unknown"))
	g.title = "Cannot be read"
	if g.Status != nvml.Works {
		p.check(g.Check)
	}
	titles := map[nvml.Status][]string{}
	for _, reading := range g.Readings {
		titles[reading.Status] = append(titles[reading.Status], reading.title)
	}
	p.entry("Works", "", strings.Join(titles[nvml.Works], ", "))
	for _, reading := range g.Readings {
		if reading.Status != nvml.Works && reading.Status != nvml.NotAsked {
			p.check(reading)
		}
	}
	p.entry("Not checked", "", strings.Join(titles[nvml.NotAsked], ", "))
}

// label is like "GPUs 0-3, 6" or "GPU 0 MIG 2/0".
func label(devices []Device) string {
	var parts []string
	for i := 0; i < len(devices); i++ {
		first := devices[i]
		for first.Instance == "" && i+1 < len(devices) && devices[i+1].Index == devices[i].Index+1 {
			i++
		}
		switch part := strconv.Itoa(first.Index); {
		case first.Instance != "":
			parts = append(parts, part+" MIG "+first.Instance)
		case devices[i].Index > first.Index:
			parts = append(parts, part+"-"+strconv.Itoa(devices[i].Index))
		default:
			parts = append(parts, part)
		}
	}
	if len(devices) == 1 {
		return "GPU " + parts[0]
	}
	return "GPUs " + strings.Join(parts, ", ")
}
