package e2e

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"

	"github.com/gpuwhy/gpuwhy/extension/exitdeadline"
	"github.com/gpuwhy/gpuwhy/internal/bench"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/doctor"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/history"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/report/render"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/golden"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver"
)

func goldenList(name string) string { return "../testdata/names/" + name + ".txt" }

// TestGolden leaves the metrics to the receiver's test, which can make every one appear.
func TestGolden(t *testing.T) {
	t.Parallel()
	for list, names := range map[string]func(*testing.T) golden.Names{
		"commands": commandNames, "config": configKeys, "environment": variableNames, "json": jsonKeys,
		"columns": columnNames, "rules": ruleNames, "python": pythonNames, "verdicts": verdictNames,
	} {
		t.Run(list, func(t *testing.T) { golden.Check(t, goldenList(list), names(t)) })
	}
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// captured returns the first group of each match.
func captured(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

// filesLike returns the paths, from the repository's root, that match the patterns.
func filesLike(t *testing.T, patterns ...string) (files []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := fs.Glob(os.DirFS(".."), pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		files = append(files, found...)
	}
	return files
}

// commandNames asks the built program what a shell would complete.
func commandNames(t *testing.T) golden.Names {
	complete := func(words ...string) []string {
		return captured(`(?m)^(\S+)\t`, gpuwhy(t, nil, append([]string{"__complete"}, words...)...).stdout)
	}
	names := golden.Names{}
	names.Add("gpuwhy", complete("-")...)
	for _, command := range complete("") {
		names.Add("gpuwhy "+command, complete(command, "-")...)
	}
	return names
}

func ours(pkg string) bool {
	return strings.Contains(pkg, "gpuwhy") && !strings.HasSuffix(pkg, "/metadata")
}

// addFields adds the names that a type's fields have under a tag, by the path of their object.
// Of mdatagen's and other modules' types it takes the first level, as the rest is not ours to keep.
func addFields(names golden.Names, tag, path string, t reflect.Type) {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()) {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return
	}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get(tag), ",")
		switch {
		case name == "" && (field.Anonymous || options == "squash"):
			addFields(names, tag, path, field.Type)
		case field.IsExported() && name != "-":
			name = cmp.Or(name, field.Name)
			if names.Add(path, name); ours(t.PkgPath()) {
				addFields(names, tag, path+"."+name, field.Type)
			}
		}
	}
}

func configKeys(*testing.T) golden.Names {
	names := golden.Names{}
	for _, factory := range []component.Factory{nvidiagpureceiver.NewFactory(), exitdeadline.NewFactory()} {
		addFields(names, "mapstructure", factory.Type().String(), reflect.TypeOf(factory.CreateDefaultConfig()))
	}
	return names
}

func jsonKeys(t *testing.T) golden.Names {
	names := golden.Names{}
	for command, printed := range map[string]any{
		"report": report.GPU{}, "report --triton": report.Serving{}, "run": report.Job{}, "compare": report.Comparison{}, "compare of servers": report.ModelComparison{},
		"history": history.GPU{}, "benchmark": bench.Record{}, "doctor": doctor.Report{}, "fleet": report.Fleet{}, "job": report.FleetJob{},
	} {
		addFields(names, "json", "gpuwhy "+command+" $", reflect.TypeOf(printed))
	}
	for command, flags := range commandNames(t) {
		if slices.Contains(flags, "--json") {
			assert.Contains(t, names, command+" $", "name the type that it prints")
		}
	}
	return names
}

func variableNames(t *testing.T) golden.Names {
	names := golden.Names{}
	for _, config := range filesLike(t, "otelcol-config.yaml", "deploy/*.yaml") {
		names.Add(config, captured(`\$\{env:(\w+)`, textOf(t, inRepo(t, config)))...)
	}
	const ourFiles = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	for source := range strings.Lines(succeed(t, "..", nil, "go", "list", "-deps", "-f", ourFiles, "./cmd/gpuwhy")) {
		names.Add("gpuwhy", captured(`os\.(?:Getenv|LookupEnv)\("(\w+)"`, textOf(t, strings.TrimSpace(source)))...)
	}
	for _, source := range filesLike(t, "python/gpuwhy/*.py") {
		names.Add("python", captured(`os\.(?:environ\.get\(|environ\[|getenv\()"(\w+)"`, textOf(t, inRepo(t, source)))...)
	}
	return names
}

func columnNames(t *testing.T) golden.Names {
	header := func(write func(io.Writer) error) []string {
		var text strings.Builder
		require.NoError(t, write(&text))
		columns, err := csv.NewReader(strings.NewReader(text.String())).Read()
		require.NoError(t, err)
		return columns
	}
	names := golden.Names{}
	names.Add("gpuwhy record", header(func(w io.Writer) error { return smilog.NewWriter(w).WriteRound(make([]gpu.Observation, 1)) })...)
	for command, write := range map[string]func(io.Writer) error{
		"gpuwhy report --csv":          func(w io.Writer) error { return render.CSV(w, report.OfGPUs(nil)) },
		"gpuwhy report --csv --triton": func(w io.Writer) error { return render.CSV(w, new(report.Serving).Document()) },
		"gpuwhy fleet --csv":           func(w io.Writer) error { return render.CSV(w, new(report.Fleet).Document()) },
	} {
		for i, column := range header(write) { // scripts address these by position
			names.Add(command, fmt.Sprintf("%02d=%s", i+1, column))
		}
	}
	return names
}

func ruleNames(t *testing.T) golden.Names {
	names := golden.Names{}
	for _, file := range filesLike(t, "deploy/prometheus/*.rules.yaml") {
		for _, kind := range []string{"record", "alert"} {
			names.Add(kind, captured(`(?m)^[ -]+`+kind+`: (\S+)`, textOf(t, inRepo(t, file)))...)
		}
	}
	return names
}

// listPython prints each public name, with a class's members or a function's parameters.
const listPython = `
import gpuwhy, inspect
for module in gpuwhy, gpuwhy.session:
    for name in module.__all__:
        thing = getattr(module, name)
        parts = [*inspect.signature(thing).parameters] if callable(thing) else []
        parts += [member for member in dir(thing) if inspect.isclass(thing) and member[0] != "_"]
        print(f"{module.__name__}.{name}:", *parts)
`

func pythonNames(t *testing.T) golden.Names {
	for _, source := range filesLike(t, "python/gpuwhy/*.py") {
		inRepo(t, source)
	}
	list := succeed(t, inRepo(t, "python"), nil, testtools.Program(t, "python3"), "-B", "-c", listPython)
	return golden.Read(t, testtools.WriteFile(t, "python.txt", list))
}

func verdictNames(*testing.T) golden.Names {
	names := golden.Names{}
	for subject, verdicts := range map[string][]diagnose.Verdict{"gpu": diagnose.Verdicts, "model": diagnose.ModelVerdicts} {
		for _, verdict := range verdicts {
			names.Add(subject, string(verdict))
		}
	}
	return names
}
