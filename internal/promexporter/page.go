package promexporter

import (
	"bufio"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// page answers with the original's families, and then the store's.
type page struct {
	original http.Handler
	store    *store
}

func (p page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var families []family
	if r.URL.Path == "/metrics" {
		families = p.store.snapshot()
	}
	if len(families) == 0 {
		p.original.ServeHTTP(w, r)
		return
	}
	out := &pageWriter{ResponseWriter: w, body: w}
	if acceptsGzip(r) {
		packer := gzip.NewWriter(w)
		defer packer.Close() //nolint:errcheck // the client has gone
		out.body, out.packed = packer, true
	}
	r = r.Clone(r.Context())
	r.Header.Del("Accept-Encoding")
	p.original.ServeHTTP(out, r)
	write := writeText
	if format := expfmt.Format(w.Header().Get("Content-Type")); !strings.HasPrefix(string(format), "text/plain") {
		write = func(w io.Writer, f *family) error { return expfmt.NewEncoder(w, format).Encode(f.asProto()) }
	}
	for i := range families {
		if out.status > http.StatusOK || write(out, &families[i]) != nil {
			return
		}
	}
}

func acceptsGzip(r *http.Request) bool {
	for choice := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		name, weight, _ := strings.Cut(strings.ReplaceAll(choice, " ", ""), ";q=")
		if name == "gzip" && (weight == "" || strings.Trim(weight, "0.") != "") {
			return true
		}
	}
	return false
}

// pageWriter packs both parts of the page as one stream.
type pageWriter struct {
	http.ResponseWriter
	body   io.Writer
	packed bool
	status int // 0 until the header is written
}

func (w *pageWriter) WriteHeader(status int) {
	if w.packed {
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *pageWriter) Write(text []byte) (int, error) {
	if w.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	return w.body.Write(text)
}

var helpEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`)

// writeText gives what expfmt would, without a tree of messages for each scrape.
func writeText(w io.Writer, f *family) error {
	out := bufio.NewWriter(w)
	// The first error stays in out, and Flush returns it.
	_, _ = out.WriteString("# HELP " + f.name + " " + helpEscaper.Replace(f.help) + "\n# TYPE " + f.name + " " + strings.ToLower(f.kind.String()) + "\n")
	var line []byte
	for i := range f.series {
		s, separator := &f.series[i], byte('{')
		line = append(line[:0], f.name...)
		for _, l := range s.labels {
			line, separator = append(append(line, separator), l.text...), ','
		}
		if len(s.labels) > 0 {
			line = append(line, '}')
		}
		line = append(strconv.AppendFloat(append(line, ' '), s.value, 'g', -1, 64), '\n')
		_, _ = out.Write(line)
	}
	return out.Flush()
}

func (f *family) asProto() *dto.MetricFamily {
	message, pairs := &dto.MetricFamily{Name: &f.name, Help: &f.help, Type: &f.kind}, map[*label]*dto.LabelPair{}
	for i := range f.series {
		s := &f.series[i]
		metric := &dto.Metric{Label: make([]*dto.LabelPair, len(s.labels))}
		for j, l := range s.labels {
			if pairs[l] == nil {
				pairs[l] = &dto.LabelPair{Name: &l.name, Value: &l.value}
			}
			metric.Label[j] = pairs[l]
		}
		if f.kind == dto.MetricType_GAUGE {
			metric.Gauge = &dto.Gauge{Value: &s.value}
		} else {
			metric.Counter = &dto.Counter{Value: &s.value}
			if start := s.start.AsTime(); start.Unix() > 0 {
				metric.Counter.CreatedTimestamp = timestamppb.New(start)
			}
		}
		message.Metric = append(message.Metric, metric)
	}
	return message
}
