package standin

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// builtVariable and driverVariable spare a process that Run starts the work that its parent has done.
const builtVariable, driverVariable = "GPUWHY_STANDIN_BUILT", "GPUWHY_STANDIN_SOURCES"

type directories struct{ driver, header string }

// packageDir is taken before a test can leave the module with Chdir.
var packageDir, _ = os.Getwd()

var locate = sync.OnceValues(func() (directories, error) {
	if driver := os.Getenv(driverVariable); driver != "" {
		return directories{driver: driver}, nil
	}
	var complaint bytes.Buffer
	list := exec.Command("go", "list", "-find", "-f", "{{.Dir}}",
		"github.com/gpuwhy/gpuwhy/internal/testsupport/standin", "github.com/NVIDIA/go-nvml/pkg/nvml")
	list.Dir, list.Stderr = packageDir, &complaint
	out, err := list.Output()
	if err != nil {
		return directories{}, fmt.Errorf("finding the stand-in's sources: %w\n%s", err, &complaint)
	}
	own, binding, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	return directories{driver: filepath.Join(own, "..", "..", "..", "testdata", "driver"), header: binding}, nil
})

var compile = sync.OnceValues(func() ([]byte, error) {
	if built := os.Getenv(builtVariable); built != "" {
		return os.ReadFile(built)
	}
	return compileWith("cc", "")
})

// compileWith takes nvml.h from the folder include, or else from go-nvml.
func compileWith(compiler, include string, more ...string) ([]byte, error) {
	dirs, err := locate()
	if err != nil {
		return nil, err
	}
	// Listing the directory here also tells go test's cache to watch its files.
	sources, err := filepath.Glob(filepath.Join(dirs.driver, "*.c"))
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "standin")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	built := filepath.Join(scratch, "libnvidia-ml.so.1")
	flags := []string{
		"-std=gnu11", "-O1", "-shared", "-fPIC", "-pthread", "-Wl,-soname,libnvidia-ml.so.1",
		"-Wall", "-Wextra", "-Wmissing-prototypes", "-Werror", "-isystem", cmp.Or(include, dirs.header), "-o", built,
	}
	if out, err := exec.Command(compiler, slices.Concat(flags, sources, more)...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling the stand-in: %w\n%s", err, out)
	}
	return os.ReadFile(built)
}

// Recompile replaces the library with a whole one from another C compiler, such as one for another architecture.
func (d *Driver) Recompile(compiler string) {
	d.tb.Helper()
	d.rebuild(compiler, "")
}

// RecompileAgainst replaces the library with a whole one compiled against the nvml.h in a folder.
func (d *Driver) RecompileAgainst(include string) {
	d.tb.Helper()
	d.rebuild("cc", include)
}

// Extend replaces the library with one that has more C files, for a client that is not gpuwhy.
func (d *Driver) Extend(sources ...string) {
	d.tb.Helper()
	d.rebuild("cc", "", sources...)
}

func (d *Driver) rebuild(compiler, include string, more ...string) {
	d.tb.Helper()
	library, err := compileWith(compiler, include, more...)
	require.NoError(d.tb, err)
	require.NoError(d.tb, os.WriteFile(d.Library, library, 0o644))
}

// libraryWithout renames functions in the symbol table, which hides them from
// the loader as an old driver would, and needs no second compilation.
func libraryWithout(tb testing.TB, functions []string) []byte {
	tb.Helper()
	library, err := compile()
	require.NoError(tb, err)
	for _, function := range functions {
		require.Contains(tb, Functions(tb), function, "the scenario omits a function that the stand-in does not have")
		library = bytes.Replace(library, []byte("\x00"+function+"\x00"), []byte("\x00_"+function[1:]+"\x00"), 1)
	}
	return library
}

// Functions lists the NVML functions that the stand-in has.
func Functions(tb testing.TB) []string {
	tb.Helper()
	library, err := compile()
	require.NoError(tb, err)
	file, err := elf.NewFile(bytes.NewReader(library))
	require.NoError(tb, err)
	symbols, err := file.DynamicSymbols()
	require.NoError(tb, err)
	var functions []string
	for _, symbol := range symbols {
		if strings.HasPrefix(symbol.Name, "nvml") {
			functions = append(functions, symbol.Name)
		}
	}
	return functions
}
