package smilog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// logForm writes the row of a GPU at a second, with these three values.
type logForm struct {
	header string
	row    func(second, index int, values string) string
}

func stampAt(second, index int) string {
	return logStart.Add(time.Duration(second)*time.Second + time.Duration(index)*3*time.Millisecond).Format("2006/01/02 15:04:05.000")
}

const threeReadings = "utilization.gpu, power.draw, temperature.gpu"

var logForms = map[string]logForm{
	"index": {"timestamp, index, " + threeReadings, func(s, i int, v string) string { return fmt.Sprintf("%s, %d, %s", stampAt(s, i), i, v) }},
	"ids": {"timestamp, index, uuid, pci.bus_id, " + threeReadings, func(s, i int, v string) string {
		id := fmt.Sprintf("GPU-0000000%d, 00000000:3%[1]d:00.0", i)
		if strings.Contains(v, "lost") {
			id = "[GPU is lost], [GPU is lost]"
		}
		return fmt.Sprintf("%s, %d, %s, %s", stampAt(s, i), i, id, v)
	}},
	"no index": {"timestamp, " + threeReadings, func(s, i int, v string) string { return stampAt(s, i) + ", " + v }},
	"dmon":     {"# gpu sm pwr gtemp", func(_, i int, v string) string { return fmt.Sprintf("  %d %s", i, strings.ReplaceAll(v, ",", "")) }},
}

// write logs three GPUs for a minute. From second 20 to 39, instead may replace a row with other lines, or with none.
func (f logForm) write(instead func(second, index int) (string, bool)) string {
	lines := []string{f.header}
	for second := range 60 {
		for index := range 3 {
			line := f.row(second, index, fmt.Sprintf("97, 300, %d", 50+10*index))
			if other, ok := instead(second, index); ok && second >= 20 && second < 40 {
				line = other
			}
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func assertOutage(t *testing.T, track gpu.Track, words string) {
	t.Helper()
	require.Len(t, track.Outages, 1)
	o, start := track.Outages[0], track.Samples[0].Time
	assert.Len(t, track.Samples, 40)
	assert.InDelta(t, 20, o.Polls, 1)
	assert.InDelta(t, 20, o.First.Sub(start).Seconds(), 1.1)
	assert.InDelta(t, 39, o.Last.Sub(start).Seconds(), 1.1)
	assert.InDelta(t, 59, track.Samples[39].Time.Sub(start).Seconds(), 1.1)
	assert.ErrorContains(t, o.Err, words)
}

func TestAnErrorFailsItsGPUAloneForAsLongAsItLasts(t *testing.T) {
	for name, form := range logForms {
		for _, c := range []struct{ values, line, words string }{
			{values: "[GPU is lost], [GPU is lost], [GPU is lost]", words: "GPU is lost"},
			{values: "[N/A], [GPU requires reset], [N/A]", words: "GPU requires reset"},
			{values: "[Unknown Error], [Unknown Error], 50", words: "Unknown Error"},
			{values: "ERR!, ERR!, ERR!", words: "ERR!"},
			{line: "Unable to determine the device handle for GPU%d: 0000:3%[1]d:00.0: Unknown Error", words: "(Unknown Error)"},
			{line: "Unable to determine the device handle for GPU 0000:3%d:00.0: GPU is lost.  Reboot the system to recover this GPU", words: "(GPU is lost)"},
			{words: "its rows stop"},
		} {
			if name == "no index" && c.values == "" && !strings.Contains(c.line, "GPU%d") {
				continue // nothing says whose row is missing
			}
			for lost := range 3 {
				t.Run(fmt.Sprint(name, c, lost), func(t *testing.T) {
					log := read(t, form.write(func(second, index int) (string, bool) {
						switch {
						case c.values != "":
							return form.row(second, index, c.values), index == lost
						case c.line != "":
							return fmt.Sprintf(c.line, index), index == lost
						}
						return "", index == lost
					}), Options{})
					require.Len(t, log.Tracks, 3)
					assert.Zero(t, log.Skipped)
					for i, track := range log.Tracks {
						if i == lost {
							assertOutage(t, track, c.words)
							assert.Equal(t, c.line+c.values == "", errors.Is(track.Outages[0].Err, gpu.ErrGone))
						} else {
							assert.Empty(t, track.Outages)
							assert.Equal(t, slices.Repeat([]float64{float64(50 + 10*i)}, 60), values(track, gpu.Temperature))
						}
					}
				})
			}
		}
	}
}

func TestAnErrorInPlaceOfAllRowsFailsEveryGPU(t *testing.T) {
	for name, form := range logForms {
		for _, line := range []string{"No devices were found", "Failed to initialize NVML: Driver/library version mismatch"} {
			t.Run(name+line, func(t *testing.T) {
				text := form.write(func(_, index int) (string, bool) { return []string{line, "", ""}[index], true })
				log := read(t, text, Options{})
				require.Len(t, log.Tracks, 3)
				for _, track := range log.Tracks {
					assertOutage(t, track, line)
				}
				for _, track := range read(t, text[:strings.LastIndex(text, line)], Options{}).Tracks {
					require.Len(t, track.Outages, 1)
					assert.Equal(t, 19, track.Outages[0].Polls, "at the log's end")
				}
			})
		}
	}
}

func TestAGPUThatIsLostFromTheStartIsListed(t *testing.T) {
	for name, form := range logForms {
		text := form.header + "\n"
		for second := range 30 {
			text += "Unable to determine the device handle for GPU2: 0000:32:00.0: Unknown Error\n" +
				form.row(second, 0, "97, 300, 50") + "\n" + form.row(second, 1, "97, 300, 60") + "\n"
		}
		log := read(t, text, Options{})
		require.Len(t, log.Tracks, 3, name)
		assert.Empty(t, slices.Concat(log.Tracks[0].Outages, log.Tracks[1].Outages), name)
		assert.InDelta(t, 30, log.Tracks[2].Outages[0].Polls, 2, name)
	}
}

func TestTheseAreNoOutage(t *testing.T) {
	form := logForms["index"]
	whole := form.write(func(int, int) (string, bool) { return "", false })
	for name, text := range map[string]string{
		"a cut-off last round": whole[:len(whole)-60],
		"a host that pauses":   form.write(func(int, int) (string, bool) { return "", true }),
		"a few torn rows":      form.write(func(s, i int) (string, bool) { return "2026/11/23 14:5", i == 1 && s < 24 }),
		"no permission":        form.write(func(s, i int) (string, bool) { return form.row(s, i, "[Insufficient Permissions], [N/A], 50"), true }),
		"one sensor":           form.write(func(s, i int) (string, bool) { return form.row(s, i, "97, [Unknown Error], 50"), true }),
		"a fan":                "fan.speed, utilization.gpu, power.draw\n[Unknown Error], 97, [Unknown Error]\n",
		"another program's error": form.write(func(s, i int) (string, bool) {
			return "Failed to initialize NVML: Unknown Error\n" + form.row(s, i, "97, 300, 50"), i == 0
		}),
	} {
		for _, track := range read(t, text, Options{}).Tracks {
			assert.Empty(t, track.Outages, name)
		}
	}
}

func TestAGPUKeepsItsNameWhenALostOneGivesUpItsIndex(t *testing.T) {
	text := "timestamp, index, uuid, utilization.gpu\n"
	for second := range 40 {
		for index, id := range []string{"GPU-a", "GPU-b"}[second/20:] {
			text += fmt.Sprintf("%s, %d, %s, 97\n", stampAt(second, index), index, id)
		}
	}
	log := read(t, text, Options{})
	require.Len(t, log.Tracks, 2)
	assert.Equal(t, 20, log.Tracks[0].Outages[0].Polls)
	assert.Equal(t, "GPU 1", log.Tracks[1].Device.Label())
	assert.Len(t, log.Tracks[1].Samples, 40)
}

func TestRecoveryActions(t *testing.T) {
	for words, code := range map[string]float64{"None": 0, "Reset": 1, "GPU Reset": 1, "Node Reboot Required": 2, "Drain P2P": 3, "Drain and Reset": 4} {
		assert.Equal(t, []float64{code}, values(read(t, "power.draw, gpu_recovery_action\n99, "+words, Options{}).Tracks[0], gpu.RecoveryAction), words)
	}
	track := read(t, "pstate, memory.used [MiB]\n[GPU requires reset], 1 MiB\n", Options{}).Tracks[0]
	assert.Equal(t, []float64{1, gpu.MiB}, slices.Concat(values(track, gpu.RecoveryAction), values(track, gpu.MemoryUsed)))
}

func TestAnImpossibleValueIsDroppedAlone(t *testing.T) {
	for _, text := range []string{
		"utilization.gpu [%], temperature.gpu, power.draw [W]\n686103 %, 82505, 300 W\n",
		"gpuwhy.busy_pct,gpuwhy.temperature_c,gpuwhy.power_w,gpuwhy.busy_trace_pct\n686103,82505,300,686103 100\n",
	} {
		stream, err := Open(strings.NewReader(text), Options{})
		require.NoError(t, err)
		o := slices.Collect(stream.Rounds())[0][0]
		assert.Equal(t, []gpu.Reading{gpu.Busy, gpu.Temperature}, slices.Collect(o.Impossible.All()))
		assert.Equal(t, o.Sample.Only(gpu.Power), o.Sample)
		assert.InDelta(t, 300, o.Sample.Value(gpu.Power), 0)
		summary, err := stream.End()
		require.NoError(t, err)
		assert.Contains(t, summary.Notes, "Impossible values, left out: 1 of utilization.gpu, 1 of temperature.gpu.")
	}
}

func TestARecordingKeepsWhatIsKnownOfAFault(t *testing.T) {
	at := logStart.Truncate(time.Second)
	rounds := randomRounds(2)
	want := &rounds[1][2]
	want.Impossible.Add(gpu.Power)
	want.Err = fmt.Errorf("GPU is lost: %w", gpu.ErrNoAnswer)
	want.XIDs = []gpu.XID{
		{Time: want.Sample.Time, Code: 145, Fatal: true}, {Time: want.Sample.Time, Code: 145},
		{Time: at.Add(-time.Hour), Code: 149, Fatal: true, BeforeStart: true},
	}
	stream, err := Open(strings.NewReader(record(t, rounds...)), Options{})
	require.NoError(t, err)
	got := slices.Collect(stream.Rounds())[1][2]
	assert.Equal(t, want.XIDs, got.XIDs)
	assert.Equal(t, want.Impossible, got.Impossible)
	require.ErrorIs(t, got.Err, gpu.ErrNoAnswer)
	assert.EqualError(t, got.Err, want.Err.Error())
}

func TestAPauseInAnEarlyRecordingIsKnownByItsWords(t *testing.T) {
	log := read(t, "gpuwhy.busy_pct,gpuwhy.error\n5,\n,the NVIDIA driver does not answer: look at the kernel log\n", Options{})
	assert.ErrorIs(t, log.Tracks[0].Outages[0].Err, gpu.ErrNoAnswer)
}

func TestOriginAndKind(t *testing.T) {
	for _, c := range []struct {
		text, kind string
		origin     gpu.OriginKind
		columns    []gpu.Reading
	}{
		{"utilization.gpu, power.limit\n5, [N/A]\n", KindSMI, gpu.FromQuery, []gpu.Reading{gpu.Busy, gpu.PowerLimitSet}},
		{"enforced.power.limit\n500\n", KindSMI, gpu.FromQuery, []gpu.Reading{gpu.PowerLimit}},
		{"gpuwhy.busy_pct,gpuwhy.power_w\n5,\n", KindSMI, gpu.FromDriver, []gpu.Reading{gpu.Busy, gpu.Power}},
		{"# gpu pwr sm\n 0 46 99\n", KindSMI, gpu.OtherOrigin, []gpu.Reading{gpu.Busy, gpu.Power}},
		{"#Entity SMACT\nID\nGPU 0 0.5\n", kindDcgmi, gpu.OtherOrigin, []gpu.Reading{gpu.SMActive}},
		{"gpu_util_pct,power_w\n97,300\n", kindOther, gpu.OtherOrigin, []gpu.Reading{gpu.Busy, gpu.Power}},
	} {
		stream, err := Open(strings.NewReader(c.text), Options{})
		require.NoError(t, err)
		origin := slices.Collect(stream.Rounds())[0][0].Device.Origin
		assert.Equal(t, c.kind, stream.Kind(), c.text)
		assert.Equal(t, c.origin, origin.Kind, c.text)
		assert.Equal(t, c.columns, slices.Collect(origin.Columns.All()), c.text)
	}
}

func TestTheEnforcedPowerLimitWins(t *testing.T) {
	for _, text := range []string{"power.limit, enforced.power.limit\n80, 95\n", "enforced.power.limit, power.limit\n95, 80\n"} {
		s := read(t, text, Options{}).Tracks[0].Samples[0]
		assert.Equal(t, []float64{95, 80}, []float64{s.Value(gpu.PowerLimit), s.Value(gpu.PowerLimitSet)})
	}
}
