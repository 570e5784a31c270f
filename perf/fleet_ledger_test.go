package perf

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/dcgmtest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/promtest"
)

// BenchmarkFleet has gpuwhy fleet judge 200 synthetic GPUs from a real Prometheus, once, whatever -benchtime says.
func BenchmarkFleet(b *testing.B) {
	const week = 7 * 24 * time.Hour
	var gpus []dcgmtest.GPU
	for i := range 200 {
		node := i / 8
		load := []dcgmtest.Load{dcgmtest.Waiting(0.03).Profiled(0.97), dcgmtest.Waiting(0.6).Profiled(0.4), dcgmtest.Holding.Steady().Profiled(0)}[node%3]
		noisy := func(since time.Duration, chance float64) dcgmtest.Readings {
			r := load(since, chance)
			r["DEV_POWER_USAGE"] += float64(int(5000*chance)) / 1000
			r["PROF_DRAM_ACTIVE"] += float64(int(9000*chance)) / 1e6
			r["PROF_PCIE_RX_BYTES"] += float64(int(1e7 * chance))
			return r
		}
		gpus = append(gpus, dcgmtest.GPU{Host: fmt.Sprint("node", node), Index: i % 8, Labels: dcgmtest.Pod("ml", fmt.Sprint("job", node)), Load: noisy})
	}
	server, start := promtest.Start(b), time.Now().Add(-week-time.Hour).Truncate(time.Hour)
	promtest.Load(b, server, dcgmtest.Series(gpus...), start, week, 30*time.Second)
	fleetOf := func(server, since string) ([]byte, float64, float64) {
		return timed(b, "../bin/gpuwhy", "fleet", "--json", "--prometheus", server, "--since", since, "--until", start.Add(week).Format(time.RFC3339))
	}
	for _, days := range []int{7, 1} {
		since := fmt.Sprint(days, "d")
		// This first run also leaves Prometheus time to compact.
		queries := queriesOf(b, server, func(proxy string) { fleetOf(proxy, since) })
		output, seconds, peak := fleetOf(server, since)
		var f report.Fleet
		require.NoError(b, json.Unmarshal(output, &f))
		require.InEpsilon(b, 200*24*days, f.Lost+f.ByUse.Working, 0.01)
		fetched := fetchAndDiscard(b, server, queries)
		show(b, since, map[string]float64{"fleet-s": seconds, "fleet-peak-MiB": peak, "fetch-s": fetched, "fleet/fetch": seconds / fetched})
	}
}

// queriesOf lists a run's queries for raw samples.
func queriesOf(b *testing.B, server string, run func(proxy string)) (queries []string) {
	var mutex sync.Mutex
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(strings.NewReader(string(body))); strings.Contains(string(body), "query=DCGM_FI_") {
			mutex.Lock()
			queries = append(queries, string(body))
			mutex.Unlock()
		}
		forward.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	run(proxy.URL)
	require.NotEmpty(b, queries)
	return queries
}

// fetchAndDiscard asks two at a time and takes gzip, as gpuwhy does. It parses nothing.
func fetchAndDiscard(b *testing.B, server string, queries []string) (seconds float64) {
	var group errgroup.Group
	group.SetLimit(2)
	start := time.Now()
	for _, query := range queries {
		group.Go(func() error {
			response, err := http.Post("http://"+server+"/api/v1/query", "application/x-www-form-urlencoded", strings.NewReader(query))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			_, err = io.Copy(io.Discard, response.Body)
			return err
		})
	}
	require.NoError(b, group.Wait())
	return time.Since(start).Seconds()
}
