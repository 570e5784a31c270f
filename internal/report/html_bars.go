package report

import (
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// paint is how a verdict or a part of the time looks. The hues are Okabe and Ito's, chosen for colour-blind
// readers, and the textures part those that still look alike, or are printed in grey.
type paint struct {
	Name    diagnose.Verdict
	Hue     string
	Texture string // a path in a tile of 6 by 6
}

const (
	rising  = "M-1 1l2-2M0 6l6-6M5 7l2-2"
	falling = "M-1 5l2 2M0 0l6 6M5-1l2 2"
	upright = "M3 0v6"
	dotted  = "M2.4 2.4h1.2v1.2H2.4z"
)

var paints = []paint{
	{diagnose.Idle, "grey", ""}, {diagnose.Unknown, "grey", falling}, {diagnose.LightLoad, "sky", dotted},
	{diagnose.DataStarved, "orange", ""}, {diagnose.Underutilized, "yellow", rising}, {diagnose.Stalled, "red", falling},
	{diagnose.TransferBound, "sky", upright}, {diagnose.ComputeBound, "green", ""}, {diagnose.Balanced, "green", dotted},
	{diagnose.MemoryBandwidthBound, "blue", ""}, {diagnose.MemoryCapacityBound, "blue", falling},
	{diagnose.PowerLimited, "purple", rising}, {diagnose.ThermalThrottled, "red", rising + falling}, {diagnose.ClockLimited, "purple", upright},

	{"kernels", "green", ""}, {"collectives", "red", falling}, {diagnose.Verdict(gpu.WithinDevice), "blue", ""},
	{diagnose.Verdict(gpu.HostToDevice), "sky", upright}, {diagnose.Verdict(gpu.DeviceToHost), "purple", rising},
	{diagnose.Verdict(gpu.PeerToPeer), "yellow", dotted}, {"gaps", "grey", ""},

	{"queue", "orange", ""}, {"input", "sky", upright}, {"infer", "green", ""}, {"output", "purple", rising}, {"overhead", "yellow", dotted},
	{serving.QueueBound, "orange", ""}, {serving.InputBound, "sky", upright}, {serving.InferBound, "green", ""},
	{serving.OutputBound, "purple", rising}, {serving.OverheadBound, "yellow", dotted},
	{serving.KVCacheBound, "blue", falling}, {serving.Failing, "red", rising + falling},
}

// segment is a part of a bar. Its place and width are in % of the bar.
type segment struct {
	Name, Text string
	X, Width   float64
}

type bar []segment

func (b bar) with(name, amount string, share float64) bar {
	if !(share > 0) {
		return b
	}
	x := 0.0
	if len(b) > 0 {
		x = b[len(b)-1].X + b[len(b)-1].Width
	}
	return append(b, segment{name, amount + " (" + percent(share) + ")", round(x, 2), round(100*share, 2)})
}

func verdictBar(phases []Phase) (b bar) {
	verdicts, seconds := timeByVerdict(phases)
	total := 0.0
	for _, verdict := range verdicts {
		total += seconds[verdict]
	}
	for _, verdict := range verdicts {
		b = b.with(verdict, brief(seconds[verdict]), seconds[verdict]/total)
	}
	return b
}

func traceBar(t Trace) (b bar) {
	for _, part := range t.Division {
		b = b.with(part.Name, brief(part.Seconds), part.Share)
	}
	return b
}

var latencyParts = []string{"queue", "input", "infer", "output", "overhead"}

// latencyBar leaves empty what the server does not report. An ensemble's parallel steps add up to more than a request.
func latencyBar(m Model) (b bar) {
	parts, total := []*float64{m.Queue, m.Input, m.Infer, m.Output, m.Overhead}, 0.0
	for _, ms := range parts {
		if ms != nil {
			total += *ms
		}
	}
	if m.Request == nil {
		return nil
	}
	for i, ms := range parts {
		if ms != nil {
			b = b.with(latencyParts[i], fmt.Sprintf("%.2f ms", *ms), *ms/max(total, *m.Request))
		}
	}
	return b
}
