package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

func gpusOf(t *testing.T, rows string) []GPU {
	log, err := smilog.ReadAll(strings.NewReader("index,gpuwhy.mig_instance,uuid,utilization.gpu,utilization.memory\n"+strings.Repeat(rows, 40)), smilog.Options{})
	require.NoError(t, err)
	return OfRecording("log", "file", &log.Recording, assess.Recording(&log.Recording, diagnose.DefaultWindow))
}

func TestCompareNamesTheGPUsThatItCannotPair(t *testing.T) {
	comparisons, err := Compare(gpusOf(t, "0,,a,99,95\n1,,b,0,0\n"), gpusOf(t, "0,,a,99,95\n1,,c,0,0\n2,,d,99,95\n"))
	require.NoError(t, err)
	require.Len(t, comparisons, 1)
	assert.Contains(t, strings.Join(comparisons[0].After.Source.Notes, ""), ": GPU 1, idle; GPU 2, memory_bandwidth_bound.")
	sections := OfComparisons(comparisons).Sections
	assert.Regexp(t, `^Before: .*Not compared.*GPU 1, idle\.$`, sections[0].Heading+strings.Join(sections[0].Notes, ""))
	assert.Regexp(t, `^After: .*Not compared.*GPU 2`, sections[1].Heading+strings.Join(sections[1].Notes, ""))
}

func TestComparePairsEachMIGInstanceWithItsOwn(t *testing.T) {
	comparisons, err := Compare(gpusOf(t, "0,1_0,a,99,95\n0,2_0,b,0,0\n"), gpusOf(t, "0,1_0,c,99,95\n0,2_0,d,0,0\n"))
	require.NoError(t, err)
	require.Len(t, comparisons, 2)
	for _, c := range comparisons {
		assert.Equal(t, c.Before.Identity.Instance, c.After.Identity.Instance)
		assert.NotContains(t, strings.Join(c.After.Source.Notes, ""), "Not compared")
	}
}

func TestComparePairsEachHostWithItself(t *testing.T) {
	on := func(hosts ...string) []GPU {
		return each(hosts, func(host string) GPU {
			return New(Source{}, gpu.Track{Device: gpu.Device{Host: host}}, diagnose.Assessment{}, nil)
		})
	}
	comparisons, err := Compare(on("a", "b", "c"), on("b", "c"))
	require.NoError(t, err)
	require.Len(t, comparisons, 2)
	for _, c := range comparisons {
		assert.Equal(t, c.Before.Identity.Host, c.After.Identity.Host)
		assert.Contains(t, c.section(nil).Heading, "GPU 0 on "+c.After.Identity.Host)
	}
}
