package smitext

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

var (
	busCell = regexp.MustCompile(`^(?:(` + busID + `)|N/A )`)
	// The GPU, then MIG's two ids from driver 450 on, the PID, the type from 346 on, the command and the memory.
	processRow = regexp.MustCompile(`^(\d{1,4}) (?:(\d+|N/A) (\d+|N/A) )?(\d{1,10}) (?:[CGMO](?:\+[CGMO])* )?(?:(.*) )?(\d+MiB|\d+MB|N/A)$`)
)

// table is the place reached in nvidia-smi's default table.
type table struct {
	// half is a GPU whose first line was read, and whole the last one with both.
	half, whole *gpu.Observation
	halfFailed  bool
	// listed holds the rows of the table of processes, which count once its border shows them complete.
	listed      [][]string
	inProcesses bool
}

// readRow takes a line from its first bar on. It goes by words, not by columns, as pasting collapses spaces.
func (n *node) readRow(line string) {
	cells := strings.Split(line, "|")
	cells = cells[:max(1, len(cells)-1)] // what follows the last bar is no cell
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	switch first := cells[0]; {
	case strings.HasPrefix(first, "NVIDIA-SMI "):
		n.begin()
		driver, cuda, _ := strings.Cut(first, "CUDA")
		n.driver, n.cuda = version(driver), version(cuda)
	case strings.HasPrefix(first, "Processes:"), strings.HasPrefix(first, "Compute processes:"):
		n.table.inProcesses = true
	case strings.HasPrefix(first, "-----"):
		n.readBorder()
	case len(cells) == 1 && n.table.inProcesses:
		n.readProcess(first)
	case len(cells) == 4:
		n.readInstance(strings.Fields(first), cells[1])
	case len(cells) != 3:
	case first == "" && cells[2] == "Enabled" && n.table.whole != nil:
		n.table.whole.Device.Partitioned = true
	case strings.Contains(first, " / "):
		n.readSecondLine(cells)
	default:
		n.readFirstLine(cells)
	}
}

// readFirstLine takes: index, name, persistence or Windows' driver model | bus id, display | uncorrected errors.
func (n *node) readFirstLine(cells []string) {
	digits, rest, _ := strings.Cut(cells[0], " ")
	index, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return
	}
	bus := busCell.FindStringSubmatch(cells[1])
	if bus == nil && !strings.Contains(cells[1], "ERR!") {
		return
	}
	n.dropHalfRow()
	if !n.begun || n.shownAs(int(index), "") != nil || n.query.gpu != nil {
		n.begin() // a table without its title
	}
	o := &gpu.Observation{Device: gpu.Device{Index: int(index)}}
	if bus != nil {
		o.Device.BusID = smilog.FullBusID(bus[1])
	}
	if strings.HasSuffix(cells[2], "%") { // the one line of nvidia-smi vgpu
		o.Device.Name = short(rest)
		set(&o.Sample, gpu.Busy, cells[2])
		n.show(o)
		return
	}
	name := rest[:max(0, strings.LastIndex(rest, " "))]
	if n.table.halfFailed = name == "ERR!"; !n.table.halfFailed {
		o.Device.Name = short(name)
	}
	o.Sample.Reserve(10)
	set(&o.Sample, gpu.ECCUncorrected, cells[2])
	if on := o.Sample.Has(gpu.ECCUncorrected); on || cells[2] == "Off" {
		o.Sample.SetFlag(gpu.ECCEnabled, on)
	}
	n.table.half, n.table.whole = o, nil
}

// readSecondLine takes: fan, temperature, P-state, power / limit | memory used / total | utilisation, compute mode.
func (n *node) readSecondLine(cells []string) {
	o, left := n.table.half, strings.Fields(cells[0])
	if o == nil || len(left) != 6 {
		n.table.half = nil
		n.skipped++
		return
	}
	used, total, _ := strings.Cut(cells[1], " / ")
	busy, _, _ := strings.Cut(cells[2], " ")
	texts, failures := [...]string{left[0], left[1], left[2], left[3], used, busy, left[5], total}, 0
	for i, r := range [...]gpu.Reading{gpu.Fan, gpu.Temperature, gpu.PState, gpu.Power, gpu.MemoryUsed, gpu.Busy, gpu.PowerLimit, gpu.MemoryTotal} {
		set(&o.Sample, r, texts[i])
		o.Device.Origin.Columns.Add(r)
		if texts[i] == "ERR!" && r != gpu.PowerLimit && r != gpu.MemoryTotal {
			failures++
		}
	}
	// One is a sensor, most often the fan's, on a GPU that works.
	if failures > 1 || n.table.halfFailed {
		o.Err = errors.New("nvidia-smi shows ERR! in place of its readings")
	} else if failures == 1 && n.failedSensor == "" {
		n.failedSensor = strings.TrimSpace(n.host + " " + o.Device.Label())
	}
	n.table.half, n.table.whole = nil, o
	n.show(o)
}

func (n *node) dropHalfRow() {
	if n.table.half != nil {
		n.table.half = nil
		n.skipped++
	}
}

// readInstance takes a row of MIG devices: the GPU, its two ids and a number | memory used / total.
func (n *node) readInstance(ids []string, memory string) {
	if len(ids) != 4 {
		return
	}
	index, err := strconv.Atoi(ids[0])
	parent, instance := n.shownAs(index, ""), short(ids[1]+"/"+ids[2])
	if err != nil || parent == nil || n.shownAs(index, instance) != nil {
		return
	}
	o := &gpu.Observation{Device: gpu.Device{Index: index, Name: parent.Device.Name, BusID: parent.Device.BusID, Instance: instance}}
	used, total, _ := strings.Cut(memory, " / ")
	set(&o.Sample, gpu.MemoryUsed, used)
	set(&o.Sample, gpu.MemoryTotal, total)
	parent.Device.Partitioned = true
	n.show(o)
}

func (n *node) shownAs(index int, instance string) *gpu.Observation {
	i := slices.IndexFunc(n.shown, func(o *gpu.Observation) bool { return o.Device.Index == index && o.Device.Instance == instance })
	if i < 0 {
		return nil
	}
	return n.shown[i]
}

func (n *node) readProcess(row string) {
	if m := processRow.FindStringSubmatch(row); m != nil && len(n.table.listed) < maxGPUs {
		n.table.listed = append(n.table.listed, m)
	} else if strings.HasSuffix(row, "Not Supported") {
		n.table.inProcesses = false
	}
}

func (n *node) readBorder() {
	n.dropHalfRow()
	// In a container the list is empty whatever runs, so an empty one says nothing.
	if n.table.inProcesses && len(n.table.listed) > 0 {
		for _, o := range n.shown {
			o.Processes = []gpu.Process{}
		}
		for _, m := range n.table.listed {
			index, _ := strconv.Atoi(m[1])
			pid, _ := strconv.Atoi(m[4])
			for _, instance := range []string{"", m[2] + "/" + m[3]} {
				if o := n.shownAs(index, instance); o != nil {
					addProcess(o, pid, m[5], m[6])
				}
			}
		}
	}
	n.table = table{}
}
