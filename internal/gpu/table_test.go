package gpu

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryReadingHasARowAndNoNameMeansTwoThings(t *testing.T) {
	owners := map[string]Reading{}
	for reading, spec := range Specs() {
		assert.Regexp(t, `^[a-z][a-z0-9_]+$`, spec.Name, "reading %d", reading)
		assert.Less(t, spec.Unit.Min, spec.Unit.Max, reading)
		for tool, names := range map[string]string{"ours": spec.Name, "query": spec.Query, "dmon": spec.Dmon, "dcgm": spec.DCGM + " " + spec.Dcgmi} {
			for name := range strings.FieldsSeq(names) {
				assert.NotContains(t, owners, tool+" "+name)
				owners[tool+" "+name] = reading
			}
		}
	}
	assert.Equal(t, Power, owners["dmon pwr"])
}

func TestANameEndsInItsUnit(t *testing.T) {
	suffixes := map[string]string{
		"%": "_pct", "B": "_bytes", "B/s": "_bytes_per_s", "W": "_w", "J": "_j", "°C": "_c", "MHz": "_mhz", "s": "_s", "/s": "_per_s",
	}
	for _, spec := range Specs() {
		assert.True(t, strings.HasSuffix(spec.Name, suffixes[spec.Unit.Symbol]), spec.Name)
	}
}

func TestPlausibleValues(t *testing.T) {
	assert.True(t, Busy.Spec().Unit.Plausible(100))
	assert.False(t, Busy.Spec().Unit.Plausible(101))
	assert.True(t, Fan.Spec().Unit.Plausible(101))
	assert.False(t, Power.Spec().Unit.Plausible(-1))
	assert.False(t, Power.Spec().Unit.Plausible(math.NaN()))
}
