package promapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	jsoniter "github.com/json-iterator/go"
	"github.com/prometheus/common/model"
)

// Samples gives take the raw samples from one time until before another. A range query would repeat each for minutes,
// and so hide a gap. Where the server finds them too many, they come in several parts, in order of time.
func (c *Client) Samples(ctx context.Context, selector string, from, to time.Time, take func(model.Matrix)) error {
	matrix, err := c.samples(ctx, selector, from, to)
	if err = c.explain(err); err == nil {
		take(matrix)
	}
	if !errors.Is(err, errTooMuch) || to.Sub(from) < time.Minute {
		return err
	}
	middle := from.Add(to.Sub(from) / 2)
	if err := c.Samples(ctx, selector, from, middle, take); err != nil {
		return err
	}
	return c.Samples(ctx, selector, middle, to, take)
}

// samples passes by the library's typed API, which scans each answer five times and so took two thirds of a fleet's time.
func (c *Client) samples(ctx context.Context, selector string, from, to time.Time) (model.Matrix, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	// Prometheus 3 leaves out a range's first instant, and Prometheus 2 does not.
	form := url.Values{
		"query": {fmt.Sprintf("%s[%ds]", selector, int64(to.Sub(from).Seconds())+2)},
		"time":  {model.Time(to.UnixMilli()).String()},
	}
	request, err := http.NewRequest(http.MethodPost, c.exchange.URL("/api/v1/query", nil).String(), strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, body, err := c.exchange.Do(ctx, request)
	if err == nil && response.StatusCode != http.StatusOK { // it takes no POST
		request.Method, request.Body, request.ContentLength = http.MethodGet, nil, 0
		request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&"+form.Encode(), "&")
		_, body, err = c.exchange.Do(ctx, request)
	}
	if err != nil {
		return nil, err
	}
	return c.decode(body, model.Time(from.UnixMilli()), model.Time(to.UnixMilli()))
}

func (c *Client) decode(body []byte, first, end model.Time) (matrix model.Matrix, err error) {
	var status string
	partial := false
	in := jsoniter.ParseBytes(jsoniter.ConfigFastest, body)
	for key := in.ReadObject(); key != "" && in.Error == nil; key = in.ReadObject() {
		switch key {
		case "status":
			status = in.ReadString()
		case "warnings":
			var warnings []string
			in.ReadVal(&warnings)
			c.warn(warnings)
			partial = partial || len(warnings) > 0
		case "isPartial":
			partial = in.ReadBool() || partial
		case "data":
			for key := in.ReadObject(); key != "" && in.Error == nil; key = in.ReadObject() {
				if key != "result" {
					in.Skip()
					continue
				}
				for series := new(model.SampleStream); in.ReadArray() && in.Error == nil; {
					if series = decodeSeries(in, series, first, end); len(series.Values) > 0 {
						matrix = append(matrix, series)
					}
				}
			}
		default:
			in.Skip()
		}
	}
	if in.Error != nil || status != "success" {
		return nil, errors.New("it is not the JSON of a query's result")
	}
	if partial && len(matrix) == 0 {
		return nil, ErrPartial
	}
	return matrix, nil
}

// decodeSeries makes as much room as the series before it took.
func decodeSeries(in *jsoniter.Iterator, like *model.SampleStream, first, end model.Time) *model.SampleStream {
	series := &model.SampleStream{Values: make([]model.SamplePair, 0, len(like.Values))}
	for key := in.ReadObject(); key != "" && in.Error == nil; key = in.ReadObject() {
		switch key {
		case "metric":
			series.Metric = make(model.Metric, len(like.Metric))
			// model.Metric's own decoding starts encoding/json for each label.
			in.ReadMapCB(func(in *jsoniter.Iterator, name string) bool {
				series.Metric[model.LabelName(name)] = model.LabelValue(strings.ToValidUTF8(in.ReadString(), "\ufffd"))
				return true
			})
		case "values":
			var before []byte
			value, err := 0.0, strconv.ErrSyntax
			for in.ReadArray() && in.Error == nil {
				in.ReadArray() // each is a pair of a time and a text
				at := model.Time(1000*in.ReadFloat64() + 0.5)
				in.ReadArray()
				if text := in.ReadStringAsSlice(); !bytes.Equal(text, before) { // most series stand still for long
					value, err = strconv.ParseFloat(string(text), 64)
					before = text
				}
				if in.ReadArray(); err == nil && at >= first && at < end {
					series.Values = append(series.Values, model.SamplePair{Timestamp: at, Value: model.SampleValue(value)})
				}
			}
		default:
			in.Skip()
		}
	}
	return series
}
