package smilog

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const plainLog = `timestamp, index, utilization.gpu [%], power.draw [W], memory.used [MiB]
2026/11/23 14:52:28.500, 0, 97 %, 69.25 W, 12345 MiB
2026/11/23 14:52:29.500, 0, 0 %, 26.50 W, 12345 MiB
`

var logStart = time.Date(2026, time.November, 23, 14, 52, 28, 500e6, gpu.StatedUTC)

func read(t *testing.T, text string, options Options) *Log {
	t.Helper()
	log, err := ReadAll(strings.NewReader(text), options)
	require.NoError(t, err)
	return log
}

func values(track gpu.Track, reading gpu.Reading) []float64 {
	var all []float64
	for _, s := range track.Samples {
		if value, ok := s.Get(reading); ok {
			all = append(all, value)
		}
	}
	return all
}

func steps(track gpu.Track) []time.Duration {
	var all []time.Duration
	for i := 1; i < len(track.Samples); i++ {
		all = append(all, track.Samples[i].Time.Sub(track.Samples[i-1].Time))
	}
	return all
}

func replaced(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plainLog) }

func TestALogReadsTheSameHoweverItWasSaved(t *testing.T) {
	header, rows, _ := strings.Cut(plainLog, "\n")
	for name, text := range map[string]string{
		"as written":              plainLog,
		"nounits":                 replaced(" %,", ",", " W,", ",", " MiB\n", "\n"),
		"no spaces":               replaced(", ", ",", " [", "["),
		"units in round brackets": replaced("[", "(", "]", ")"),
		"other units":             replaced("[W]", "[mW]", "69.25 W", "69250", "26.50 W", "26500"),
		"capitals":                strings.ToUpper(plainLog),
		"underscores":             replaced("utilization.gpu", "Utilization_GPU", "power.draw", "Power Draw"),
		"CRLF":                    replaced("\n", "\r\n"),
		"CR":                      replaced("\n", "\r"),
		"no last line end":        strings.TrimSpace(plainLog),
		"zeros for line ends":     replaced("\n", strings.Repeat("\x00", 2*maxLineBytes)),
		"BOM":                     "\ufeff" + plainLog,
		"tabs":                    replaced(", ", "\t"),
		"decimal comma":           replaced(", ", ";", ".25", ",25", ".50", ",50"),
		"quotes":                  `"` + strings.TrimSuffix(replaced(", ", `","`, "\n", "\"\n\""), `"`),
		"thousands":               replaced("12345 MiB", `"12,345 MiB"`),
		"empty rows and columns":  replaced("\n", ",,\n,,,,,,\n\n"),
		"title":                   "GPU log, run 7\n\n" + plainLog,
		"header before every row": header + "\n" + strings.Replace(rows, "\n", "\n"+header+"\n", 1),
		"ISO dates":               replaced("2026/11/23 ", "2026-11-23T"),
		"day first":               replaced("2026/11/23", "23/11/2026"),
		"month first":             replaced("2026/11/23", "11-23-2026"),
		"dotted dates":            replaced("2026/11/23", "23.11.2026"),
		"epoch seconds":           replaced("2026/11/23 14:52:28.500", "1795445548.5", "2026/11/23 14:52:29.500", "1795445549.5"),
		"epoch milliseconds":      replaced("2026/11/23 14:52:28.500", "1795445548500", "2026/11/23 14:52:29.500", "1795445549500"),
	} {
		t.Run(name, func(t *testing.T) {
			log := read(t, text, Options{})
			require.Len(t, log.Tracks, 1)
			track := log.Tracks[0]
			assert.Equal(t, []float64{97, 0}, values(track, gpu.Busy))
			assert.Equal(t, []float64{69.25, 26.5}, values(track, gpu.Power))
			assert.Equal(t, []float64{12345 * gpu.MiB, 12345 * gpu.MiB}, values(track, gpu.MemoryUsed))
			assert.WithinDuration(t, logStart, track.Samples[0].Time, 0)
			assert.Equal(t, []time.Duration{time.Second}, steps(track))
			assert.True(t, log.Dated)
			assert.Empty(t, log.Notes)
		})
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		header, row string
		reading     gpu.Reading
		want        float64
	}{
		{"temperature.gpu", "45.218", gpu.Temperature, 45.218},
		{"clocks.current.sm [MHz]", "1980 MHz", gpu.SMClock, 1980},
		{"clocks.max.graphics [MHz]", "2100 MHz", gpu.MaxGraphicsClock, 2100},
		{"pstate", "P8", gpu.PState, 8},
		{"clocks_event_reasons.active", "0x0000000000000024", gpu.EventSoftThermal, 100},
		{"clocks_event_reasons.active", "0x0000000000000024", gpu.EventPowerBrake, 0},
		{"clocks_throttle_reasons.sw_power_cap", "Active", gpu.EventPowerCap, 100},
		{"clocks_event_reasons.hw_slowdown", "Not Active", gpu.EventHardSlowdown, 0},
		{"power.limit [W], enforced.power.limit [W]", "700.00 W, 500.00 W", gpu.PowerLimit, 500},
		{"power.draw [W], power.draw.instant [W]", "100.00 W, 300.00 W", gpu.Power, 100},
		{"memory.used [MiB], memory.free [MiB]", "1 MiB, 3 MiB", gpu.MemoryTotal, 4 * gpu.MiB},
		{"vbios_version, pcie.link.gen.gpucurrent", "96.00.61.00.0B, 4", gpu.PCIeGen, 4},
	} {
		log := read(t, c.header+"\n"+c.row+"\n", Options{})
		assert.Equal(t, []float64{c.want}, values(log.Tracks[0], c.reading), c.header)
	}
}

func TestAnUnreadValueIsAbsent(t *testing.T) {
	for _, unread := range []string{"[N/A]", "N/A", "[Not Supported]", "[Unknown Error]", "-", ""} {
		log := read(t, "power.draw [W], utilization.gpu [%]\n"+unread+", 5 %\n", Options{})
		assert.Empty(t, values(log.Tracks[0], gpu.Power), unread)
		assert.Equal(t, []float64{5}, values(log.Tracks[0], gpu.Busy), unread)
	}
}

func TestDmon(t *testing.T) {
	const names, units = " gpu pwr gtemp mtemp sm mem pclk pviol tviol fb rxpci\n", " Idx W C C % % MHz % bool MB MB/s\n"
	const first, second = "   0  46  76  -  99  40  1189  35  1  9799  250\n", "   1  48  72  -   0   0  1189   0  0     1    0\n"
	for name, c := range map[string]struct {
		names, units, early, late string
		step                      time.Duration
		dated                     bool
	}{
		"no time":              {"#", "#", "", "", time.Second, false},
		"time across midnight": {"#Time", "#HH:MM:SS", " 23:59:59", " 00:00:01", 2 * time.Second, false},
		"date and time":        {"#Date Time", "#YYYYMMDD HH:MM:SS", " 20260416 05:47:56", " 20260416 05:47:59", 3 * time.Second, true},
	} {
		t.Run(name, func(t *testing.T) {
			header := c.names + names + c.units + units
			log := read(t, header+c.early+first+c.early+second+c.late+first+header+c.late+second, Options{})
			require.Len(t, log.Tracks, 2)
			assert.Zero(t, log.Skipped)
			assert.Equal(t, c.dated, log.Dated)
			assert.Equal(t, []time.Duration{c.step}, steps(log.Tracks[1]))
			got := map[gpu.Reading]float64{}
			for reading, value := range log.Tracks[0].Samples[0].All() {
				got[reading] = value
			}
			assert.Equal(t, map[gpu.Reading]float64{
				gpu.Power: 46, gpu.Temperature: 76, gpu.Busy: 99, gpu.MemoryBusy: 40, gpu.SMClock: 1189,
				gpu.EventPowerCap: 35, gpu.EventSoftThermal: 100, gpu.MemoryUsed: 9799 * gpu.MiB, gpu.PCIeReceive: 250e6,
			}, got)
		})
	}
}

func TestRowsBeforeTheFirstHeaderAreReported(t *testing.T) {
	log := read(t, "  0  46  99\n  0  46  99\n# gpu pwr sm\n# Idx W %\n  0  47  98\n", Options{})
	assert.Contains(t, log.Notes, "Rows before the first header, left out: 2.")
}

func TestOptionsSupplyWhatTheLogLacks(t *testing.T) {
	columns := []string{"timestamp", "index", "power.draw", "clocks.gr", "-", "phase"}
	const rows = "1777515794,1, 107.73, 2625, x, load\n1777515796,1, 300.05, 1087, x, run\n"
	for _, text := range []string{rows, "ts,gpu_no,watts,mhz,a,b\n" + rows} {
		log := read(t, text, Options{Columns: columns, PowerLimit: 300})
		track := log.Tracks[0]
		assert.Equal(t, 1, track.Device.Index)
		assert.Equal(t, []float64{2625, 1087}, values(track, gpu.GraphicsClock))
		assert.Equal(t, []float64{300, 300}, values(track, gpu.PowerLimit))
		assert.Equal(t, []string{`The column "phase" is not one that gpuwhy uses, and was left out.`}, log.Notes)
	}

	log := read(t, "power.limit [W]\n70 W\n70 W\n", Options{PowerLimit: 300, Interval: 5 * time.Second})
	assert.Equal(t, []float64{70, 70}, values(log.Tracks[0], gpu.PowerLimit), "the log's own limit wins")
	assert.Equal(t, []time.Duration{5 * time.Second}, steps(log.Tracks[0]))
	assert.Contains(t, log.Notes[0], "5s apart")
}

func TestShellLoopsGiveTheTime(t *testing.T) {
	const block = "utilization.gpu [%], memory.used [MiB]\n10 %, 5 MiB\n90 %, 900 MiB\n"
	windows := func(clock string) string {
		return "C:\\gpu>date /T\r\nTue 08/18/2020 \r\n\r\nC:\\gpu>time /T\r\n" + clock +
			"\r\n\r\nC:\\gpu>nvidia-smi --query-gpu=utilization.gpu,memory.used --format=csv\r\n" + block
	}
	for _, text := range []string{
		"Mon Aug 17 08:00:01 UTC 2020\n" + block + "Mon Aug 17 08:30:01 UTC 2020\n" + block,
		windows("11:44 AM") + windows("12:14 PM"),
	} {
		log := read(t, text, Options{})
		require.Len(t, log.Tracks, 2)
		assert.Zero(t, log.Skipped)
		assert.Equal(t, []float64{90, 90}, values(log.Tracks[1], gpu.Busy))
		assert.Equal(t, []time.Duration{30 * time.Minute}, steps(log.Tracks[1]))
	}
}

func TestRowsThatShareADateLineAreSpread(t *testing.T) {
	const header, round = "index, utilization.gpu\n", "0, 5\n1, 9\n"
	block := func(second, rounds int) string {
		return fmt.Sprintf("Mon Aug 17 08:00:%02d UTC 2020\n", second) + header + strings.Repeat(round, rounds)
	}
	const s, half = time.Second, time.Second / 2
	for name, c := range map[string]struct {
		text    string
		options Options
		steps   []time.Duration
	}{
		"once":               {block(0, 3), Options{}, []time.Duration{s, s}},
		"given interval":     {block(0, 3), Options{Interval: 5 * s}, []time.Duration{5 * s, 5 * s}},
		"now and then":       {block(0, 2) + block(30, 2), Options{}, []time.Duration{s, 29 * s, s}},
		"faster than a date": {block(0, 1) + block(0, 1) + block(1, 2), Options{}, []time.Duration{half, half, half}},
	} {
		log := read(t, c.text, c.options)
		require.Len(t, log.Tracks, 2, name)
		assert.Equal(t, c.steps, steps(log.Tracks[1]), name)
		assert.Contains(t, strings.Join(log.Notes, " "), "--interval", name)
	}
}

func TestTimes(t *testing.T) {
	for name, c := range map[string]struct {
		stamps []string
		steps  []time.Duration
		dated  bool
	}{
		"a date that reads both ways": {[]string{"03-11-2026 23:59:00", "03-12-2026 00:00:00"}, []time.Duration{time.Minute}, false},
		"the end of summer time": {[]string{"2026/10/25 02:59:59", "2026/10/25 02:00:00", "2026/10/25 02:00:02"},
			[]time.Duration{time.Second, 2 * time.Second}, false},
		"one incomplete hour": {[]string{"2026/10/25 12:00:00", "2026/10/25 2:00:02", "2026/10/25 12:00:04"},
			[]time.Duration{time.Second, 3 * time.Second}, true},
		"two loggers": {[]string{"2026/10/25 12:02:00", "2026/10/25 12:00:00", "2026/10/25 12:02:02"},
			[]time.Duration{2 * time.Minute, 2 * time.Second}, true},
	} {
		log := read(t, "timestamp, index, utilization.gpu\n"+strings.Join(c.stamps, ", 0, 1\n")+", 0, 1\n", Options{})
		assert.Equal(t, c.steps, steps(log.Tracks[0]), name)
		assert.Equal(t, c.dated, log.Dated, name)
	}
}

func TestIncompleteLinesAreSkippedAndCounted(t *testing.T) {
	const header, whole = "timestamp, name, utilization.gpu [%], temperature.gpu\n", "2025/06/12 12:00:%02d.000, NVIDIA A100, 50 %%, 30\n"
	for name, incomplete := range map[string]string{
		"cut short":     "2025/06/12 12:00:00.000, NVI",
		"spliced stamp": "2025/062025/06/12 12:00:00.000, NVIDIA A100, 1 %, 30",
		"spliced name":  "2025/06/12 12:00:00.000, NVIDIA A1100, 1 %, 30",
		"wrong unit":    "2025/06/12 12:00:00.000, NVIDIA A100, 1 W, 30",
	} {
		for _, at := range []int{0, 20, 39} {
			text := header
			for i := range 40 {
				if i == at {
					text += incomplete + "\n"
				} else {
					text += fmt.Sprintf(whole, i)
				}
			}
			log := read(t, text, Options{})
			assert.Equal(t, 39, log.Rows, "%s at row %d", name, at)
			assert.Equal(t, "NVIDIA A100", log.Tracks[0].Device.Name)
			assert.Equal(t, []string{"Incomplete lines skipped: 1."}, log.Notes)
		}
	}
}

func TestAReadErrorIsPassedOn(t *testing.T) {
	failure := errors.New("disk on fire")
	_, err := ReadAll(io.MultiReader(strings.NewReader(plainLog), iotest.ErrReader(failure)), Options{})
	assert.ErrorIs(t, err, failure)
}

func TestTheSuggestedQueryIsAllUsed(t *testing.T) {
	for heading := range strings.SplitSeq(Query, ",") {
		c, err := lookUp(queryColumns, heading)
		require.NoError(t, err)
		assert.NotEqual(t, ignored, c.role, heading)
	}
}
