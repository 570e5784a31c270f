package input

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/kinetotest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func traceOf(t *testing.T, steps int) string {
	loop := kinetotest.Training{Steps: steps, Loading: time.Millisecond, Kernels: 10}
	text, err := os.ReadFile(kinetotest.New(t, kinetotest.Process{}).Train(loop).Done())
	require.NoError(t, err)
	return string(text)
}

func TestATraceReadsTheSameHoweverItIsSaved(t *testing.T) {
	text := traceOf(t, 10)
	want, err := read(t, text, Options{})
	require.NoError(t, err)
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	late := strings.Replace(text, "{", `{"metadata": "`+strings.Repeat("x", 2*headBytes)+`",`, 1)
	for name, saved := range map[string]string{
		"gzip": gzipped(t, text), "BOM": "\ufeff" + text, "UTF-16": little, "late events": late, "gzipped late events": gzipped(t, late),
		"marks of other forms": strings.Replace(text, "{", `{"logged": "system/gpu.0.memory",`, 1),
	} {
		got, err := read(t, saved, Options{})
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)

		path := testtools.WriteFile(t, "file", saved)
		report, err := ReadProfile(t.Context(), path, nsys.Tool{}, nsys.Options{})
		require.NoError(t, err, name)
		assert.Len(t, report.Tracks, 1)
		_, err = OpenLog(t.Context(), path, smilog.Options{})
		assert.ErrorContains(t, err, "give it as SQLITE", name)
	}
}

func TestAGzippedTraceThatIsCutOffSaysWhere(t *testing.T) {
	for _, steps := range []int{3, 100} { // shorter than the head, and longer
		packed := gzipped(t, traceOf(t, steps))
		for tenths := 4; tenths < 9; tenths++ {
			_, err := read(t, packed[:len(packed)*tenths/10], Options{})
			require.ErrorContains(t, err, "it is cut off at line")
			assert.NotErrorAs(t, err, new(ForeignError))
		}
		_, err := read(t, packed[:len(packed)-8]+"12345678", Options{})
		assert.ErrorContains(t, err, "gzip data is damaged")
	}
}

func TestWhatIsNoTraceIsToldHowToRecordOne(t *testing.T) {
	for cause, text := range map[string]string{
		"it is JSON":      `{"lr": 0.1}`,
		"execution trace": `{"schema": "1.1.1-chakra.0.0.4", "nodes": [{"name": "unescaped "quotes""}]}`,
		"Python pickle":   "\x80\x04\x95\x10\x00\x00\x00\x00\x00\x00\x00}\x94\x8c\x08segments",
	} {
		_, err := read(t, text, Options{})
		require.ErrorContains(t, err, cause)
		assert.ErrorContains(t, err, "export_chrome_trace()")
		assert.ErrorAs(t, err, new(ForeignError))
	}
	_, err := read(t, `{"lr": 0.1}`+"\n"+logOf(5), Options{})
	assert.NoError(t, err)
	_, err = ReadProfile(t.Context(), testtools.WriteFile(t, "log", logOf(5)), nsys.Tool{}, nsys.Options{})
	assert.ErrorContains(t, err, "not an nsys report, its SQLite export or a PyTorch trace")
}

func TestTracesAreListedOnceTheyHaveTheirName(t *testing.T) {
	folder, text := t.TempDir(), traceOf(t, 1)
	for name, content := range map[string]string{
		"a.pt.trace.json": text, "b.json.gz": gzipped(t, text), "c": text, "d.json.tmp": text, "notes.txt": "notes", "log.csv.gz": gzipped(t, logOf(1)),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	for _, pattern := range []string{folder, folder + "/*"} {
		files, _, err := ListProfiles(pattern)
		require.NoError(t, err)
		var names []string
		for _, file := range files {
			names = append(names, file.Name())
		}
		assert.ElementsMatch(t, []string{"a.pt.trace.json", "b.json.gz", "c"}, names)
	}
}
