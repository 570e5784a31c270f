package gpu

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestADevicesShareOfItsCard(t *testing.T) {
	for device, share := range map[Device]float64{
		{Name: "NVIDIA H100 80GB HBM3"}:                                      1,
		{Name: "NVIDIA H100 80GB HBM3 MIG 3g.40gb", Instance: "2/0"}:         3.0 / 7,
		{Name: "NVIDIA A100-SXM4-40GB MIG 1c.3g.20gb", Instance: "2/1"}:      1.0 / 7,
		{Name: "NVIDIA A30", Profile: "2g.12gb+me", Instance: "1/0"}:         0.5,
		{Name: "NVIDIA RTX PRO 5000", Profile: "1g.24gb", Instance: "1/0"}:   0.5,
		{Name: "NVIDIA A100-SXM4-40GB", Instance: "13/0"}:                    1.0 / 7,
		{Name: "NVIDIA A100-SXM4-80GB", Profile: "7g.80gb", Instance: "0/0"}: 1,
	} {
		assert.InDelta(t, share, device.Share(), 1e-9, device.Name)
	}
}
