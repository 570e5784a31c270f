package nsys

import (
	"io/fs"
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

var (
	nsysCommand = regexp.MustCompile(`nsys (profile|export|status|stats)((?: -[\w=,-]+(?: sqlite| run)?)+)`)
	// These are nsys profile's, also where a text names one alone.
	loneFlag  = regexp.MustCompile(`--(?:gpu-metrics-(?:devices|set|f\w+)|cuda-graph-trace)(?:=\w+)?`)
	flagValue = regexp.MustCompile(`(--?\w[\w-]*)(?:[= ](\w[\w,]*))?`)
)

func TestEveryCommandThatTheDocsOrMessagesSuggestIsInTheRealHelp(t *testing.T) {
	nsys, used := testtools.Program(t, "nsys"), map[string]string{}
	for _, root := range []string{"README.md", "docs", "cmd", "internal", "receiver", "deploy"} {
		require.NoError(t, filepath.WalkDir(filepath.Join("../../..", root), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := os.ReadFile(path)
			for _, match := range nsysCommand.FindAllStringSubmatch(string(text), -1) {
				used[match[1]] += match[2]
			}
			used["profile"] += " " + strings.Join(loneFlag.FindAllString(string(text), -1), " ")
			return err
		}))
	}
	require.Contains(t, used["profile"], "--trace=cuda,nvtx")
	require.Contains(t, used["export"], "--type sqlite")

	for command, flags := range used {
		help, err := exec.Command(nsys, command, "--help").Output()
		require.NoError(t, err)
		for _, match := range flagValue.FindAllStringSubmatch(flags, -1) {
			// A flag's entry runs to the next line that starts with one.
			entry := regexp.MustCompile(`(?ms)^\s*(?:-\w, )?` + match[1] + `(?:[=, ]|$).*?(?:^\t-|\z)`).Find(help)
			if !assert.NotEmpty(t, entry, "nsys %s %s", command, match[1]) || match[1] == "-o" {
				continue
			}
			for value := range strings.SplitSeq(match[2], ",") {
				assert.Regexp(t, `\b`+value+`\b`, string(entry), "nsys %s %s", command, match[0])
			}
		}
	}
}
