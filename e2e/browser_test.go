package e2e

import (
	"bufio"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// browser drives a tab of Chromium over the DevTools pipe, whose expressions a page's policy does not block.
type browser struct {
	t        *testing.T
	to, from *os.File
	replies  *bufio.Reader
	session  string
	calls    int
	events   []message
}

type message struct {
	ID     int
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  any
}

type params = map[string]any

func newBrowser(t *testing.T) *browser {
	t.Helper()
	command := exec.Command(testtools.Program(t, "chromium"), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--remote-debugging-pipe")
	// Not TempDir, whose removal fails the test if a helper process is still writing.
	home, err := os.MkdirTemp("", "chromium")
	require.NoError(t, err)
	if command.Args = append(command.Args, "--user-data-dir="+home); os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox")
	}
	requests, to, err := os.Pipe()
	require.NoError(t, err)
	from, replies, err := os.Pipe()
	require.NoError(t, err)
	defer requests.Close()
	defer replies.Close()
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}
	command.ExtraFiles, command.SysProcAttr = []*os.File{requests, replies}, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_ = command.Wait() // it says that it was killed
		to.Close()
		from.Close()
		os.RemoveAll(home)
	})

	b := &browser{t: t, to: to, from: from, replies: bufio.NewReader(from)}
	var tab struct{ TargetID, SessionID string }
	require.NoError(t, json.Unmarshal(b.call("Target.createTarget", params{"url": "about:blank"}), &tab))
	require.NoError(t, json.Unmarshal(b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}), &tab))
	b.session = tab.SessionID
	for _, domain := range []string{"Log", "Network"} {
		b.call(domain+".enable", params{})
	}
	return b
}

func (b *browser) call(method string, arguments params) json.RawMessage {
	b.t.Helper()
	b.calls++
	request := params{"id": b.calls, "method": method, "params": arguments}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	text, err := json.Marshal(request)
	require.NoError(b.t, err)
	_, err = b.to.Write(append(text, 0))
	require.NoError(b.t, err)
	require.NoError(b.t, b.from.SetReadDeadline(time.Now().Add(patience)))
	for {
		text, err := b.replies.ReadBytes(0)
		require.NoError(b.t, err, method)
		var m message
		require.NoError(b.t, json.Unmarshal(text[:len(text)-1], &m))
		if m.ID == b.calls {
			require.Nil(b.t, m.Error, method)
			return m.Result
		}
		b.events = append(b.events, m)
	}
}

// open shows a file on a light screen, and keeps only the events that follow.
func (b *browser) open(path string) {
	b.t.Helper()
	b.resize(1100)
	b.emulate("screen", "light")
	b.events = nil
	b.call("Page.navigate", params{"url": (&url.URL{Scheme: "file", Path: path}).String()})
	evaluate[any](b, `new Promise(done => document.readyState == "complete" ? done() : addEventListener("load", () => done()))`)
}

func (b *browser) resize(width int) {
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false})
}

func (b *browser) emulate(media, scheme string) {
	b.call("Emulation.setEmulatedMedia", params{"media": media, "features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
}

func (b *browser) seen(method string) (all []string) {
	for _, event := range b.events {
		if event.Method == method {
			all = append(all, string(event.Params))
		}
	}
	return all
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value T }
		ExceptionDetails any
	}
	require.NoError(b.t, json.Unmarshal(b.call("Runtime.evaluate", params{"expression": expression, "returnByValue": true, "awaitPromise": true}), &reply))
	require.Nil(b.t, reply.ExceptionDetails, expression)
	return reply.Result.Value
}

// ofEach evaluates an expression in e for each element that the selector finds.
func ofEach[T any](b *browser, selector, expression string) []T {
	b.t.Helper()
	return evaluate[[]T](b, "[...document.querySelectorAll(`"+selector+"`)].map(e => "+expression+")")
}

func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return ofEach[string](b, selector, `e.innerText.replace(/\s+/g, " ").trim()`)
}
