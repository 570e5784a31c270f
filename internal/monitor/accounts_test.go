package monitor

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestEverySecondIsChargedOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var accounts []Account
	for second := range 2000 {
		o := gpu.Observation{}
		for i := range random.IntN(4) * random.IntN(30) {
			o.Owners = append(o.Owners, gpu.Owner{Pod: fmt.Sprint(second/60, "-", i)})
		}
		before := map[gpu.Owner]time.Duration{}
		for _, a := range accounts {
			before[a.Owner] = a.Time[diagnose.Idle]
		}
		accounts = charge(accounts, &o, diagnose.Idle, time.Second)
		var charged time.Duration
		for _, a := range accounts {
			charged += a.Time[diagnose.Idle] - before[a.Owner]
		}
		require.InDelta(t, 1, charged.Seconds(), 1e-6)
		require.LessOrEqual(t, len(accounts), maxAccounts+1)
	}
}

func TestAnAccountOutlivesItsOwnerByTwoMinutes(t *testing.T) {
	pod := gpu.Owner{Pod: "p"}
	accounts := charge(nil, &gpu.Observation{Owners: []gpu.Owner{pod}}, diagnose.Stalled, time.Minute)
	accounts = charge(accounts, &gpu.Observation{}, diagnose.Idle, 2*time.Minute)
	require.Len(t, accounts, 2)
	assert.Equal(t, map[diagnose.Verdict]time.Duration{diagnose.Stalled: time.Minute}, accounts[0].Time)
	accounts = charge(accounts, &gpu.Observation{}, diagnose.Idle, time.Second)
	require.Len(t, accounts, 1)
	assert.Zero(t, accounts[0].Owner)
}
