package smilog

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

type logged struct {
	device gpu.Device
	// slot is the same for devices with one id, as a round holds only one of them.
	slot int

	key        identity
	loggedHost string // as the rows have it
	coverage   coverage
	rows       int
	failed     bool
	lastTime   time.Time
	origin     *gpu.Origin // of its last row
	// rounds counts its rows with no time of their own since dateLine, which is zero if there was none.
	rounds   int
	dateLine time.Time
	// latest is the time of its last row or error, and read that of its last readings.
	latest, read time.Time
	step         time.Duration // between its rows
	// follower came next the last time, and most likely does again.
	follower *logged
}

// namesSeenOnce finds the names that a splice made, so that no GPU is named after one.
func namesSeenOnce(rows []row) map[string]bool {
	once := map[string]bool{}
	if len(rows) > maxCycle { // more than one round
		for _, next := range rows {
			_, seen := once[next.device.Name]
			once[next.device.Name] = !seen
		}
	}
	return once
}

// deviceOf returns nil for a row whose name is not its GPU's: a splice.
func (r *reader) deviceOf(next *row) (*logged, error) {
	known := r.find(identityOf(&next.device))
	if next.erred && (known == nil || next.unnumbered) {
		if known = r.erredDevice(next); known == nil && next.unnumbered {
			return nil, nil
		}
	}
	if known == nil {
		if r.strayNames[next.device.Name] {
			delete(r.strayNames, next.device.Name)
			return nil, nil
		}
		if len(r.devices) == MaxGPUs {
			return nil, fmt.Errorf("it holds more than %d GPUs, the most that one log may; split it by machine", MaxGPUs)
		}
		known = r.add(next)
	}
	name, knownName := next.device.Name, known.device.Name
	if name != knownName && knownName != "" && clip(name) != "" && clip(name) != knownName {
		return nil, nil
	}
	return known, nil
}

func (r *reader) find(key identity) *logged {
	if r.previous != nil && r.previous.follower != nil && r.previous.follower.key == key {
		return r.previous.follower
	}
	return r.devices[identity{key.index, clip(key.host), clip(key.uuid), clip(key.busID)}]
}

func (r *reader) add(first *row) *logged {
	device := first.device
	device.Origin = *first.origin
	if p := r.previous; p != nil && p.loggedHost == device.Host && first.timed && p.latest.Sub(first.sample.Time) > longStepBack {
		r.byGPU = true
	}
	if !first.indexed {
		device.IndexAssumed = true
		for _, other := range r.devices {
			if device.Host == "" || other.loggedHost == clip(device.Host) {
				device.Index++
			}
		}
	}
	for _, text := range []*string{&device.Host, &device.UUID, &device.BusID, &device.Name, &device.Driver, &device.CUDA, &device.Parent, &device.Instance} {
		*text = strings.Clone(clip(*text))
	}
	known := &logged{slot: len(r.devices), key: identityOf(&first.device).owned(), loggedHost: device.Host}
	if same := r.sameGPU(&device); same == nil {
		r.nameHost(&device)
	} else if same.read.IsZero() && !r.started {
		known.slot, same.device = same.slot, device
	} else {
		known.slot, device = same.slot, same.device
	}
	known.device = device
	for _, other := range r.devices {
		if other.device.ID() == device.ID() {
			known.slot = other.slot
		}
	}
	r.devices[known.key] = known
	return known
}

// sameGPU knows a GPU again that has another index since one before it was lost, or that had only errors so far.
func (r *reader) sameGPU(d *gpu.Device) *logged {
	for _, other := range r.devices {
		if o := &other.device; (d.UUID != "" && o.UUID == d.UUID) ||
			(other.failed && other.read.IsZero() && o.UUID == "" && o.Index == d.Index && other.loggedHost == d.Host) {
			return other
		}
	}
	return nil
}

// clip makes text fit for a label.
func clip(text string) string {
	if text = text[:min(len(text), maxNameBytes)]; utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "")
}
