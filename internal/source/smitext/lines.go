package smitext

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/inert"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

const (
	maxGPUs      = 1024 // and as many hosts
	maxProcesses = 256  // of one GPU
	maxLine      = 4096
	maxName      = 128
)

const busID = `[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.[0-9A-Fa-f]`

var (
	// The title of either form, or the line that starts a GPU in -q, or a table's cell of memory.
	mark = regexp.MustCompile(`\|[\s\pZ]*NVIDIA-SMI[\s\pZ]+\d|=NVSMI[\s\pZ]LOG=|Attached[\s\pZ]GPUs[\s\pZ]+:|\dMiB[\s\pZ]*/[\s\pZ]*\d+MiB[\s\pZ]*\|`)
	// pdsh and clush print a host, srun -l a task's number, and mpirun --tag-output a job and a rank.
	label = regexp.MustCompile(`^(?:([\w.-]{1,128}):(?: |$)|\[\d+,(\d{1,9})\]<std(?:out|err)>: ?)`)
	date  = regexp.MustCompile(`[A-Z][a-z]{2} [A-Z][a-z]{2} \d\d? \d\d:\d\d:\d\d \d{4}`)
)

// LooksLike reports whether the text holds nvidia-smi's table or its answer to -q.
func LooksLike(text []byte) bool {
	// The search for a word spares a long log of another kind the slower expression.
	for _, word := range []string{"NVIDIA-SMI", "NVSMI", "Attached", "|"} {
		if bytes.Contains(text, []byte(word)) {
			return mark.Match(text)
		}
	}
	return false
}

// parser gives each line to its node, and collects what the nodes observe.
type parser struct {
	options smilog.Options
	lines   *bufio.Scanner
	nodes   map[string]*node
	order   []*node
	gpus    int

	ready []*gpu.Observation
	held  int // observations and processes in ready
	ended bool
	err   error
	tally
}

func newParser(input io.Reader, options smilog.Options) *parser {
	p := &parser{options: options, lines: bufio.NewScanner(input), nodes: map[string]*node{}}
	p.impossible = map[gpu.Reading]int{}
	p.lines.Buffer(make([]byte, 1<<16), 1<<16)
	p.lines.Split(splitLines)
	p.node("")
	return p
}

// splitLines takes any line end, and cuts a line that is too long, such as a job's progress bar.
func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	data = data[:min(len(data), maxLine)]
	line, _, _ := bytes.Cut(data, []byte("\n"))
	if line, _, _ = bytes.Cut(line, []byte("\r")); len(line) < len(data) {
		return len(line) + 1, line, nil
	}
	if len(data) == maxLine || (atEOF && len(data) > 0) {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (p *parser) fail(err error) { p.err, p.ended = cmp.Or(p.err, err), true }

func (p *parser) next() {
	if p.lines.Scan() {
		p.read(p.lines.Text())
		return
	}
	for _, n := range p.order {
		n.finish()
		n.finishLost()
	}
	p.fail(p.lines.Err())
}

func (p *parser) read(raw string) {
	if strings.Contains(raw, "\x1b") {
		raw = inert.WithoutEscapes(raw)
	}
	if strings.HasPrefix(raw, "+-----") && strings.HasSuffix(raw, "-----+") { // spares a border the slower steps
		p.nodes[""].readBorder()
		return
	}
	line, host := strings.TrimLeft(collapse(raw), ">#` "), ""
	if first, _, _ := strings.Cut(line, " "); strings.Contains(first, ":") {
		if m := label.FindStringSubmatch(line); m != nil {
			line, host = line[len(m[0]):], m[1]+m[2]
		}
	}
	if line == "" {
		return
	}
	if p.readDateOrLoss(host, line) {
		return
	}
	// A job's "loss: 0.3" is no host.
	if p.nodes[host] == nil && !mark.MatchString(line) && !gpuHeading.MatchString(line) {
		return
	}
	n := p.node(host)
	if _, cells, isRow := strings.Cut(line, "|"); isRow {
		n.readRow(cells)
	} else if strings.Contains(line, "+-----") {
		n.readBorder()
	} else {
		if host != "" {
			_, raw, _ = strings.Cut(raw, ":")
		}
		n.readQueryLine(line, len(raw)-len(strings.TrimLeft(raw, "> \t\u00a0")))
	}
}

// collapse leaves one space between words. strings.Fields and Join are too slow for a long text.
func collapse(raw string) string {
	line, spaced := make([]byte, 0, 256), true
	for _, c := range []byte(strings.ReplaceAll(raw, "\u00a0", " ")) {
		if c > ' ' {
			line = append(line, c)
		} else if !spaced {
			line = append(line, ' ')
		}
		spaced = c <= ' '
	}
	return strings.TrimSuffix(string(line), " ")
}

func (p *parser) readDateOrLoss(host, line string) bool {
	if p.readError(host, line) {
		return true
	}
	// A row has no date, and -q has others than that of its readings.
	if strings.Count(line, ":") < 2 || line[0] == '|' || strings.Contains(line, "Latest Timestamp") {
		return false
	}
	at, err := time.Parse("Mon Jan 2 15:04:05 2006", date.FindString(line))
	if err == nil {
		// What looks like a host may be a logger's "INFO: " before the first line alone.
		p.node(host).date, p.nodes[""].date = at, at
	}
	return err == nil
}

func (p *parser) readError(host, line string) bool {
	// In -q, the same words follow a key. The first tests spare most lines the slower expressions.
	if line[0] == '|' || strings.Contains(line, " : ") || !slices.ContainsFunc(errorWords, func(w string) bool { return strings.Contains(line, w) }) {
		return false
	}
	e, ok := smilog.ParseErrorLine(line)
	switch {
	case !ok:
	case e.Index != noIndex || e.BusID != "":
		p.node(host).readLoss(e)
	case p.nodes[host] != nil:
		p.nodes[host].readLossOfAll(e)
	}
	return ok
}

var errorWords = []string{"nable to determine", "No devices", "NVML", "has failed", "is lost. "}

func (p *parser) node(host string) *node {
	n := p.nodes[host]
	if n == nil {
		n = &node{parser: p, host: strings.Clone(host)}
		p.nodes[n.host], p.order = n, append(p.order, n)
		if len(p.order) > maxGPUs+1 {
			p.fail(fmt.Errorf("it has more than %d hosts; split it", maxGPUs))
		}
	}
	return n
}

// short copies a name, so that its line can be freed.
func short(name string) string {
	return strings.Clone(strings.ToValidUTF8(name[:min(len(name), maxName)], ""))
}
