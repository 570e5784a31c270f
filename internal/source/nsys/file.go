package nsys

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// Form is what the first bytes of a file say that it is.
type Form int

// The forms of a file.
const (
	Foreign Form = iota
	Export       // SQLite
	Native       // .nsys-rep or .qdrep
)

// HeadBytes is how much of a file FormOf needs.
const HeadBytes = 100

// FormOf tells a report by its content.
func FormOf(head []byte) Form {
	switch {
	case bytes.HasPrefix(head, []byte("SQLite format 3\x00")):
		return Export
	case bytes.HasPrefix(head, []byte("NVIDIA Tegra Profiler Report")):
		return Native
	}
	return Foreign
}

const (
	howToExport  = "export it again with: nsys export --type sqlite REPORT.nsys-rep"
	howToProfile = "record one with: nsys profile --trace=cuda,nvtx --gpu-metrics-devices=all --export=sqlite COMMAND"
)

// WholeExport returns what is known of an export on disk, unless it is cut off or being written.
func WholeExport(path string) (os.FileInfo, error) { return checkExport(path) }

// checkExport refuses a file that SQLite would read a part of without complaint.
func checkExport(path string) (os.FileInfo, error) {
	info, head, err := readHead(path)
	if err != nil {
		return nil, err
	}
	switch {
	case len(head) == 0:
		return nil, errors.New("the file is empty; " + howToExport)
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return nil, errors.New("it is compressed; unpack it with gunzip")
	case FormOf(head) != Export:
		return nil, errors.New("it is not an nsys report or its SQLite export; " + howToProfile)
	case len(head) < HeadBytes || info.Size() < statedSize(head):
		return nil, fmt.Errorf("it is cut off after %d bytes; copy it whole, or %s", info.Size(), howToExport)
	case info.Size() > statedSize(head):
		return nil, errors.New("it is longer than its header says, so it is still being written or its writer died; wait, or " + howToExport)
	}
	for _, suffix := range []string{"-journal", "-wal"} {
		if beside, err := os.Stat(path + suffix); err == nil && beside.Size() > 0 {
			return nil, fmt.Errorf("it is still being written, or its writer died (%s lies beside it); wait, or %s", beside.Name(), howToExport)
		}
	}
	return info, nil
}

func readHead(path string) (os.FileInfo, []byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; check the path and its permissions", errors.Unwrap(err))
	}
	if !info.Mode().IsRegular() {
		return nil, nil, errors.New("it is not a regular file, which a report has to be; name the file itself")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; check the path and its permissions", errors.Unwrap(err))
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, HeadBytes))
	return info, head, err
}

// statedSize is the header's page size times its page count.
func statedSize(head []byte) int64 {
	pageSize := int64(binary.BigEndian.Uint16(head[16:]))
	if pageSize == 1 {
		pageSize = 1 << 16
	}
	return pageSize * int64(binary.BigEndian.Uint32(head[28:]))
}

// Unchanged reports whether two looks at a path saw the same content.
func Unchanged(before, after os.FileInfo) bool {
	return os.SameFile(before, after) && before.Size() == after.Size() && before.ModTime().Equal(after.ModTime())
}
