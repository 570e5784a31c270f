package kineto

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPyTorchsInvalidJSONLosesNoEvent(t *testing.T) {
	text := training(t, 40)
	want := mustRead(t, text).Tracks[0].Trace
	for _, c := range []struct{ old, broken, count string }{
		{"_call_impl", `<lambda "x", y>`, "800"},
		{"torch/nn/modules", `C:\Users\me\torch`, "800"},
		{"_call_impl", "two\nlines", "800"},
		{"ProfilerStep#7\"", "ProfilerStep#7\", \"note\": \"a\\b\\q\"", "1"},
		{`occupancy %": 31`, `occupancy %": N/A`, "400"},
		{`"queued": 0`, `"list": [{"a": 1}, {"b": 2}], "queued": inf`, "400"},
		{`"Concrete Inputs": ["",`, `"Concrete Inputs": ["{"a": 1}",`, "400"},
		{`"tid": "", "ts"`, `"tid": N/A, "ts"`, "1"},
	} {
		got := mustRead(t, strings.ReplaceAll(text, c.old, c.broken))
		assert.Equal(t, want.Division, got.Tracks[0].Trace.Division, c.broken)
		assert.Equal(t, want.Steps, got.Tracks[0].Trace.Steps, c.broken)
		assert.Equal(t, want.Launch, got.Tracks[0].Trace.Launch, c.broken)
		require.Len(t, got.Notes, 1, c.broken)
		assert.Regexp(t, `invalid JSON.*: `+c.count+`, the first at line \d+`, got.Notes[0])
	}
	trace := mustRead(t, traceOf(span("user_annotation", `say "hi"`, "5", "9", ""), kernel("5", "9"))).Tracks[0].Trace
	assert.Equal(t, `say "hi"`, trace.Ranges[0].Name)
}

func TestInvalidMetadataLosesOnlyItself(t *testing.T) {
	text := training(t, 3)
	for _, broken := range []string{
		strings.Replace(text, `"schemaVersion": 1,`, `"schemaVersion": 1, "config": {'lr': 0.1, "a": {"b": }},`, 1),
		strings.Replace(text, "synthetic.json", `C:\Users\me\x.json`, 1),
	} {
		assert.True(t, LooksLike([]byte(broken)))
		recording := mustRead(t, broken)
		assert.Equal(t, mustRead(t, text).Tracks[0].Device, recording.Tracks[0].Device)
		assert.True(t, recording.Dated)
		assert.Regexp(t, `invalid JSON near line \d+ .*outside its events`, recording.Notes[0])
	}
}

func TestACutOffTraceIsNeverJudgedOnAPartOfItsEvents(t *testing.T) {
	for stride, text := range map[int]string{1: training(t, 1), 4999: training(t, 40)} {
		whole := mustRead(t, text).Tracks[0].Trace.Division
		first, eventsEnd := strings.Index(text, ":")+1, strings.LastIndex(text, "]")
		for size := first; size < len(text)-1; size += stride {
			if stride == 1 && size > 1500 && size < len(text)-1500 {
				continue
			}
			recording, err := Read(strings.NewReader(text[:size]))
			if size <= eventsEnd {
				require.ErrorContains(t, err, "it is cut off at line", size)
				continue
			}
			require.NoError(t, err, size)
			require.Equal(t, whole, recording.Tracks[0].Trace.Division)
			require.Contains(t, recording.Notes[0], "cut off")
		}
	}
	_, err := Read(strings.NewReader("{\"traceEvents\": [\n\n{\"ph\""))
	assert.ErrorContains(t, err, "cut off at line 3 (byte 24)")
}

func TestOtherDamageIsAnErrorWithItsPlace(t *testing.T) {
	text := training(t, 40)
	half := len(text) / 2
	for cause, broken := range map[string]string{
		`invalid JSON at line \d+ \(byte \d+\), where it reads "\\x00`: text[:half] + strings.Repeat("\x00", 4096) + text[half+4096:],
		`invalid JSON at line 2 .*Traceback`:                           traceOf(kernel("5", "9"), "Traceback", kernel("5", "9"), kernel("5", "9")),
		`invalid JSON at line 1 `:                                      traceOf(kernel("5", "9")[:40], kernel("5", "9"), kernel("5", "9")),
		`cut off`:                                                      text[:half] + strings.Repeat("\x00", 4096),
		`invalid JSON at line 10\d `:                                   `{"schemaVersion": 1, ` + strings.Repeat("\"traceEvents\": ?,\n", 1000),
		`more follows the trace`:                                       text + text,
		`event at line 1 .* is over 16 MiB`:                            traceOf(span("cpu_op", strings.Repeat("x", 2*maxValueBytes), "5", "9", "")),
		`invalid JSON|cut off`:                                         `{"traceEvents": [{"args": ` + strings.Repeat("[", 1<<20),
		`not a number below 256`:                                       traceOf(span("kernel", "k", "5", "9", `"device": 256`)),
		`none of its kernels and copies a valid time`:                  traceOf(kernel("0", "9")),
	} {
		_, err := Read(strings.NewReader(broken))
		require.Error(t, err, cause)
		assert.Regexp(t, cause, err.Error())
		assert.NotErrorAs(t, err, new(Refusal), cause)
	}
	failure := errors.New("the disk failed")
	_, err := Read(io.MultiReader(strings.NewReader(text), iotest.ErrReader(failure)))
	assert.ErrorIs(t, err, failure)
}

type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	for head, repeated := range map[string]string{
		`{"traceEvents": [`: kernel("5", "9") + ",", `{"traceEvents": [ `: " ", `{"traceEvents": [], "a": "`: "x", `{"traceEvents": [], `: `"a": 1,`, `[`: "{},",
	} {
		_, err := read(io.MultiReader(strings.NewReader(head), &endless{text: strings.Repeat(repeated, 1000)}), 2<<20)
		assert.ErrorContains(t, err, "unpacked, the most that gpuwhy reads", head)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(training(f, 1)[:3000] + "]}")
	f.Add(traceOf(kernel("5", "9"), span("gpu_memcpy", "Memcpy HtoD", "1e3", "2.5", `"bytes": 8`), span("Runtime", "cudaLaunchKernel", "3", "1", `"correlation": 1`)))
	f.Add(traceOf(span("user_annotation", `Profiler"Step#1`, "1", "3999999999999999", `"a": N/A`), kernel("999999999999999", "9")))
	f.Add(`{"a": 'b', "traceEvents": [` + kernel("5", "9") + `], "distributedInfo": {"rank": 1}, "baseTimeNanoseconds": 4000000000000000000}`)
	f.Fuzz(func(t *testing.T, text string) {
		LooksLike([]byte(text))
		IsJSON([]byte(text))
		recording, err := Read(strings.NewReader(text))
		if err != nil {
			require.Contains(t, err.Error(), "; ", "every error has a remedy")
			return
		}
		require.NotEmpty(t, recording.Tracks)
		for _, track := range recording.Tracks {
			left := track.Trace.Span
			for _, part := range track.Trace.Division.Parts() {
				require.GreaterOrEqual(t, part.Time.Nanoseconds(), int64(0))
				left -= part.Time
			}
			require.LessOrEqual(t, left.Abs().Nanoseconds(), int64(1)) // work of no length has a span of 1 ns
		}
	})
}
