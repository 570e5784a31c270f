package e2e

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/dcgmtest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/promtest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// guarded is a real Prometheus with a day of one working GPU, behind a proxy that may answer in its place.
func guarded(t *testing.T, answers func(http.ResponseWriter, *http.Request, url.Values) bool) http.HandlerFunc {
	server := promtest.Start(t)
	promtest.Load(t, server, dcgmtest.Series(dcgmtest.GPU{Host: "a", Load: dcgmtest.Working.Steady()}), dayStart(), day, 30*time.Second)
	proxy := http.StripPrefix("/prometheus", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server}))
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		form, _ := url.ParseQuery(string(body))
		if r.Body = io.NopCloser(bytes.NewReader(body)); !answers(w, r, form) {
			proxy.ServeHTTP(w, r)
		}
	}
}

func TestAServerThatWantsTLSATokenAndATenant(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(guarded(t, func(w http.ResponseWriter, r *http.Request, _ url.Values) bool {
		switch _, password, _ := r.BasicAuth(); {
		case r.Header.Get("Authorization") != "Bearer s3cret-token" && password != "s3cret/word":
			http.Error(w, "not "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		case r.Header.Get("X-Scope-OrgID") != "ml|lab":
			http.Error(w, "no org id", http.StatusUnauthorized)
		case r.Method == http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		default:
			return false
		}
		return true
	}))
	t.Cleanup(server.Close)
	ca := "--ca-file=" + testtools.WriteFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	token, tenant := "--token-file="+testtools.WriteFile(t, "token", "s3cret-token\n"), "--header=X-Scope-OrgID: ml|lab"
	address := server.URL + "/prometheus"
	as := func(user string) string { return strings.Replace(address, "://", "://"+user+"@", 1) }
	for _, c := range []struct {
		want string
		args []string
	}{
		{"--ca-file", []string{address}},
		{"https://", []string{strings.Replace(address, "https", "http", 1)}},
		{"--token-file", []string{as("me:s3cret-wrong"), ca}},
		{"X-Scope-OrgID", []string{address, ca, token}},
		{"ends in /prometheus", []string{server.URL, ca, token, tenant}},
		{"check --selector", []string{address, ca, token, tenant, "--selector", "cluster=a"}},
		{"has neither", []string{address, ca, token, tenant, "--selector", `cluster="a"`}},
		{"%2F", []string{as("me:s3cret/word"), ca}},
		{"token's file cannot be read", []string{address, ca, "--token-file", "s3cret-token"}},
		{"'Name: value'", []string{address, ca, "--header", "Bearer s3cret-token"}},
		{"cannot be reached", []string{"me:s3cret@localhost:" + freePort(t) + "?token=s3cret"}},
		{"0 of 24.0 GPU hours", []string{address + "/graph", ca, token, tenant}},
		{"0 of 24.0 GPU hours", []string{as("me:s3cret%2Fword"), ca, tenant}},
		{"0 of 24.0 GPU hours", []string{as("me"), ca, tenant, "--password-file", testtools.WriteFile(t, "password", "s3cret/word\n")}},
	} {
		r := gpuwhy(t, nil, append([]string{"fleet", "--prometheus"}, c.args...)...)
		assert.Contains(t, r.stdout+r.stderr, c.want)
		assert.Equal(t, r.stdout == "", r.exit != 0, c.want)
		assert.NotContains(t, r.stdout+r.stderr, "s3cret")
	}
}

func TestWhatAServerLeavesOutIsUnseen(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]func(http.ResponseWriter, *http.Request){
		"failed": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprintf(`{"error": "no store for %s"}`, r.Header.Get("X-Key")), http.StatusInternalServerError)
		},
		"store is down": func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprintf(w, `{"status": "success", "warnings": ["a store is down for %s"], "data": {"resultType": "matrix", "result": []}}`, r.Header.Get("X-Key"))
		},
		"answer is partial": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"status": "success", "isPartial": true, "data": {"resultType": "matrix", "result": []}}`)
		},
	} {
		noon := dayStart().Add(12 * time.Hour)
		server := serveWith(t, guarded(t, func(w http.ResponseWriter, r *http.Request, form url.Values) bool {
			at, _ := strconv.ParseFloat(form.Get("time"), 64)
			lacks := int64(at) == noon.Unix() && strings.HasPrefix(form.Get("query"), "DCGM_FI_DEV_SM_CLOCK{")
			if lacks {
				answer(w, r)
			}
			return lacks
		}))
		f := jsonOf[report.Fleet](t, "fleet", "--prometheus", server+"/prometheus", "--header", "X-Key: s3cret", "--since", "24h", "--until", dayStart().Add(day).Format(time.RFC3339))
		assert.InDelta(t, 6, f.ByUse.Unseen, 0.1, name)
		assert.InDelta(t, 18, f.ByUse.Working, 0.1, name)
		assert.Contains(t, fmt.Sprint(f.Source.Notes), name)
		assert.NotContains(t, fmt.Sprint(f.Source.Notes), "s3cret")
	}
}
