// Package testtools finds the real tools and recordings that tests use. Without a tool, a test
// skips on a user's machine and fails in CI. Without the corpus, which CI cannot install, it skips.
package testtools

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/corpus"
)

// Skip also adds the test to the file that GPUWHY_SKIPPED names, since go test is silent about skips.
func Skip(tb testing.TB, reason string) {
	tb.Helper()
	if path := os.Getenv("GPUWHY_SKIPPED"); path != "" {
		list, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		require.NoError(tb, err)
		_, err = fmt.Fprintf(list, "%s: %s\n", reason, tb.Name())
		require.NoError(tb, errors.Join(err, list.Close()))
	}
	tb.Skip(reason)
}

// Missing skips the test, unless GPUWHY_CI says that nothing may be missing.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("GPUWHY_CI") != "" {
		tb.Fatalf("CI lacks %s", what)
	}
	Skip(tb, "needs "+what)
}

// Network skips a test that downloads packages, except in CI.
func Network(tb testing.TB) {
	tb.Helper()
	if os.Getenv("GPUWHY_CI") == "" {
		Skip(tb, "downloads packages; GPUWHY_CI=1 runs it")
	}
}

// Program returns the path of a program.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name)
	}
	return path
}

// Corpus returns a path in the corpus. For a gzipped file it is that of a plain copy.
func Corpus(tb testing.TB, elements ...string) string {
	tb.Helper()
	root := os.Getenv("GPUWHY_CORPUS")
	if root == "" {
		Skip(tb, "needs the corpus")
	}
	path, err := corpus.Unpacked(filepath.Join(root, filepath.Join(elements...)), tb.TempDir())
	require.NoError(tb, err)
	return path
}

// Table returns the rows of a TSV file in the corpus.
func Table(tb testing.TB, elements ...string) []map[string]string {
	tb.Helper()
	rows, err := corpus.ReadTable(Corpus(tb, elements...))
	require.NoError(tb, err)
	require.NotEmpty(tb, rows)
	return rows
}

// WriteFile makes a file in a folder of its own, and returns its path.
func WriteFile(tb testing.TB, name, content string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	require.NoError(tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}
