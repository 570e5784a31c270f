package inference

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// Endpoint is a server's metrics URL, which may hold credentials and is never shown.
type Endpoint struct {
	// Name is the host and port, and the path unless it is the usual one.
	Name string
	url  string
}

// ParseEndpoints takes URLs, which may lack the scheme and the path. Empty ones are passed over.
func ParseEndpoints(urls []string) ([]Endpoint, error) {
	var endpoints []Endpoint
	places := map[string]int{}
	for i, text := range urls {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		if !strings.Contains(text, "://") {
			text = "http://" + text
		}
		u, err := url.Parse(text)
		// An @ past the host is a password's, whose / or ? made its start look like the host.
		if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") || strings.Contains(u.Path+u.Fragment, "@") ||
			(!strings.HasSuffix(u.Path, "/metrics") && strings.Contains(u.RawQuery, "@")) {
			return nil, fmt.Errorf("URL number %d is not like http://host:8002/metrics; "+
				"in a password, write , / ? # and @ as %%2C %%2F %%3F %%23 and %%40", i+1)
		}
		if u.Path == "" || u.Path == "/" {
			u.Path = "/metrics"
		}
		name := u.Host
		if u.Path != "/metrics" {
			name += u.EscapedPath()
		}
		if first, seen := places[name]; seen {
			return nil, fmt.Errorf("URLs number %d and %d have the same host and path, so their series could not be told apart", first, i+1)
		}
		places[name], endpoints = i+1, append(endpoints, Endpoint{name, u.String()})
	}
	return endpoints, nil
}

// Scrape fetches one capture, and stamps it with this machine's clock.
func (e Endpoint) Scrape(ctx context.Context, client *http.Client, maxBytes int64) (*Capture, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url, nil)
	if err != nil {
		return nil, e.explain(err)
	}
	request.Header.Set("Accept", "text/plain;version=0.0.4")
	response, err := client.Do(request)
	if err != nil {
		return nil, e.explain(err)
	}
	defer response.Body.Close()
	answered := time.Now()
	if code := response.StatusCode; code != http.StatusOK {
		remedy := "check that this is Triton's metrics port (8002 by default), and that it runs with --allow-metrics"
		if code == http.StatusUnauthorized || code == http.StatusForbidden {
			remedy = "check the credentials"
		}
		return nil, e.explain(fmt.Errorf("it answers %d %s; %s", code, http.StatusText(code), remedy))
	}
	capture, err := Parse(unicode.UTF8BOM.NewDecoder().Reader(response.Body), maxBytes)
	if err != nil {
		return nil, e.explain(err)
	}
	capture.Time = answered
	return capture, nil
}

// A restart gives several of these in turn, and is one failure.
var restartErrors = []error{syscall.ECONNREFUSED, syscall.ECONNRESET, io.EOF, io.ErrUnexpectedEOF}

// explain drops the URL, and the local port, which would make each try's error look new.
func (e Endpoint) explain(err error) error {
	slow, isNet := errors.AsType[net.Error](err)
	request, isRequest := errors.AsType[*url.Error](err)
	connection, isConnection := errors.AsType[*net.OpError](err)
	switch {
	case isNet && slow.Timeout():
		err = errors.New("it did not answer in time; check that it is up, or raise triton.timeout")
	case slices.ContainsFunc(restartErrors, func(cause error) bool { return errors.Is(err, cause) }):
		err = errors.New("it cannot be reached (connection refused or cut off); check that Triton is up, and the scheme and address")
	case isConnection:
		err = fmt.Errorf("it cannot be reached (%w); check that Triton is up, and the address", connection.Err)
	case isRequest:
		err = fmt.Errorf("the request failed (%w); check the scheme, the port and the TLS settings", request.Err)
	}
	return fmt.Errorf("%s: %w", e.Name, err)
}
