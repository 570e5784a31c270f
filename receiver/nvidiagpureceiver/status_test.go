package nvidiagpureceiver

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

type statusHost struct {
	component.Host
	events chan *componentstatus.Event
}

func (h statusHost) Report(event *componentstatus.Event) { h.events <- event }

func TestASourceThatIsDownIsARecoverableErrorUntilItIsBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log.csv")
	config, err := load(t, fmt.Sprintf("{nvml: {enabled: false}, replay: {path: %q}}", path))
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		receiver, err := NewFactory().CreateMetrics(t.Context(), receivertest.NewNopSettings(metadata.Type), config, consumertest.NewNop())
		require.NoError(t, err)
		host := statusHost{componenttest.NewNopHost(), make(chan *componentstatus.Event, 8)}
		require.NoError(t, receiver.Start(t.Context(), host))

		down := <-host.events
		assert.Equal(t, componentstatus.StatusRecoverableError, down.Status())
		require.ErrorContains(t, down.Err(), "replay: "+path)
		require.NoError(t, os.WriteFile(path, []byte("utilization.gpu\n"+strings.Repeat("99\n", 60)), 0o600))
		assert.Equal(t, componentstatus.StatusOK, (<-host.events).Status())
		require.NoError(t, receiver.Shutdown(t.Context()))
		assert.Empty(t, host.events)
	})
}
