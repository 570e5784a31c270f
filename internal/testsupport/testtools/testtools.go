// Package testtools finds the real tools and recordings that tests use. A test
// skips without them on a user's machine, and fails in CI.
package testtools

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/corpus"
)

// Missing skips the test, unless GPUWHY_CI says that nothing may be missing.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("GPUWHY_CI") != "" {
		tb.Fatalf("CI lacks %s", what)
	}
	tb.Skipf("needs %s", what)
}

// Network skips a test that downloads packages, except in CI.
func Network(tb testing.TB) {
	tb.Helper()
	if os.Getenv("GPUWHY_CI") == "" {
		tb.Skip("downloads packages; GPUWHY_CI=1 runs it")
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
		Missing(tb, "GPUWHY_CORPUS")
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
