package smilog

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCorpus(t *testing.T) {
	corpus := testtools.Corpus(t)
	contents := func(name string) string {
		text, err := os.ReadFile(filepath.Join(corpus, "smi", name))
		require.NoError(t, err)
		return string(text)
	}
	manifest := csv.NewReader(strings.NewReader(contents("MANIFEST.tsv")))
	manifest.Comma, manifest.LazyQuotes = '\t', true
	rows, err := manifest.ReadAll()
	require.NoError(t, err)
	require.Greater(t, len(rows), 1)

	incomplete := map[string]bool{"a100-1.log": true, "titanx-1.csv": true}
	for _, row := range rows[1:] {
		field := func(name string) string { return row[slices.Index(rows[0], name)] }
		file, columns := field("file"), field("columns")
		if file == "rtx3090-1.csv" {
			columns = "timestamp,-,index,temperature.gpu,fan.speed,power.draw,power.limit,memory.used,memory.total,utilization.gpu"
		}
		text := contents(file)
		t.Run(file, func(t *testing.T) {
			var options Options
			if columns != "" {
				_, err := ReadAll(strings.NewReader(text), options)
				require.ErrorContains(t, err, "--columns")
				options.Columns = strings.Split(columns, ",")
			}
			log := read(t, text, options)
			assert.Equal(t, field("gpus"), strconv.Itoa(len(log.Tracks)))
			assert.Equal(t, incomplete[file], log.Skipped > 0)
			assert.Less(t, log.Skipped, log.Rows/100+1)
		})
	}
}
