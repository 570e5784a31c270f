package nvml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

// The stand-in's clock runs here, as the survey's rates need time to pass.
func TestASurveySaysThatATopicWorksWhereAPollReadsIt(t *testing.T) {
	scenarios := map[string]string{"traffic from GPM alone": standin.Scenario(t, "h100") + "omit nvmlDeviceGetPcieThroughput nvmlDeviceGetFieldValues\n"}
	for _, name := range []string{"t4", "a30", "gb10", "h100", "a100-mig", "geforce"} {
		scenarios[name] = standin.Scenario(t, name)
	}
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			standin.Run(t, scenario, func(driver *standin.Driver) {
				surveyed, err := Survey(t.Context(), Options{Timeout: patient})
				require.NoError(t, err)

				r := &rig{t: t, driver: driver, scenario: scenario}
				r.open(Options{Timeout: patient})
				r.poll(100)
				polled := r.poll(101)
				require.Len(t, surveyed, len(polled))
				for i, questions := range r.source.slots[0].card.questions() {
					assert.Equal(t, polled[i].Device, surveyed[i].Device)
					for j, q := range questions {
						if read := polled[i].Sample.Only(q.proof...); q.proof != nil {
							assert.Equal(t, !read.Empty(), surveyed[i].Replies[j].Status == Works, "%s: %v", polled[i].Device.Label(), surveyed[i].Replies[j])
						}
					}
				}
				assert.True(t, polled[0].Sample.Has(gpu.Power))
			})
		})
	}
}
