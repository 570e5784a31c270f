package fleet

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"

	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
	"github.com/gpuwhy/gpuwhy/internal/source/promapi"
)

// Query says what to read.
type Query struct {
	Client *promapi.Client
	// Selector holds label matchers, with or without their braces.
	Selector string
	From, To time.Time
	// Progress, if set, is told the share that has been read.
	Progress func(share float64)
}

// server is a Query that knows which series there are.
type server struct {
	Query
	// dcgm holds the names of dcgm-exporter's metrics that are there.
	dcgm   []string
	hasOwn bool
}

func survey(ctx context.Context, q Query) (*server, error) {
	q.Selector = strings.Trim(strings.TrimSpace(q.Selector), "{},")
	names, err := q.Client.Values(ctx, model.MetricNameLabel, selectorOf("", `__name__=~"`+dcgm.Prefix+`.+|`+timeCounter+`"`, q.Selector), q.From, q.To)
	if err != nil {
		return nil, err
	}
	s := &server{Query: q, hasOwn: slices.Contains(names, timeCounter)}
	if s.dcgm = slices.DeleteFunc(names, func(name string) bool { return !dcgm.Reads(name) }); !s.hasOwn && s.everyGPU() == "" {
		return nil, s.errNoSeries()
	}
	return s, nil
}

func (s *server) errNoSeries() error {
	remedy := "see that it scrapes dcgm-exporter or gpuwhy, that it keeps so long a history, and that the tenant is right"
	if s.Selector != "" {
		remedy = "check --selector, in which an owner's namespace may be exported_namespace, or else " + remedy
	}
	return fmt.Errorf("%s has neither DCGM_FI_DEV_GPU_UTIL nor %s from %s to %s; %s",
		s.Client.Name, timeCounter, s.From.Format(time.DateTime), s.To.Format(time.DateTime), remedy)
}

func selectorOf(metric string, matchers ...string) string {
	return metric + "{" + strings.Join(slices.DeleteFunc(matchers, func(m string) bool { return m == "" }), ",") + "}"
}

func oneOf(label string, values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = regexp.QuoteMeta(value)
	}
	return label + "=~" + strconv.Quote(strings.Join(quoted, "|"))
}

// everyGPU matches a few of dcgm-exporter's series of each GPU. It is empty where there are none.
func (s *server) everyGPU() string {
	names := slices.DeleteFunc(slices.Clone(s.dcgm), func(name string) bool { return !dcgm.IsOnEveryGPU(name) })
	if len(names) == 0 {
		return ""
	}
	return oneOf(model.MetricNameLabel, names)
}

var ofTheCluster = regexp.MustCompile(`\b\w*cluster\w*\s*(=~|!~|!=|=)\s*"(\\.|[^"\\])*"`)

// clusterMatcher is the part of the selector that other exporters' series are likely to have too.
func (s *server) clusterMatcher() string {
	return strings.Join(ofTheCluster.FindAllString(s.Selector, -1), ",")
}

func lastOver(selector string, from, to time.Time) string {
	return fmt.Sprintf("last_over_time(%s[%ds])", selector, int64(to.Sub(from).Seconds())+1)
}

// latest gives the series that had a sample in a stretch of time.
func (s *server) latest(ctx context.Context, selector string, from, to time.Time) (model.Vector, error) {
	return s.Client.Instant(ctx, lastOver(selector, from, to), to)
}

// grouped is latest, with only some labels.
func (s *server) grouped(ctx context.Context, labels, selector string, from, to time.Time) (model.Vector, error) {
	return s.Client.Instant(ctx, "count by ("+labels+") ("+lastOver(selector, from, to)+")", to)
}

// samples asks two queries at a time, which keeps both ends busy and the server's load low. take is never called twice at once.
func (s *server) samples(ctx context.Context, selectors []string, from, to time.Time, take func(model.Matrix)) error {
	var mutex sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	for _, selector := range selectors {
		group.Go(func() error {
			return s.Client.Samples(ctx, selector, from, to, func(all model.Matrix) {
				mutex.Lock()
				defer mutex.Unlock()
				take(all)
			})
		})
	}
	return group.Wait()
}

const (
	// The GPUs are counted anew for each stretch of this length, so that one with none costs a single query.
	countedStretch = 6 * time.Hour
	// One step of the reading holds about this much time of all GPUs together, which bounds the memory.
	gpuTimeInAStep = 200 * time.Hour
)

// stepFor is 0 for a stretch with no GPU.
func (s *server) stepFor(ctx context.Context, cards *cardMatchers, from, to time.Time) time.Duration {
	gpus := 0
	count := func(labels, selector string) {
		found, err := s.Client.Instant(ctx, "count(count by ("+labels+") ("+lastOver(selector, from, to)+"))", to)
		if err != nil {
			gpus = int(gpuTimeInAStep / window)
		} else if len(found) > 0 {
			gpus += int(found[0].Value)
		}
	}
	if every := s.everyGPU(); every != "" {
		count("UUID, uuid, gpu, GPU_I_ID", selectorOf("", every, s.Selector, cards.dcgm))
	}
	if s.hasOwn {
		count("hw_id", selectorOf(timeCounter, `use="free"`, liveSources, s.Selector, cards.own))
	}
	if gpus == 0 {
		return 0
	}
	return max(window, (gpuTimeInAStep / time.Duration(gpus)).Truncate(window))
}

// cardMatchers narrows the reading to some cards. The zero value takes all.
type cardMatchers struct{ dcgm, own string }
