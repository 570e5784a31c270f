package e2e

import (
	"archive/zip"
	"crypto/sha256"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/version"
)

const standinName = "NVIDIA H100 80GB HBM3"

var machines = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

// released returns a path in the folder that a variable of make test-dist names.
func released(t *testing.T, variable, path string) string {
	t.Helper()
	if os.Getenv(variable) == "" {
		testtools.Missing(t, variable+"; run make test-dist")
	}
	return filepath.Join(os.Getenv(variable), path)
}

func releaseCompiler(t *testing.T, arch string) string {
	return released(t, "GPUWHY_TOOLCHAIN", "bin/"+machines[arch]+"-conda-linux-gnu-gcc")
}

func wheel(t *testing.T, arch string) string {
	return released(t, "GPUWHY_DIST", "gpuwhy-"+version.Number+"-py3-none-manylinux_2_28_"+machines[arch]+".whl")
}

// unpack returns the folder of an archive, outside the checkout.
func unpack(t *testing.T, arch string) string {
	t.Helper()
	dir, name := t.TempDir(), "gpuwhy-"+version.Number+"-linux-"+arch
	succeed(t, dir, nil, "tar", "-xzf", released(t, "GPUWHY_DIST", name+".tar.gz"))
	return filepath.Join(dir, name)
}

// servesTheDriver starts a collector by the given words, with the shipped config.
func servesTheDriver(t *testing.T, driver *standin.Driver, config string, argv ...string) {
	t.Helper()
	port := freePort(t)
	args := slices.Concat(argv[1:], []string{"--config=" + config, "--config=yaml:" + quick, "--config=yaml:" + stamped})
	c := &collector{start(t, append(driver.Env(), "PORT="+port), argv[0], args...), "localhost:" + port}
	s := c.await(1, "gpuwhy_bottleneck", "gpu=1", "verdict=compute_bound")
	assert.Equal(t, []float64{1}, s.values("gpuwhy_source_up", "source=nvml"))
	assert.Zero(t, c.stop())
}

// bothBinariesWork runs those of an archive by a loader's command line.
func bothBinariesWork(t *testing.T, tree string, driver *standin.Driver, loader ...string) {
	t.Helper()
	servesTheDriver(t, driver, tree+"/otelcol-config.yaml", slices.Concat(loader, []string{tree + "/bin/otelcol-gpuwhy"})...)
	variables := append(driver.Env(), "GPUWHY_HISTORY="+filepath.Join(t.TempDir(), "history.sqlite"))
	cli := func(args ...string) string {
		return succeed(t, tree, variables, slices.Concat(loader, []string{"bin/gpuwhy"}, args)...)
	}
	assert.Contains(t, cli("report", "--duration", "2s"), standinName)
	assert.Contains(t, cli("history"), standinName)
}

func TestReleaseArchivesRunOnGlibc228(t *testing.T) {
	t.Parallel()
	for arch, machine := range machines {
		t.Run(arch, func(t *testing.T) {
			t.Parallel()
			tree, driver := unpack(t, arch), twoGPUs(t)
			checked := succeed(t, tree, []string{"LC_ALL=C"}, "sha256sum", "--check", "SHA256SUMS")
			for _, name := range []string{"bin/gpuwhy", "bin/otelcol-gpuwhy", "otelcol-config.yaml", "LICENSE", "THIRD_PARTY_NOTICES", "deploy/helm/values.yaml"} {
				assert.Contains(t, checked, name+": OK")
			}

			driver.Recompile(releaseCompiler(t, arch))
			glibc := released(t, "GPUWHY_TOOLCHAIN", machine+"-conda-linux-gnu/sysroot/lib64")
			loader := []string{glibc + "/ld-2.28.so", "--library-path", filepath.Dir(driver.Library) + ":" + glibc}
			if arch == "arm64" {
				loader = slices.Insert(loader, 0, testtools.Program(t, "qemu-aarch64"))
			}
			bothBinariesWork(t, tree, driver, loader...)
		})
	}
}

func TestReleaseWheelsHoldTheirArchivesBinary(t *testing.T) {
	t.Parallel()
	checked := succeed(t, released(t, "GPUWHY_DIST", "."), []string{"LC_ALL=C"}, "sha256sum", "--check", "SHA256SUMS")
	assert.Equal(t, 2*len(machines), strings.Count(checked, ": OK"))
	for arch := range machines {
		files, err := zip.OpenReader(wheel(t, arch))
		require.NoError(t, err)
		inWheel, err := fs.ReadFile(files, "gpuwhy/bin/gpuwhy")
		require.NoError(t, err)
		require.NoError(t, files.Close())
		inArchive, err := os.ReadFile(unpack(t, arch) + "/bin/gpuwhy")
		require.NoError(t, err)
		assert.Equal(t, sha256.Sum256(inArchive), sha256.Sum256(inWheel), arch)
	}

	bin := newVirtualEnvironment(t)
	succeed(t, bin, nil, bin+"/pip", "install", "--no-index", wheel(t, "amd64"))
	const script = "import gpuwhy; gpuwhy.start(); print(gpuwhy.stop().gpu_summaries[1].gpu_name)"
	assert.Equal(t, standinName, succeed(t, t.TempDir(), twoGPUs(t).Env(), bin+"/python", "-c", script))
}

func TestReleaseRefusesABinaryThatWouldNotWorkOnRHEL8(t *testing.T) {
	t.Parallel()
	old := releaseCompiler(t, "amd64")
	source := testtools.WriteFile(t, "main.c", "int CALL(void); int main(void) { return CALL(); }")
	for complaint, compile := range map[string][]string{
		"":                        {old, "-DCALL=getpid"},
		"needs GLIBC_2.34":        {"cc", "-DCALL=getpid"},
		"-z now":                  {old, "-DCALL=getpid", "-Wl,-z,now"},
		"folder of the build":     {old, "-DCALL=getpid", "-Wl,-rpath,/opt"},
		"besides glibc: [libgcc_": {old, "-DCALL=getpid", "-Wl,--no-as-needed", "-lgcc_s"},
		"the driver's: gettid":    {old, "-DCALL=gettid", "-Wl,--export-dynamic,--unresolved-symbols=ignore-in-object-files"},
	} {
		dir := t.TempDir()
		succeed(t, dir, nil, append(compile, source)...)
		said, err := exec.Command(inRepo(t, "release/check-binary"), dir+"/a.out").CombinedOutput()
		assert.Equal(t, complaint == "", err == nil, "%v: %s", compile, said)
		assert.Contains(t, string(said), complaint)
	}
}

// The host's Debian takes the place of the base image, and the archive's binaries that of the image's.
func TestReleaseSlimFilesAreEnoughAndSmall(t *testing.T) {
	t.Parallel()
	tree, root, driver := unpack(t, "amd64"), t.TempDir(), twoGPUs(t)
	succeed(t, root, nil, inRepo(t, "release/slim-root"), "/", root)
	assert.Regexp(t, `(?m)^\d\d\ttotal$`, succeed(t, root, nil, "du", "-smc", "--apparent-size", root, tree), "under 100 MiB")

	glibc := root + "/lib/x86_64-linux-gnu"
	loader := []string{glibc + "/ld-linux-x86-64.so.2", "--library-path", filepath.Dir(driver.Library) + ":" + glibc}
	for _, file := range []string{tree + "/bin/gpuwhy", tree + "/bin/otelcol-gpuwhy", driver.Library} {
		needed := succeed(t, root, nil, slices.Concat(loader, []string{"--list", file})...)
		assert.Equal(t, strings.Count(needed, "=> "), strings.Count(needed, "=> "+glibc), needed)
	}
	bothBinariesWork(t, tree, driver, loader...)
}

func TestReleaseReceiverBuildsIntoTheManualsOwnCollector(t *testing.T) {
	t.Parallel()
	testtools.Network(t)
	manual, err := os.ReadFile(inRepo(t, "docs/install.md"))
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)## In your own collector.*?```yaml\n(.*?)```.*?```sh\n(.*?)```").FindStringSubmatch(string(manual))
	require.NotNil(t, blocks)
	clone, outside := commitWorkingTree(t), filepath.Dir(testtools.WriteFile(t, "manifest.yaml", blocks[1]))
	succeed(t, clone, nil, "git", "tag", "--no-sign", "v"+version.Number)

	// A module cache of its own, fed by the real one, which would keep this tag's content for ever.
	settings := strings.Split(succeed(t, outside, nil, "go", "env", "GOMODCACHE", "GOPROXY"), "\n")
	succeed(t, outside, []string{
		"GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw", "GOPROXY=file://" + settings[0] + "/cache/download," + settings[1],
		"GPUWHY_GIT=file://" + clone, "PATH=" + inRepo(t, ".build/tools") + ":" + os.Getenv("PATH"),
	}, "sh", "-ec", blocks[2])
	servesTheDriver(t, twoGPUs(t), inRepo(t, "otelcol-config.yaml"), outside+"/build/otelcol-mine")
}
