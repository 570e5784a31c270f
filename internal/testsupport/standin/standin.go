// Package standin gives tests a simulated libnvidia-ml.so.1 that plays a
// scenario. docs/development/testing.md describes the scenario format.
package standin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const scenarioVariable = "GPUWHY_STANDIN_SCENARIO"

// Driver is one copy of the stand-in, with its scenario. A process can load only
// one in its life: give Env to a subprocess, or use Run.
type Driver struct {
	// Library is the path of libnvidia-ml.so.1, alone in its directory.
	Library string

	tb       testing.TB
	scenario string
}

func driverIn(tb testing.TB, dir string) *Driver {
	return &Driver{Library: filepath.Join(dir, "lib", "libnvidia-ml.so.1"), tb: tb, scenario: filepath.Join(dir, "scenario")}
}

// New builds a stand-in that plays the scenario and lacks the functions on its
// "omit" lines.
func New(tb testing.TB, scenario string) *Driver {
	tb.Helper()
	d := driverIn(tb, tb.TempDir())
	require.NoError(tb, os.Mkdir(filepath.Dir(d.Library), 0o755))
	require.NoError(tb, os.WriteFile(d.Library, libraryWithout(tb, omitted(scenario)), 0o644))
	d.Play(scenario)
	return d
}

func omitted(scenario string) []string {
	var functions []string
	for line := range strings.Lines(scenario) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 && words[0] == "omit" {
			functions = append(functions, words[1:]...)
		}
	}
	return functions
}

// Env returns the variables that make a process load this stand-in as its driver.
func (d *Driver) Env() []string {
	return []string{scenarioVariable + "=" + d.scenario, "LD_LIBRARY_PATH=" + filepath.Dir(d.Library)}
}

// Play replaces the scenario from the next driver call on. The scenario's clock
// runs on, and the functions that the library lacks stay as they are.
func (d *Driver) Play(scenario string) {
	d.tb.Helper()
	draft := d.scenario + ".new"
	require.NoError(d.tb, os.WriteFile(draft, []byte(scenario), 0o644))
	require.NoError(d.tb, os.Rename(draft, d.scenario))
}

// Calls counts, by C function, the calls made while the scenario had a "trace" line.
func (d *Driver) Calls() map[string]int {
	d.tb.Helper()
	trace, err := os.ReadFile(d.scenario + ".calls")
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(d.tb, err)
	}
	calls := map[string]int{}
	for function := range strings.FieldsSeq(string(trace)) {
		calls[function]++
	}
	return calls
}

// Scenario returns a bundled scenario: t4, a30, gb10, h100, a100-mig or geforce.
// Each has one GPU, and lines appended to it override its own.
func Scenario(tb testing.TB, name string) string {
	tb.Helper()
	dirs, err := locate()
	require.NoError(tb, err)
	scenario, err := os.ReadFile(filepath.Join(dirs.driver, "scenarios", name+".txt"))
	require.NoError(tb, err)
	return string(scenario)
}
