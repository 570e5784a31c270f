package prometheus

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

func parseYAML(t *testing.T, text []byte) *confmap.Conf {
	t.Helper()
	retrieved, err := confmap.NewRetrievedFromYAML(text)
	require.NoError(t, err)
	conf, err := retrieved.AsConf()
	require.NoError(t, err)
	return conf
}

func TestTheManualWrapsEveryRuleFileForTheOperator(t *testing.T) {
	manual, err := os.ReadFile("../../docs/fleet.md")
	require.NoError(t, err)
	script := regexp.MustCompile("(?s)```sh\n(for name in .*?done) \\| kubectl apply").FindSubmatch(manual)
	require.NotNil(t, script)
	shell := exec.Command("sh", "-ec", string(script[1]))
	shell.Dir = "../.."
	output, err := shell.Output()
	require.NoError(t, err)

	paths, _ := ruleFiles(t)
	var want, got []any
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		want = append(want, parseYAML(t, text).ToStringMap())
	}
	for _, document := range bytes.Split(output, []byte("---\n"))[1:] {
		object := parseYAML(t, document)
		assert.Equal(t, "PrometheusRule", object.Get("kind"))
		assert.Regexp(t, "^gpuwhy-[a-z]+$", object.Get("metadata::name"))
		got = append(got, object.Get("spec"))
	}
	assert.ElementsMatch(t, want, got)
}
