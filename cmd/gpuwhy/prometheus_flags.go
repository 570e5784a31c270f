package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/fleet"
	"github.com/gpuwhy/gpuwhy/internal/source/promapi"
)

// prometheusFlags says which server to ask, and about what.
type prometheusFlags struct {
	promapi.Options
	selector, since, until string
}

func (f *prometheusFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.URL, "prometheus", "", "the `URL` of Prometheus, Thanos, Mimir or VictoriaMetrics, with a user and a password if it needs them (default: GPUWHY_PROMETHEUS)")
	flags.StringVar(&f.since, "since", "7d", "the start: a `time` such as 2026-12-01, or one before the end such as 12h or 7d")
	flags.StringVar(&f.until, "until", "", "the end: a `time` such as 2026-12-08T09:00, or one before now such as 1d (default: now)")
	flags.StringVar(&f.selector, "selector", "", "label `matchers` that the GPUs' series must fit, such as cluster=\"a\"")
	flags.StringArrayVar(&f.Headers, "header", nil, "a `header` to send, such as 'X-Scope-OrgID: tenant'; may be repeated")
	flags.StringVar(&f.TokenFile, "token-file", "", "a `file` with a bearer token")
	flags.StringVar(&f.PasswordFile, "password-file", "", "a `file` with the password of the URL's user")
	flags.StringVar(&f.TLS.CAFile, "ca-file", "", "a `file` with the certificate of the server's authority")
	flags.StringVar(&f.TLS.CertFile, "cert-file", "", "a `file` with a client certificate")
	flags.StringVar(&f.TLS.KeyFile, "key-file", "", "a `file` with that certificate's key")
	flags.DurationVar(&f.Timeout, "timeout", 2*time.Minute, "how long one query may take")
}

// Years of steps would take for ever, and are more likely a slip.
const longestRange = 2 * 366 * 24 * time.Hour

func (f *prometheusFlags) query() (q fleet.Query, err error) {
	defer func() {
		if err != nil {
			err = usageError{err}
		}
	}()
	if f.URL = cmp.Or(f.URL, os.Getenv("GPUWHY_PROMETHEUS")); f.URL == "" {
		return q, errors.New("give the server as --prometheus URL, such as localhost:9090")
	}
	now := time.Now()
	if q.To, err = parseTime("--until", cmp.Or(f.until, "0s"), now); err != nil {
		return q, err
	}
	if q.From, err = parseTime("--since", f.since, q.To); err != nil {
		return q, err
	}
	if q.To.After(now) {
		q.To = now
	}
	switch length := q.To.Sub(q.From); {
	case length <= 0 || length > longestRange:
		return q, errors.New("--since must be before the end, and at most two years before it")
	case f.Timeout <= 0:
		return q, errors.New("--timeout must be more than 0")
	}
	q.Selector = f.selector
	q.Client, err = promapi.New(f.Options)
	return q, err
}

// parseTime takes a time with no zone to be local.
func parseTime(flag, text string, end time.Time) (time.Time, error) {
	if before, err := model.ParseDuration(text); err == nil {
		return end.Add(-time.Duration(before)), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			return at.Local(), nil
		}
	}
	return end, fmt.Errorf("%s must be like 12h, 7d, 2026-12-01 or 2026-12-01T09:00; it is %q", flag, text)
}

// priceFlag is by words of a model's name.
type priceFlag map[string]float64

func (p *priceFlag) Set(text string) error {
	at := strings.LastIndexByte(text, '=')
	amount, err := strconv.ParseFloat(strings.TrimSpace(text[at+1:]), 64)
	if err != nil || strings.Count(text, "=") > 1 || !(amount >= 0 && amount < 1e12) {
		return errors.New("give MODEL=AMOUNT, such as H100=2.50, with no currency sign, and one price for each --price")
	}
	if *p == nil {
		*p = priceFlag{}
	}
	(*p)[strings.TrimSpace(text[:max(0, at)])] = amount
	return nil
}

func (*priceFlag) String() string { return "" }
func (*priceFlag) Type() string   { return "price" }
