package nvml

import (
	"fmt"
	"slices"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func (c *card) readMIGMode(h ml.Device) {
	if c.lacksMIG {
		return
	}
	mode, ret := get("nvmlDeviceGetMigMode", first(h.GetMigMode))
	c.lacksMIG = unsupported(ret)
	if ret == ml.SUCCESS {
		c.device.Partitioned = mode == ml.DEVICE_MIG_ENABLE
	}
}

// listInstances keeps the sampler of an instance only if its UUID is the same:
// handles and ids are used again after a reconfiguration.
func (c *card) listInstances() {
	before := c.instances
	c.instances = nil
	for _, h := range c.instanceHandles() {
		uuid, ret := getText("nvmlDeviceGetUUID", h.GetUUID)
		if ret != ml.SUCCESS {
			continue
		}
		if i := slices.IndexFunc(before, func(m *sampler) bool { return m.device.UUID == uuid && m.handle == h }); i >= 0 {
			c.instances = append(c.instances, before[i])
			before = slices.Delete(before, i, i+1)
		} else if instance := c.newInstance(h, uuid); instance != nil {
			c.instances = append(c.instances, instance)
		}
	}
	c.publish()
	for _, gone := range before {
		gone.close()
	}
}

func (c *card) instanceHandles() []ml.Device {
	if !c.device.Partitioned {
		return nil
	}
	parent := c.whole.handle
	slots, _ := get("nvmlDeviceGetMaxMigDeviceCount", parent.GetMaxMigDeviceCount)
	var handles []ml.Device
	for slot := range slots {
		if h, ret := getOf("nvmlDeviceGetMigDeviceHandleByIndex", parent.GetMigDeviceHandleByIndex, slot); ret == ml.SUCCESS {
			handles = append(handles, h)
		}
	}
	return handles
}

// newInstance returns nil if the instance cannot be identified.
func (c *card) newInstance(h ml.Device, uuid string) *sampler {
	gpuInstance, gpuRet := get("nvmlDeviceGetGpuInstanceId", h.GetGpuInstanceId)
	computeInstance, computeRet := get("nvmlDeviceGetComputeInstanceId", h.GetComputeInstanceId)
	if gpuRet != ml.SUCCESS || computeRet != ml.SUCCESS {
		return nil
	}
	device := c.blank
	device.UUID, device.Parent, device.BusID = uuid, c.device.UUID, c.device.BusID
	device.Instance = fmt.Sprintf("%d/%d", gpuInstance, computeInstance)
	device.Name, _ = getText("nvmlDeviceGetName", h.GetName)
	counters := instanceGPM(c.whole.handle, gpuInstance)
	return newSampler(device, h, counters, slices.Concat(each(everyPoll, memory(h, false)), each(gpmEvery, counters.read)))
}

// observeInstances lists them again if one fails, so that an instance that was
// destroyed goes away and is not taken for a fault.
func (c *card) observeInstances(now time.Time) []gpu.Observation {
	seen := make(map[*sampler]gpu.Observation, len(c.instances))
	failed := false
	for _, instance := range c.instances {
		seen[instance] = instance.observe(now)
		failed = failed || seen[instance].Err != nil
	}
	if failed {
		c.listInstances()
	}
	observations := make([]gpu.Observation, len(c.instances))
	for i, instance := range c.instances {
		var ok bool
		if observations[i], ok = seen[instance]; !ok {
			observations[i] = instance.observe(now)
		}
	}
	return observations
}
