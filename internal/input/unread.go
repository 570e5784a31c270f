package input

import (
	"context"
	"fmt"
	"io"
	"regexp"

	"github.com/gpuwhy/gpuwhy/internal/inert"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/internal/source/smitext"
)

// markedBytes is how soon a form must show. Further down, its mark is a stray line in a log.
const markedBytes = 8 << 10

// A full-screen program switches to the second screen, or moves the cursor about.
var screenRecording = regexp.MustCompile(`\x1b\[\?1049h|\x1b\[2JEvery \d|(\x1b\[\d+;\d+H[^\n]*){3}`)

var unreadForms = []struct {
	name string
	mark *regexp.Regexp
}{
	{"nvitop's screen", regexp.MustCompile(`│ NVITOP \d`)},
	{"gpustat's output", regexp.MustCompile(`\[\d+\] [^|\n]+\| *(\d+|\?\?) ?\S{1,2}C, `)},
	{"gpustat's JSON", regexp.MustCompile(`"query_time": *"[^"]*",\s*"gpus"`)},
	{"nvidia-smi's XML", regexp.MustCompile(`<(!DOCTYPE )?nvidia_smi_log`)},
	{"an export from Weights & Biases", regexp.MustCompile(`system[./]gpu\.(process\.)?\d+\.[a-z]`)},
	{"tegrastats' output", regexp.MustCompile(`RAM \d+/\d+MB \(lfb `)},
	{"rocm-smi's output, of an AMD GPU", regexp.MustCompile(`= ROCm System Management Interface =|\{\s*"card\d+": *\{|^device,.*\s+card\d+,`)},
	// A log may name DCGM's fields in its header or in comments, but not in row after row.
	{"a Prometheus or DCGM export with one metric to a row", regexp.MustCompile(
		`(?m:^([^#\r\n]*DCGM_FI_[^\r\n]*[,;\t ]"?\d[^\r\n]*[\r\n]+){2})`)},
}

// unread is the forms that are known and not read.
type unread struct{}

func (unread) Matches(head []byte) bool { return unreadName(head) != "" }

func unreadName(head []byte) string {
	start := head[:min(len(head), markedBytes)]
	if screenRecording.Match(start) {
		return "a screen recording of watch, nvtop or the like, which holds only the characters that changed"
	}
	if smitext.LooksLike(head) { // among the output of other tools
		return ""
	}
	if inference.LooksLike(head) {
		return ""
	}
	text := inert.WithoutEscapes(string(start))
	for _, form := range unreadForms {
		if form.mark.MatchString(text) {
			return form.name
		}
	}
	return ""
}

func (unread) Open(_ context.Context, _ string, content io.Reader, _ Options) (*File, error) {
	head, err := io.ReadAll(io.LimitReader(content, headBytes))
	if err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("it is %s; gpuwhy does not read that, so record a log with: nvidia-smi --query-gpu=%s --format=csv -l 1",
		unreadName(head), smilog.Query)
}
