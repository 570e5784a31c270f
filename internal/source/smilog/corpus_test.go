package smilog

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func corpusFile(t *testing.T, folder, name string) string {
	content, err := os.ReadFile(filepath.Join(testtools.Corpus(t), folder, name))
	require.NoError(t, err)
	if unpacked, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
		content, err = io.ReadAll(unpacked)
		require.NoError(t, err)
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(content))
	require.NoError(t, err)
	return text
}

func manifest(t *testing.T, folder string) (entries []map[string]string) {
	reader := csv.NewReader(strings.NewReader(corpusFile(t, folder, "MANIFEST.tsv")))
	reader.Comma, reader.LazyQuotes = '\t', true
	rows, err := reader.ReadAll()
	require.NoError(t, err)
	require.Greater(t, len(rows), 1)
	for _, row := range rows[1:] {
		entry := map[string]string{}
		for i, name := range rows[0] {
			entry[name] = row[i]
		}
		entries = append(entries, entry)
	}
	return entries
}

func TestCorpus(t *testing.T) {
	incomplete := map[string]bool{"a100-1.log": true, "titanx-1.csv": true}
	for _, entry := range manifest(t, "smi") {
		t.Run(entry["file"], func(t *testing.T) {
			text := corpusFile(t, "smi", entry["file"])
			var options Options
			if entry["columns"] != "" {
				_, err := ReadAll(strings.NewReader(text), options)
				require.ErrorContains(t, err, "--columns")
				options.Columns = strings.Split(entry["columns"], ",")
			}
			log := read(t, text, options)
			assert.Equal(t, entry["gpus"], strconv.Itoa(len(log.Tracks)))
			assert.Equal(t, incomplete[entry["file"]], log.Skipped > 0)
			assert.Less(t, log.Skipped, log.Rows/100+1)
		})
	}
}

func TestRealLogsNeedNoColumns(t *testing.T) {
	for _, entry := range manifest(t, "telemetry") {
		if !strings.Contains(entry["format"], "csv") && !strings.Contains(entry["format"], "dmon") && entry["columns"] == "" {
			continue
		}
		t.Run(entry["file"], func(t *testing.T) {
			text := corpusFile(t, "telemetry", entry["file"])
			log := read(t, text, Options{})
			t.Log(log.Notes)
			require.Equal(t, entry["gpus"], strconv.Itoa(len(log.Tracks)))
			assert.Less(t, log.Skipped, log.Rows/100+1)
			if entry["columns"] == "" {
				return
			}
			named := read(t, text, Options{Columns: strings.Split(entry["columns"], ",")})
			require.Equal(t, named.Rows, log.Rows)
			for i, track := range named.Tracks {
				track.Device.Origin = log.Tracks[i].Device.Origin
				require.Equal(t, track.Device, log.Tracks[i].Device)
				for reading := range track.Samples[0].All() {
					require.Equal(t, values(track, reading), values(log.Tracks[i], reading), reading)
				}
				if named.Dated {
					require.Equal(t, steps(track), steps(log.Tracks[i]))
				}
			}
		})
	}
}
