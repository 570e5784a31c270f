package nsys

import (
	"context"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/trace"
)

func sound(t *testing.T) *nsystest.Export {
	t.Helper()
	return nsystest.New(t, 1).Counters(0, 0, 100*us, 1000, nsystest.Work("90", "70", "10")...).Kernels("gemm", 500, everyStep(0, 9*ms))
}

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func TestEachRefusalNamesItsCause(t *testing.T) {
	whole := string(contentOf(t, sound(t).Done()))
	unfinished := sound(t).Done()
	require.NoError(t, os.WriteFile(unfinished+"-journal", []byte("x"), 0o600))
	for cause, path := range map[string]string{
		"no such file":                    "missing.sqlite",
		"not a regular file":              t.TempDir(),
		"the file is empty":               testtools.WriteFile(t, "r", ""),
		"not an nsys report":              testtools.WriteFile(t, "r", "timestamp, index\n"),
		"compressed":                      testtools.WriteFile(t, "r", "\x1f\x8b\x08"),
		"cut off after 50 bytes":          testtools.WriteFile(t, "r", whole[:50]),
		"cut off after 8192 bytes":        testtools.WriteFile(t, "r", whole[:8192]),
		"it is damaged":                   testtools.WriteFile(t, "r", whole[:len(whole)/2]+string(make([]byte, len(whole)/2))),
		"longer than its header says":     testtools.WriteFile(t, "r", whole+whole[4096:8192]),
		"still being written":             unfinished,
		"no export of nsys":               nsystest.New(t, 0).Exec("DROP TABLE TARGET_INFO_GPU; DROP TABLE StringIds; CREATE TABLE songs (title)").Done(),
		"neither GPU metrics nor a CUDA":  nsystest.New(t, 1).Done(),
		"without TARGET_INFO_GPU_METRICS": sound(t).Exec("DROP TABLE TARGET_INFO_GPU_METRICS").Done(),
		"not a number":                    sound(t).Exec("UPDATE GPU_METRICS SET value = NULL WHERE rowid = 500").Done(),
		"no such column":                  sound(t).Exec("ALTER TABLE GPU_METRICS RENAME value TO reading").Done(),
		"the most that gpuwhy reads":      sound(t).Exec("UPDATE "+kernelTable+" SET rowid = ? WHERE rowid = 1", trace.MaxOperations+1).Done(),
	} {
		_, err := ReadExport(t.Context(), path, Options{AllCounters: true})
		assert.ErrorContains(t, err, cause)
	}
}

func TestUnknownTablesAndColumnsChangeNothing(t *testing.T) {
	newer := sound(t).Exec(`CREATE TABLE QUANTUM_EVENTS (x); ALTER TABLE GPU_METRICS ADD COLUMN flavour TEXT;
		CREATE VIEW broken AS SELECT missing FROM nowhere`).Done()
	assert.Equal(t, readAll(t, sound(t).Done()), readAll(t, newer))
}

func TestAReportThatChangesDuringTheReadIsRefused(t *testing.T) {
	path := nsystest.New(t, 1).Counters(0, 0, 10*us, 20_000, nsystest.Work("90", "70", "10")...).Done()
	ctx, cancel := context.WithCancel(t.Context())
	touched := make(chan struct{})
	go func() {
		defer close(touched)
		for second := int64(0); ctx.Err() == nil; second++ {
			assert.NoError(t, os.Chtimes(path, time.Time{}, time.Unix(second, 0)))
		}
	}()
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := ReadExport(ctx, path, Options{})
		assert.ErrorContains(c, err, "changed while it was read")
	}, time.Minute, time.Millisecond)
	cancel()
	<-touched
}

func TestRandomDamageNeverCrashesOrAltersTheFile(t *testing.T) {
	whole := contentOf(t, sound(t).Copies(nsystest.HostToDevice, nsystest.Pageable, 1, everyStep(0, ms)).Ranges("step", everyStep(0, ms)).Done())
	random, refused := rand.New(rand.NewPCG(3, 4)), 0
	for range 150 {
		damaged := []byte(string(whole))
		for range 1 + random.IntN(200) {
			damaged[HeadBytes+random.IntN(len(damaged)-HeadBytes)] = byte(random.UintN(256))
		}
		path := testtools.WriteFile(t, "r", string(damaged))
		if report, err := ReadExport(t.Context(), path, Options{AllCounters: true}); err != nil {
			refused++
		} else {
			assert.NotEmpty(t, assess.Recording(&report.Recording, diagnose.DefaultWindow))
		}
		require.Equal(t, damaged, contentOf(t, path))
	}
	assert.Positive(t, refused)
}

func TestADamagedRowNumberNeverGivesAPartialMean(t *testing.T) {
	const samples, metrics = 30_000, 7 // enough for two workers
	whole := string(contentOf(t, nsystest.New(t, 1).Counters(0, 0, 100*us, samples, nsystest.Work("i / 300", "70", "10")...).Done()))
	// A row starts with its number, 7 bits to a byte, and the size of its header.
	start := func(n int) string { return string([]byte{byte(n>>14) | 0x80, byte(n>>7) | 0x80, byte(n) & 0x7F, 6}) }
	for number, damaged := range map[int]int{20_000: 2_000_000, samples * metrics: 20_000} {
		require.Equal(t, 1, strings.Count(whole, start(number)))
		path := testtools.WriteFile(t, "r", strings.Replace(whole, start(number), start(damaged), 1))
		if report, err := ReadExport(t.Context(), path, defaults); err != nil {
			assert.ErrorContains(t, err, "it is damaged")
		} else {
			assert.InDelta(t, 49.5, report.Means[0].Value, 1e-9, number)
		}
	}
}
