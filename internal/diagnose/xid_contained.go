package diagnose

import (
	"fmt"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	containedXID = 94
	// The count of an error and its XID come by different ways, at most this far apart.
	xidDelay = time.Minute
)

// containment follows whether the GPU kept each of its uncorrected memory errors to the job that met it.
type containment struct {
	contained, escaped bool
	// erring is since when the count of errors has been over zero.
	erring time.Time
}

func (c *containment) note(o *gpu.Observation) {
	switch count := o.Sample.Value(gpu.ECCUncorrected); {
	case count == 0 && !c.erring.IsZero(): // a reset
		*c = containment{}
	case count > 0 && c.erring.IsZero():
		c.erring = o.Sample.Time
	}
	for _, xid := range o.XIDs {
		switch {
		case xid.Code == containedXID && !xid.Fatal:
			// It says nothing of errors from long before it.
			c.contained = c.contained || c.erring.IsZero() || o.Sample.Time.Sub(c.erring) <= xidDelay
		case xid.Fatal || kindOfXID(xid.Code).remedy >= reset:
			c.escaped = true
		}
	}
}

func (c *containment) holds() bool { return c.contained && !c.escaped }

// containedECC costs little, as the XID and the pending repair have their own points.
func containedECC(c *card, total float64) Finding {
	return fault(uncorrectedECC, Warning, 5,
		fmt.Sprintf("Uncorrected memory errors since the driver loaded: %.0f. The GPU contained them (XID 94), so only the job that met them was hit.", total),
		"Reset the GPU when convenient", resetAction(c))
}
