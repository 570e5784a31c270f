package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/dcgmtest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/promtest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

// markup would end the title, an attribute or a picture, and reverse the text after it.
const (
	markup      = "</title></svg>'><img src=x onerror=alert(1)>&amp;\u202e"
	markupShown = "</title></svg>'><img src=x onerror=alert(1)>&amp;\ufffd"
)

func (b *browser) showReport(variables []string, args ...string) {
	b.t.Helper()
	b.show(variables, 0, append([]string{"report"}, args...)...)
}

// show opens the page of a command, and checks what must hold for every page.
func (b *browser) show(variables []string, exit int, args ...string) {
	t := b.t
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.html")
	r := gpuwhy(t, variables, append(args, "--html", path)...)
	require.Equal(t, exit, r.exit, r.stderr)
	b.open(path)
	assert.Empty(t, b.texts("script[src], script ~ script, main script, img, link, iframe, [style], [onerror]"))
	assert.NotContains(t, ofEach[bool](b, "a", `!!document.querySelector(e.getAttribute("href"))`), false, "a link leads nowhere")
	assert.NotContains(t, ofEach[bool](b, "[fill]", `!!document.querySelector(e.getAttribute("fill").slice(4, -1))`), false, "a paint is missing")
	for _, said := range slices.Concat(b.texts(".detail, .answer dd"), ofEach[string](b, ".verdict", "e.childNodes[1].textContent.trim()")) {
		assert.Contains(t, strings.Join(strings.Fields(r.stdout), " "), said, "the text says the same")
	}
	for _, width := range []int{360, 390} {
		b.resize(width)
		assert.Zero(t, evaluate[int](b, "document.documentElement.scrollWidth - document.documentElement.clientWidth"), "too wide for a phone")
		assert.NotContains(t, ofEach[bool](b, ".scroll", "e.scrollWidth > e.clientWidth + 1"), true, "a table has columns out of sight")
		assert.NotContains(t, ofEach[bool](b, "code span", "e.textContent.length < 30 && e.offsetHeight > 30"), true, "a flag is broken")
	}
	b.resize(1100)
	assert.Empty(t, b.seen("Log.entryAdded"), "the browser objects to nothing")
	assert.Len(t, b.seen("Network.requestWillBeSent"), 1, "only the page is loaded")
}

func TestThePageInABrowser(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	for name, check := range map[string]func(*testing.T, *browser){
		"several GPUs": pageOfSeveralGPUs, "gaps and phases": pageWithGaps, "a trace": pageOfATrace,
		"Triton": pageOfTriton, "live": pageOfALiveGPU, "a real job": pageOfARealJob,
		"several files": pageOfSeveralFiles, "an LLM": pageOfAnLLM, "ranks": pageOfRanks, "a fleet": pageOfAFleet,
	} {
		t.Run(name, func(t *testing.T) {
			b.t = t
			check(t, b)
		})
	}
}

func pageOfSeveralGPUs(t *testing.T, b *browser) {
	log := inRepo(t, "testdata/synthetic.csv")
	b.showReport(nil, log)
	gpus, rows := reportOf(t, nil, log), b.texts(".summary tbody tr")
	require.Len(t, rows, len(gpus))
	for i, g := range gpus {
		assert.Contains(t, rows[i], fmt.Sprintf("GPU %d %s", i, g.Words()))
	}
	assert.Regexp(t, `^GPU 0 A100 \(synthetic\) Waiting for data data_starved, confidence 0\.\d+ .* Evidence gpu_utilization .* What to do P1 See what the host does`, b.texts("#gpu-0")[0])

	const ink = "getComputedStyle(document.body).color"
	light := evaluate[string](b, ink)
	b.emulate("screen", "dark")
	assert.NotEqual(t, light, evaluate[string](b, ink))
	b.emulate("print", "dark")
	assert.Equal(t, light, evaluate[string](b, ink), "paper is white")

	assert.False(t, evaluate[bool](b, `document.body.append(Object.assign(document.createElement("script"), {text: "ran = true"})), "ran" in window`),
		"the policy lets no other script run")
}

// The log has 100 s of rest, 100 s of work, a hole of 100 s, and 100 s of work with no power reading.
func pageWithGaps(t *testing.T, b *browser) {
	log := "timestamp, name, utilization.gpu [%], utilization.memory [%], power.draw [W], power.limit [W], temperature.gpu\n"
	for second := range 400 {
		if readings := []string{"0, 0, 50", "100, 95, 250", "", "100, 95, [N/A]"}[second/100]; readings != "" {
			log += fmt.Sprintf("2026/01/01 00:%02d:%02d, %s, %s, 300, [N/A]\n", second/60, second%60, markup, readings)
		}
	}
	b.showReport(nil, testtools.WriteFile(t, "<b>log.csv", log))
	assert.Equal(t, "gpuwhy: <b>log.csv", evaluate[string](b, "document.title"))
	assert.Contains(t, b.texts("h1")[0], "/<b>log.csv: nvidia-smi log")
	assert.Equal(t, []string{"GPU 0 " + markupShown}, b.texts("h2"))
	assert.Equal(t, []string{"Utilisation % busy 0 to 100 memory busy 0 to 95", "Power W draw 50 to 250 limit 300"}, b.texts(".caption"))
	assert.Equal(t, []string{"Bandwidth-bound 3.3 min (67%)", "Idle 100 s (33%)"}, b.texts(".division li"))

	// What is drawn in the middle of each quarter of the time.
	const quarters = "[75, 225, 375, 525].map(x => %s)"
	height := fmt.Sprintf(quarters, "[...Array(101).keys()].reverse().map(y => e.isPointInStroke({x, y})).indexOf(true)")
	const gap = -100
	lines := ofEach[[]float64](b, ".plot .first .mean", height+".map(h => h < 0 ? -100 : h)")
	require.Len(t, lines, 2)
	assert.InDeltaSlice(t, []float64{0, 100, gap, 100}, lines[0], 2)
	assert.InDeltaSlice(t, []float64{12.5, 62.5, gap, gap}, lines[1], 2, "in % of 400 W")
	assert.Equal(t, "400 200 0", b.texts(".scale")[1])
	shaded := fmt.Sprintf(quarters, `[...e.children].find(p => p.isPointInFill({x, y: 50}))?.getAttribute("class")`)
	assert.Equal(t, []string{"grey,blue,,blue", "grey,blue,,blue"}, ofEach[string](b, ".plot .shade", shaded+".join()"))
	assert.Equal(t, []string{"Jan 1 at 0%", "00:01 at 15%"}, ofEach[string](b, ".axis text", `e.textContent + " at " + e.getAttribute("x")`)[:2])
	assert.Contains(t, b.texts("h1")[0], "from 2026-01-01 00:00:00")
	assert.Contains(t, b.texts("header .note"), "Note: There is no sample for 100 s from 00:03:20, so that time is unseen.")
	assert.Regexp(t, "^00:01:40 3.3 min Bandwidth-bound", b.texts(".phases tbody tr")[1])

	pointAt := func(share float64) string {
		box := evaluate[[]float64](b, `(e => (e.scrollIntoView(), (r => [r.left, r.width, r.top])(e.getBoundingClientRect())))(document.querySelector(".timeline"))`)
		b.call("Input.dispatchMouseEvent", params{"type": "mouseMoved", "x": box[0] + share*box[1], "y": box[2] + 60})
		return b.texts(".readout")[0]
	}
	assert.Equal(t, "2026-01-01 00:02:30 Bandwidth-bound Utilisation, busy 100% Utilisation, memory busy 95% Power, draw 250 W Power, limit 300 W", pointAt(0.376))
	assert.Equal(t, "2026-01-01 00:04:10 no sample", pointAt(0.626))
}

func pageOfATrace(t *testing.T, b *browser) {
	step := func(start, took time.Duration) nsystest.Repeat {
		return nsystest.Repeat{Start: start * time.Microsecond, Took: took * time.Microsecond, Period: time.Millisecond, Count: 100}
	}
	long := markup + strings.Repeat("x", 150)
	b.showReport(nil, nsystest.New(t, 1).Counters(0, 0, 100*time.Microsecond, 1000, nsystest.Work("98", "80", "10")...).
		Kernels(long, 1000, step(10, 800)).Copies(nsystest.HostToDevice, nsystest.Pageable, 1e6, step(850, 100)).Ranges(markup, step(0, 900)).Done())
	assert.Equal(t, []string{markupShown + strings.Repeat("x", 150) + " 80% 80 ms 100 98% 80% 10% Compute-bound"}, b.texts(".kernels tbody tr"))
	assert.Equal(t, []string{"host_to_device 100 100 MB 100 MB 10 ms"}, b.texts(".copies tbody tr"))
	assert.Equal(t, []string{markupShown + " 100 90 ms 80 ms"}, b.texts(".ranges tbody tr"))
	assert.Subset(t, b.texts(".caption b"), []string{"SMs", "Compute", "Memory bandwidth"})
	assert.Contains(t, b.texts(".division li"), "kernels 80 ms (80%)")
}

func pageOfTriton(t *testing.T, b *browser) {
	queued, unused := tritontest.Model{Name: markup, Queue: 75, Input: 5, Infer: 20}, tritontest.Model{Name: "unused"}
	b.showReport(nil, testtools.WriteFile(t, "before", queued.After(100)+unused.After(0)), testtools.WriteFile(t, "after", queued.After(300)+unused.After(0)))
	assert.Equal(t, []string{markupShown + " v1 Waiting in the queue 200 100.00 75.00 5.00 20.00 0.00 0.00 1.0", "unused v1 Idle 0 - - - - - - -"}, b.texts(".models tbody tr"))
	assert.Equal(t, []string{markupShown + " v1"}, b.texts("h2"))
	assert.InDeltaSlice(t, []float64{0.75, 0.05, 0.2}, ofEach[float64](b, ".division .bar rect", "e.getBBox().width / e.parentNode.clientWidth"), 0.005)
}

func pageOfALiveGPU(t *testing.T, b *browser) {
	b.showReport(standin.New(t, standin.Scenario(t, "t4")).Env(), "--duration=1s", "--kernel-log=")
	assert.Contains(t, b.texts("h2")[0], "T4")
	assert.Regexp(t, "Power W draw [^,]* limit 70,", strings.Join(b.texts(".caption"), ","))
}

func pageOfARealJob(t *testing.T, b *browser) {
	b.showReport(nil, testtools.Corpus(t, "smi", "h100-1.csv"))
	assert.Contains(t, b.texts(".summary tbody tr")[0], "straggler")
	assert.Equal(t, []string{"GPU 0", "GPU 1, and GPUs 2-7 like it"}, b.texts("h2"))
	assert.Contains(t, b.texts("code"), "py-spy dump --pid <PID>")
	const shown = `document.querySelector("#gpu-7 .plot").checkVisibility()`
	assert.False(t, evaluate[bool](b, shown))
	b.emulate("print", "light")
	assert.True(t, evaluate[bool](b, shown), "paper cannot be unfolded")
}

func pageOfSeveralFiles(t *testing.T, b *browser) {
	folder := t.TempDir()
	log := func(name string, readings func(gpu, second int) string) {
		text := "timestamp, index, utilization.gpu [%], utilization.memory [%], power.draw [W], power.limit [W], temperature.gpu, clocks.sm, clocks.max.sm, clocks_throttle_reasons.active\n"
		for second := range 600 {
			for gpu := range 3 {
				if row := readings(gpu, second); row != "" {
					text += fmt.Sprintf("2026/03/0%s 14:%02d:%02d, %d, %s\n", name, second/60, second%60, gpu, row)
				}
			}
		}
		require.NoError(t, os.WriteFile(filepath.Join(folder, name+".csv"), []byte(text), 0o600))
	}
	const sound, hot = "100, 40, 280, 300, 60, 1410, 1410, 0x0", "100, 40, 200, 300, 88, 900, 1410, 0x20"
	log("1", func(int, int) string { return sound })
	// GPU 1 ends early. GPU 2 comes late, and then overheats.
	log("2", func(gpu, second int) string {
		switch {
		case (gpu == 1 && second >= 300) || (gpu == 2 && second < 120):
			return ""
		case gpu == 2 && second >= 540:
			return hot
		}
		return sound
	})
	require.NoError(t, os.WriteFile(filepath.Join(folder, "notes.txt"), []byte("nothing to see\n"), 0o600))
	b.show(nil, 1, "report", folder, "missing.csv")
	assert.Regexp(t, `^missing.csv: no such file.*notes.txt: `, strings.Join(b.texts(".unread li"), " "))
	assert.Len(t, b.texts("nav a"), 2)
	assert.Contains(t, b.texts("h2"), "GPU 0, and GPUs 1-2 like it")
	page := b.texts("main")[0]
	assert.Contains(t, page, "GPU 2: the readings begin only at 14:02:00, 2 min after the others'")
	assert.Contains(t, page, "14:09:00 60 s Slowed by heat")
	assert.Contains(t, page, "lowers the clocks for heat at 88 C")
	assert.Contains(t, page, "It went after 5 min")
	assert.Contains(t, page, "14:05:00 5 min Cannot tell")
}

func pageOfAnLLM(t *testing.T, b *browser) {
	b.showReport(nil, testtools.Corpus(t, "llm", "seqs-32.before.prom"), testtools.Corpus(t, "llm", "seqs-32.after.prom"))
	assert.Contains(t, b.texts("code"), "--max-num-seqs 64")
}

func pageOfRanks(t *testing.T, b *browser) {
	b.showReport(nil, testtools.Corpus(t, "traces", "eight-ranks"))
	assert.Equal(t, []string{"Answer", "Why", "First step"}, b.texts(".answer dt"))
	assert.Len(t, b.texts("nav a"), 8)
}

func pageOfAFleet(t *testing.T, b *browser) {
	server := promtest.Start(t)
	promtest.Load(t, server, append(dcgmFleet(), dcgmtest.Series(dcgmtest.GPU{Host: markup, Labels: dcgmtest.Pod("ml", markup), Load: dcgmtest.Holding.Steady()})...), dayStart(), day, 30*time.Second)
	b.show(nil, 0, "fleet", "--prometheus", server, "--price", "2")
	assert.Contains(t, b.texts(".hours td.name"), "ml/"+markupShown)
	assert.Contains(t, b.texts("code"), "gpuwhy job ml/slower")
	b.show(nil, 0, "job", "train", "--prometheus", server)
	assert.Regexp(t, `^GPU 3 on b holds the job back: Slowed by heat \(thermal_throttled\) for 12 h from `, b.texts(".answer dd")[0])
	assert.Contains(t, b.texts("h2")[1], "and GPUs 1-3 on a and 0-2 on b like it")
}

func TestIdleAndUnknownLookDifferent(t *testing.T) {
	assert.NotEqual(t, diagnose.Idle.Info().Hue, diagnose.Unknown.Info().Hue)
}

func TestThePageComesBesideTheReportAndReplacesAnOlderOne(t *testing.T) {
	t.Parallel()
	log, page := inRepo(t, "testdata/synthetic.csv"), testtools.WriteFile(t, "report.html", "<!DOCTYPE html>older")
	assert.Equal(t, 1, gpuwhy(t, nil, "report", "--html", page, "missing.csv").exit)
	assert.Equal(t, "<!DOCTYPE html>older", contentOf(t, page), "with nothing to report")

	assert.Equal(t, gpuwhy(t, nil, "report", "--json", log), gpuwhy(t, nil, "report", "--json", "--html", page, log))
	assert.True(t, strings.HasSuffix(contentOf(t, page), "</html>\n"))
	beside, err := os.ReadDir(filepath.Dir(page))
	require.NoError(t, err)
	assert.Len(t, beside, 1)
}

func TestThePageOverwritesNoRecording(t *testing.T) {
	t.Parallel()
	content := contentOf(t, inRepo(t, "testdata/synthetic.csv"))
	log, other, link := testtools.WriteFile(t, "a.csv", content), testtools.WriteFile(t, "b.csv", content), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(log, link))
	for _, c := range []struct{ page, input, cause string }{
		{log, log, "one of the inputs"}, {log, link, "one of the inputs"}, {link, log, "a link"}, {other, log, "not a page"},
		{t.TempDir(), log, "a folder"}, {filepath.Join(t.TempDir(), "no", "page.html"), log, "folder does not exist"}, {"--json", log, "no file name"},
	} {
		r := gpuwhy(t, nil, "report", "--html", c.page, c.input)
		assert.Equal(t, 2, r.exit, c.cause)
		assert.Regexp(t, "^Error: --html [^\n]*"+c.cause+"[^\n]*\n$", r.stderr)
	}
	assert.True(t, contentOf(t, log) == content && contentOf(t, other) == content)
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}
