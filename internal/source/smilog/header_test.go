package smilog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

type readings = map[gpu.Reading]float64

func assertReadings(t *testing.T, want readings, sample gpu.Sample) {
	t.Helper()
	got := readings{}
	for reading, value := range sample.All() {
		got[reading] = value
	}
	require.Len(t, got, len(want), "%v", got)
	assert.InDeltaMapValues(t, want, got, 1e-6)
}

// lines takes rows with spaces between them.
func lines(header, rows string) string {
	return header + "\n" + strings.ReplaceAll(rows, " ", "\n") + "\n"
}

func TestHomeMadeColumns(t *testing.T) {
	const gib = 1 << 30
	for _, c := range []struct {
		header, rows string
		first        readings
		note         string
	}{
		{"util,temp,watts,freq", "97,61,250.5,1410 90,62,251,1410",
			readings{gpu.Busy: 97, gpu.Temperature: 61, gpu.Power: 250.5, gpu.SMClock: 1410}, "watts=power.draw, freq=clocks.sm [MHz]"},
		{"gpuLoad,memoryUsedMiB,powerDrawW,tempC,smClockMHz", "0.97,100,70,61,1410",
			readings{gpu.Busy: 97, gpu.MemoryUsed: 100 * gpu.MiB, gpu.Power: 70, gpu.Temperature: 61, gpu.SMClock: 1410}, "gpuLoad=utilization.gpu [ratio]"},
		{"sm_util,power,memory_used,power_cap", "50,250000,2147483648,300000",
			readings{gpu.Busy: 50, gpu.Power: 250, gpu.MemoryUsed: 2 * gib, gpu.PowerLimit: 300, gpu.PowerLimitSet: 300},
			"power=power.draw [mW], memory_used=memory.used [B]"},
		{"gpu_pct,vram_used,vram_total", "50,2.5,24", readings{gpu.Busy: 50, gpu.MemoryUsed: 2.5 * gib, gpu.MemoryTotal: 24 * gib}, "[GiB]"},
		{"GPU Util,GPU Mem,Power", "50%,1200MiB,70W", readings{gpu.Busy: 50, gpu.MemoryUsed: 1200 * gpu.MiB, gpu.Power: 70}, ""},
		{"step,loss,cpu_util,cpu_temp,ram_used_gb,gpu_util,gpu_hotspot_c,gpu_voltage,peak_power_w", "1,2.5,30,50,12,80,90,1.1,300",
			readings{gpu.Busy: 80}, "left out: step, loss, cpu_util, cpu_temp, ram_used_gb, gpu_hotspot_c, gpu_voltage, peak_power_w."},
		{"cpu_percent,memory_used_mb,gpu_util", "5,9000,80", readings{gpu.Busy: 80}, "memory_used_mb (may be the host's)"},
		{"cpu,gpu", "5,80 6,93 5,71", readings{gpu.Busy: 80}, "gpu=utilization.gpu"},
		{"gpu_util,temperature,power", "80,0.7,3000", readings{gpu.Busy: 80}, "temperature (values unlike temperature.gpu), power (unit unclear)"},
		{"gpu_util,gpu_power_pct,fan_rpm", "80,90,1500", readings{gpu.Busy: 80}, "gpu_power_pct (not in a unit of power.draw)"},
		{"gpu_util,power_w", "80,-1 80,70", readings{gpu.Busy: 80}, "taken as missing: 1"},
		{"gpu_util;power_w", "80,5;70,125 80;70,5", readings{gpu.Busy: 80.5, gpu.Power: 70.125}, ""},
		{"DCGM_FI_DEV_GPU_UTIL,DCGM_FI_DEV_FB_USED,DCGM_FI_PROF_SM_ACTIVE", "80,3,0.5",
			readings{gpu.Busy: 80, gpu.MemoryUsed: 3 * gpu.MiB, gpu.SMActive: 50}, ""},
		{"sm_active,tensor_active", "45,0.5", readings{gpu.SMActive: 45, gpu.TensorActive: 0.5}, ""},
		{"GPU Load [%],8-Pin #1 Power [W],GPU Temperature [\ufffdC],PerfCap Reason []", "99,120,70,5",
			readings{gpu.Busy: 99, gpu.Temperature: 70, gpu.EventPowerCap: 100, gpu.EventSoftThermal: 0, gpu.EventIdle: 0}, ""},
		{"utilization.gpu,memory.used,power.draw", "0.5,2.53125,70000", readings{gpu.Busy: 50, gpu.MemoryUsed: 2.53125 * gib, gpu.Power: 70}, "[mW]"},
		{"CPU (%),Memory Used (MB),GPU (%)", "5,9000,80", readings{gpu.Busy: 80}, "(may be the host's)"},
		{"power_w;vram_mb", "70,5;8.192", readings{gpu.Power: 70.5, gpu.MemoryUsed: 8 * gib}, ""},
		{"power_w;vram_mb", "70,5;8\u00a0192", readings{gpu.Power: 70.5, gpu.MemoryUsed: 8 * gib}, ""},
		{"power_w,vram", `70.5,"2,147,483,648"`, readings{gpu.Power: 70.5, gpu.MemoryUsed: 2 * gib}, ""},
		{"step,gpu_util,power_w,x\n-,%,W,-", "1,80,70,1", readings{gpu.Busy: 80, gpu.Power: 70}, ""},
		{"gpu_util,throttled", "80,1 80,0", readings{gpu.Busy: 80}, "throttled (values unlike"},
		{"t,gpu_util,power\ns,%,mW", "0,80,900 1,80,90000", readings{gpu.Busy: 80, gpu.Power: 0.9}, ""},

		{"core_0_util,core_1_util,temp1,temp2,gpu_util", "3,100,40,41,97", readings{gpu.Busy: 97}, "left out: core_0_util, core_1_util, temp1, temp2."},
		{"GPU D3D Usage [%],GPU Core Load [%],GPU 12VHPWR Power [W],Fan 1 Speed [%]", "5,97,200,40", readings{gpu.Busy: 97, gpu.Fan: 40}, ""},
		{"GPU Clock [MHz],UVD Clock [MHz],GPU Effective Clock [MHz],Power (IA) [W]", "1400,105,900,30", readings{gpu.GraphicsClock: 1400}, ""},
		{"a100_util,rtx3090_power_w", "80,70", readings{gpu.Busy: 80, gpu.Power: 70}, ""},
		{"pod,gpu_util", ",0 job,80 job,80", readings{gpu.Busy: 0}, "left out: pod"},
		{"train_gpu_util,gpu_power_w_smoothed,gpu_foo_pct", "80,70,5", readings{gpu.Busy: 80, gpu.Power: 70}, ""},
		{"GPU 温度 [℃],GPU 热点温度 [℃],GPU 核心使用率 [%]", "60,75,97", readings{gpu.Busy: 97, gpu.Temperature: 60}, ""},
		{"gpu_util,gpu_power,gpu_power_limit", "80,280,1 80,250,0", readings{gpu.Busy: 80, gpu.Power: 280}, "gpu_power_limit (values unlike"},
		{"gpu_util,gpu_clock_ghz,power_w", "80,1980,6000", readings{gpu.Busy: 80, gpu.GraphicsClock: 1980}, "gpu_clock_ghz=clocks.gr [MHz]"},
		{"gpu_util,power_mw", "80,300", readings{gpu.Busy: 80}, "power_mw (values unlike"},
		{"Power Used,Power Max,Memory Used,Memory Max", "9,250,0,11019 9,250,0,11019",
			readings{gpu.Power: 9, gpu.PowerLimit: 250, gpu.PowerLimitSet: 250, gpu.MemoryUsed: 0, gpu.MemoryTotal: 11019 * gpu.MiB}, ""},
		{"power_w,max_power_w", "70,90 80,95", readings{gpu.Power: 70}, "max_power_w (may be a peak"},
		{"power_w,max_power_w", "70,80 80,80", readings{gpu.Power: 70}, "max_power_w (may be a peak"},
		{"vram_mb,max_vram_mb", "9000,7000 9000,7000", readings{gpu.MemoryUsed: 9000 * gpu.MiB}, "max_vram_mb (may be a peak"},
		{"gpu_util,power_w", "80,\"70.5\n0\" 80,\"71\n0\"", readings{gpu.Busy: 80, gpu.Power: 70.5}, "line break inside quotes: 2"},
		{"\"GPU Load\n(%)\",power_w", "80,70", readings{gpu.Busy: 80, gpu.Power: 70}, ""},

		{"gpu_util,mem_util", "80,40 80,37 0,0 80,41", readings{gpu.Busy: 80, gpu.MemoryBusy: 40}, ""},
		{"gpu_util,mem_util", "80,40 80,12 80,41", readings{gpu.Busy: 80, gpu.MemoryBusy: 40}, ""},
		{"gpu_util,mem_util", "98,92 99,90 97,94", readings{gpu.Busy: 98}, "mem_util (memory busy or memory full)"},
		{"gpu_util,mem_pct", "30,90 30,50 30,91", readings{gpu.Busy: 30}, "mem_pct (memory busy or memory full)"},
		{"gpu_util,mem_pct", "80,40 0,39 0,40 0,39", readings{gpu.Busy: 80}, "mem_pct (how full the memory is)"},
		{"gpu_util,mem_util", "80,40 80,40 0,40", readings{gpu.Busy: 80}, "mem_util (memory busy or memory full)"},
		{"gpu_util,mem_util", "80,40.27 80,40.31", readings{gpu.Busy: 80}, "mem_util (how full the memory is)"},
		{"mem_util,vram_mb", "10,1000 80,8000 40,4000", readings{gpu.MemoryUsed: 1000 * gpu.MiB}, "mem_util (how full the memory is)"},
		{"mem_util,mem_mb,mem_total_mb", "30,8000,10000 30,8000,10000",
			readings{gpu.MemoryBusy: 30, gpu.MemoryUsed: 8000 * gpu.MiB, gpu.MemoryTotal: 10000 * gpu.MiB}, ""},
	} {
		t.Run(c.header, func(t *testing.T) {
			log := read(t, lines(c.header, c.rows), Options{})
			assert.Contains(t, strings.Join(log.Notes, " "), c.note)
			require.Len(t, log.Tracks, 1)
			assertReadings(t, c.first, log.Tracks[0].Samples[0])
			assert.Zero(t, log.Skipped)
		})
	}
}

func TestARowOfTotalsSettlesNothing(t *testing.T) {
	log := read(t, lines("t,sm_active", "0,0.75 1,0.75 Total,1.5"), Options{})
	assert.Equal(t, []float64{75, 75}, values(log.Tracks[0], gpu.SMActive))
}

func TestReasonsByName(t *testing.T) {
	log := read(t, lines("gpu_util,throttle_reasons", "0,None 99,SwPowerCap|HwSlowdown 99, 99,sw_power_cap 99,N/A"), Options{})
	assert.Equal(t, []float64{0, 100, 0, 100}, values(log.Tracks[0], gpu.EventPowerCap))
	assert.Equal(t, []float64{0, 100, 0, 0}, values(log.Tracks[0], gpu.EventHardSlowdown))
}

func TestHomeMadeTimes(t *testing.T) {
	for _, c := range [][3]string{
		{"t", "0", "2"}, {"timestamp", "0.5", "2.5"}, {"elapsed_ms", "100", "2100"}, {"elapsed_ns", "1500000000", "3500000000"},
		{"epoch_ms", "1795445548500", "1795445550500"}, {"time", "1795445548500000", "1795445550500000"},
		{"ts", "1795445548500000000", "1795445550500000000"}, {"Zeit", "2026-11-23T10:00:00", "2026-11-23T10:00:02"},
		{"Date,Time", "6.9.2022,16:14:58.813", "6.9.2022,16:15:0.813"}, {"asctime", "2026-11-23 10:00:00,750", "2026-11-23 10:00:02,750"},
		{"timestamp", "2026-11-23T10:00:00,123456789+01:00", "2026-11-23T10:00:02,123456789+01:00"},
		{"date,time", "2026-11-23,23:59:59", "2026-11-24,00:00:01"}, {"epoch,step_time,wall_s", "1,0.3,5", "2,0.4,7"},
	} {
		log := read(t, fmt.Sprintf("%s,gpu_util\n%s,5\n%s,5\n", c[0], c[1], c[2]), Options{})
		assert.Equal(t, []time.Duration{2 * time.Second}, steps(log.Tracks[0]), c[0])
	}
	log := read(t, lines("time,gpu_util", "0,5 500,5 1000,5"), Options{})
	assert.Contains(t, strings.Join(log.Notes, " "), "time (no time in a known form or unit)")
}

func TestHomeMadeLogsOfSeveralGPUs(t *testing.T) {
	for header, rows := range map[string]string{
		"gpu_id,util":                         "0,0 1,1 0,0 1,1",
		"device,util":                         "cuda:0,0 cuda:1,1 cuda:0,0 cuda:1,1",
		"rank,gpu,util":                       "0,0,0 1,0,1 0,0,0 1,0,1",
		"gpu0_util,gpu1_util,total_power_w":   "0,1,500 0,1,500",
		"gpu_util_0,gpu_util_1,cpu_0,cpu_1":   "0,1,9,9 0,1,9,9",
		"GPU Load,GPU Temp,GPU Load,GPU Temp": "0,50,1,60 0,50,1,60",
		"util_0,util_1":                       "0,1 0,1",
		"GPU 0 Load (%),GPU 1 Load (%)":       "0,1 0,1",
	} {
		t.Run(header, func(t *testing.T) {
			log := read(t, lines(header, rows), Options{})
			assertDealt(t, log, 2, 2)
			assert.Empty(t, values(log.Tracks[0], gpu.Power))
		})
	}
	rowNumbers := "index,gpu_util\n"
	for i := range 20 {
		rowNumbers += fmt.Sprint(i, ",0\n")
	}
	assertDealt(t, read(t, rowNumbers, Options{}), 1, 20)
}

func TestPairsCorrectColumns(t *testing.T) {
	text := lines("last,mem_util,Strom (mW),gpu_temp,x", "80,40,70000,60,0.5")
	log := read(t, text, Options{Columns: []string{"last=utilization.gpu", "mem_util=memory_busy_pct", "strom=power.draw", "gpu_temp=-", "x=sm_active_pct [%]"}})
	assertReadings(t, readings{gpu.Busy: 80, gpu.MemoryBusy: 40, gpu.Power: 70, gpu.SMActive: 0.5}, log.Tracks[0].Samples[0])

	for columns, cause := range map[string]string{
		"lost=utilization.gpu": `no column "lost"`, "last=nothing": "names no reading", "last=utilization.gpu,index": "mix THEIRS=OURS pairs",
	} {
		_, err := ReadAll(strings.NewReader(text), Options{Columns: strings.Split(columns, ",")})
		assert.ErrorContains(t, err, cause)
	}
}

func TestATableOfSomethingElseIsRefused(t *testing.T) {
	for text, cause := range map[string]string{
		lines("day,temperature", "1,20 2,22"):                        "no column is clearly a GPU's reading",
		lines("t,sensor,watts", "0,cpu,13 0,gpu,2 1,cpu,14 1,gpu,3"): "different sensors",
		lines("t,outlet,watts", "0,a,13 0,b,2 1,a,14 1,b,3"):         "different sensors",
		lines("step,loss,cpu_util", "1,2.5,40"):                      "no header that names a reading",
		"  0  210  66  -  97\n  0  62  63  -  0\n":                   "no header, as dmon's output has",
	} {
		_, err := ReadAll(strings.NewReader(text), Options{})
		assert.ErrorContains(t, err, cause)
		assert.ErrorContains(t, err, "--columns")
	}
}

func TestDmonWithGPM(t *testing.T) {
	log := read(t, "# gpu sm smutil mmaact dram pcitx\n# Idx % GPM:% GPM:% GPM:% GPM:MiB/s\n 0 99 1 0 - 3\n", Options{})
	assertReadings(t, readings{gpu.Busy: 99, gpu.SMActive: 1, gpu.TensorActive: 0, gpu.PCIeTransmit: 3 * gpu.MiB}, log.Tracks[0].Samples[0])
}

func TestDcgmi(t *testing.T) {
	const rows = "GPU 1 0.950 0.900 0.800 0.100 510 510\nGPU 1 0.950 0.000 0.000 0.100 510 510\nGPU 1 0.000 0.000 0.000 N/A 510 210\n"
	const names = " GRACT SMACT FP32A DRAMA SACLK SMCLK\n"
	for name, text := range map[string]string{
		"new":      "#Entity" + names + "ID\n" + rows + "GPU-I 7 0.1 0.1 0.1 0.1 510 510\n",
		"old":      "# Entity" + names + "  Id\n" + rows,
		"no words": "# GPU" + names + strings.ReplaceAll(rows, "GPU", ""),
	} {
		t.Run(name, func(t *testing.T) {
			log := read(t, text, Options{})
			require.Len(t, log.Tracks, 1)
			track := log.Tracks[0]
			assert.Equal(t, 1, track.Device.Index)
			assert.Zero(t, log.Skipped)
			assert.Equal(t, []float64{90, 0}, values(track, gpu.SMActive), "only the idle sample's 0 is true")
			assert.Equal(t, []float64{80, 0}, values(track, gpu.FP32Active))
			assert.Equal(t, []float64{100, 100, 0}, values(track, gpu.EventClockSetting))
		})
	}
}

func TestDcgmiOfMIGInstancesAlone(t *testing.T) {
	log := read(t, "#Entity GRACT SMACT\nID\nGPU-I 0 0.9 0.25\nGPU-I 1 0.9 0.5\nGPU-CI 0 0.9 0.25\n", Options{})
	require.Len(t, log.Tracks, 2)
	assert.Equal(t, "1", log.Tracks[1].Device.Instance)
	assert.Equal(t, []float64{50}, values(log.Tracks[1], gpu.SMActive))
}

func TestATimeBeforeEachLine(t *testing.T) {
	for _, c := range [][3]string{
		{"11:59:00 ", "12:00:00 ", "12:00:03 "}, {"", "[2026-11-23 12:00:00] ", "[2026-11-23 12:00:03] "},
		{"Nov 23 12:00:00 ", "Nov 23 12:00:00 ", "Nov 23 12:00:03 "}, {"", "1795445548 ", "1795445551 "},
	} {
		for header, row := range map[string]string{"#Entity GPUTL": "GPU 0 97", "# gpu sm": "  0 97", "index, utilization.gpu": "0, 97"} {
			log := read(t, c[0]+header+"\n"+c[1]+row+"\n"+c[0]+header+"\n"+c[2]+row+"\n", Options{})
			assert.Equal(t, []float64{97, 97}, values(log.Tracks[0], gpu.Busy), "%s %s", c, header)
			assert.Equal(t, []time.Duration{3 * time.Second}, steps(log.Tracks[0]), "%s %s", c, header)
			assert.Zero(t, log.Skipped)
		}
	}
}

func TestASensorLogOfTheWholeMachine(t *testing.T) {
	others, zeros := strings.Repeat("3VCC [V],", manyColumns), strings.Repeat("3.3,", manyColumns)
	log := read(t, "Core 0 Clock [MHz],CPU Package [C],PL1 Power Limit [W],GPU Clock [MHz],"+others+"Memory Clock [MHz],"+
		"GPU Temperature [C],GPU Clock [MHz],GPU Core Load [%],Performance Limit - Power [Yes/No]\n"+
		"4200,80,45,300,"+zeros+"800,60,1900,97,Yes\n", Options{})
	require.Len(t, log.Tracks, 1)
	assertReadings(t, readings{gpu.Temperature: 60, gpu.GraphicsClock: 1900, gpu.Busy: 97, gpu.EventPowerCap: 100}, log.Tracks[0].Samples[0])
}

func TestEnergyAndPowerGiveTheInterval(t *testing.T) {
	text := "#Entity POWER TOTEC\n"
	for i := range 50 {
		text += fmt.Sprintf("GPU 0 100.000 %d\n", 1e6+2000*i)
	}
	assert.Equal(t, 20*time.Millisecond, steps(read(t, text, Options{}).Tracks[0])[0])
	assert.Equal(t, time.Minute, steps(read(t, text, Options{Interval: time.Minute}).Tracks[0])[0])
}

func FuzzColumns(f *testing.F) {
	for _, seed := range []string{
		"index, uuid, power.draw\n0, GPU-a, 5\nERR!, [GPU is lost], ERR!\nUnable to determine the device handle for GPU1: x\nNo devices were found\n0, GPU-a, 5",
		"t,gpu,gpu_util,mem_util,mem_mb,power,energy_mj\ns,,%,%,,W,\n0,0,5,3,100,70,1\n1,0,9,1,100,70,70001\n",
		"date;time;gpu0_load;gpu1_load;PerfCap Reason\n2026-01-02;03:04:05;0,5;1;2\n",
		"#Entity GRACT SMACT SACLK SMCLK\nID\nGPU 0 0.9 0.000 510 510\nGPU-I 1 0 0 0 0\n",
		"0: timestamp, index, utilization.gpu\n1: 1795445548, 0, 5\n0: 1795445548, 0, 99\n",
		"12:00:00 gpu_util,GPU Temp,gpu_util,rank,gpu\x00\x0012:00:01 \"5\n0\",50,6,1,0\n",
		"t,sensor,watts,max_power\n10:00:00,123,cpu,5,9\n10:00:00,123,gpu,5,9\n",
		"elapsed_s,host,util\n9,a,1\n0,a,1\n0,,1\n",
	} {
		f.Add(seed, "")
	}
	f.Add("a,b\n1,2\n", "a=power.draw [mW],b=elapsed_s")
	f.Fuzz(func(t *testing.T, text, columns string) {
		log, err := ReadAll(strings.NewReader(text), Options{Columns: strings.FieldsFunc(columns, func(r rune) bool { return r == ',' })})
		if err != nil || strings.Contains(strings.ToLower(text+columns), "gpuwhy") {
			return
		}
		require.LessOrEqual(t, len(log.Tracks), MaxGPUs)
		for _, track := range log.Tracks {
			for _, sample := range track.Samples {
				for reading, value := range sample.All() {
					require.True(t, reading == gpu.MemoryTotal || reading.Spec().Unit.Plausible(value), "%s is %g", reading, value)
				}
			}
		}
	})
}
