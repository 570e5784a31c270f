package diagnose

// point is a value with its weight.
type point struct{ value, weight float64 }

// quantileOf returns the lowest value at or under which the share q of the
// weight lies. It selects in place, in linear time, as sorting would be most
// of the cost of a verdict.
func quantileOf(points []point, q float64) float64 {
	wanted := 0.0
	for _, p := range points {
		wanted += q * p.weight
	}
	for len(points) > 0 {
		pivot := points[len(points)/2].value
		less, more := 0, len(points)
		var below, at float64
		for i := 0; i < more; {
			switch p := points[i]; {
			case p.value < pivot:
				below += p.weight
				points[i], points[less] = points[less], p
				less, i = less+1, i+1
			case p.value > pivot:
				more--
				points[i], points[more] = points[more], p
			default:
				at, i = at+p.weight, i+1
			}
		}
		switch {
		case less > 0 && wanted <= below:
			points = points[:less]
		case more < len(points) && wanted > below+at:
			points, wanted = points[more:], wanted-below-at
		default:
			return pivot
		}
	}
	return absent
}
