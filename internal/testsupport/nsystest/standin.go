package nsystest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// StandIn is the real nsys behind a script that plays the GPU.
type StandIn struct {
	// Dir holds Path, which is named nsys.
	Dir, Path string
	tb        testing.TB
}

// NewStandIn returns an nsys whose exports get the GPU tables of the given one.
func NewStandIn(tb testing.TB, counters string) *StandIn {
	tb.Helper()
	s := &StandIn{Dir: tb.TempDir(), tb: tb}
	s.Path = filepath.Join(s.Dir, "nsys")
	module, err := exec.Command("go", "env", "GOMOD").Output()
	require.NoError(tb, err)
	for name, target := range map[string]string{
		"nsys": filepath.Join(filepath.Dir(string(module)), "testdata", "nsys", "standin.py"), "real": testtools.Program(tb, "nsys"), "counters.sqlite": counters,
	} {
		require.NoError(tb, os.Symlink(target, filepath.Join(s.Dir, name)))
	}
	return s
}

// Refuse makes profiles fail with the text, or work again if it is empty.
func (s *StandIn) Refuse(text string) {
	s.tb.Helper()
	if path := filepath.Join(s.Dir, "refusal"); text == "" {
		require.NoError(s.tb, os.Remove(path))
	} else {
		require.NoError(s.tb, os.WriteFile(path, []byte(text), 0o600))
	}
}

// Calls returns the arguments of each call of an nsys command so far.
func (s *StandIn) Calls(command string) (calls [][]string) {
	log, _ := os.ReadFile(filepath.Join(s.Dir, "calls")) // absent before the first
	for line := range strings.Lines(string(log)) {
		var args []string
		if json.Unmarshal([]byte(line), &args) == nil && args[0] == command {
			calls = append(calls, args)
		}
	}
	return calls
}

// Record profiles a command with the real nsys, and returns the path of its .nsys-rep.
func Record(tb testing.TB, command ...string) string {
	tb.Helper()
	base := filepath.Join(tb.TempDir(), "recorded")
	nsys := exec.Command(testtools.Program(tb, "nsys"), append([]string{"profile", "--sample=none", "--cpuctxsw=none", "--trace=nvtx", "-o", base}, command...)...)
	nsys.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + tb.TempDir()}
	output, err := nsys.CombinedOutput()
	require.NoError(tb, err, string(output))
	return base + ".nsys-rep"
}
