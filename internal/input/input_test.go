package input

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func logOf(rows int) string {
	var log strings.Builder
	log.WriteString("index, name, utilization.gpu [%], power.draw [W]\n")
	for i := range rows {
		fmt.Fprintf(&log, "0, Card, %d %%, %d W\n", i%100, 100+i%97)
	}
	return log.String()
}

// read returns what a file holds, in a form that can be compared.
func read(t *testing.T, content string, options Options) (string, error) {
	file, err := Open(t.Context(), testtools.WriteFile(t, "file", content), options)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if file.Capture != nil {
		return fmt.Sprint(file.Capture.Families), nil
	}
	var all strings.Builder
	for round := range file.Rounds() {
		fmt.Fprintln(&all, round[0].Device, round[0].Sample.Time.UnixNano(), round[0].Sample.Empty(), len(round))
	}
	_, err = file.End()
	return all.String(), err
}

func TestTextReadsTheSameHoweverItIsSaved(t *testing.T) {
	for _, text := range []string{logOf(50), "# TYPE nv_inference_count counter\nnv_inference_count{model=\"m\",version=\"1\"} 7\n"} {
		want, err := read(t, text, Options{})
		require.NoError(t, err)
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
		for name, saved := range map[string]string{
			"gzip": gzipped(t, text), "two gzip members": gzipped(t, text[:40]) + gzipped(t, text[40:]),
			"BOM": "\ufeff" + text, "UTF-16LE": little, "UTF-16BE": big, "gzipped UTF-16": gzipped(t, little),
		} {
			got, err := read(t, saved, Options{})
			require.NoError(t, err, name)
			assert.Equal(t, want, got, name)
		}
	}
}

func TestBytesThatAreNotUTF8AreReplaced(t *testing.T) {
	got, err := read(t, strings.ReplaceAll(logOf(5), "Card", "Card\xb0"), Options{})
	require.NoError(t, err)
	assert.Contains(t, got, "Card\ufffd")
}

func TestZerosAroundALogDoNotMakeItBinary(t *testing.T) {
	zeros := strings.Repeat("\x00", 4096)
	_, err := read(t, zeros+"\n"+logOf(5)+zeros, Options{})
	assert.NoError(t, err)
	_, err = read(t, strings.Replace(logOf(5), "\n", zeros, 1), Options{})
	assert.NoError(t, err)
}

func TestRefusals(t *testing.T) {
	short, long := gzipped(t, logOf(50)), gzipped(t, logOf(100_000))
	for cause, contents := range map[string][]string{
		"gzip data is cut off": {short[:3], short[:len(short)/2], long[:len(long)-100]},
		"gzip data is damaged": {short[:len(short)-8] + "12345678", short + "and then other output"},
		"binary data":          {"\x7fELF\x02\x01\x01\x00\x00\x00\x03", "PK\x03\x04\x14\x00\x08", gzipped(t, short), "i\x00n\x00d\x00\n\x00"},
	} {
		for _, content := range contents {
			_, err := read(t, content, Options{})
			assert.ErrorContains(t, err, cause)
		}
	}
}

func TestAGzippedExportIsReadFromABoundedCopy(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testtools.Corpus(t, "nsys"), "*.sqlite.gz"))
	require.NotEmpty(t, paths)
	packed, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)

	got, err := read(t, string(packed), Options{})
	require.NoError(t, err)
	assert.NotEmpty(t, got)
	files, _, err := ListProfiles(filepath.Dir(paths[0]))
	require.NoError(t, err)
	assert.Len(t, files, len(paths))
	report, err := ReadProfile(t.Context(), paths[0], nsys.Tool{}, nsys.Options{})
	require.NoError(t, err)
	assert.NotEmpty(t, report.Tracks)
	for _, content := range []string{string(packed), gzipped(t, "NVIDIA Tegra Profiler Report"+strings.Repeat("x", 5000))} {
		_, err = read(t, content, Options{Nsys: nsys.Tool{MaxBytes: 4096}})
		require.ErrorContains(t, err, "the most that is copied")
	}
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}
