package job

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// StepsVariable names, to a job, the folder for its steps.
const StepsVariable = "GPUWHY_STEPS"

// Each process that counts steps maps a file of its own, so that a step costs no system call and none is lost
// when the process is killed. It names the file TIME-PID at its first step, and holds a lock on it for as long as it
// lives. The file is a ring of marks. python/gpuwhy/_steps.py is the other end.
const (
	ringMarks = 4096
	markBytes = 32
)

type mark struct {
	time            time.Duration // by the monotonic clock
	samples, tokens float64
	// number counts from 1, and is written last.
	number int64
}

// NewStepsFolder makes a folder in memory if it can, where a write never waits for a disk.
func NewStepsFolder() (string, error) {
	if folder, err := os.MkdirTemp("/dev/shm", "gpuwhy-steps-"); err == nil {
		return folder, nil
	}
	return os.MkdirTemp("", "gpuwhy-steps-")
}

// RemoveStepsFolder leaves alone a folder that holds anything else.
func RemoveStepsFolder(folder string) {
	entries, _ := os.ReadDir(folder) // it may be gone
	for _, entry := range entries {
		if stepFileName.MatchString(entry.Name()) {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
	_ = syscall.Rmdir(folder)
}

var stepFileName = regexp.MustCompile(`^(\d{20}|draft)-[0-9a-f]+$`)

// StepFiles reads the steps of one process at a time, so that the ranks of a job count once.
// When that one ends, it goes on to the first that began later, as after a restart.
type StepFiles struct {
	Folder string
	// Processes is the most that counted steps side by side.
	Processes int

	followed *os.File
	last     mark
	beside   int
}

// Read returns the steps since it was last called.
func (s *StepFiles) Read() []gpu.StepGroup {
	groups := s.readFollowed()
	entries, _ := os.ReadDir(s.Folder) // without the folder there are no steps
	for _, entry := range entries {
		path := filepath.Join(s.Folder, entry.Name())
		digits, _, _ := strings.Cut(entry.Name(), "-")
		began, err := strconv.ParseInt(digits, 10, 64)
		switch {
		case err != nil || !entry.Type().IsRegular():
			continue
		case time.Duration(began) <= s.last.time:
			s.beside++
		case s.followed != nil:
			continue
		default:
			if s.followed, err = os.Open(path); err != nil {
				continue
			}
			s.last.number, s.beside = 0, 0
			groups = append(groups, s.readFollowed()...)
		}
		s.Processes = max(s.Processes, 1+s.beside)
		_ = os.Remove(path) // it lasts for as long as it is open
	}
	return groups
}

func (s *StepFiles) readFollowed() (groups []gpu.StepGroup) {
	if s.followed == nil {
		return nil
	}
	ended := syscall.Flock(int(s.followed.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil
	for _, m := range marksAfter(s.followed, s.last.number) {
		// Steps that were overwritten before they were read are taken to be like this one.
		g := gpu.StepGroup{Count: int(m.number - s.last.number)}
		if s.last.number > 0 {
			g.Time, g.Samples, g.Tokens = m.time-s.last.time, float64(g.Count)*m.samples, float64(g.Count)*m.tokens
			g.Picked = g.Time / time.Duration(g.Count)
		}
		m.time = max(m.time, s.last.time) // threads may overtake one another
		groups, s.last = append(groups, g), m
	}
	if ended {
		s.followed.Close()
		s.followed = nil
	}
	return groups
}

// marksAfter reads the ring twice: a mark that was being written differs.
func marksAfter(file *os.File, number int64) (marks []mark) {
	var first, second [ringMarks * markBytes]byte
	size, _ := file.ReadAt(first[:], 0) // a short file has fewer marks
	_, _ = file.ReadAt(second[:], 0)
	for at := 0; at+markBytes <= size; at += markBytes {
		field := func(i int) uint64 { return binary.LittleEndian.Uint64(first[at+8*i:]) }
		if int64(field(3)) > number && bytes.Equal(first[at:at+markBytes], second[at:at+markBytes]) {
			marks = append(marks, mark{time.Duration(field(0)), amount(field(1)), amount(field(2)), int64(field(3))})
		}
	}
	slices.SortFunc(marks, func(a, b mark) int { return cmp.Compare(a.number, b.number) })
	return slices.CompactFunc(marks, func(a, b mark) bool { return a.number == b.number })
}

// amount takes what can be no count of samples or tokens for none.
func amount(bits uint64) float64 {
	if x := math.Float64frombits(bits); x > 0 && x < 1e12 {
		return x
	}
	return 0
}
