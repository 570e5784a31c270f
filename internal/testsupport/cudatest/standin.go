// Package cudatest gives tests a simulated libcuda.so.1. docs/development/testing.md describes its scenarios.
package cudatest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Compile builds the stand-in, with more flags for the C compiler if any are given.
func Compile(flags ...string) ([]byte, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the stand-in's sources: %w", err)
	}
	sources, err := filepath.Glob(filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), "testdata", "cuda", "*.c"))
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "cudatest")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	built := filepath.Join(scratch, "libcuda.so.1")
	flags = append(flags, "-std=gnu11", "-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-Wall", "-Wextra", "-Werror", "-o", built)
	if out, err := exec.Command("cc", append(append(flags, sources...), "-lm", "-ldl")...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling the stand-in: %w\n%s", err, out)
	}
	return os.ReadFile(built)
}

var compiled = sync.OnceValues(func() ([]byte, error) { return Compile() })

// Library returns the path of a stand-in that plays the scenario, and lacks the functions on its "omit" lines.
func Library(tb testing.TB, scenario string) string {
	tb.Helper()
	library, err := compiled()
	require.NoError(tb, err)
	for line := range strings.Lines(scenario) {
		if functions, omits := strings.CutPrefix(line, "omit "); omits {
			for function := range strings.FieldsSeq(functions) {
				name := []byte("\x00" + function + "\x00")
				require.True(tb, bytes.Contains(library, name), "the stand-in has no %s", function)
				library = bytes.Replace(library, name, []byte("\x00_"+function[1:]+"\x00"), 1)
			}
		}
	}
	path := filepath.Join(tb.TempDir(), "libcuda.so.1")
	require.NoError(tb, os.WriteFile(path, library, 0o600))
	require.NoError(tb, os.WriteFile(path+".scenario", []byte(scenario), 0o600))
	return path
}
