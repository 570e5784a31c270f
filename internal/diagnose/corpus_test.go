package diagnose_test

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

type labelled struct {
	name      string
	recording *gpu.Recording
	gpu       string // empty for all
	right     []string
}

// labelledLogs reads the real logs that have a verdict.
func labelledLogs(t *testing.T) []labelled {
	t.Helper()
	corpus := testtools.Corpus(t)
	open := func(name string) *strings.Reader {
		text, err := os.ReadFile(filepath.Join(corpus, "smi", name))
		require.NoError(t, err)
		return strings.NewReader(string(text))
	}
	manifest := csv.NewReader(open("MANIFEST.tsv"))
	manifest.Comma, manifest.LazyQuotes = '\t', true
	rows, err := manifest.ReadAll()
	require.NoError(t, err)

	var logs []labelled
	for _, row := range rows[1:] {
		field := func(name string) string { return row[slices.Index(rows[0], name)] }
		if field("verdict") == "" {
			continue
		}
		options := smilog.Options{Columns: strings.FieldsFunc(field("columns"), func(r rune) bool { return r == ',' })}
		if limit := field("power_limit_w"); limit != "" {
			options.PowerLimit, err = strconv.ParseFloat(limit, 64)
			require.NoError(t, err)
		}
		log, err := smilog.ReadAll(open(field("file")), options)
		require.NoError(t, err)
		logs = append(logs, labelled{field("file"), &log.Recording, field("gpu"), strings.Split(field("verdict")+","+field("also_ok"), ",")})
	}
	require.NotEmpty(t, logs)
	return logs
}

func TestCorpusVerdictsAndStragglers(t *testing.T) {
	for _, log := range labelledLogs(t) {
		for i, a := range assessAll(log.recording) {
			index := log.recording.Tracks[i].Device.Index
			if log.gpu == "" || log.gpu == strconv.Itoa(index) {
				assert.Contains(t, log.right, string(a.Verdict), "%s, GPU %d", log.name, index)
			}
			assert.Equal(t, log.name == "h100-1.csv" && index == 0, len(a.Outliers) > 0, "%s, GPU %d", log.name, index)
			assert.NotContains(t, names(a.Patterns), diagnose.MemoryCreep, log.name)
		}
	}
}
