package nvml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// kernelRecordSize is the most that /dev/kmsg gives in one read.
	kernelRecordSize = 8192
	// maxBytesPerPoll leaves the rest of a flood for later polls.
	maxBytesPerPoll = 2 << 20
	// maxBytesAtStart is more than the kernel keeps. Of a longer file, the end is read.
	maxBytesAtStart = 32 << 20
)

// Bookmark is a place in the kernel log. A Source that is opened with an earlier one's goes on
// from there, so that no XID comes twice and none from in between is lost. The zero value is the boot.
type Bookmark struct {
	started  bool
	lastLine string // of those with an XID
	// waiting holds the XIDs, by bus id, that were in the log at Open and are not yet delivered.
	waiting map[string][]gpu.XID
}

// kernelLog reads the XIDs that NVML does not deliver. It reads without blocking
// in each poll, so it needs no goroutine.
type kernelLog struct {
	path    string
	fd      int // negative if off or unreadable
	buffer  []byte
	partial int // bytes of an unfinished line at the start of buffer
	err     atomic.Pointer[error]

	place *Bookmark
	// offTheBus holds, by bus id, whether the first of the two lines on one fall was unnumbered.
	offTheBus map[string]bool
}

func openKernelLog(path string, place *Bookmark) *kernelLog {
	k := &kernelLog{path: path, fd: -1, place: place, offTheBus: map[string]bool{}}
	if path == "" {
		return k
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		k.fail(err)
		return k
	}
	k.fd, k.buffer = fd, make([]byte, 2*kernelRecordSize)
	_, _ = unix.Seek(fd, -maxBytesAtStart, io.SeekEnd) // fails on all but a long file
	k.readPast()
	return k
}

// readPast finds the XIDs that came after the bookmark.
func (k *kernelLog) readPast() {
	now, marked, past := time.Now(), k.place.lastLine, map[string][]gpu.XID{}
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime) // every Linux has this clock
	k.scan(maxBytesAtStart, func(line []byte) {
		if logged, ok := k.parse(line); ok {
			logged.Time, logged.BeforeStart = now.Add(min(0, logged.sinceBoot-time.Duration(uptime.Nano()))), !k.place.started
			past[logged.busID] = keepLatest(past[logged.busID], logged.XID)
		}
		// A file can hold earlier boots, and each begins with the kernel's version.
		if marked != "" && string(line) == marked || bytes.Contains(line, []byte("Linux version ")) {
			clear(past)
		}
	})
	for busID, xids := range k.place.waiting {
		past[busID] = append(xids, past[busID]...)
	}
	k.place.started, k.place.waiting = k.place.started || k.fd >= 0, past
}

// takePast returns a GPU's XIDs from before Open, once.
func (k *kernelLog) takePast(busID string) []gpu.XID {
	xids := k.place.waiting[busID]
	delete(k.place.waiting, busID)
	slices.SortFunc(xids, byTime)
	return xids
}

// read returns the XIDs logged since the last call, by NVML's bus id.
func (k *kernelLog) read() map[string][]gpu.XID {
	xids := map[string][]gpu.XID{}
	k.scan(maxBytesPerPoll, func(line []byte) {
		if logged, ok := k.parse(line); ok {
			xids[logged.busID] = keepXID(xids[logged.busID], logged.XID)
		}
	})
	return xids
}

// parse passes over the second line on a fall off the bus: the driver writes one with the XID and one without.
func (k *kernelLog) parse(line []byte) (loggedXID, bool) {
	logged, ok := parseXIDLine(line)
	if !ok {
		return logged, false
	}
	k.place.lastLine = string(line)
	if logged.Code == xidOffTheBus {
		if unnumbered, fell := k.offTheBus[logged.busID]; fell && unnumbered != logged.unnumbered {
			delete(k.offTheBus, logged.busID)
			return logged, false
		}
		k.offTheBus[logged.busID] = logged.unnumbered
	}
	return logged, true
}

func (k *kernelLog) scan(budget int, take func(line []byte)) {
	for k.fd >= 0 && budget > 0 {
		n, err := unix.Read(k.fd, k.buffer[k.partial:])
		switch {
		case errors.Is(err, unix.EPIPE) || errors.Is(err, unix.EINTR): // EPIPE: unread records were overwritten
			budget -= kernelRecordSize
			continue
		case n == 0 || errors.Is(err, unix.EAGAIN):
			return
		case err != nil:
			k.fail(err)
			return
		}
		budget -= n
		text := k.buffer[:k.partial+n]
		end := bytes.LastIndexByte(text, '\n') + 1
		for line := range bytes.Lines(text[:end]) {
			take(line)
		}
		k.partial = copy(k.buffer, text[end:])
		if k.partial > kernelRecordSize {
			k.partial = 0
		}
	}
}

func (k *kernelLog) fail(cause error) {
	k.close()
	k.err.Store(new(fmt.Errorf("cannot read the kernel log %s (%w), so XIDs from before the start go unseen, and those that "+
		"NVML does not deliver, such as 79, 119 and 120: give this process the file and CAP_SYSLOG", k.path, cause)))
}

func (k *kernelLog) problem() error {
	if err := k.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (k *kernelLog) close() {
	if k.fd >= 0 {
		_ = unix.Close(k.fd) // only read from
		k.fd = -1
	}
}
