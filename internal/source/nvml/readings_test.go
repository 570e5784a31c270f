package nvml

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

func TestTheRequestedPowerLimitIsReadBesideTheEnforced(t *testing.T) {
	play(t, "gpus 2\npower_limit 500\ngpu 0 power_limit_set 700\ngpu 1 name RTX 4090 Laptop GPU", func(r *rig) {
		all := r.poll(0)
		assertReadings(t, readings{gpu.PowerLimit: 500, gpu.PowerLimitSet: 700}, &all[0].Sample)
		assertAbsent(t, &all[1].Sample, gpu.PowerLimitSet)
	})
}

func TestThermalLimitsFollowTheMarginUnlessTheyAreStated(t *testing.T) {
	play(t, standin.Scenario(t, "h100")+"gpus 2\ngpu 1 temperature_max 57", func(r *rig) {
		assertReadings(t, readings{gpu.TemperatureTarget: 77}, r.sample(0, "temperature 53", "margin 24"))
		assertReadings(t, readings{gpu.TemperatureTarget: 86, gpu.TemperatureSlowdown: 88}, r.sample(1, "temperature 77", "margin 9"))
		all := r.poll(2, "temperature 53", "margin 24")
		assertReadings(t, readings{gpu.TemperatureTarget: 77}, &all[0].Sample)
		assertReadings(t, readings{gpu.TemperatureTarget: 57}, &all[1].Sample)
	})
}

func TestNVLinkLoadIsOfTheCardsOwnRate(t *testing.T) {
	play(t, standin.Scenario(t, "h100")+"gpus 3\ngpu 1 name NVIDIA B200\ngpu 2 nvlink_speed NOT_SUPPORTED", func(r *rig) {
		r.poll(0)
		all := r.poll(1)
		const perLink = 24000 * gpu.MiB / 18.0
		assertReadings(t, readings{gpu.NVLinkLoad: 100 * perLink / 26562e6}, &all[0].Sample)
		assertReadings(t, readings{gpu.NVLinkLoad: 100 * perLink / 53125e6}, &all[1].Sample)
		assertAbsent(t, &all[2].Sample, gpu.NVLinkLoad)
	})
}

func TestImpossibleReadingsAndInvalidTextDoNotLeaveTheSource(t *testing.T) {
	play(t, standin.Scenario(t, "h100")+"name A\xff\xfeB\nuuid GPU-\xff\ndriver 545.\xff\nbusy 686103\ntemperature 82505\nsm_active 108", func(r *rig) {
		r.poll(0)
		o := r.poll(1)[0]
		assert.Equal(t, []gpu.Reading{gpu.Busy, gpu.Temperature}, slices.Collect(o.Impossible.All()))
		assertAbsent(t, &o.Sample, gpu.Busy, gpu.Temperature, gpu.TemperatureTarget)
		assertReadings(t, readings{gpu.SMActive: 100, gpu.MemoryTemperature: 71}, &o.Sample)
		assert.Equal(t, []string{"A\uFFFDB", "GPU-\uFFFD", "545.\uFFFD"}, []string{o.Device.Name, o.Device.UUID, o.Device.Driver})
	})
}

func TestTheSlotsWidthIsThatOfThePortAbove(t *testing.T) {
	for text, want := range map[string]float64{"8\n": 8, "16\n": 16, "0\n": 0, "32\n": 0, "255\n": 0, "": 0} {
		root := t.TempDir()
		port, devices := filepath.Join(root, "devices/pci0000:3a/0000:3a:00.0"), filepath.Join(root, "bus/pci/devices")
		require.NoError(t, os.MkdirAll(filepath.Join(port, "0000:3b:00.0"), 0o700))
		require.NoError(t, os.MkdirAll(devices, 0o700))
		require.NoError(t, os.Symlink("../../../devices/pci0000:3a/0000:3a:00.0/0000:3b:00.0", filepath.Join(devices, "0000:3b:00.0")))
		require.NoError(t, os.WriteFile(filepath.Join(port, "0000:3b:00.0/max_link_width"), []byte("16\n"), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(port, "max_link_width"), []byte(text), 0o600))

		var s gpu.Sample
		assert.Equal(t, want == 0, unsupported(slotWidth(devices, "00000000:3B:00.0")(&s)), text)
		lanes, known := s.Get(gpu.PCIeSlotWidth)
		assert.Equal(t, want, lanes, text)
		assert.Equal(t, want > 0, known, text)
	}
}
