package dcgm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// MaxBytes bounds a capture or a saved answer.
const MaxBytes = 64 << 20

var (
	seriesLine = regexp.MustCompile(`(?m)^[ \t]*DCGM_FI_\w+(\{|[ \t]+-?\d[^,;\n]*$)`)
	answerName = regexp.MustCompile(`"__name__"\s*:\s*"DCGM_FI_`)

	errTooLong = fmt.Errorf("it is longer than %d MiB; gpuwhy fleet and gpuwhy job read any length from Prometheus itself", MaxBytes>>20)
	errNoGPU   = errors.New("it has no reading of a GPU under dcgm-exporter's names; query the series themselves, with no function around them")
)

// LooksLike reports whether the start of a file is dcgm-exporter's text, or Prometheus's answer about its series.
func LooksLike(head []byte) bool { return seriesLine.Match(head) || answerName.Match(head) }

// Capture is a saved scrape, several on end, or saved answers of Prometheus. It is a gpu.Stream.
type Capture struct {
	devices [][]gpu.Observation
	summary gpu.Summary
}

// Open reads a whole file. Scrapes with no timestamps are taken to be an interval apart, or DCGM's own if that is 0.
func Open(content io.Reader, interval time.Duration) (*Capture, error) {
	text, err := readAll(content)
	if err != nil {
		return nil, err
	}
	c, reader := new(Capture), NewReader(time.Second)
	var all model.Matrix
	if answerName.Match(text) {
		all, err = c.parseAnswers(text)
	} else {
		all, err = c.parseScrapes(text, interval)
	}
	if err != nil {
		return nil, err
	}
	reader.Add(all)
	if c.devices = reader.Take(); len(c.devices) == 0 {
		return nil, errNoGPU
	}
	return c, nil
}

func readAll(content io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(content, MaxBytes+1))
	if err == nil && len(text) > MaxBytes {
		err = errTooLong
	}
	return text, err
}

// Head is all of the capture.
func (c *Capture) Head() iter.Seq[[]gpu.Observation] { return c.Rounds() }

// Rounds implements gpu.Stream.
func (c *Capture) Rounds() iter.Seq[[]gpu.Observation] { return gpu.Rounds(c.devices) }

// End implements gpu.Stream.
func (c *Capture) End() (gpu.Summary, error) { return c.summary, nil }

func (c *Capture) parseScrapes(text []byte, interval time.Duration) (all model.Matrix, err error) {
	if all, err = parseText(text); err != nil {
		return nil, err
	}
	step, seen, scrapes := max(time.Second, interval), map[model.Fingerprint]int{}, 0
	if interval == 0 {
		step = Interval
	}
	for _, series := range all {
		if point := &series.Values[0]; point.Timestamp != 0 {
			c.summary.Dated = true
		} else {
			key := series.Metric.Fingerprint()
			point.Timestamp = model.Time(0).Add(time.Duration(seen[key]) * step)
			seen[key]++
			scrapes = max(scrapes, seen[key])
		}
	}
	if scrapes > 1 && interval == 0 {
		c.summary.Notes = append(c.summary.Notes, fmt.Sprintf("Its %d scrapes have no timestamps, and are taken to be %s apart; --interval corrects that.", scrapes, step))
	}
	return all, nil
}

// parseText gives a series for each line. It leaves out all but DCGM's own, so a title or a prompt does no harm.
// Its errors never quote the text: a proxy's error page may repeat a credential.
func parseText(text []byte) (all model.Matrix, err error) {
	var kept bytes.Buffer
	for line := range bytes.Lines(bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))) {
		if line = bytes.TrimSpace(line); bytes.HasPrefix(line, []byte(Prefix)) {
			kept.Write(line)
		}
		kept.WriteByte('\n')
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&kept)
	if syntax := (expfmt.ParseError{}); errors.As(err, &syntax) {
		return nil, fmt.Errorf("line %d is not a whole series; save the answer again, with: curl -o dcgm.prom http://HOST:9400/metrics", syntax.Line)
	}
	for _, family := range families {
		vector, _ := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family) // it fails only on a type, and these have none
		all = append(all, seriesOf(vector)...)
	}
	return all, err
}

func seriesOf(vector model.Vector) (all model.Matrix) {
	for _, s := range vector {
		all = append(all, &model.SampleStream{Metric: s.Metric, Values: []model.SamplePair{{Timestamp: s.Timestamp, Value: s.Value}}})
	}
	return all
}

// savedSeries is an item of a matrix or of a vector.
type savedSeries struct {
	Metric model.Metric
	Values []model.SamplePair
	Value  *model.SamplePair
}

type savedAnswer struct {
	Data      struct{ Result []savedSeries }
	Result    []savedSeries
	Warnings  []string
	IsPartial bool
	savedSeries
}

// parseAnswers takes answers on end, whole or as jq leaves them: their data, their result, or its items.
func (c *Capture) parseAnswers(text []byte) (all model.Matrix, err error) {
	start := max(0, bytes.IndexAny(text, "{["))
	if line := regexp.MustCompile(`(?m)^\s*[{[]`).FindIndex(text); line != nil { // past a title or the command
		start = line[0]
	}
	c.summary.Dated = true
	for decoder := json.NewDecoder(bytes.NewReader(text[start:])); decoder.More(); {
		var answer savedAnswer
		if bytes.HasPrefix(bytes.TrimSpace(text[start+int(decoder.InputOffset()):]), []byte("[")) {
			err = decoder.Decode(&answer.Result)
		} else {
			err = decoder.Decode(&answer)
		}
		if err != nil {
			return nil, fmt.Errorf("it is not a whole answer of Prometheus (%w); save it again", err)
		}
		if answer.IsPartial || len(answer.Warnings) > 0 {
			c.summary.Notes = []string{"The server marked its answer as partial, or gave warnings, so GPUs or stretches of time may be missing."}
		}
		for _, s := range slices.Concat(answer.Data.Result, answer.Result, []savedSeries{answer.savedSeries}) {
			if s.Value != nil {
				s.Values = append(s.Values, *s.Value)
			}
			all = append(all, &model.SampleStream{Metric: s.Metric, Values: s.Values})
		}
	}
	alignInstants(all)
	return all, nil
}

// alignInstants makes one instant of queries that were run one after another, each for a metric.
func alignInstants(all model.Matrix) {
	first, last := model.Latest, model.Earliest
	for _, series := range all {
		for _, point := range series.Values {
			first, last = min(first, point.Timestamp), max(last, point.Timestamp)
		}
	}
	if last.Sub(first) < Interval && !slices.ContainsFunc(all, func(s *model.SampleStream) bool { return len(s.Values) > 1 }) {
		for _, series := range all {
			for i := range series.Values {
				series.Values[i].Timestamp = first
			}
		}
	}
}
