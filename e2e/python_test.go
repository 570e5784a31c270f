package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/version"
)

// succeed runs a program with the developer's own environment, which says where packages come from.
func succeed(tb testing.TB, dir string, variables []string, argv ...string) string {
	tb.Helper()
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env = dir, append(os.Environ(), variables...)
	output, err := command.CombinedOutput()
	require.NoError(tb, err, "%v:\n%s", argv, output)
	return strings.TrimSpace(string(output))
}

// newVirtualEnvironment returns its bin folder.
func newVirtualEnvironment(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	if exec.Command(testtools.Program(tb, "python3"), "-m", "venv", dir).Run() != nil {
		testtools.Missing(tb, "Python's venv module")
	}
	return filepath.Join(dir, "bin")
}

// commitWorkingTree returns a new repository with the files as they are now.
func commitWorkingTree(tb testing.TB) string {
	tb.Helper()
	testtools.Program(tb, "git")
	clone := tb.TempDir()
	succeed(tb, clone, nil, "git", "init", "-q", "-b", "main")
	git := []string{"git", "--git-dir", filepath.Join(clone, ".git"), "--work-tree", inRepo(tb, "."), "-c", "user.name=test", "-c", "user.email=test@localhost"}
	succeed(tb, inRepo(tb, "."), nil, append(git, "add", "--all")...)
	succeed(tb, inRepo(tb, "."), nil, append(git, "commit", "-q", "--no-gpg-sign", "-m", "Test")...)
	return clone
}

func twoGPUs(tb testing.TB) *standin.Driver {
	return standin.New(tb, standin.Scenario(tb, "h100")+"gpus 2\n")
}

func TestPythonPackage(t *testing.T) {
	t.Parallel()
	inRepo(t, "python/tests/test_gpuwhy.py")
	variables := append(twoGPUs(t).Env(), "PYTHONPATH="+inRepo(t, "python"), "GPUWHY_BINARY="+inRepo(t, "bin/gpuwhy"))
	succeed(t, t.TempDir(), variables, testtools.Program(t, "python3"), "-W", "error::ResourceWarning", "-m", "unittest", "discover", "-s", inRepo(t, "python/tests"))
}

func TestPythonInstalls(t *testing.T) {
	t.Parallel()
	testtools.Network(t)
	const script = "import gpuwhy; gpuwhy.start(); print(gpuwhy.__version__, gpuwhy.stop().gpu_summaries[1].gpu_name)"
	for name, source := range map[string]func(*testing.T) string{
		"from the wheel": func(t *testing.T) string {
			dir := t.TempDir()
			succeed(t, inRepo(t, "."), nil, "make", "wheel", "DIST="+dir)
			wheels, _ := filepath.Glob(filepath.Join(dir, "gpuwhy-"+version.Number+"-py3-none-linux_*.whl"))
			require.Len(t, wheels, 1)
			return wheels[0]
		},
		"from a git URL": func(t *testing.T) string { return "git+file://" + commitWorkingTree(t) },
	} {
		t.Run(name, func(t *testing.T) {
			bin, outside := newVirtualEnvironment(t), t.TempDir()
			succeed(t, outside, nil, bin+"/pip", "install", source(t))
			assert.Equal(t, version.Number+" NVIDIA H100 80GB HBM3", succeed(t, outside, twoGPUs(t).Env(), bin+"/python", "-c", script))
			assert.Equal(t, "gpuwhy "+version.Number, succeed(t, outside, nil, bin+"/gpuwhy", "--version"))
		})
	}
}
