package standin

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const childVariable = "GPUWHY_STANDIN_TEST"

// Run runs test in a new process of the test binary, whose driver is a stand-in
// that plays the scenario. That process repeats what the test did before Run, so
// call it first, and once in each test or subtest.
func Run(t *testing.T, scenario string, test func(*Driver)) {
	t.Helper()
	if os.Getenv(childVariable) == t.Name() {
		test(driverIn(t, filepath.Dir(os.Getenv(scenarioVariable))))
		return
	}

	self, err := os.Executable()
	require.NoError(t, err)
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	child := exec.CommandContext(t.Context(), self, "-test.run="+only, "-test.v", "-test.timeout=2m")
	if coverage := flag.Lookup("test.gocoverdir"); coverage != nil && coverage.Value.String() != "" {
		child.Args = append(child.Args, "-test.gocoverdir="+coverage.Value.String())
	}
	// The race detector would wait a second at every exit.
	child.Env = append(os.Environ(), childVariable+"="+t.Name(), "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	child.Env = append(child.Env, New(t, scenario).Env()...)
	child.Env = append(child.Env, handDown(t)...)
	out, err := child.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name()+" ")
}

func handDown(t *testing.T) []string {
	dirs, err := locate()
	require.NoError(t, err)
	built := filepath.Join(t.TempDir(), "built")
	require.NoError(t, os.WriteFile(built, libraryWithout(t, nil), 0o600))
	return []string{builtVariable + "=" + built, driverVariable + "=" + dirs.driver}
}
