package inference

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// headBytes is enough of an answer to tell what sent it. It is never quoted: an error page may repeat a credential.
const headBytes = 256

// keyVariable is where the command line takes a server's key from.
const keyVariable = "GPUWHY_SERVER_KEY"

const giveMetricsURL = "give the URL of the server's metrics, which usually ends in /metrics"

// checkAnswer refuses what is plainly not metrics.
func (e Endpoint) checkAnswer(response *http.Response, head []byte) error {
	head = bytes.TrimSpace(head)
	switch code := response.StatusCode; {
	case code != http.StatusOK:
		return fmt.Errorf("it answers %d %s; %s", code, http.StatusText(code), e.remedyFor(response, head))
	case bytes.HasPrefix(head, []byte("<")):
		return errors.New("it answers a web page, not Prometheus text; " + giveMetricsURL + ", and check that no login stands before it")
	case bytes.HasPrefix(head, []byte("{")), bytes.HasPrefix(head, []byte("[")):
		return errors.New("it answers JSON, not Prometheus text; " + giveMetricsURL)
	}
	return nil
}

// remedyFor names an engine outright only where the answer shows it.
func (e Endpoint) remedyFor(response *http.Response, head []byte) string {
	code, software := response.StatusCode, response.Header.Get("Server")
	isLlama := software == "llama.cpp" || bytes.Contains(head, []byte("`--metrics`"))
	isPython := software == "uvicorn" || bytes.HasPrefix(head, []byte(`{"detail"`))
	switch {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return "check the credentials: " + e.howToGiveKey()
	case code == http.StatusNotImplemented && isLlama:
		return "its metrics are off, so start llama-server with --metrics"
	case code == http.StatusNotImplemented:
		return "turn its metrics on: if it is llama.cpp, with --metrics"
	case code == http.StatusServiceUnavailable:
		return "it may still be loading its model, so try again when it is ready"
	case code == http.StatusBadGateway || code == http.StatusGatewayTimeout:
		return "a proxy cannot reach the server, so check that the server is up, or give its own address"
	case code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		return "read the log of the server, or of the proxy before it"
	case isLlama || (isPython && !strings.HasSuffix(e.parsed().Path, "/metrics")):
		return giveMetricsURL
	case isPython:
		return "check the URL, and that metrics are on: if it is SGLang, start it with --enable-metrics"
	}
	return "check the URL, and that metrics are on: if it is SGLang, start it with --enable-metrics; " +
		"if it is Triton, use its metrics port (8002 by default), with --allow-metrics"
}

func (e Endpoint) howToGiveKey() string {
	switch {
	case e.Section != "":
		return "a key goes in " + e.Section + `.headers, as Authorization: "Bearer ${env:KEY}"`
	case e.parsed().User != nil:
		return "it refuses the user and password of the URL, and " + keyVariable + " is sent only without them"
	case e.Key != "":
		return "it refuses the key in " + keyVariable + ", or redirects to a host that is not sent it"
	}
	return "put the server's API key in " + keyVariable
}

// A restart gives several of these in turn, and is one failure.
var restartErrors = []error{syscall.ECONNREFUSED, syscall.ECONNRESET, io.EOF, io.ErrUnexpectedEOF}

// These errors of net/http repeat what the server sent, which may be the request.
var quotesTheAnswer = regexp.MustCompile(`malformed|transport connection broken|failed to parse Location`)

// explain drops the URL, and the local port, which would make each try's error look new.
func (e Endpoint) explain(err error) error {
	slow, isNet := errors.AsType[net.Error](err)
	request, isRequest := errors.AsType[*url.Error](err)
	connection, isConnection := errors.AsType[*net.OpError](err)
	switch {
	case isNet && slow.Timeout() && e.Section == "":
		err = errors.New("it did not answer in time; check that it is up, and that its host has a CPU to spare")
	case isNet && slow.Timeout():
		err = fmt.Errorf("it did not answer in time; check that it is up, or raise %s.timeout", e.Section)
	case slices.ContainsFunc(restartErrors, func(cause error) bool { return errors.Is(err, cause) }):
		err = errors.New("it cannot be reached (connection refused or cut off); check that it is up and has loaded its model, and the scheme and address")
	case isConnection:
		err = fmt.Errorf("it cannot be reached (%w); check that it is up, and the address", connection.Err)
	case quotesTheAnswer.MatchString(err.Error()):
		err = errors.New("its answer is not valid HTTP; check the scheme and the port")
	case isRequest:
		err = fmt.Errorf("the request failed (%w); check the scheme, the port and the TLS settings", request.Err)
	}
	return fmt.Errorf("%s: %w", e.Name, err)
}
