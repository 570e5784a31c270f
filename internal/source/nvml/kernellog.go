package nvml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	// kernelRecordSize is the most that /dev/kmsg gives in one read.
	kernelRecordSize = 8192
	// maxReadsPerPoll leaves the rest of a flood for later polls.
	maxReadsPerPoll = 1024
)

var xidLine = regexp.MustCompile(`NVRM: Xid \((?:PCI:)?([0-9a-fA-F:.]+)[^)]*\): (\d{1,6}),`)

type pciAddress struct{ domain, bus, device uint32 }

func (a pciAddress) busID() string { return fmt.Sprintf("%08X:%02X:%02X.0", a.domain, a.bus, a.device) }

// kernelLog reads the XIDs that NVML does not deliver. It reads without blocking
// in each poll, so it needs no goroutine.
type kernelLog struct {
	path    string
	fd      int // negative if off or unreadable
	buffer  []byte
	partial int // bytes of an unfinished line at the start of buffer
	err     atomic.Pointer[error]
}

func openKernelLog(path string) *kernelLog {
	k := &kernelLog{path: path, fd: -1}
	if path == "" {
		return k
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		k.fail(err)
		return k
	}
	k.fd, k.buffer = fd, make([]byte, 2*kernelRecordSize)
	if _, err := unix.Seek(fd, 0, io.SeekEnd); err != nil && !errors.Is(err, unix.ESPIPE) {
		k.fail(err)
	}
	k.read() // empties a pipe, and finds out now if reading fails
	return k
}

func (k *kernelLog) fail(cause error) {
	k.close()
	k.err.Store(new(fmt.Errorf("cannot read the kernel log %s (%w), so XIDs that NVML does not deliver, "+
		"such as 79, 119 and 120, go unseen: give this process the file and CAP_SYSLOG", k.path, cause)))
}

func (k *kernelLog) problem() error {
	if err := k.err.Load(); err != nil {
		return *err
	}
	return nil
}

// read returns the codes logged since the last call, by NVML's bus id.
func (k *kernelLog) read() map[string][]int {
	if k.fd < 0 {
		return nil
	}
	logged := map[string][]int{}
	for range maxReadsPerPoll {
		n, err := unix.Read(k.fd, k.buffer[k.partial:])
		switch {
		case errors.Is(err, unix.EPIPE) || errors.Is(err, unix.EINTR): // EPIPE: unread records were overwritten
			continue
		case n == 0 || errors.Is(err, unix.EAGAIN):
			return logged
		case err != nil:
			k.fail(err)
			return logged
		}
		text := k.buffer[:k.partial+n]
		end := bytes.LastIndexByte(text, '\n') + 1
		findXIDs(text[:end], logged)
		k.partial = copy(k.buffer, text[end:])
		if k.partial > kernelRecordSize {
			k.partial = 0
		}
	}
	return logged
}

func findXIDs(lines []byte, logged map[string][]int) {
	for _, match := range xidLine.FindAllSubmatch(lines, -1) {
		var address pciAddress
		_, addressErr := fmt.Sscanf(string(match[1]), "%x:%x:%x", &address.domain, &address.bus, &address.device)
		code, codeErr := strconv.Atoi(string(match[2]))
		if id := address.busID(); addressErr == nil && codeErr == nil && len(logged[id]) < maxXIDsPerPoll {
			logged[id] = append(logged[id], code)
		}
	}
}

func (k *kernelLog) close() {
	if k.fd >= 0 {
		_ = unix.Close(k.fd) // only read from
		k.fd = -1
	}
}
