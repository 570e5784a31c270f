// Package golden holds the names that users depend on to the lists in testdata/names.
// A line of a list is "subject: name name ...".
package golden

import (
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var add = flag.Bool("add-names", false, "add new names to testdata/names; none is ever removed")

// Names groups names by their subject, such as flags by their command.
type Names map[string][]string

// Add takes a subject, with or without names.
func (n Names) Add(subject string, names ...string) {
	n[subject] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(n[subject], names))))
}

func (n Names) String() string {
	var text strings.Builder
	for _, subject := range slices.Sorted(maps.Keys(n)) {
		text.WriteString(strings.Join(slices.Concat([]string{subject + ":"}, n[subject]), " ") + "\n")
	}
	return text.String()
}

func (n Names) without(other Names) Names {
	rest := Names{}
	for subject, names := range n {
		theirs, known := other[subject]
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(theirs, name) })
		if !known || len(names) > 0 {
			rest.Add(subject, names...)
		}
	}
	return rest
}

// Read returns a list. One that does not exist yet is empty.
func Read(tb testing.TB, path string) Names {
	tb.Helper()
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(tb, err)
	}
	names := Names{}
	for line := range strings.Lines(string(text)) {
		subject, rest, found := strings.Cut(strings.TrimSpace(line)+" ", ": ")
		require.True(tb, found, "%s has a line with no subject: %q", path, line)
		names.Add(subject, strings.Fields(rest)...)
	}
	return names
}

// Check fails if the product lacks a name of the list, or has one that is not listed.
func Check(tb testing.TB, path string, product Names) {
	tb.Helper()
	listed, file := Read(tb, path), filepath.Base(path)
	if gone := listed.without(product); len(gone) > 0 {
		tb.Errorf("Users depend on these names of %s, and they are gone:\n%s", file, gone)
	}
	fresh := product.without(listed)
	switch {
	case len(fresh) == 0:
	case *add:
		for subject, names := range fresh {
			listed.Add(subject, names...)
		}
		assert.NoError(tb, os.WriteFile(path, []byte(listed.String()), 0o644))
	default:
		tb.Errorf("These names are not in %s. A name is for ever; if they are right, run make names:\n%s", file, fresh)
	}
}
