// Package promapi asks a server with Prometheus's HTTP API for raw samples.
package promapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/config"
	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/source/weburl"
)

// Options says how to reach a server.
type Options struct {
	// URL may have a path, and a user and a password.
	URL string
	// Headers holds lines such as "X-Scope-OrgID: a".
	Headers                 []string
	TokenFile, PasswordFile string
	TLS                     config.TLSConfig
	// Timeout is for each query.
	Timeout time.Duration
}

// Client may be used by several goroutines. No error or warning of it holds a credential.
type Client struct {
	// Name is the server's host and path.
	Name string

	exchange exchange
	api      v1.API
	timeout  time.Duration
	secrets  []string

	mutex    sync.Mutex
	warnings []string
}

// New checks the options, and sends nothing.
func New(o Options) (*Client, error) {
	u, ok := weburl.Parse(o.URL)
	if !ok {
		return nil, errors.New("the URL is not like http://host:9090; in a password, write / ? # and @ as %2F %3F %23 and %40")
	}
	c := &Client{timeout: o.Timeout}
	header, err := c.headerOf(o, u)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if transport.TLSClientConfig, err = config.NewTLSConfig(&o.TLS); err != nil {
		return nil, err
	}
	// A redirect leads to a login page, which must not get the headers.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	u.Path, u.User = pastedPage.ReplaceAllString(u.Path, ""), nil
	c.Name = u.Host + u.Path
	inner, err := api.NewClient(api.Config{Address: u.String(), Client: client})
	c.exchange = exchange{inner, header, c}
	c.api = v1.NewAPI(c.exchange)
	return c, err
}

// People paste the address of the page that they have open, or of the query API.
var pastedPage = regexp.MustCompile(`(/graph|/query|/api/v1(/query(_range)?)?)?/?$`)

func (c *Client) headerOf(o Options, u *url.URL) (http.Header, error) {
	header := http.Header{}
	for i, line := range o.Headers {
		name, value, whole := strings.Cut(line, ":")
		if !whole || strings.ContainsAny(name, " \t") || name == "" {
			return nil, fmt.Errorf("header number %d is not like 'Name: value'", i+1)
		}
		header.Add(name, strings.TrimSpace(value))
	}
	password, _ := u.User.Password()
	if o.PasswordFile != "" {
		text, err := os.ReadFile(o.PasswordFile)
		if err != nil || u.User == nil {
			return nil, cmp.Or(unreadable("password", err), errors.New("a password needs a user in the URL, as in https://user@host"))
		}
		password = strings.TrimSpace(string(text))
	}
	if u.User != nil {
		(&http.Request{Header: header}).SetBasicAuth(u.User.Username(), password)
	}
	if o.TokenFile != "" {
		text, err := os.ReadFile(o.TokenFile)
		if err != nil {
			return nil, unreadable("token", err)
		}
		header.Set("Authorization", "Bearer "+strings.TrimSpace(string(text)))
	}
	c.secrets = []string{cmp.Or(password, u.User.Username())}
	for _, values := range []map[string][]string{header, u.Query()} {
		for _, list := range values {
			for _, value := range list {
				c.secrets = append(c.secrets, value[strings.LastIndexByte(value, ' ')+1:])
			}
		}
	}
	return header, nil
}

// unreadable leaves out the path, which may be the secret itself.
func unreadable(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the %s's file cannot be read: %w", what, cmp.Or(errors.Unwrap(err), err))
}

// hide takes the credentials out of a server's words. A very short one is not told from those words.
func (c *Client) hide(text string) string {
	const shortest, mostShown = 4, 300
	for _, secret := range c.secrets {
		if len(secret) >= shortest {
			text = strings.NewReplacer(secret, "***", url.QueryEscape(secret), "***").Replace(text)
		}
	}
	return strings.ToValidUTF8(text[:min(len(text), mostShown)], "")
}

// exchange adds the headers, and sees what the client library does not pass on.
type exchange struct {
	api.Client
	header http.Header
	owner  *Client
}

var partialMark = regexp.MustCompile(`"isPartial"\s*:\s*true`)

func (e exchange) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	for name, values := range e.header {
		request.Header[name] = values
	}
	response, body, err := e.Client.Do(ctx, request)
	if err != nil {
		return response, body, err
	}
	if partialMark.Match(body[:min(len(body), 256)]) { // VictoriaMetrics'
		e.owner.warn([]string{"the answer is partial"})
	}
	retriedAsGet := request.Method == http.MethodPost && (response.StatusCode == http.StatusMethodNotAllowed || response.StatusCode == http.StatusNotImplemented)
	if isJSON := bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")); !retriedAsGet && (response.StatusCode != http.StatusOK || !isJSON) {
		return response, body, answerError(response.StatusCode, body)
	}
	return response, body, nil
}

func (c *Client) warn(warnings []string) {
	const most = 3
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, warning := range warnings {
		if warning = c.hide(warning); len(c.warnings) < most && !slices.Contains(c.warnings, warning) {
			c.warnings = append(c.warnings, warning)
		}
	}
}

// Warnings returns the first few that the server gave with its answers.
func (c *Client) Warnings() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.warnings)
}

// Instant evaluates an expression at one time.
func (c *Client) Instant(ctx context.Context, promQL string, at time.Time) (model.Vector, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	value, warnings, _, err := c.api.Query(ctx, promQL, at)
	c.warn(warnings)
	vector, _ := value.(model.Vector)
	return vector, c.explain(err)
}

// Values lists a label's values among the series that match, from the index alone.
func (c *Client) Values(ctx context.Context, label, selector string, from, to time.Time) (values []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	found, warnings, _, err := c.api.LabelValues(ctx, label, []string{selector}, from, to)
	c.warn(warnings)
	for _, value := range found {
		values = append(values, string(value))
	}
	return values, c.explain(err)
}
