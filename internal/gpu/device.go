package gpu

import (
	"cmp"
	"errors"
	"strconv"
	"time"
)

// Device identifies a GPU or a MIG instance. What the source does not know is empty.
type Device struct {
	// Host names the machine. Where there is no UUID, it is part of the identity.
	Host string

	Index  int // of the parent, for a MIG instance
	UUID   string
	Name   string
	BusID  string
	Driver string
	CUDA   string

	// Parent is the UUID of the GPU that a MIG instance is part of.
	Parent string
	// Instance is "GPU instance id/compute instance id" for a MIG instance.
	Instance string
	// Profile is a MIG instance's size, such as "3g.40gb". It may be empty where the name has it.
	Profile string
	// Partitioned marks a GPU with MIG on, whose work shows in its instances.
	Partitioned bool
	// SharedMemory marks a GPU whose memory is the host's.
	SharedMemory bool

	Origin Origin
	// IndexAssumed marks an index that is only the GPU's place in a log.
	IndexAssumed bool
}

// Origin says where a device's readings come from, so that advice asks only for what this user can get.
type Origin struct {
	Kind OriginKind
	// Columns holds the readings that a log has a column for, though it may never have a value.
	// A power.limit column is PowerLimitSet here, and enforced.power.limit is PowerLimit.
	Columns ReadingSet
}

// OriginKind is a way to read a GPU.
type OriginKind uint8

// The kinds of origin.
const (
	// OtherOrigin is any other logger, a table or a profile.
	OtherOrigin OriginKind = iota
	// FromDriver is gpuwhy's own reading of the driver, live or recorded: what it lacks, the GPU does not give.
	FromDriver
	// FromQuery is a log of nvidia-smi --query-gpu.
	FromQuery
	// FromDCGM is dcgm-exporter's series.
	FromDCGM
)

// An Observation's Err may wrap one of these.
var (
	// ErrNoAnswer is a driver that has not answered in time. A sound one can pause for seconds.
	ErrNoAnswer = errors.New("the driver does not answer")
	// ErrGone is a GPU that its source listed before and lists no longer.
	ErrGone = errors.New("it has left the driver's list")
)

// ID is the UUID, or a stand-in made from the host and the index where that is unknown.
func (d Device) ID() string {
	switch {
	case d.UUID != "":
		return d.UUID
	case d.Instance != "":
		return Device{Host: d.Host, Index: d.Index}.ID() + "/" + d.Instance
	case d.Host != "":
		return d.Host + "/gpu-" + strconv.Itoa(d.Index)
	case d.Index >= 0 && d.Index < len(indexIDs):
		return indexIDs[d.Index]
	}
	return "gpu-" + strconv.Itoa(d.Index)
}

// indexIDs spares each row of a log an allocation.
var indexIDs = func() (ids [256]string) {
	for i := range ids {
		ids[i] = "gpu-" + strconv.Itoa(i)
	}
	return ids
}()

// Label is how a message names the device.
func (d Device) Label() string {
	label := "GPU " + strconv.Itoa(d.Index)
	if d.Instance != "" {
		label += " MIG " + d.Instance
	}
	if _, err := strconv.Atoi(d.Host); d.Host != "" && err == nil {
		label += " of task " + d.Host // as srun -l labels its output
	} else if d.Host != "" {
		label += " on " + d.Host
	}
	return label
}

// Compare orders devices by host, and then by index. Shorter names come first, so that node9 precedes node10.
func (d Device) Compare(other Device) int {
	return cmp.Or(cmp.Compare(len(d.Host), len(other.Host)), cmp.Compare(d.Host, other.Host), cmp.Compare(d.Index, other.Index),
		cmp.Compare(d.Instance, other.Instance), cmp.Compare(d.UUID+d.BusID, other.UUID+other.BusID))
}

// Process is a process that holds a GPU. It never carries a command line.
type Process struct {
	PID    int
	Name   string   // empty where the process cannot be seen
	Memory *float64 // bytes
	Busy   *float64 // %
	// CPU, in % of a core, and UID are known while the host is read.
	CPU   *float64
	UID   *int
	Owner Owner
}

// XID is an error that the driver reported for a GPU.
type XID struct {
	Time time.Time
	Code int
	// Fatal is the kernel's own word for it.
	Fatal bool
	// BeforeStart marks one from between the boot and the first poll. Its Time is when it came.
	BeforeStart bool
}

// Observation is what one poll learnt of one device.
type Observation struct {
	Device Device
	Sample Sample
	// Processes is nil when the list could not be read.
	Processes []Process
	// Owners holds several for a shared GPU, in a fixed order.
	Owners []Owner
	XIDs   []XID
	// LatchedXID is the latest code however old, from a source that gives no more of XIDs than that. It is 0 for none.
	LatchedXID int
	// Demand is nil unless the GPU's server is known.
	Demand *Demand
	// Impossible holds the readings that were given and dropped.
	Impossible ReadingSet
	// Err says why the device gave no readings.
	Err error
}
