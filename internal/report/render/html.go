package render

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/version"
)

var (
	//go:embed html/*.tmpl
	templateFiles embed.FS
	//go:embed html/page.css
	styleSheet string
)

// HTML writes one page that needs no other file, no network and no script.
func HTML(w io.Writer, d *report.Document) error {
	anchors, timelines := anchorsOf(d), timelinesOf(d)
	templates := template.Must(template.New("").Funcs(template.FuncMap{
		"anchor":   func(s *report.Subject) string { return anchors[s] },
		"timeline": func(s *report.Subject) *timeline { return timelines[s] },
		"fixed":    func(x *float64) string { return fmt.Sprintf("%.2f", *x) },
		"bar":      barOf, "isPainted": isPainted,
	}).ParseFS(templateFiles, "html/*.tmpl"))

	hash := sha256.Sum256([]byte(styleSheet))
	policy := "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
	var markup strings.Builder
	err := templates.ExecuteTemplate(&markup, "page", map[string]any{
		"Document": d, "Style": template.CSS(styleSheet), "Policy": policy, "Version": version.Number, "Paints": paints,
	})
	if err != nil {
		return err
	}
	// Escaping leaves the characters that reorder text, and they do that in a browser too.
	t := &terminal{}
	for line := range strings.SplitSeq(markup.String(), "\n") {
		t.line("%s", line)
	}
	return t.writeTo(w)
}

// anchorsOf names the place of each subject that is told.
func anchorsOf(d *report.Document) map[*report.Subject]string {
	anchors := map[*report.Subject]string{}
	for _, section := range d.Sections {
		for _, s := range section.Told {
			kind := "gpu"
			if s.Timeline == nil {
				kind = "model"
			}
			anchors[s] = fmt.Sprint(kind, "-", len(anchors))
		}
	}
	return anchors
}

// These bound the size of a page: the more GPUs, the coarser their timelines.
const (
	chartedGPUs   = 32
	allColumns    = 4000
	mostColumns   = 600
	fewestColumns = 120
)

func drawable(section report.Section) []*report.Subject {
	return slices.DeleteFunc(slices.Clone(section.Subjects), func(s *report.Subject) bool { return s.Timeline == nil })
}

func timelinesOf(d *report.Document) map[*report.Subject]*timeline {
	var all []*report.Subject
	for _, section := range d.Sections {
		all = append(all, drawable(section)...)
	}
	timelines, columns := map[*report.Subject]*timeline{}, min(mostColumns, max(fewestColumns, allColumns/max(1, len(all))))
	for _, section := range d.Sections {
		gpus := drawable(section)
		axis := newTimeAxis(gpus, columns)
		for _, s := range gpus {
			timelines[s] = newTimeline(s, axis)
		}
	}
	slices.SortStableFunc(all, func(a, b *report.Subject) int { return chartRank(a) - chartRank(b) })
	for _, s := range all[min(chartedGPUs, len(all)):] {
		timelines[s].Charts = nil
		timelines[s].Note = fmt.Sprintf("A page has charts for %d GPUs at most; --gpu picks others.", chartedGPUs)
	}
	return timelines
}

// chartRank puts the stragglers first, then the GPUs with advice of their own.
func chartRank(s *report.Subject) int {
	switch {
	case s.Timeline.Outlier:
		return 0
	case s.Twin == nil && len(s.Advice) > 0:
		return 1
	}
	return 2
}
