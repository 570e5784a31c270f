package job

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// rank is a process that counts a step each second.
type rank struct {
	*os.File
	second, number int64
}

func newRank(t *testing.T, folder string, second, pid int64) *rank {
	file, err := os.Create(filepath.Join(folder, fmt.Sprintf("%020d-%d", second*1e9, pid)))
	require.NoError(t, err)
	t.Cleanup(func() { file.Close() })
	require.NoError(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	return &rank{File: file, second: second}
}

func (r *rank) step(t *testing.T, count int, samples float64) {
	for range count {
		r.number++
		mark, _ := binary.Append(nil, binary.LittleEndian, []uint64{uint64(r.second * 1e9), math.Float64bits(samples), 0, uint64(r.number)})
		_, err := r.WriteAt(mark, r.number%ringMarks*markBytes)
		require.NoError(t, err)
		r.second++
	}
}

func total(groups []gpu.StepGroup) []any {
	var sum gpu.StepGroup
	for _, g := range groups {
		sum.Join(g)
	}
	return []any{sum.Count, sum.Time, sum.Samples}
}

func TestRanksCountOnceAndARestartGoesOn(t *testing.T) {
	files := StepFiles{Folder: t.TempDir()}
	first := newRank(t, files.Folder, 10, 1)
	first.step(t, 1, 8)
	late := newRank(t, files.Folder, 11, 2)
	late.step(t, 20, 8)
	assert.Equal(t, []any{1, time.Duration(0), 0.0}, total(files.Read()))
	first.step(t, 9, 8)
	first.Close()
	assert.Equal(t, []any{9, 9 * time.Second, 72.0}, total(files.Read()))
	assert.Empty(t, files.Read())

	newRank(t, files.Folder, 100, 3).step(t, 5, math.NaN())
	newRank(t, files.Folder, 100, 4).step(t, 5, 8)
	assert.Equal(t, []any{5, 4 * time.Second, 0.0}, total(files.Read()))
	assert.Equal(t, 2, files.Processes)
}

func TestStepsThatWereOverwrittenStillCount(t *testing.T) {
	files := StepFiles{Folder: t.TempDir()}
	r := newRank(t, files.Folder, 1, 1)
	r.step(t, 1, 2)
	files.Read()
	r.step(t, 3*ringMarks, 2)
	assert.Equal(t, []any{3 * ringMarks, 3 * ringMarks * time.Second, 6.0 * ringMarks}, total(files.Read()))
}
