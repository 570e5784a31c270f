package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/gpuwhy/gpuwhy/internal/inert"
)

const progressStep = 300 * time.Millisecond

// showProgress keeps a line current on a terminal, until done is called. Quick work never shows one.
func showProgress(line func(elapsed time.Duration) string) (done func()) {
	terminal := int(os.Stderr.Fd())
	if !term.IsTerminal(terminal) {
		return func() {}
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for start, erase := time.Now(), ""; ; erase = "\r" + ansi.EraseLineRight {
			select {
			case <-stop:
				fmt.Fprint(os.Stderr, erase)
				return
			case <-time.After(progressStep):
				text := inert.Line(line(time.Since(start)))
				if width, _, _ := term.GetSize(terminal); width > 1 { // a wrapped line cannot be erased
					text = ansi.Truncate(text, width-1, "")
				}
				fmt.Fprint(os.Stderr, erase, text)
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}
}

func showWaiting(what string, total time.Duration) (done func()) {
	return showProgress(func(elapsed time.Duration) string {
		return fmt.Sprintf("%s: %s of %s", what, min(elapsed, total).Round(time.Second), total)
	})
}

// showReading shows the share of a log that is read, and for an nsys report or a pipe the time.
func showReading(path string, bytesRead *atomic.Int64) (done func()) {
	const sniffed = 64 << 10
	return showProgress(func(elapsed time.Duration) string {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 && bytesRead.Load() > sniffed {
			return fmt.Sprintf("Reading, %d%%: %s", min(100, 100*bytesRead.Load()/info.Size()), path)
		}
		return fmt.Sprintf("Reading, %s: %s", elapsed.Round(time.Second), path)
	})
}

// showShare sets a function through which work tells how far it is.
func showShare(what string, tell *func(share float64)) (done func()) {
	var percent atomic.Int64
	*tell = func(share float64) { percent.Store(int64(100 * share)) }
	return showProgress(func(elapsed time.Duration) string {
		return fmt.Sprintf("%s: %d%%, %s", what, percent.Load(), elapsed.Round(time.Second))
	})
}
