package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/source/inference"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
	"github.com/gpuwhy/gpuwhy/internal/trace"
)

// underCap has the kernel end gpuwhy past that many MiB of data, of which its threads' stacks and Go's
// first arena take about 100, or past 30 s of processor time, which a busy machine does not use up.
func underCap(t *testing.T, mebibytes int, stdin io.Reader, args ...string) result {
	t.Helper()
	script := fmt.Sprintf(`ulimit -d %d && ulimit -s 2048 && ulimit -t 30 && exec "$@"`, mebibytes<<10)
	command := exec.Command("sh", append([]string{"-c", script, "sh", inRepo(t, "bin/gpuwhy")}, args...)...)
	var stdout, stderr bytes.Buffer
	command.Env, command.Stdin, command.Stdout, command.Stderr = environment(t, "GOMAXPROCS=2"), stdin, &stdout, &stderr
	_ = command.Run() // the state holds the exit code
	require.NotNil(t, command.ProcessState)
	t.Logf("%s of processor time", command.ProcessState.UserTime()+command.ProcessState.SystemTime())
	return result{stdout.String(), stderr.String()[:min(stderr.Len(), 1000)], command.ProcessState.ExitCode()}
}

const endless = -1

// generated is a head and then count pieces, made as they are read.
type generated struct {
	head  string
	count int
	piece func(i int) string

	made int
}

func (g *generated) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if g.head == "" && g.made == g.count {
			return n, io.EOF
		} else if g.head == "" {
			g.head, g.made = g.piece(g.made), g.made+1
		}
		copied := copy(p[n:], g.head)
		g.head, n = g.head[copied:], n+copied
	}
	return n, nil
}

func repeated(head string, count int, text string) io.Reader {
	return &generated{head: head, count: count, piece: func(int) string { return text }}
}

func numbered(head string, count int, format string) io.Reader {
	return &generated{head: head, count: count, piece: func(i int) string { return fmt.Sprintf(format, i) }}
}

const (
	shortLog     = "index, name, utilization.gpu\n0, T4, 99\n"
	shortCapture = "nv_inference_count{model=\"m\"} 1\n"
)

func manyLabels(count int) (labels string) {
	for i := range count {
		labels += fmt.Sprintf(`l%d="",`, i)
	}
	return labels
}

func TestInputPastALimitIsRefusedUnderACapOnMemory(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		input io.Reader
		cause string
	}{
		"endless zeros":       {repeated("", endless, "\x00"), "line 1 is longer than 1 MiB"},
		"endless empty lines": {repeated("", endless, "\n"), "the file is empty"},
		"endless text":        {repeated("", endless, "y\n"), "neither an nvidia-smi log"},
		"endless row":         {repeated(shortLog, endless, ","), "line 3 is longer than 1 MiB"},
		"endless GPUs":        {numbered(shortLog, endless, "%d, T4, 5\n"), "more than 256 GPUs"},
		"long rows":           {repeated(shortLog, 300, "0, "+strings.Repeat("x", 1<<20-10)+", 5\n"), "longer than 64 KiB"},
		"wide headers":        {repeated("", 20, "power.draw"+strings.Repeat(",x", 500_000)+"\n"), "longer than 64 KiB"},
		"endless capture":     {repeated("", endless, shortCapture), "longer than 32 MiB"},
		"endless label":       {repeated(`nv_inference_count{model="`, endless, "x"), "longer than 32 MiB"},
		"one huge line":       {repeated("nv_x{", 4<<20, `a="",`), "line 1 is longer than 64 KiB"},
		"tiny series":         {repeated("", 4<<20, "nv_x 1\n"), "more than 524288 lines"},
		"labels of a series":  {repeated("", 1, "nv_x{"+manyLabels(65)+"} 1\n"), "more than 64 labels"},
		"labels in all":       {repeated("", 60_000, "nv_x{"+manyLabels(64)+"} 1\n"), "labels in all"},
		"long label":          {repeated("", 1, `nv_x{model="`+strings.Repeat("x", 1025)+"\"} 1\n"), "longer than 1024 bytes"},
		"models":              {numbered("", inference.MaxModels+1, "nv_inference_count{model=\"%d\"} 1\n"), "more than 10000 models"},
		"unloaded models":     {numbered("", 50_001, inference.FailureFamily+"{model=\"%d\"} 1\n"), "more than 50000 models"},
		"GPUs of a server":    {numbered("", 257, "nv_gpu_utilization{gpu_uuid=\"%d\"} 1\n"), "more than 256 GPUs"},
	} {
		t.Run(name, func(t *testing.T) {
			r := underCap(t, 320, c.input, "report", "/dev/stdin")
			assert.Equal(t, 1, r.exit)
			assert.Regexp(t, `^Error: /dev/stdin: .*`+c.cause+`.*\n$`, r.stderr)
		})
	}
}

func TestInputJustBelowALimitIsJudgedUnderACapOnMemory(t *testing.T) {
	t.Parallel()
	const header = "timestamp,index,utilization.gpu,utilization.memory,memory.used,power.draw,power.limit,temperature.gpu,clocks.sm\n"
	row := func(second, index int) string {
		return fmt.Sprintf("%d,%d,%d,20,9000,%d,300,60,1400\n", 2_000_000_000+second, index, 90+second%10, 200+(second+index)%50)
	}
	const rounds = 4000
	for name, c := range map[string]struct {
		input           io.Reader
		mebibytes, rows int
	}{
		"GPUs in turn": {&generated{head: header, count: smilog.MaxGPUs * rounds,
			piece: func(i int) string { return row(i/smilog.MaxGPUs, i%smilog.MaxGPUs) }}, 256, smilog.MaxGPUs},
		"one GPU after another": {&generated{head: header, count: smilog.MaxGPUs * rounds,
			piece: func(i int) string { return row(i%rounds, i/rounds) }}, 256, smilog.MaxGPUs},
		"long rows":       {repeated("index, name, utilization.gpu\n", 2000, "0, "+strings.Repeat("x", 64<<10-10)+", 5\n"), 320, 1},
		"one huge line":   {repeated(shortLog+"0, T4, 99\n", 1<<20-2, "x"), 256, 1},
		"a leap of years": {strings.NewReader("timestamp,utilization.gpu\n0001/01/01 00:00:00,99\n0001/01/01 00:00:01,99\n9999/01/01 00:00:00,99\n"), 256, 1},
		"models": {&generated{count: inference.MaxModels, piece: func(i int) string {
			return tritontest.Model{Name: fmt.Sprint(i), Queue: 9, Infer: 1}.After(100)
		}}, 512, inference.MaxModels},
		"lines and labels of a capture": {numbered(shortCapture, 460_000, "nv_x%d{a=\"a label of some length\",b=\"and another\",c=\"\"} 1\n"), 1024, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := underCap(t, c.mebibytes, c.input, "report", "--csv", "--html", filepath.Join(t.TempDir(), "page.html"), "/dev/stdin")
			require.Zero(t, r.exit, r.stderr)
			assert.Equal(t, 1+c.rows, strings.Count(r.stdout, "\r\n"))
		})
	}
}

func TestTheLimitsOfAnNsysReportUnderACapOnMemory(t *testing.T) {
	t.Parallel()
	kernels := func(count int) *nsystest.Export {
		return nsystest.New(t, 1).Kernels("k", 500, nsystest.Repeat{Took: time.Millisecond, Period: time.Millisecond, Count: count}).
			Exec("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET shortName = rowid + 1; INSERT INTO StringIds SELECT rowid + 1, 'kernel_' || rowid FROM CUPTI_ACTIVITY_KIND_KERNEL")
	}
	metrics := func(count int) string {
		return nsystest.New(t, 1).Counters(0, 0, time.Millisecond, 20, nsystest.Work("90", "70", "10")...).
			Exec(`WITH RECURSIVE m(i) AS (SELECT 7 UNION ALL SELECT i + 1 FROM m WHERE i + 1 < ?2)
				INSERT INTO TARGET_INFO_GPU_METRICS SELECT ?1, ?1, '', i, 'Counter ' || i FROM m`, nsystest.TypeID(0), count).Done()
	}
	for path, cause := range map[string]string{
		kernels(trace.MaxKernels).Done(): "", kernels(trace.MaxKernels + 1).Done(): "more than 100000 different kernels",
		metrics(1024): "", metrics(1025): "more than 1024 metrics",
		kernels(1).Exec("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET rowid = ?", trace.MaxOperations+1).Done(): "more than 50 million kernels",
	} {
		r := underCap(t, 320, nil, "report", path)
		assert.Equal(t, min(1, len(cause)), r.exit, r.stderr)
		assert.Contains(t, r.stderr, cause)
	}
}

func TestAnEndlessLineOfHistoryIsRefusedUnderACapOnMemory(t *testing.T) {
	t.Parallel()
	r := underCap(t, 256, repeated("", endless, "x"), "history", "--import-nvsonar=/dev/stdin")
	assert.Equal(t, 1, r.exit)
	assert.Contains(t, r.stderr, "longer than 1 MiB")
}
