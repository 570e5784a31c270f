package render

import (
	"math"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

// paint is how a verdict or a part of the time looks. Hue is a class of the style sheet.
type paint struct{ Hue, Texture string }

// textures holds paths in a tile of 6 by 6.
var textures = map[string]string{
	"rising":  "M-1 1l2-2M0 6l6-6M5 7l2-2",
	"falling": "M-1 5l2 2M0 0l6 6M5-1l2 2",
	"crossed": "M-1 1l2-2M0 6l6-6M5 7l2-2M-1 5l2 2M0 0l6 6M5-1l2 2",
	"upright": "M3 0v6",
	"dotted":  "M2.4 2.4h1.2v1.2H2.4z",
}

// Path draws the texture.
func (p paint) Path() string { return textures[p.Texture] }

func paintOf(v diagnose.Verdict) paint { return paint{v.Info().Hue, v.Info().Texture} }

// paints has every verdict, and the parts of a trace and of a request. Most look like the verdict that they lead to.
var paints = func() map[string]paint {
	all := map[string]paint{
		"kernels": paintOf(diagnose.ComputeBound), "collectives": paintOf(diagnose.Stalled), "gaps": paintOf(diagnose.Idle),
		string(gpu.WithinDevice): paintOf(diagnose.MemoryBandwidthBound), string(gpu.HostToDevice): paintOf(diagnose.TransferBound),
		string(gpu.DeviceToHost): {"purple", "rising"}, string(gpu.PeerToPeer): {"yellow", "dotted"},

		"queue": paintOf(diagnose.QueueBound), "input": paintOf(diagnose.InputBound), "infer": paintOf(diagnose.InferBound),
		"output": paintOf(diagnose.OutputBound), "overhead": paintOf(diagnose.OverheadBound),
		"prefill": paintOf(diagnose.PrefillBound), "decode": paintOf(diagnose.DecodeBound), "rest": paintOf(diagnose.OverheadBound),
		"before_first_token": {"orange", "dotted"},

		"free": paintOf(diagnose.Idle), "unallocated": paintOf(diagnose.Idle), "held": paintOf(diagnose.LightLoad), "unused": paintOf(diagnose.LightLoad),
		"waiting": paintOf(diagnose.DataStarved), "copying": paintOf(diagnose.TransferBound), "peers": {"yellow", "falling"},
		"throttled": paintOf(diagnose.PowerLimited), "working": paintOf(diagnose.ComputeBound), "broken": paintOf(diagnose.Failing), "unseen": paintOf(diagnose.Unknown),
	}
	for _, v := range diagnose.AllVerdicts {
		all[string(v)] = paintOf(v)
	}
	return all
}()

func isPainted(name string) bool { return paints[name] != paint{} }

// segment is a part of a bar. Its place and width are in % of the bar.
type segment struct {
	Name, Text string
	X, Width   float64
}

func barOf(division []report.Share) (bar []segment) {
	start := 0.0
	for _, share := range division {
		bar = append(bar, segment{share.Name, share.Text, percentOf(start), percentOf(share.Fraction)})
		start += share.Fraction
	}
	return bar
}

// percentOf keeps two decimals, which is finer than a pixel.
func percentOf(fraction float64) float64 { return math.Round(1e4*fraction) / 100 }
