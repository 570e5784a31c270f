package report

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

func TestTheJSONNamesEachUseAsTheAccountDoes(t *testing.T) {
	for _, use := range diagnose.Uses {
		var a diagnose.Account
		a[use] = 7
		text, err := json.Marshal(newTime(a))
		require.NoError(t, err)
		assert.Contains(t, string(text), `"`+use.String()+`":7`)
	}
}

func TestTheAccountLeavesOutWhatWouldReadAsZero(t *testing.T) {
	for want, a := range map[string]diagnose.Account{
		"":                                       {},
		"No job was seen: held 2 min, free 5 s.": {diagnose.Free: 5, diagnose.Held: 120},
		"The job ran 100 s: working 100%.":       {diagnose.Working: 99.9, diagnose.Copying: 0.1, diagnose.Unseen: 1e-12},
	} {
		assert.Equal(t, want, accountText(a))
	}
}

func TestTheCostGivesNoSecondFigureForWaiting(t *testing.T) {
	for want, a := range map[string]diagnose.Account{
		"about 78% of the time to waiting":                              {diagnose.Waiting: 78.4, diagnose.Copying: 0.3, diagnose.Working: 21.3},
		"about 30% of the time to waiting for copies":                   {diagnose.Copying: 30, diagnose.Working: 70},
		"about 50% of the time to peers, 20% to waiting, 5% to copying": {diagnose.Waiting: 20, diagnose.Copying: 5, diagnose.Peers: 50, diagnose.Working: 25},
	} {
		cost := diagnose.Cost{Waiting: new(1 - a.Share(diagnose.Working)), ClockToHeat: new(0.23)}
		assert.Equal(t, want+"; about 23% of the clock to heat", costText(cost, a))
	}
}
