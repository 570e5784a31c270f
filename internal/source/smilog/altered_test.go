package smilog

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func logOf(header, row string) string {
	text := header + "\n"
	for second := range 6 * wrappedRows {
		text += fmt.Sprintf("2026/11/23 14:52:%02d.000, 0, "+row+"\n", second, 20*(second%6))
	}
	return text
}

var wideLog = logOf("timestamp, index, name, utilization.gpu [%], power.draw [W], power.limit [W], clocks.current.sm [MHz], clocks_event_reasons.active",
	"NVIDIA GeForce RTX 3090, %d %%, 349.12 W, 350.00 W, 1410 MHz, 0x0000000000000004")

func TestALogWrappedAtAnyWidthIsRefusedAsSuch(t *testing.T) {
	var recording strings.Builder
	writer := NewWriter(&recording)
	for second := range int64(5) {
		o := gpu.Observation{Sample: gpu.Sample{Time: time.Unix(2e9+second, 0)}}
		o.Sample.Set(gpu.Busy, 50)
		require.NoError(t, writer.WriteRound([]gpu.Observation{o}))
	}
	const id = "GPU-00000000-0000-0000-0000-000000000000"
	for _, clean := range []string{
		wideLog, recording.String(), logOf("timestamp, index, uuid, utilization.gpu, clocks.sm", id+", %d, 1410"),
		logOf("timestamp, index, uuid, name, driver_version, pci.bus_id, serial, vbios_version, utilization.gpu", id+", T4, 580.95, 00000000:3B:00.0, 1, 90.04, %d"),
	} {
		for width := 72; width < 136; width++ {
			wrapped := regexp.MustCompile(fmt.Sprintf(`.{%d}`, width)).ReplaceAllString(clean, "$0\n")
			log, err := ReadAll(strings.NewReader(wrapped), Options{})
			if err != nil {
				assert.ErrorIs(t, err, errWrapped, "width %d of %.60s", width, clean)
			} else {
				assert.True(t, assert.ObjectsAreEqual(read(t, clean, Options{}).Tracks, log.Tracks), "width %d of %.60s", width, clean)
			}
		}
	}
}

func TestWhatPowerShellSavesWholeReadsAsTheCleanLog(t *testing.T) {
	header, rows, _ := strings.Cut(wideLog, "\n")
	exported := "#TYPE System.Management.Automation.PSCustomObject\n" +
		regexp.MustCompile(`.+`).ReplaceAllString(strings.ReplaceAll(wideLog, ", ", `","`), `"$0"`)
	for name, text := range map[string]string{
		"Export-Csv":       exported,
		"with semicolons":  strings.ReplaceAll(exported, `","`, `";"`),
		"two files joined": "\ufeff" + header + "\n\ufeff" + header + "\n" + rows,
		"another query":    "timestamp, index, name, utilization.gpu [%], temperature.gpu\n" + wideLog,
		"a padded title":   "The log of the training run that was slow on Monday,,,,,,,\n" + wideLog,
		"a row of units":   header + "\n,,,%,W,W,MHz,\n" + rows,
	} {
		assert.Equal(t, read(t, wideLog, Options{}).Recording, read(t, text, Options{}).Recording, name)
	}
}

func TestAnAlteredLogIsRefusedWithTheCause(t *testing.T) {
	for _, c := range [][2]string{
		{"line 4 has digits other than 0 to 9", strings.Replace(wideLog, "40 %", "４０ %", 1)},
		{"line 2 has digits other than 0 to 9", strings.Replace(wideLog, "2026", "２０２６", 1)},
		{"saved only their lengths", "#TYPE System.String\n\"Length\"\n\"114\"\n"},
		{"save them with Export-Csv", "\ntimestamp           : 2026/11/23 14:52:00.000\nutilization.gpu [%] : 99\n"},
		{"save them with Export-Csv", "\nindex utilization.gpu [%]\n----- -------------------\n0     99\n"},
		{"no GPU could be read", "gpuwhy.busy_pct,gpuwhy.error\n5,lost\n"},
		{"is no value that its column can have", "gpuwhy.busy_pct,gpuwhy.busy_trace_pct\n5," + strings.Repeat("5 ", maxListed+1) + "\n"},
	} {
		_, err := ReadAll(strings.NewReader(c[1]), Options{})
		assert.ErrorContains(t, err, c[0])
	}
}

func TestGPUsThatComeLateShareTheSamples(t *testing.T) {
	text := "index, utilization.gpu\n"
	for index := range 9 {
		text += strings.Repeat(fmt.Sprint(index, ", 5\n"), gpu.MaxSamplesEach-1)
	}
	log := read(t, text, Options{})
	require.Len(t, log.Tracks, 9)
	for _, track := range log.Tracks {
		assert.InDelta(t, gpu.SamplesEach(9)*3/4, len(track.Samples), float64(gpu.SamplesEach(9))/4)
		assert.Greater(t, track.Samples[len(track.Samples)-1].Time.Unix(), int64(gpu.MaxSamplesEach-20))
	}
}
