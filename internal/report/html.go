package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/gpuwhy/gpuwhy/internal/version"
)

var (
	//go:embed html/*.tmpl
	templateFiles embed.FS
	//go:embed html/page.css
	styleSheet string
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"brief": brief, "quantity": Fact.quantity, "cost": Analysis.costText, "time": Analysis.timeText, "health": (*Health).text, "launches": Launch.text, "counter": Kernel.counter,
		"count": cell[int], "number": cell[float64], "percent": percent, "byVerdict": verdictBar, "byActivity": traceBar, "byLatency": latencyBar,
		"bytes":    func(n int64) string { return humanize.Bytes(uint64(n)) },
		"listed":   phasesToList,
		"noModels": func() string { return noModels },
	}).ParseFS(templateFiles, "html/*.tmpl"))
})

// document is a page on GPUs or on models.
type document struct {
	Title   string
	Sources []sourceView
	Serving *servingView

	Style           template.CSS
	Policy, Version string
	Paints          []paint
}

type sourceView struct {
	Heading string
	Notes   []string
	Ticks   []tick
	Legend  []string
	GPUs    []*gpuView
}

type gpuView struct {
	GPU
	Anchor, Label string
	Findings      []Finding
	Timeline      timeline
	// Twin is an earlier GPU that tells the same story.
	Twin *gpuView
}

type servingView struct {
	Heading      string
	Notes        []string
	Legend       []string
	Rows, Active []modelView
}

type modelView struct {
	Model
	Anchor, Label string
}

// These bound the size of a page: the more GPUs, the coarser their timelines.
const (
	chartedGPUs   = 32
	allColumns    = 4000
	mostColumns   = 600
	fewestColumns = 120
)

// WriteHTML writes one page that needs no other file, no network and no script.
func WriteHTML(w io.Writer, gpus []GPU) error {
	var d document
	var names []string
	var views []*gpuView
	columns := min(mostColumns, max(fewestColumns, allColumns/max(1, len(gpus))))
	for _, group := range bySource(gpus) {
		source, axis := group[0].Source, newTimeAxis(group, columns)
		s := sourceView{Heading: source.text(), Notes: source.Notes, Ticks: axis.ticks()}
		var phases []Phase
		for i, g := range group {
			view := &gpuView{GPU: g, Anchor: fmt.Sprint("gpu-", len(views)), Label: g.device.Label(), Findings: slices.Concat(g.Faults, g.Patterns)}
			if twin := slices.IndexFunc(group[:i], g.tellsSameStory); twin >= 0 {
				view.Twin = s.GPUs[twin]
			}
			view.Timeline = newTimeline(g, axis)
			s.GPUs, views, phases = append(s.GPUs, view), append(views, view), append(phases, g.Phases...)
		}
		s.Legend, _ = timeByVerdict(phases)
		d.Sources = append(d.Sources, s)
		if names = append(names, filepath.Base(source.Path)); source.Path == "" {
			names[len(names)-1] = source.Kind
		}
	}
	leaveOutCharts(views)
	return d.write(w, names)
}

// leaveOutCharts keeps those of the stragglers first, then of the GPUs with a story of their own.
func leaveOutCharts(views []*gpuView) {
	rank := func(v *gpuView) int {
		return slices.Index([]bool{len(v.Outliers) > 0, v.Twin == nil && len(v.Recommendations) > 0, true}, true)
	}
	slices.SortStableFunc(views, func(a, b *gpuView) int { return rank(a) - rank(b) })
	for _, v := range views[min(chartedGPUs, len(views)):] {
		v.Timeline.Charts, v.Timeline.Note = nil, fmt.Sprintf("A page has charts for %d GPUs at most; --gpu picks others.", chartedGPUs)
	}
}

// WriteHTML writes one page that needs no other file, no network and no script.
func (s *Serving) WriteHTML(w io.Writer) error {
	view := &servingView{Heading: s.Source.text(), Notes: s.Source.Notes, Legend: latencyParts}
	anchors := map[string]string{}
	for i, m := range s.active() {
		anchors[s.label(m)] = fmt.Sprint("model-", i)
		view.Active = append(view.Active, modelView{m, anchors[s.label(m)], s.label(m)})
	}
	view.Rows = each(s.Models, func(m Model) modelView { return modelView{m, anchors[s.label(m)], s.label(m)} })
	return document{Serving: view}.write(w, each(s.Source.Names, filepath.Base))
}

func (d document) write(w io.Writer, names []string) error {
	hash := sha256.Sum256([]byte(styleSheet))
	d.Policy = "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
	d.Title, d.Style, d.Version, d.Paints = strings.Join(names, ", "), template.CSS(styleSheet), version.Number, paints
	var markup strings.Builder
	if err := templates().ExecuteTemplate(&markup, "page", d); err != nil {
		return err
	}
	// Escaping leaves the characters that reorder text, and they do that in a browser too.
	p := &page{}
	for line := range strings.SplitSeq(markup.String(), "\n") {
		p.line("%s", line)
	}
	return p.writeTo(w)
}

func percent(share float64) string {
	if share > 0 && share < 0.005 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}
