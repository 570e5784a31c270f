package inference

import (
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Saved is a capture from a file.
type Saved struct {
	Path string
	*Capture
}

// ByServer groups captures. Each group is in the order given, unless its captures show another.
func ByServer(all []Saved) (servers [][]Saved) {
	for _, saved := range all {
		i := slices.IndexFunc(servers, func(server []Saved) bool { return SameServer(server[0].Capture, saved.Capture) })
		if i < 0 {
			i, servers = len(servers), append(servers, nil)
		}
		place := len(servers[i])
		for place > 0 && Precedes(saved.Capture, servers[i][place-1].Capture) {
			place--
		}
		servers[i] = slices.Insert(servers[i], place, saved)
	}
	return servers
}

// LoadOf is what one server did from its first capture to its last or, with only one, since it started.
// The interval is that between two captures, or 0 where the user gave none.
func LoadOf(server []Saved, interval time.Duration) gpu.ServerLoad {
	load := server[0].Lifetime()
	if len(server) > 1 {
		var window Window
		for i, saved := range server {
			if interval > 0 {
				saved.Time = time.Unix(0, 0).Add(time.Duration(i) * interval)
			}
			window.Add(saved.Capture)
		}
		if load = window.Load(); math.IsNaN(load.Seconds) {
			load.Notes = append(load.Notes, "The captures do not say how far apart they are, so there are no rates; --interval gives that.")
		}
	}
	for _, saved := range server {
		if saved.Unended {
			load.Notes = append(load.Notes, saved.Path+" has no final line end. If it was cut off, its last figure is too small.")
		}
	}
	return load
}
