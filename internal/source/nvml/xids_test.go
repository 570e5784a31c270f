package nvml

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const twoGPUs = "gpus 2\npower 50\ngpu 0 bus_id 0000:3b:00.0\ngpu 1 bus_id 0001:af:00.0"

func record(address, code string) string {
	return "4,1532,86400123456,-;NVRM: Xid (PCI:" + address + "): " + code + ", pid=4242, name=python, details\n"
}

// withKernelLog opens the source on a log that already holds an XID, and returns a way to add to it.
func (r *rig) withKernelLog() func(string) {
	file, err := os.Create(filepath.Join(r.t.TempDir(), "kmsg"))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { assert.NoError(r.t, file.Close()) })
	write := func(text string) {
		_, err := file.WriteString(text)
		require.NoError(r.t, err)
	}
	write(record("0000:3b:00", "48"))
	r.open(Options{Timeout: patient, KernelLog: file.Name()})
	require.NoError(r.t, r.source.KernelLogError())
	require.Equal(r.t, []int{48}, codesOf(r.poll(0)[0]))
	return write
}

func TestEachEventIsDeliveredOnceToItsGPU(t *testing.T) {
	play(t, twoGPUs+"\nat 1 gpu 1 xid 13 2\nat 1 gpu 1 xid 43", func(r *rig) {
		r.poll(0)
		all := r.poll(1)
		assert.Empty(t, all[0].XIDs)
		assert.Equal(t, []gpu.XID{{Time: timeAt(1), Code: 13}, {Time: timeAt(1), Code: 13}, {Time: timeAt(1), Code: 43}}, all[1].XIDs)
		assert.Empty(t, r.poll(2)[1].XIDs)
		assert.NoError(t, r.source.KernelLogError())
	})
}

func TestALostGPUGetsItsXIDsFromBothChannels(t *testing.T) {
	play(t, twoGPUs, func(r *rig) {
		log := r.withKernelLog()
		log("6,1531,86400000000,-;eth0: link up\n" + record("0001:af:00", "79") + record("0002:01:00", "31"))
		all := r.poll(1, "gpu 1 fail * GPU_IS_LOST", "gpu 1 xid 154")

		assert.Empty(t, all[0].XIDs)
		assert.Error(t, all[1].Err)
		assert.Equal(t, []int{154, 79}, codesOf(all[1]))
	})
}

func TestEventsResumeAfterTheWaitFailed(t *testing.T) {
	play(t, twoGPUs, func(r *rig) {
		r.poll(0)
		all := r.poll(1, "gpu 0 fail nvmlEventSetWait_v2 GPU_IS_LOST", "gpu 1 xid 31")
		assert.Equal(t, []int{31}, codesOf(all[1]))
		assert.Equal(t, []int{94}, codesOf(r.poll(2, "gpu 0 xid 94")[0]))
	})
}

func TestAnXIDSeenByBothCountsOnceAndRepeatsEachCount(t *testing.T) {
	play(t, twoGPUs+"\nat 1 gpu 0 xid 31 2\nat 61 gpu 0 xid 13\nat 70 gpu 0 xid 94", func(r *rig) {
		log := r.withKernelLog()
		log(strings.Repeat(record("0000:3b:00", "31"), 3))
		assert.Equal(t, []int{31, 31, 31}, codesOf(r.poll(1)[0]))

		log(record("0000:3b:00", "13"))
		assert.Equal(t, []int{13}, codesOf(r.poll(2)[0]))
		assert.Empty(t, r.poll(61)[0].XIDs, "the twin, in the next poll")

		assert.Equal(t, []int{94}, codesOf(r.poll(70)[0]))
		r.poll(80)
		log(record("0000:3b:00", "94"))
		assert.Equal(t, []int{94}, codesOf(r.poll(81)[0]), "too late for a twin")
	})
}

func TestKernelLinesInTheirSeveralForms(t *testing.T) {
	play(t, twoGPUs, func(r *rig) {
		log := r.withKernelLog()
		log("NVRM: Xid (0000:3b:00): 62, old form\nNVRM: Xid (PCI:0000:3B:00.0): 119, with a function\n")
		log("NVRM: Xid (PCI:0000:3b:00 GPU-I:05 GPU-CI:00): 94, in a MIG instance\nNVRM: Xid (PCI:zz): 1,\nNVRM: Xid (PCI:0000:3b:00): x,\n")
		log(strings.Repeat("x", 100_000) + "\nNVRM: Xid (PCI:0000:3b:00): 1")
		assert.Equal(t, []int{62, 119, 94}, codesOf(r.poll(1)[0]))

		log("20, the rest of a torn line\n")
		assert.Equal(t, []int{120}, codesOf(r.poll(2)[0]))
	})
}

func TestAStormIsBoundedAndSparesTheOtherGPU(t *testing.T) {
	play(t, twoGPUs+"\nat 1 gpu 0 xid 13 1000000", func(r *rig) {
		log := r.withKernelLog()
		log(strings.Repeat(record("0000:3b:00", "13"), 5000) + record("0001:af:00", "79"))
		all := r.poll(1)

		assert.Len(t, all[0].XIDs, maxXIDsPerPoll)
		assert.NoError(t, all[0].Err)
		assert.Equal(t, []int{79}, codesOf(all[1]))
	})
}

func TestAKernelLogThatCannotBeReadIsSaidAndNVMLGoesOn(t *testing.T) {
	play(t, twoGPUs, func(r *rig) {
		dir := t.TempDir()
		for _, path := range []string{filepath.Join(dir, "absent"), dir} {
			r.open(Options{Timeout: patient, KernelLog: path})
			assert.ErrorContains(t, r.source.KernelLogError(), "cannot read the kernel log "+path)
		}
		assert.Equal(t, []int{31}, codesOf(r.poll(0, "gpu 0 xid 31")[0]))
	})
}

func TestAStormHidesNoOtherCode(t *testing.T) {
	play(t, twoGPUs+"\nat 1 gpu 1 xid 13 3000\nat 1 gpu 1 xid 48", func(r *rig) {
		log := r.withKernelLog()
		log(strings.Repeat(record("0000:3b:00", "45"), 3000) + record("0000:3b:00", "119") + record("0000:3b:00", "45"))
		all := r.poll(1)

		assert.Equal(t, []int{45, 119}, codesOf(all[0])[maxXIDsPerPoll-1:])
		assert.Equal(t, []int{13, 48}, codesOf(all[1])[maxXIDsPerPoll-1:])
		assert.Len(t, r.poll(2)[1].XIDs, maxXIDsPerPoll, "NVML's repeats follow")
	})
}

func TestTheKernelsOwnWordsAreRead(t *testing.T) {
	const xid = "NVRM: Xid (PCI:0000:3b:00): "
	for line, want := range map[string]gpu.XID{
		xid + "149, NETIR_LINK_EVT Fatal XC0 i0 Link 00":                                       {Code: 149, Fatal: true},
		xid + "144, SAW_MVB Nonfatal XC0 i0 Link 0":                                            {Code: 144},
		xid + "13, pid=1, name=Fatal, Graphics Exception":                                      {Code: 13},
		xid + "154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)":   {Code: 154, Fatal: true},
		xid + "154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)": {Code: 154, Fatal: true},
		xid + "154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)":   {Code: 154},
		"NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.":                                  {Code: 79},
		"NVRM: GPU at 0000:3b:00.0 has fallen off the bus.":                                    {Code: 79},
	} {
		logged, ok := parseXIDLine([]byte(line))
		require.True(t, ok, line)
		assert.Equal(t, want, logged.XID, line)
		assert.Equal(t, "00000000:3B:00.0", logged.busID, line)
	}
}

func TestOneFaultOnSeveralLinesAndChannelsCountsOnce(t *testing.T) {
	play(t, twoGPUs+"\nat 1 gpu 0 xid 149\nat 2 gpu 0 xid 145", func(r *rig) {
		log := r.withKernelLog()
		log("NVRM: Xid (PCI:0000:3b:00): 149, A Fatal\n" + record("0001:af:00", "79") + "NVRM: GPU 0001:af:00.0: GPU has fallen off the bus.\n")
		all := r.poll(1)
		assert.Equal(t, []gpu.XID{{Time: timeAt(1), Code: 149, Fatal: true}}, all[0].XIDs)
		assert.Equal(t, []int{79}, codesOf(all[1]))

		r.poll(2)
		log("NVRM: Xid (PCI:0000:3b:00): 145, A Fatal\n")
		assert.Equal(t, []gpu.XID{{Time: timeAt(3), Code: 145, Fatal: true}}, r.poll(3)[0].XIDs, "a late word is not lost")
	})
}

func TestXIDsSinceBootComeOnceWithTheirTime(t *testing.T) {
	play(t, twoGPUs, func(r *rig) {
		const xid = ",-;NVRM: Xid (PCI:0000:3b:00): "
		past := "4,1,9" + xid + "48, of an earlier boot\n5,0,0,-;Linux version 6.8.0\n" +
			"4,1,1000" + xid + "62, a\n4,2,2000" + xid + "31, b\n4,3,502000" + xid + "62, c\n"
		options := Options{Timeout: patient, KernelLog: filepath.Join(t.TempDir(), "kmsg"), Bookmark: new(Bookmark)}
		require.NoError(t, os.WriteFile(options.KernelLog, []byte(past), 0o600))
		r.open(options)
		assert.Empty(t, r.poll(0, "gpu 0 fail * UNKNOWN")[0].XIDs, "its address is not known yet")
		first := r.poll(1)[0]
		require.Equal(t, []int{31, 62}, codesOf(first))
		assert.True(t, first.XIDs[0].BeforeStart && first.XIDs[1].BeforeStart)
		assert.Equal(t, 500*time.Millisecond, first.XIDs[1].Time.Sub(first.XIDs[0].Time))
		assert.Empty(t, r.poll(2)[0].XIDs)

		r.source.Close()
		require.NoError(t, os.WriteFile(options.KernelLog, []byte(past+"4,4,600000"+xid+"119, while closed\n"), 0o600))
		r.open(options)
		again := r.poll(3)[0]
		require.Equal(t, []int{119}, codesOf(again))
		assert.False(t, again.XIDs[0].BeforeStart)
	})
}
