package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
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
	flags.StringVar((*string)(h), "html", "", "also write the report, with timelines, to this `file` as one self-contained page")
}

// validate comes before the work, so that a wrong path does not waste a long watch.
func (h htmlFile) validate(inputs []string) error {
	if h == "" {
		return nil
	}
	if err := checkPagePath(string(h), inputs); err != nil {
		return usageError{fmt.Errorf("--html %s: %w", h, err)}
	}
	return nil
}

func checkPagePath(path string, inputs []string) error {
	if strings.HasPrefix(path, "-") {
		return errors.New("that is no file name; give one, such as report.html")
	}
	existing, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return errors.New("its folder does not exist")
		}
		return nil
	} else if err != nil {
		return withoutPath(err)
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(info, existing) {
			return errors.New("that is one of the inputs; give the page a name of its own")
		}
	}
	if !existing.Mode().IsRegular() {
		return errors.New("that is a folder, a link or a device; give the name of a file")
	}
	file, err := os.Open(path)
	if err != nil {
		return withoutPath(err)
	}
	defer file.Close()
	// With the page's name forgotten, as in --html *.csv, a recording takes its place.
	head, err := io.ReadAll(io.LimitReader(file, 512))
	if len(head) > 0 && !strings.HasPrefix(http.DetectContentType(head), "text/html") {
		return errors.New("that file exists and is not a page; give the page a name of its own")
	}
	return err
}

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

// withoutPath drops the path that a file error repeats, which may be a draft's.
func withoutPath(err error) error { return cmp.Or(errors.Unwrap(err), err) }
