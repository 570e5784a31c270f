package smitext

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

var gpuHeading = regexp.MustCompile(`^GPU ` + busID + `$`)

// query is the place reached in the answer to -q. A value is known by the last heading
// above it and not by its indentation, which pasting loses.
type query struct {
	attached int
	gpu      *gpu.Observation
	values   map[string]string // by the names in keys.go
	heading  string
	// counts is "volatile" or "aggregate", a heading that has headings under it.
	counts string
	// migIndent is that of a heading "MIG Device", under which the GPU's own headings come again.
	migIndent int
	pid       int
	command   string
}

func (n *node) readQueryLine(line string, indent int) {
	q := &n.query
	if strings.Contains(line, "=NVSMI LOG=") {
		n.begin()
		n.stamp = time.Time{} // its own comes next
		return
	}
	if bus, ok := strings.CutPrefix(line, "GPU "); ok && gpuHeading.MatchString(line) {
		n.startQueryGPU(smilog.FullBusID(bus))
		return
	}
	if q.migIndent > 0 && indent > q.migIndent {
		return
	}
	q.migIndent = 0
	key, value, hasValue := strings.Cut(line, ":")
	key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
	switch {
	case !hasValue:
		q.readHeading(key, indent)
	case key == "driver version", key == "kmd version":
		n.startQuery()
		n.driver = cmp.Or(version(line), n.driver)
	case key == "cuda version", key == "cuda umd version":
		n.cuda = cmp.Or(version(line), n.cuda)
	case key == "attached gpus":
		n.startQuery()
		q.attached, _ = strconv.Atoi(value)
	case q.values != nil:
		q.readValue(key, value)
	}
}

// startQuery begins the next output where the title is left out, as it is from -l's second on.
func (n *node) startQuery() {
	if !n.begun || n.query.gpu != nil || (n.driver != "" && !n.date.IsZero()) {
		n.begin()
	}
	if !n.date.IsZero() {
		n.stamp, n.date = n.date, time.Time{}
	}
}

func (n *node) startQueryGPU(bus string) {
	again := slices.ContainsFunc(n.shown, func(o *gpu.Observation) bool { return o.Device.BusID == bus })
	if !n.begun || again {
		n.begin()
	}
	n.finishQueryGPU()
	o := &gpu.Observation{Device: gpu.Device{Index: noIndex, BusID: bus}}
	n.query = query{attached: n.query.attached, gpu: o, values: map[string]string{}}
	n.show(o)
}

func (q *query) readHeading(heading string, indent int) {
	switch heading {
	case "volatile", "aggregate":
		q.counts = heading
		if heading == "volatile" { // without indentation, those so far were a MIG instance's
			maps.DeleteFunc(q.values, func(key, _ string) bool { return strings.HasPrefix(key, heading) })
		}
	case "single bit", "double bit":
		heading = q.counts + " " + heading
	case "mig device":
		q.migIndent = indent
	}
	q.heading = cmp.Or(newerHeadings[heading], heading)
}

func (q *query) readValue(key, value string) {
	switch path := q.heading + "/" + key; {
	case path == "processes/process id":
		q.pid, _ = strconv.Atoi(value)
		q.command = ""
	case path == "processes/name":
		q.command = value
	case path == "processes/used gpu memory" && q.pid > 0:
		addProcess(q.gpu, q.pid, q.command, value)
	case knownKeys[path]:
		q.values[path] = value
	case knownKeys[key]:
		q.values[key] = value
	}
}

// mostUnknownErrors is how many readings may fail on a GPU that works.
const mostUnknownErrors = 3

func (n *node) finishQueryGPU() {
	o, values := n.query.gpu, n.query.values
	if values == nil {
		return
	}
	n.query.values = nil
	failures, worst, cause := 0, smilog.NoError, ""
	for _, value := range values {
		kind, words := smilog.ErrorInValue(value)
		if kind != smilog.NoError {
			failures++
		}
		if kind > worst || (kind == worst && words > cause) { // whatever the map's order
			worst, cause = kind, words
		}
	}
	if name := values[nameKey]; name != "N/A" && !isFailure(name) {
		o.Device.Name = short(name)
	}
	if uuid := values[uuidKey]; len(uuid) == len("GPU-")+36 && !strings.Contains(strings.ToLower(uuid), "xxxx") {
		o.Device.UUID = short(uuid)
	}
	o.Device.Partitioned = values[migKey] == "Enabled"
	setReadings(&o.Sample, values)
	o.Device.Origin.Columns = shownReadings(values)
	switch {
	case worst == smilog.NeedsReset && !o.Sample.Empty():
		if !(o.Sample.Value(gpu.RecoveryAction) > 0) {
			o.Sample.Set(gpu.RecoveryAction, smilog.RecoveryCode("Reset"))
		}
	case worst > smilog.ReadingFailed, failures > mostUnknownErrors:
		o.Err = smilog.ErrShown(cause)
	case failures > 0 && n.failedSensor == "":
		n.failedSensor = strings.TrimSpace(n.host + " GPU " + o.Device.BusID)
	}
}

func isFailure(value string) bool {
	kind, _ := smilog.ErrorInValue(value)
	return kind != smilog.NoError
}
