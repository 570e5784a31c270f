package promapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

var (
	errTooMuch = errors.New("the server finds the query too large; narrow it with --selector")
	// ErrBadQuery is a query that the server cannot parse.
	ErrBadQuery = errors.New(`the server cannot read the query; check --selector, which is like cluster="a",namespace=~"ml-.*"`)

	// ErrPartial is an answer with a warning and no series, which need not mean that there are none.
	ErrPartial = errors.New("the server gave a warning in the place of a metric; see that all its stores are up")
	// These are the words of Prometheus, Mimir, Thanos and VictoriaMetrics.
	tooMuchWords = regexp.MustCompile(`(?i)too many samples|exceed|err-mimir-max|cannot select more|violated|larger than max`)
)

// refusal is an answer other than data.
type refusal struct {
	status int
	words  string
}

func (r refusal) Error() string {
	return strings.TrimSpace(fmt.Sprint(r.status, " ", http.StatusText(r.status)))
}

func answerError(status int, body []byte) error {
	var answer struct{ Error string }
	if json.Unmarshal(body, &answer) != nil && strings.Contains(string(body), "no org id") {
		answer.Error = "no org id"
	}
	return refusal{status, answer.Error}
}

// explain names the remedy. Of an answer it quotes only the API's own message, never a page.
func (c *Client) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, ErrPartial) {
		return err
	}
	if request := new(url.Error); errors.As(err, &request) {
		err = request.Err // without the URL
	}
	var answer refusal
	switch words := c.hide(err.Error()); {
	case errors.As(err, &answer):
		return fmt.Errorf("%s: %w", c.Name, c.explainAnswer(answer))
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s gave no answer in %s; raise --timeout, or ask for less with --selector", c.Name, c.timeout)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("%s: %s; give its authority's certificate with --ca-file", c.Name, words)
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		return fmt.Errorf("%s does not speak TLS; write its URL with http://", c.Name)
	case strings.Contains(words, "tls: "):
		return fmt.Errorf("%s: %s; if it wants a client certificate, give --cert-file and --key-file", c.Name, words)
	case errors.As(err, new(net.Error)):
		return fmt.Errorf("%s cannot be reached (%s); check the address and that the server is up, or forward its port with kubectl port-forward", c.Name, words)
	default:
		return fmt.Errorf("%s gave no whole answer (%s); check that the URL is that of a Prometheus API", c.Name, words)
	}
}

func (c *Client) explainAnswer(r refusal) error {
	switch {
	case r.words == "no org id":
		return fmt.Errorf("%w: it wants a tenant; give --header 'X-Scope-OrgID: TENANT'", r)
	case r.status == http.StatusUnauthorized || r.status == http.StatusForbidden:
		return fmt.Errorf("%w: it refuses us; give --token-file, a user in the URL with --password-file, or the tenant's --header", r)
	case r.status/100 == 3:
		return fmt.Errorf("%w: it redirects, perhaps to a login page; give the API's own URL, with --token-file if it needs one", r)
	case r.status == http.StatusNotFound || r.status == http.StatusOK:
		return fmt.Errorf("%w: no Prometheus API is there; Mimir's URL ends in /prometheus, and a VictoriaMetrics cluster's in /select/0/prometheus", r)
	case tooMuchWords.MatchString(r.words) || r.status == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w (%s)", errTooMuch, c.hide(r.words))
	case r.status == http.StatusBadRequest && r.words != "":
		return fmt.Errorf("%w (%s)", ErrBadQuery, c.hide(r.words))
	case r.status == http.StatusBadRequest:
		return fmt.Errorf("%w; if the server speaks TLS, write its URL with https://", r)
	}
	return fmt.Errorf("%w (%s); look in the server's log, and try again", r, cmp.Or(c.hide(r.words), "no reason given"))
}
