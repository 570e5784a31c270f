package inference

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/gpuwhy/gpuwhy/internal/source/weburl"
)

// Endpoint is a server's metrics URL, which may hold credentials and is never shown.
type Endpoint struct {
	// Name is the host and port, and the path unless it is the usual one.
	Name string
	// Section is the key of the collector's config that has this server's settings. It is empty on the command line.
	Section string
	// Key, if set, is sent as a bearer token, unless the URL has credentials of its own.
	Key string

	url string
}

// ParseEndpoints takes URLs, which may lack the scheme and the path. Empty ones are passed over.
func ParseEndpoints(urls []string) ([]Endpoint, error) {
	var endpoints []Endpoint
	places := map[string]int{}
	for i, text := range urls {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		u, ok := weburl.ParseWithAnyQuery(text)
		if !ok || (!strings.HasSuffix(u.Path, "/metrics") && strings.Contains(u.RawQuery, "@")) {
			return nil, fmt.Errorf("URL number %d is not like http://host:8000/metrics; "+
				"in a password, write , / ? # and @ as %%2C %%2F %%3F %%23 and %%40", i+1)
		}
		// OpenAI's clients are given a base URL that ends in /v1, and the metrics are beside that.
		if base, isAPI := strings.CutSuffix(strings.TrimSuffix(u.Path, "/"), "/v1"); isAPI || base == "" {
			u.Path = base + "/metrics"
		}
		name := u.Host
		if u.Path != "/metrics" {
			name += u.EscapedPath()
		}
		if first, seen := places[name]; seen {
			return nil, fmt.Errorf("URLs number %d and %d have the same host and path, so their series could not be told apart", first, i+1)
		}
		places[name], endpoints = i+1, append(endpoints, Endpoint{Name: name, url: u.String()})
	}
	return endpoints, nil
}

// Address returns the server's host and port.
func (e Endpoint) Address() (host, port string) {
	u := e.parsed()
	return u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

func (e Endpoint) parsed() *url.URL {
	u, _ := url.Parse(e.url) // ParseEndpoints has seen to the error
	return u
}

// Scrape fetches one capture, and stamps it with this machine's clock.
func (e Endpoint) Scrape(ctx context.Context, client *http.Client, maxBytes int64) (*Capture, error) {
	response, err := e.get(ctx, client, e.url, "text/plain;version=0.0.4")
	if err != nil {
		return nil, e.explain(err)
	}
	defer response.Body.Close()
	answered, body := time.Now(), bufio.NewReader(unicode.UTF8BOM.NewDecoder().Reader(response.Body))
	head, _ := body.Peek(headBytes) // an error comes again when the rest is read
	if err := e.checkAnswer(response, head); err != nil {
		return nil, e.explain(err)
	}
	capture, err := Parse(body, maxBytes)
	if err != nil {
		return nil, e.explain(err)
	}
	capture.Time = answered
	return capture, nil
}

func (e Endpoint) get(ctx context.Context, client *http.Client, address, accept string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	if e.Key != "" && request.URL.User == nil {
		request.Header.Set("Authorization", "Bearer "+e.Key)
	}
	careful := *client
	careful.CheckRedirect = withholdCredentials
	return careful.Do(request)
}

const mostRedirects = 10

// withholdCredentials is stricter than net/http, which trusts subdomains, other
// ports and plain HTTP with the key, and any host with the query, in the Referer.
func withholdCredentials(next *http.Request, earlier []*http.Request) error {
	if len(earlier) >= mostRedirects {
		return errors.New("too many redirects")
	}
	next.Header.Del("Referer")
	if first := earlier[0].URL; next.URL.Host != first.Host || (next.URL.Scheme != first.Scheme && next.URL.Scheme != "https") {
		next.Header.Del("Authorization")
	}
	return nil
}
