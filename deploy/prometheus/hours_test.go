package prometheus

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

const (
	perMinute = "instance_owner_verdict:gpuwhy_bottleneck_time_seconds:increase1m"
	// Times are seconds. The pods run in the first half, and the rules settle in the second.
	lastSecond = 1500
	podLife    = 60
	// As the receiver has it: an owner's counter reads 0 at first, and outlives the owner.
	zeroFor, outlivesBy = 30, 120
	collectionInterval  = 5
	aMonth              = 30 * 86400
)

// counter gives its value at a second, and whether it exists.
type counter func(second int) (int, bool)

func podFrom(start int) counter {
	return func(second int) (int, bool) {
		age := second - start
		if age < zeroFor {
			return 0, age >= 0
		}
		return min(age, podLife), age < podLife+outlivesBy
	}
}

func steady(second int) (int, bool) { return aMonth + second, true }

// scraper samples counters as Prometheus does, at one value for each second.
type scraper struct {
	interval, phase int
	// Scrapes fail, or Prometheus is down, from the first second until the second.
	failing, down [2]int
}

func (s scraper) values(c counter) string {
	var values []string
	existed := false
	for second := range lastSecond {
		value, exists := c(second - second%collectionInterval)
		exists = exists && (second < s.failing[0] || second >= s.failing[1])
		switch {
		case second%s.interval != s.phase || (second >= s.down[0] && second < s.down[1]):
			values = append(values, "_")
			continue
		case exists:
			values = append(values, strconv.Itoa(value))
		case existed:
			values = append(values, "stale")
		default:
			values = append(values, "_")
		}
		existed = exists
	}
	return strings.Join(values, " ")
}

// time gives an owner's counters: one that grows, and one of those that stay at 0.
func (s scraper) time(labels string, c counter) []series {
	const name = `gpuwhy_bottleneck_time_seconds_total{source="nvml", verdict=%q, %s}`
	return []series{
		{fmt.Sprintf(name, "compute_bound", labels), s.values(c)},
		{fmt.Sprintf(name, "idle", labels), s.values(func(second int) (int, bool) { _, exists := c(second); return 0, exists })},
	}
}

// everyPhase gives each phase of the scrapes a node, with the series that are made for it.
func everyPhase(s scraper, of func(s scraper, node string) []series) (all []series) {
	for s.phase = range s.interval {
		all = append(all, of(s, fmt.Sprintf(`instance="node-%d", hw_id="GPU-%[1]d"`, s.phase))...)
	}
	return all
}

func holds(condition string, times int) check {
	return check{"count(" + condition + ")", "25m", []sample{{"{}", float64(times)}}}
}

func TestEachPodOf60SecondsGetsExactlyItsTime(t *testing.T) {
	t.Parallel()
	const pods = 12
	for _, interval := range []int{15, 30} {
		for name, failing := range map[string][2]int{"no scrape fails": {}, "scrapes fail for a minute": {400, 460}} {
			t.Run(fmt.Sprintf("%d s, %s", interval, name), func(t *testing.T) {
				t.Parallel()
				input := everyPhase(scraper{interval: interval, failing: failing}, func(s scraper, node string) []series {
					all := s.time(node, func(int) (int, bool) { return 0, true })
					// Each pod starts at another phase of the rules' minute.
					for pod := range pods {
						all = append(all, s.time(fmt.Sprintf(`%s, k8s_namespace_name="n%d", k8s_pod_name="p%d"`, node, s.phase, pod), podFrom(120+65*pod))...)
					}
					return all
				})
				// promtool runs every group each minute. The subquery takes what a ten-minute group would store.
				total := func(level string) string {
					return "sum_over_time(last_over_time(" + level + ":gpuwhy_bottleneck_time_seconds:increase10m[30s])[30m:10m])"
				}
				promtoolCase{"1s", input, []check{
					holds("sum_over_time("+perMinute+"[1h]) == 60", interval*pods),
					holds(total("workload_verdict")+" == 60", interval*pods),
					holds(fmt.Sprint(total("instance_verdict"), " == ", pods*podLife), interval),
					holds(fmt.Sprint(total("verdict"), " == ", interval*pods*podLife), 1),
				}}.run(t)
			})
		}
	}
}

func TestAnOutageCountsNoTimeTwiceAndLosesLittle(t *testing.T) {
	t.Parallel()
	const from, short, long = 400, 90, 480
	gone := func(second int) (int, bool) { return aMonth + second, second < from }
	restarted := func(second int) (int, bool) { return second - from - short, second >= from+short }
	for name, c := range map[string]struct {
		scraper
		// after, if set, follows gone under other labels of the target.
		counter, after counter
		// The most seconds that may be lost, and that one minute may hold.
		lost, peak int
	}{
		"nothing happens":       {counter: steady, peak: 60},
		"scrapes fail":          {scraper: scraper{failing: [2]int{from, from + short}}, counter: steady, peak: 60 + short},
		"scrapes fail for long": {scraper: scraper{failing: [2]int{from, from + long}}, counter: steady, lost: long + 30, peak: 60},
		"Prometheus restarts":   {scraper: scraper{down: [2]int{from, from + short}}, counter: steady, peak: 60 + short},
		// It grows for a fifth of the time, and so is still small enough to pass for new.
		"Prometheus is down for long, beside a young counter": {scraper: scraper{down: [2]int{from, from + long}},
			counter: func(second int) (int, bool) { return second / 5, true }, lost: 22*60 - (22*60-long-30)/5, peak: 12},
		"the collector restarts": {lost: short + 60, peak: 60, counter: func(second int) (int, bool) {
			if second < from {
				return gone(second)
			}
			return restarted(second)
		}},
		"the collector restarts in a new pod": {counter: gone, after: restarted, lost: short + 60, peak: 60},
		"the gateway restarts in a new pod": {counter: gone, lost: short + 30, peak: 60,
			after: func(second int) (int, bool) { return aMonth + second, second >= from+short }},
	} {
		for _, c.interval = range []int{15, 30} {
			c := c // with this interval
			t.Run(fmt.Sprintf("%d s, %s", c.interval, name), func(t *testing.T) {
				t.Parallel()
				input := everyPhase(c.scraper, func(s scraper, node string) []series {
					all := s.time(node+`, pod="old"`, c.counter)
					if c.after != nil {
						all = append(all, s.time(node+`, pod="new"`, c.after)...)
					}
					return all
				})
				// These 22 minutes leave out the start, when there is no baseline.
				total, truth := "sum_over_time("+perMinute+"[21m30s])", 22*60
				promtoolCase{"1s", input, []check{
					holds(fmt.Sprint(truth-c.lost, " <= ", total, " <= ", truth), c.interval),
					holds(fmt.Sprint("max_over_time(", perMinute, "[1h]) <= ", c.peak), c.interval),
				}}.run(t)
			})
		}
	}
}
