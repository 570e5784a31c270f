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

func idleFor(accounts []Account, o gpu.Observation, d time.Duration) []Account {
	booking := diagnose.Booking{Owners: o.Owners, Time: diagnose.Account{diagnose.Held: d.Seconds()}, Verdict: diagnose.Idle}
	return charge(follow(accounts, &o, d), booking, o.Sample.Time)
}

func TestALateBookingGoesToTheOwnersThatItBeganUnder(t *testing.T) {
	a, b, next := gpu.Owner{Pod: "a"}, gpu.Owner{Pod: "b"}, gpu.Owner{Pod: "next"}
	accounts := follow(nil, &gpu.Observation{Owners: []gpu.Owner{a, b}}, 0)
	accounts = follow(accounts, &gpu.Observation{Owners: []gpu.Owner{next}}, time.Minute)
	accounts = charge(accounts, diagnose.Booking{Owners: []gpu.Owner{a, b}, Time: diagnose.Account{diagnose.Waiting: 60}}, time.Time{})
	got := map[gpu.Owner][2]float64{}
	for _, account := range accounts {
		got[account.Owner] = [2]float64{account.Uses[diagnose.Waiting], account.Share}
	}
	assert.Equal(t, map[gpu.Owner][2]float64{a: {30, 0}, b: {30, 0}, next: {0, 1}}, got)
}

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
		accounts = idleFor(accounts, o, time.Second)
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
	accounts := idleFor(nil, gpu.Observation{Owners: []gpu.Owner{pod}}, time.Minute)
	accounts = idleFor(accounts, gpu.Observation{}, 2*time.Minute)
	require.Len(t, accounts, 2)
	assert.Equal(t, map[diagnose.Verdict]time.Duration{diagnose.Idle: time.Minute}, accounts[0].Time)
	accounts = idleFor(accounts, gpu.Observation{}, time.Second)
	require.Len(t, accounts, 1)
	assert.Zero(t, accounts[0].Owner)
}
