package golden

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

type complaints struct {
	testing.TB
	said string
}

func (c *complaints) Errorf(format string, args ...any) { c.said += fmt.Sprintf(format, args...) }

func TestANameMayNeitherGoNorComeUnlistedAndTheFlagOnlyAdds(t *testing.T) {
	const list = "a:b: x y\nbare:\n"
	path := testtools.WriteFile(t, "list.txt", list)
	check := func(product Names) string {
		c := &complaints{TB: t}
		Check(c, path, product)
		return c.said
	}
	assert.Empty(t, check(Names{"a:b": {"y", "x"}, "bare": nil}))
	assert.Regexp(t, `^Users .* gone:\na:b: y\nbare:\n$`, check(Names{"a:b": {"x"}}))
	assert.Regexp(t, `^These .*\nbare: z\nnew:\n$`, check(Names{"a:b": {"x", "y"}, "bare": {"z"}, "new": nil}))
	assert.Equal(t, list, Read(t, path).String())

	*add = true
	defer func() { *add = false }()
	assert.Regexp(t, `^Users .* gone:\na:b: y\nbare:\n$`, check(Names{"a:b": {"x", "z"}}))
	assert.Equal(t, "a:b: x y z\nbare:\n", Read(t, path).String())
}
