package dcgm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/source/weburl"
)

// ParseEndpoint takes a URL, which may lack the scheme and the path. Its error never repeats it, as it may hold a password.
func ParseEndpoint(text string) (*url.URL, error) {
	u, ok := weburl.Parse(text)
	if !ok {
		return nil, errors.New("the URL is not like http://host:9400/metrics")
	}
	if strings.Trim(u.Path, "/") == "" {
		u.Path = "/metrics"
	}
	return u, nil
}

// Scrape fetches an exporter's series, and stamps them with this machine's clock.
func Scrape(ctx context.Context, client *http.Client, endpoint *url.URL) (model.Matrix, error) {
	all, err := scrape(ctx, *client, endpoint)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", endpoint.Host, err)
	}
	now := model.Time(time.Now().UnixMilli())
	for _, series := range all {
		series.Values[0].Timestamp = now
	}
	return all, nil
}

func scrape(ctx context.Context, client http.Client, endpoint *url.URL) (model.Matrix, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint.String(), nil)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w; check that dcgm-exporter runs there, usually on port 9400", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if status := response.StatusCode; status != http.StatusOK {
		return nil, fmt.Errorf("it answers %d %s; give the URL of its metrics, and under dcgm the headers or auth that it wants", status, http.StatusText(status))
	}
	text, err := readAll(response.Body)
	if err != nil {
		return nil, err
	}
	all, err := parseText(text)
	if err == nil && len(all) == 0 {
		err = errors.New("it has none of dcgm-exporter's series; give that exporter's URL, and look in its log for DCGM's errors")
	}
	return all, err
}
