package history

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	roleVariable = "GPUWHY_TEST_WRITER"
	writesEach   = 5
	batchSize    = 50
)

// TestMain makes the test binary a writer when asked to. It prints a line after each step.
func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		os.Exit(m.Run())
	}
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx, device, at := context.Background(), gpu.Device{UUID: fmt.Sprint("GPU-", os.Getpid())}, time.Now()
	fmt.Println("ready")
	_, _ = os.Stdin.Read(make([]byte, 1))
	for i := 0; role != "few" || i < writesEach; i++ {
		s, err := Open(ctx, os.Args[1])
		must(err)
		if role == "stuck" {
			must(s.write(ctx, func(tx *sql.Tx) error {
				// A small cache makes SQLite overwrite the file before the commit.
				_, err := tx.Exec("PRAGMA cache_size = 1; UPDATE entries SET temperature = 0, faults = hex(zeroblob(5000))")
				must(err)
				fmt.Println("writing")
				time.Sleep(time.Hour) // stuck, until the test kills it
				return nil
			}))
		}
		batch := make([]Entry, batchSize)
		for j := range batch {
			at = at.Add(-time.Second)
			batch[j] = entry(device, at, 60, 0)
		}
		must(s.Add(ctx, batch...))
		fmt.Println("stored")
		must(s.Close())
	}
}

type writer struct {
	*exec.Cmd
	gate  io.Closer
	lines *bufio.Scanner
}

// startWriter returns a process that waits for its gate to close.
func startWriter(t *testing.T, role, path string) writer {
	command := exec.CommandContext(t.Context(), os.Args[0], path)
	command.Env, command.Stderr = append(os.Environ(), roleVariable+"="+role), new(strings.Builder)
	gate, err := command.StdinPipe()
	require.NoError(t, err)
	out, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	w := writer{command, gate, bufio.NewScanner(out)}
	require.True(t, w.lines.Scan())
	return w
}

func TestProcessesMakeAndWriteOneFileAtOnce(t *testing.T) {
	for range 4 {
		path, writers := newPath(t), make([]writer, 6)
		for i := range writers {
			writers[i] = startWriter(t, "few", path)
		}
		for _, w := range writers {
			require.NoError(t, w.gate.Close())
		}
		for _, w := range writers {
			require.NoError(t, w.Wait(), "%s", w.Stderr)
		}
		gpus := all(t, opened(t, path))
		assert.Len(t, gpus, len(writers))
		for _, g := range gpus {
			assert.Equal(t, writesEach*batchSize, g.Entries)
		}
	}
}

func TestAKillAtAnyTimeLosesNothingStored(t *testing.T) {
	for round := range 20 {
		path := newPath(t)
		w, stored := startWriter(t, "endless", path), 0
		require.NoError(t, w.gate.Close())
		if round%2 == 1 { // the others die about when the file is made
			require.True(t, w.lines.Scan())
			stored++
		}
		time.Sleep(time.Duration(round) * 400 * time.Microsecond) // only to vary the moment
		require.NoError(t, w.Process.Kill())
		for w.lines.Scan() {
			stored++
		}
		require.ErrorContains(t, w.Wait(), "killed", "%s", w.Stderr)
		entries := 0
		for _, g := range all(t, opened(t, path)) {
			entries += g.Entries
		}
		assert.Contains(t, []int{stored * batchSize, (stored + 1) * batchSize}, entries)
	}
}

func TestAKillWithTheFileHalfOverwrittenLosesNothing(t *testing.T) {
	path := version1(t)
	want, before := all(t, opened(t, path)), folder(t, path)[path]
	w := startWriter(t, "stuck", path)
	require.NoError(t, w.gate.Close())
	require.True(t, w.lines.Scan())
	require.NoError(t, w.Process.Kill())
	require.ErrorContains(t, w.Wait(), "killed")
	require.False(t, before == folder(t, path)[path], "the write had not reached the file")
	assert.Equal(t, want, all(t, opened(t, path)))
}
