package main

import (
	"bytes"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/report/render"
)

// htmlFile is --html: the path of the page, or empty for none.
type htmlFile string

func (h *htmlFile) register(flags *pflag.FlagSet) {
	flags.StringVar((*string)(h), "html", "", "also write the report to this `file` as one self-contained page")
}

var pageKind = outputKind{"--html", "page", "report.html", func(head []byte) bool {
	return strings.HasPrefix(http.DetectContentType(head), "text/html")
}}

func (h htmlFile) validate(inputs []string) error { return pageKind.validate(string(h), inputs) }

// write leaves the whole page, or what was there before.
func (h htmlFile) write(d *report.Document) error {
	if h == "" {
		return nil
	}
	var page bytes.Buffer
	err := render.HTML(&page, d)
	if err == nil {
		err = renameio.WriteFile(string(h), page.Bytes(), 0o666, renameio.WithTempDir(filepath.Dir(string(h))))
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", h, withoutPath(err))
	}
	return nil
}
