package e2e

import (
	"fmt"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap/confmaptest"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/golden"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver"
)

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

func manualPages(t *testing.T) []string {
	return filesLike(t, "README.md", "docs/*.md", "docs/development/*.md", "receiver/*/README.md")
}

func wholeManual(t *testing.T) (text string) {
	for _, page := range manualPages(t) {
		text += textOf(t, inRepo(t, page))
	}
	return text
}

// eachBlock runs a subtest on each of the manual's code blocks in one of the languages.
func eachBlock(t *testing.T, languages []string, test func(t *testing.T, language, code string)) {
	t.Parallel()
	blocks := 0
	for _, page := range manualPages(t) {
		text := textOf(t, inRepo(t, page))
		for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
			language, code := text[at[2]:at[3]], text[at[4]:at[5]]
			require.Contains(t, []string{"sh", "console", "python", "yaml", "promql", "go", ""}, language, "no test reads this block of %s", page)
			if slices.Contains(languages, language) {
				blocks++
				t.Run(fmt.Sprint(page, ":", 1+strings.Count(text[:at[0]], "\n")), func(t *testing.T) { test(t, language, code) })
			}
		}
	}
	assert.NotZero(t, blocks)
}

// outputOf runs a program that must succeed, apart from the developer's own settings.
func outputOf(t *testing.T, program string, args ...string) string {
	t.Helper()
	command := exec.Command(program, args...)
	command.Env = environment(t)
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

// anchorsOf names the headings as GitHub does.
func anchorsOf(markdown string) (anchors []string) {
	for _, heading := range captured(`(?m)^#+ (.+)$`, fenced.ReplaceAllString(markdown, "")) {
		kept := regexp.MustCompile(`[^\pL\pN_ -]`).ReplaceAllString(strings.ToLower(heading), "")
		anchors = append(anchors, strings.ReplaceAll(kept, " ", "-"))
	}
	return anchors
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range manualPages(t) {
		path := inRepo(t, page)
		for _, link := range captured(`\]\(([^):]+)\)`, fenced.ReplaceAllString(textOf(t, path), "")) {
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(path), file)
			if file == "" {
				target = path
			}
			if _, err := os.Stat(target); assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchorsOf(textOf(t, target)), anchor, "%s links to %s", page, link)
			}
		}
	}
	assert.Subset(t, captured(`\]\(([^)#]+)\)`, textOf(t, inRepo(t, "README.md"))), filesLike(t, "docs/*.md"), "the README lists every page")
}

func TestManualConfigsAreValid(t *testing.T) {
	eachBlock(t, []string{"yaml"}, func(t *testing.T, _, code string) {
		switch keys := captured(`(?m)^(\w+):`, code); {
		case slices.Contains(keys, "dist"): // a manifest for ocb, which the release's test builds
		case slices.Contains(keys, "scrape_configs"):
			config := testtools.WriteFile(t, "prometheus.yml", code)
			require.NoError(t, os.Symlink(inRepo(t, "deploy"), filepath.Join(filepath.Dir(config), "deploy")))
			assert.Contains(t, outputOf(t, testtools.Program(t, "promtool"), "check", "config", config), "rules found")
		default:
			outputOf(t, inRepo(t, "bin/otelcol-gpuwhy"), "validate", "--config", inRepo(t, "otelcol-config.yaml"), "--config", testtools.WriteFile(t, "config.yaml", code))
		}
	})
}

func TestManualQueriesParse(t *testing.T) {
	eachBlock(t, []string{"promql"}, func(t *testing.T, _, code string) {
		rules := fmt.Sprintf("groups: [{name: manual, rules: [{record: example, expr: %q}]}]", code)
		outputOf(t, testtools.Program(t, "promtool"), "check", "rules", testtools.WriteFile(t, "rules.yaml", rules))
	})
}

func TestManualShowsEverySettingWithItsDefault(t *testing.T) {
	t.Parallel()
	block := captured("(?s)## The receiver\n.*?```yaml\n(.*?)```", textOf(t, inRepo(t, "docs/configuration.md")))
	require.Len(t, block, 1)
	shown := testtools.WriteFile(t, "shown.yaml", block[0])
	effective := func(receiver string) string {
		const rest = "yaml:{exporters: {debug: {}}, service: {pipelines: {metrics: {receivers: [nvidia_gpu], exporters: [debug]}}}}"
		return outputOf(t, inRepo(t, "bin/otelcol-gpuwhy"), "print-config", "--config", receiver, "--config", rest)
	}
	defaults := effective("yaml:{receivers: {nvidia_gpu: {}}}")
	require.Contains(t, defaults, "sample_interval:")
	assert.Equal(t, defaults, effective(shown))

	settings, err := confmaptest.LoadConf(shown)
	require.NoError(t, err)
	var check func(path string, config reflect.Type)
	check = func(path string, config reflect.Type) {
		for field := range config.Fields() {
			// The squashed ones are the collector's own settings, and the switches of the metrics.
			if key, _, _ := strings.Cut(field.Tag.Get("mapstructure"), ","); key != "" {
				assert.True(t, settings.IsSet(path+key), "docs/configuration.md lacks %s", path+key)
				if field.Type.Kind() == reflect.Struct {
					check(path+key+"::", field.Type)
				}
			}
		}
	}
	check("receivers::nvidia_gpu::", reflect.TypeFor[nvidiagpureceiver.Config]())
}

func TestManualNamesEveryFlagAndVariable(t *testing.T) {
	t.Parallel()
	words := captured(`([\w-]+)`, wholeManual(t))
	for _, list := range []string{"commands", "environment", "verdicts"} {
		for subject, names := range golden.Read(t, goldenList(list)) {
			for _, name := range names {
				assert.True(t, len(name) == len("-h") || slices.Contains(words, name), "no page has %s of %s", name, subject)
			}
		}
	}
}

func TestManualNamesOnlySeriesThatExist(t *testing.T) {
	t.Parallel()
	metrics := golden.Read(t, goldenList("metrics"))
	known := slices.Concat(slices.Collect(maps.Keys(metrics)), golden.Read(t, goldenList("rules"))["record"])
	known = slices.Concat(append(slices.Collect(maps.Values(metrics)), known)...)
	// A name that ends in an underscore, or has a file's ending, is no series.
	for _, name := range captured(`[^\w:/.]((?:\w+:)?(?:gpuwhy|hw|nvsonar|DCGM_FI)_[\w:]*[^\W_])[^\w:.]`, wholeManual(t)) {
		assert.True(t, slices.Contains(known, name), "%s is in the manual, and is no series or label", name)
	}
}

func TestManualGoParses(t *testing.T) {
	eachBlock(t, []string{"go"}, func(t *testing.T, _, code string) {
		_, err := parser.ParseFile(token.NewFileSet(), "", "package manual\n"+code, 0)
		assert.NoError(t, err)
	})
}
