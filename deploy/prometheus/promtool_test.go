package prometheus

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// promtoolCase is one test of "promtool test rules".
type promtoolCase struct {
	Interval string   `json:"interval"`
	Series   []series `json:"input_series"`
	Checks   []check  `json:"promql_expr_test"`
}

type series struct {
	Series string `json:"series"`
	Values string `json:"values"`
}

type check struct {
	Expr string   `json:"expr"`
	At   string   `json:"eval_time"`
	Want []sample `json:"exp_samples"`
}

type sample struct {
	Labels string  `json:"labels"`
	Value  float64 `json:"value"`
}

// ruleFiles also reads them, which makes go test's cache depend on them.
func ruleFiles(t *testing.T) (paths []string, text string) {
	t.Helper()
	names, err := filepath.Glob("*.rules.yaml")
	require.NoError(t, err)
	for _, name := range names {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		path, err := filepath.Abs(name)
		require.NoError(t, err)
		paths, text = append(paths, path), text+string(content)
	}
	return paths, text
}

func promtool(t *testing.T, path string) {
	t.Helper()
	command := exec.Command(testtools.Program(t, "promtool"), "test", "rules", path)
	command.Env = append(os.Environ(), "GOGC=400") // or it spends much of its time on garbage
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func (c promtoolCase) run(t *testing.T) {
	t.Helper()
	paths, _ := ruleFiles(t)
	file, err := json.Marshal(map[string]any{
		"rule_files": paths, "tests": []promtoolCase{c},
		"group_eval_order": []string{"gpuwhy-workloads", "gpuwhy-minutes", "gpuwhy-hours", "gpuwhy-stragglers", "gpuwhy-ledger-minutes", "gpuwhy-ledger", "gpuwhy-alerts"},
	})
	require.NoError(t, err)
	promtool(t, testtools.WriteFile(t, "test.yaml", string(file)))
}

func TestTheWrittenCasesPass(t *testing.T) {
	t.Parallel()
	ruleFiles(t)
	require.FileExists(t, "cases.yaml")
	promtool(t, "cases.yaml")
}

func TestEachAlertLinksToItsSection(t *testing.T) {
	_, rules := ruleFiles(t)
	manual, err := os.ReadFile("../../docs/fleet.md")
	require.NoError(t, err)
	alerts := regexp.MustCompile(`(?s)- alert: (\w+).*?runbook_url: (\S+)`).FindAllStringSubmatch(rules, -1)
	require.Len(t, alerts, strings.Count(rules, "- alert:"))
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		assert.Equal(t, "docs/fleet.md#"+strings.ToLower(alert[1]), alert[2])
		assert.Contains(t, string(manual), "\n### "+alert[1]+"\n")
	}
}
