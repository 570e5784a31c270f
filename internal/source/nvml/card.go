package nvml

import (
	"sync/atomic"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// card is a physical GPU with its MIG instances. Only jobs on its queue use it,
// except for the field known.
type card struct {
	// known names the GPU and then its instances when they no longer answer.
	known atomic.Pointer[[]gpu.Device]

	blank     gpu.Device // what is known without asking the GPU
	device    gpu.Device
	whole     *sampler // nil until attached, and after a failure
	instances []*sampler
	lacksMIG  bool
}

func newCard(index int, found versions) *card {
	blank := gpu.Device{Index: index, Driver: found.driver, CUDA: found.cuda, Origin: gpu.Origin{Kind: gpu.FromDriver}}
	c := &card{blank: blank, device: blank}
	c.publish()
	return c
}

func (c *card) publish() {
	devices := []gpu.Device{c.device}
	for _, instance := range c.instances {
		devices = append(devices, instance.device)
	}
	c.known.Store(&devices)
}

// observe starts afresh after a failure, as a GPU that was reset has a new
// handle, new counters and perhaps new settings.
func (c *card) observe(round round) ([]gpu.Observation, error) {
	if c.whole == nil || round.rediscover {
		if ret := c.attach(); ret != ml.SUCCESS {
			c.detach()
			return nil, driverError(ret)
		}
	}
	whole := c.whole.observe(round.now)
	if whole.Err != nil {
		c.detach()
		return nil, whole.Err
	}
	return append([]gpu.Observation{whole}, c.observeInstances(round.now)...), nil
}

// attach finds out which GPU has the index now, and how it is partitioned.
func (c *card) attach() ml.Return {
	h, ret := library.handle(c.blank.Index)
	if ret != ml.SUCCESS {
		return ret
	}
	if ret := c.identify(h); ret != ml.SUCCESS {
		return ret
	}
	if c.whole != nil && c.whole.handle != h {
		c.detach()
	}
	c.readMIGMode(h)
	if c.whole == nil {
		c.device.SharedMemory = !c.device.Partitioned && sharesMemory(h, c.device.Name)
	}
	if c.whole == nil || c.whole.device != c.device {
		c.detach()
		counters := gpuGPM(h, c.device)
		c.whole = newSampler(c.device, h, counters, gpuProbes(h, c.device, counters))
	}
	c.listInstances()
	return ml.SUCCESS
}

func (c *card) identify(h ml.Device) ml.Return {
	uuid, ret := getText("nvmlDeviceGetUUID", h.GetUUID)
	if ret == ml.SUCCESS && uuid != c.device.UUID {
		c.detach()
		c.device, c.lacksMIG = c.blank, false
		c.device.UUID = uuid
		c.publish()
	}
	// Even a GPU that withholds its UUID may give the address that its XIDs are logged under.
	if c.device.BusID == "" {
		if pci, ret := get("nvmlDeviceGetPciInfo_v3", h.GetPciInfo); ret == ml.SUCCESS {
			c.learn(&c.device.BusID, pciAddress{pci.Domain, pci.Bus, pci.Device}.busID())
		}
	}
	if c.device.Name == "" {
		if name, ret := getText("nvmlDeviceGetName", h.GetName); ret == ml.SUCCESS {
			c.learn(&c.device.Name, name)
		}
	}
	if unsupported(ret) {
		return ml.SUCCESS
	}
	return ret
}

// learn publishes each fact at once, as the next call may never return.
func (c *card) learn(fact *string, value string) {
	*fact = value
	devices := append([]gpu.Device{c.device}, (*c.known.Load())[1:]...)
	c.known.Store(&devices)
}

func (c *card) detach() {
	if c.whole != nil {
		c.whole.close()
	}
	for _, instance := range c.instances {
		instance.close()
	}
	c.whole, c.instances = nil, nil
}
