package smitext

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

// The files in testdata are made up, in the layouts of real drivers.
func fixture(t testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(text)
}

func read(text string) (all []gpu.Observation, _ gpu.Summary, _ error) {
	stream, err := Open(strings.NewReader(text), smilog.Options{})
	if err != nil {
		return nil, gpu.Summary{}, err
	}
	for round := range stream.Rounds() {
		all = append(all, round...)
	}
	summary, err := stream.End()
	return all, summary, err
}

func mustRead(t *testing.T, text string) ([]gpu.Observation, string) {
	t.Helper()
	all, summary, err := read(text)
	require.NoError(t, err)
	return all, strings.Join(summary.Notes, "\n")
}

func describe(all []gpu.Observation) (lines []string) {
	for _, o := range all {
		line := fmt.Sprintf("%s %s %s:", o.Device.ID(), o.Device.Name, o.Device.BusID)
		for r, value := range o.Sample.All() {
			if r.Spec().Unit == gpu.Bytes {
				value /= gpu.MiB
			}
			line += fmt.Sprintf(" %s=%g", strings.TrimSuffix(r.String(), "_bytes"), value)
		}
		for _, p := range o.Processes {
			line += fmt.Sprintf(" [%d %s]", p.PID, p.Name)
		}
		if o.Err != nil {
			line += " " + o.Err.Error()
		}
		lines = append(lines, line)
	}
	return lines
}

var layouts = map[string][]string{
	"340.txt": {
		"gpu-0 Tesla K20m 00000000:0A:00.0: busy_pct=97 memory_used=3100 memory_total=4799 power_w=131 power_limit_w=225 " +
			"temperature_c=51 pstate=0 ecc_enabled=1 ecc_uncorrected=2 [4100 train]",
		"gpu-1 GeForce GTX TIT... 00000000:0B:00.0: memory_used=14 memory_total=6143 temperature_c=40 pstate=12 fan_pct=100",
	},
	"windows.txt": {
		"gpu-0 GeForce RTX 2070 00000000:01:00.0: busy_pct=3 memory_used=700 memory_total=8192 power_w=12 power_limit_w=175 " +
			"temperature_c=44 pstate=8 [900 ] [5200 edit.exe]",
		"gpu-1 GRID T4-8Q 00000000:02:00.0: busy_pct=40 memory_used=560 memory_total=8192 pstate=0 ecc_enabled=0",
		"gpu-2  00000000:03:00.0: nvidia-smi shows ERR! in place of its readings",
	},
	"mig.txt": {
		"gpu-0 NVIDIA A100-SXM4-40GB 00000000:07:00.0: power_w=190 power_limit_w=400 temperature_c=48 pstate=0 [7001 python3]",
		"gpu-1 NVIDIA GB10 0000000F:01:00.0: busy_pct=5 power_w=11 temperature_c=41 pstate=0",
		"gpu-0/1/0 NVIDIA A100-SXM4-40GB 00000000:07:00.0: memory_used=9000 memory_total=20096 [7001 python3]",
		"gpu-0/2/0 NVIDIA A100-SXM4-40GB 00000000:07:00.0: memory_used=38 memory_total=20096",
	},
	"query-old.txt": {
		"gpu-0 Tesla K80 00000000:04:00.0: busy_pct=99 power_w=138 power_limit_w=140 temperature_c=70 temperature_slowdown_c=88 " +
			"graphics_clock_mhz=700 power_cap_event_pct=100 ecc_corrected=3 ecc_uncorrected=0 retired_uncorrectable=1 retirement_pending=0 " +
			"power_limit_set_w=149",
	},
	"query-new.txt": {
		"GPU-00000000-1111-2222-3333-444444444444 NVIDIA H100 PCIe 00000000:18:00.0: memory_used=1000 memory_total=81559 power_w=120.5 " +
			"power_limit_w=310 temperature_c=60 temperature_target_c=87 temperature_slowdown_c=89 temperature_shutdown_c=95 " +
			"sm_clock_mhz=345 max_sm_clock_mhz=1755 pstate=0 power_cap_event_pct=0 hw_slowdown_event_pct=100 sw_thermal_event_pct=0 " +
			"power_brake_event_pct=100 sw_thermal_s=2 pcie_gen=3 pcie_width=8 pcie_max_gen=4 pcie_max_width=16 pcie_card_gen=5 " +
			"pcie_replays=12 pcie_tx_bytes_per_s=0 ecc_enabled=1 ecc_corrected=5 ecc_uncorrected=3 remapped_uncorrectable=2 " +
			"remap_pending=1 remap_failed=0 recovery_action=4 [77 serve]",
	},
}

func prefixed(prefix, text string) string {
	return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) + "\n"
}

func TestLayoutsAsTheyArePasted(t *testing.T) {
	changes := map[string]func(string) string{
		"as printed":       func(s string) string { return s },
		"indented":         func(s string) string { return prefixed("    ", s) },
		"quoted":           func(s string) string { return prefixed("> ", s) },
		"spaces collapsed": func(s string) string { return regexp.MustCompile(`(?m)^ +|( ) +`).ReplaceAllString(s, "$1") },
		"hard spaces":      func(s string) string { return strings.ReplaceAll(s, " ", "\u00a0") },
		"double spaced":    func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n\r\n") },
		"carriage returns": func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"in a job's output": func(s string) string {
			return "loss: 0.3\n" + strings.Repeat("#", 3*maxLine) + "\n 50%|##  | 1/2 |\n\x1b[32m$\x1b[0m nvidia-smi\n" + s + "done\n"
		},
	}
	for name, want := range layouts {
		for change, apply := range changes {
			t.Run(name+" "+change, func(t *testing.T) {
				text := apply(fixture(t, name))
				assert.True(t, LooksLike([]byte(text)))
				all, summary, err := read(text)
				require.NoError(t, err)
				assert.Equal(t, want, describe(all))
				assert.True(t, summary.Dated)
				assert.Zero(t, summary.Skipped)
				assert.Equal(t, 9, all[0].Sample.Time.Hour())
				assert.NotEmpty(t, all[0].Device.Driver)
				assert.Contains(t, summary.Notes[0], smilog.Query)
			})
		}
	}
}

func TestTheTableOfAVGPUHost(t *testing.T) {
	all, _ := mustRead(t, `| NVIDIA-SMI 535.104   Driver Version: 535.104          |
|   0  NVIDIA A40             | 00000000:41:00.0 |  71% |
|      3251634213  A40-8Q     | 1a7f...  vm1     |  48% |
`)
	assert.Equal(t, []string{"gpu-0 NVIDIA A40 00000000:41:00.0: busy_pct=71"}, describe(all))
	assert.Equal(t, "535.104", all[0].Device.Driver)
}

func TestMIG(t *testing.T) {
	all, _ := mustRead(t, fixture(t, "mig.txt"))
	assert.True(t, all[0].Device.Partitioned)
	assert.False(t, all[1].Device.Partitioned)
	assert.Equal(t, all[0].Device.ID(), all[2].Device.Parent)
	assert.Equal(t, 8950.0*gpu.MiB, *all[2].Processes[0].Memory)
}

var start = time.Date(2026, 11, 1, 1, 59, 0, 0, time.UTC) // a Sunday

func tableAt(second, celsius, pid int) string {
	return fmt.Sprintf(`%s
| NVIDIA-SMI 550.54   Driver Version: 550.54   CUDA Version: 12.4 |
|   0  Tesla T4       On | 00000000:01:00.0 Off |           0 |
| N/A  %dC  P0 60W / 70W |  900MiB / 15360MiB   | 90%% Default |
+------------------------+----------------------+-------------+
| Processes:                          |
|  0  N/A  N/A  %d  C  python  800MiB |
+-------------------------------------+
`, start.Add(time.Duration(second)*time.Second).Format(time.ANSIC), celsius, pid)
}

func tablesAt(seconds ...int) (text string) {
	for _, second := range seconds {
		text += tableAt(second, 50, 1)
	}
	return text
}

func seconds(all []gpu.Observation) (since []float64) {
	for _, o := range all {
		since = append(since, o.Sample.Time.Sub(all[0].Sample.Time).Seconds())
	}
	return since
}

func TestTimes(t *testing.T) {
	query := fixture(t, "query-old.txt")
	untitled := strings.NewReplacer("NVSMI LOG", "", "09:00:00", "09:00:07").Replace(query)
	for name, c := range map[string]struct {
		text, note string
		want       []float64
	}{
		"a loop":                 {tablesAt(0, 2, 9), "", []float64{0, 2, 9}},
		"a loop of -q":           {query + untitled, "", []float64{0, 7}},
		"several in a second":    {tablesAt(0, 0, 0, 1, 1), "3 others were left out", []float64{0, 1}},
		"no dates":               {regexp.MustCompile(`Sun .*`).ReplaceAllString(tablesAt(0, 5), ""), "--interval", []float64{0, 1}},
		"the end of summer time": {tablesAt(50, 55, 60-3600, 65-3600), "summer time", []float64{0, 5, 10, 15}},
		"a killed logger":        {tablesAt(0, 1) + strings.Split(tablesAt(2), "MiB")[0], "Incomplete lines skipped: 1", []float64{0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			all, notes := mustRead(t, c.text)
			assert.Equal(t, c.want, seconds(all))
			assert.Contains(t, notes, c.note)
			assert.Equal(t, c.note == "", notes == "")
		})
	}
}

func TestLabelledLinesAreSeveralHosts(t *testing.T) {
	for _, labels := range [][2]string{{"node1: ", "node2: "}, {" 1: ", " 2: "}, {"[1,1]<stdout>:", "[1,2]<stdout>:"}} {
		for _, text := range []string{tablesAt(0, 1), fixture(t, "mig.txt"), fixture(t, "query-old.txt")} {
			var mixed string
			for line := range strings.Lines(text) {
				mixed += labels[0] + line + labels[1] + line
			}
			alone, _ := mustRead(t, text)
			all, _ := mustRead(t, mixed)
			byHost := map[string][]gpu.Observation{}
			for _, o := range all {
				host := strings.TrimPrefix(o.Device.Host, "node")
				o.Device.Host = ""
				byHost[host] = append(byHost[host], o)
			}
			assert.Equal(t, describe(alone), describe(byHost["1"]))
			assert.Equal(t, describe(alone), describe(byHost["2"]))
		}
	}
}

func TestRefusals(t *testing.T) {
	var turns, hosts string
	for second := range 6 {
		turns += tableAt(second, 50, 1+second%2)
	}
	for host := range maxGPUs + 1 {
		hosts += prefixed(fmt.Sprintf("n%d: ", host), tablesAt(0))
	}
	for want, text := range map[string]string{
		"the clock goes back":      tablesAt(0, 1, 2, 0, 1, 2),
		"at 00000000:02:00.0":      tablesAt(0) + strings.Replace(tablesAt(1), ":01:", ":02:", 1),
		`and later "Tesla P4"`:     tablesAt(0) + strings.Replace(tablesAt(1), "T4", "P4", 1),
		"readings within a second": tableAt(0, 50, 1) + tableAt(0, 70, 1),
		"take turns":               turns,
		"shows no GPU whole":       "| N/A  50C  P0 60W / 70W |  900MiB / 15360MiB   | 90% Default |\n",
		"more than 1024":           hosts,
	} {
		_, _, err := read(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestQueriesOfOneSecondCompleteEachOther(t *testing.T) {
	query := "Timestamp : " + start.Format(time.ANSIC) + "\nAttached GPUs : 1\nGPU 00000000:01:00.0\nClocks\nSM : 900 MHz\n"
	for _, text := range []string{tablesAt(0) + query, query + tablesAt(0)} {
		all, notes := mustRead(t, text)
		require.Len(t, all, 1)
		assert.Equal(t, "Tesla T4", all[0].Device.Name)
		assert.Equal(t, []float64{900, 90}, []float64{all[0].Sample.Value(gpu.SMClock), all[0].Sample.Value(gpu.Busy)})
		assert.NotContains(t, notes, "left out")
	}
}

func TestLostGPUs(t *testing.T) {
	const lost = "Unable to determine the device handle for GPU"
	all, _ := mustRead(t, tablesAt(0, 5)+strings.Repeat(lost+" 0000:01:00.0: GPU is lost.  Reboot the system to recover this GPU\n", 2))
	assert.Equal(t, []float64{0, 5, 10, 15}, seconds(all))
	assert.Equal(t, all[0].Device, all[3].Device)
	assert.EqualError(t, all[3].Err, "nvidia-smi cannot reach it (GPU is lost)")

	all, _ = mustRead(t, lost+"3: 0000:C1:00.0: Unknown Error\n"+tablesAt(0))
	assert.Equal(t, "gpu-3  00000000:C1:00.0: nvidia-smi cannot reach it (Unknown Error)", describe(all)[0])
	assert.Equal(t, []float64{0, 0}, seconds(all))

	all, _ = mustRead(t, strings.Replace(fixture(t, "query-old.txt"), "70 C", "GPU is lost", 1))
	assert.ErrorContains(t, all[0].Err, "GPU is lost")
}

func TestAnErrorInPlaceOfTablesFailsTheGPUOnceARound(t *testing.T) {
	for _, lines := range []string{
		"Failed to initialize NVML: Unknown Error\n",
		"Unable to determine the device handle for GPU0: Unknown Error\nNo devices were found\n",
	} {
		all, _ := mustRead(t, tablesAt(0, 2)+strings.Repeat(lines, 3)+tablesAt(10))
		require.Equal(t, []float64{0, 2, 4, 6, 8, 10}, seconds(all))
		for _, o := range all[2:5] {
			require.ErrorContains(t, o.Err, "Unknown Error")
		}
		require.NoError(t, all[5].Err)
	}
}

func TestFaultsInAQuery(t *testing.T) {
	all, notes := mustRead(t, "Attached GPUs : 1\nGPU 00000000:01:00.0\nPerformance State : GPU requires reset\n"+
		"License Status : Unlicensed (Restricted)\nGPU Current Temp : 82505 C\n"+
		"GPU Power Readings\nCurrent Power Limit : 500.00 W\nRequested Power Limit : 700.00 W\n")
	assert.Equal(t, []string{"gpu-0  00000000:01:00.0: power_limit_w=500 recovery_action=1 vgpu_licensed=0 power_limit_set_w=700 vgpu_unlicensed=1"},
		describe(all))
	assert.True(t, all[0].Impossible.Has(gpu.Temperature))
	assert.True(t, all[0].Device.Origin.Columns.Has(gpu.PState))
	assert.Contains(t, notes, "1 of temperature.gpu")
}

func TestBaseNameKeepsNoArgument(t *testing.T) {
	for command, want := range map[string]string{
		"/usr/bin/python3 -u /home/a/x.py": "python3", "...--key=abc/def": "", "...abc/def --shared-files": "", "...QUFBQUE": "",
		`C:\Program Files\a\b.exe --x`: "b.exe", "ray::Worker": "ray::Worker",
	} {
		assert.Equal(t, want, baseName(command), command)
	}
}

func TestALongTextIsNotHeldWhole(t *testing.T) {
	var text strings.Builder
	for second := range 2 * chunkSize {
		text.WriteString(tableAt(second, 50, 1))
	}
	stream, err := Open(strings.NewReader(text.String()), smilog.Options{})
	require.NoError(t, err)
	count := 0
	for range stream.Rounds() {
		count++
		require.LessOrEqual(t, len(stream.chunk), chunkSize)
	}
	assert.Equal(t, 2*chunkSize, count)
}

func FuzzOpen(f *testing.F) {
	for name := range layouts {
		f.Add(fixture(f, name))
	}
	f.Add(prefixed("a: ", tablesAt(0, 0, 1)) + "a: Unable to determine the device handle for GPU1: Unknown Error\n")
	f.Fuzz(func(t *testing.T, text string) {
		all, _, _ := read(text)
		last := map[string]time.Time{}
		for _, o := range all {
			if before, seen := last[o.Device.ID()]; seen {
				require.False(t, o.Sample.Time.Before(before))
			}
			last[o.Device.ID()] = o.Sample.Time
			for r, value := range o.Sample.All() {
				require.True(t, r.Spec().Unit.Plausible(value), r)
			}
		}
	})
}
