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

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/version"
)

var (
	//go:embed html/*.tmpl
	templateFiles embed.FS
	//go:embed html/page.css
	styleSheet string
	//go:embed html/page.js
	script string
)

// HTML writes one page that needs no other file and no network. Its script only shows the readings under the pointer.
func HTML(w io.Writer, d *report.Document) error {
	anchors, timelines := anchorsOf(d), timelinesOf(d)
	places := map[*report.Section]string{}
	var sections, index []*report.Section
	for i := range d.Sections {
		s := &d.Sections[i]
		if sections, places[s] = append(sections, s), fmt.Sprint("part-", i); len(s.Told) > 0 {
			index = append(index, s)
		}
	}
	templates := template.Must(template.New("").Funcs(template.FuncMap{
		"anchor":   func(s *report.Subject) string { return anchors[s] },
		"timeline": func(s *report.Subject) *timeline { return timelines[s] },
		"fixed":    func(x *float64) string { return fmt.Sprintf("%.2f", *x) },
		"place":    func(s *report.Section) string { return places[s] },
		"words":    func(name string) string { return diagnose.Verdict(name).Info().Words },
		"bar":      barOf, "isPainted": isPainted, "pieces": piecesOf, "splitAfter": strings.SplitAfter,
	}).ParseFS(templateFiles, "html/*.tmpl"))

	policy := "default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + hashOf(styleSheet) + "; script-src " + hashOf(script)
	var markup strings.Builder
	err := templates.ExecuteTemplate(&markup, "page", map[string]any{
		"Title": d.Title, "Sections": sections, "Index": index, "Style": template.CSS(styleSheet), "Script": template.JS(script),
		"Policy": policy, "Version": version.Number, "Paints": paints,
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

func hashOf(text string) string {
	hash := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
}

// anchorsOf names the place of each subject that is told.
func anchorsOf(d *report.Document) map[*report.Subject]string {
	anchors := map[*report.Subject]string{}
	for _, section := range d.Sections {
		for _, s := range section.Subjects {
			if !slices.ContainsFunc(section.Told, func(told *report.Subject) bool { return told == s || slices.Contains(told.Alike, s) }) {
				continue
			}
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
	told := map[*report.Subject]bool{}
	for _, section := range d.Sections {
		for _, s := range section.Told {
			told[s] = true
		}
	}
	slices.SortStableFunc(all, func(a, b *report.Subject) int { return chartRank(a, told[a]) - chartRank(b, told[b]) })
	for _, s := range all[min(chartedGPUs, len(all)):] {
		timelines[s].Charts = nil
		timelines[s].Note = fmt.Sprintf("A page has charts for %d GPUs at most; --gpu picks others.", chartedGPUs)
	}
	return timelines
}

// chartRank puts the stragglers first, then the GPUs with advice of their own.
func chartRank(s *report.Subject, told bool) int {
	switch {
	case s.Timeline.Outlier:
		return 0
	case told && len(s.Advice) > 0:
		return 1
	}
	return 2
}
