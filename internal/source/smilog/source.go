package smilog

import (
	"bufio"
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
)

// No more is held of the lines that are still to come.
const maxPeekedBytes = 4 << 20

// A crash leaves zeros in a log, and a rotation as many as the log was long. More than this are no log.
const maxZeros = 256 << 20

// lineSource gives a log's lines, without the label that srun -l, pdsh or mpirun puts before each.
type lineSource struct {
	scanner  *bufio.Scanner
	peeked   []string
	held     int // bytes
	labelled bool
	ended    bool

	number int   // of the last line given out
	bytes  int64 // given out
	zeros  int   // skipped since the last line
	joined int   // rows with a line break inside quotes
}

// filling fills the scanner's buffer. With a decoder's small reads, a long line would be searched again for each.
type filling struct{ io.Reader }

func (f filling) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = f.Reader.Read(p[n:])
		n += more
	}
	return n, err
}

func newLineSource(input io.Reader) *lineSource {
	s := &lineSource{scanner: bufio.NewScanner(filling{input})}
	s.scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
	s.scanner.Split(s.splitRow)
	labelled, filled := 0, 0
	for i := range fewLines {
		if line, _ := s.peek(i); line != "" {
			if filled++; lineLabel.MatchString(line) {
				labelled++
			}
		}
	}
	s.labelled = 3*labelled > 2*filled
	return s
}

// anyLineEnd also ends a line at a lone CR, which spreadsheets on a Mac write, and at the zeros that a crash leaves.
func anyLineEnd(data []byte, atEOF bool) (advance int, line []byte) {
	text := bytes.TrimLeft(data, "\x00")
	zeros := len(data) - len(text)
	advance, line, _ = bufio.ScanLines(text, atEOF)
	start := line
	if advance == 0 {
		start = bytes.TrimSuffix(text, []byte("\r")) // its LF may be still to come
	}
	for _, mark := range [...]byte{'\r', 0} {
		if end := bytes.IndexByte(start, mark); end >= 0 {
			advance, line, start = end+1, start[:end], start[:end]
		}
	}
	return zeros + advance, line
}

// So much may follow a line break inside quotes.
const maxRestOfRow = 1 << 10

var (
	opensQuote  = regexp.MustCompile(`(^|[,;\t])"[^"]*$`)
	closesQuote = regexp.MustCompile(`^([^"]*"(?:[,;\t][^\r\n]*)?)(?:\r?\n|$)`)
)

// splitRow keeps a line break that is inside quotes, if they soon close.
func (s *lineSource) splitRow(data []byte, atEOF bool) (int, []byte, error) {
	advance, line := anyLineEnd(data, atEOF)
	if s.zeros += advance; line != nil {
		s.zeros = 0
	} else if s.zeros > maxZeros {
		return 0, nil, bufio.ErrTooLong
	}
	if bytes.Count(line, []byte(`"`))%2 == 0 || !opensQuote.Match(line) {
		return advance, line, nil
	}
	rest := data[advance:]
	if len(rest) < maxRestOfRow && !atEOF {
		return 0, nil, nil
	}
	match := closesQuote.FindSubmatch(rest[:min(len(rest), maxRestOfRow)])
	if match == nil || len(match[0]) == maxRestOfRow {
		return advance, line, nil
	}
	s.joined++
	return advance + len(match[0]), slices.Concat(line, []byte("\n"), match[1]), nil
}

// scan gives nothing after an error, as the scanner would then give the rest of its buffer for a line.
func (s *lineSource) scan() (string, bool) {
	if s.ended = s.ended || !s.scanner.Scan(); s.ended {
		return "", false
	}
	return strings.TrimPrefix(s.scanner.Text(), "\ufeff"), true // where two files were joined
}

func (s *lineSource) next() (label, line string, ok bool) {
	if len(s.peeked) > 0 {
		line, s.peeked[0], s.peeked = s.peeked[0], "", s.peeked[1:]
		s.held -= len(line)
	} else if line, ok = s.scan(); !ok {
		return "", "", false
	}
	s.number, s.bytes = s.number+1, s.bytes+int64(len(line))+1
	label, line = s.cutLabel(line)
	return label, line, true
}

// peek returns a line that is still to come. The next is number 0.
func (s *lineSource) peek(i int) (string, bool) {
	for len(s.peeked) <= i {
		if s.held > maxPeekedBytes {
			return "", false
		}
		line, ok := s.scan()
		if !ok {
			return "", false
		}
		s.peeked, s.held = append(s.peeked, line), s.held+len(line)
	}
	_, line := s.cutLabel(s.peeked[i])
	return line, len(line) <= maxRowBytes
}

var lineLabel = regexp.MustCompile(`^ *([\w.-]+: |\[\d+,\d+\]<stdout>:)`)

func (s *lineSource) cutLabel(line string) (label, rest string) {
	if !s.labelled {
		return "", line
	}
	prefix := lineLabel.FindString(line)
	label = strings.TrimSuffix(strings.Trim(prefix, " :"), "<stdout>")
	return label, line[len(prefix):]
}
