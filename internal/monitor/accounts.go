package monitor

import (
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Account is one owner's time on one GPU. That of the zero Owner is the time that nobody had it.
type Account struct {
	Owner gpu.Owner
	Time  map[diagnose.Verdict]time.Duration
	// Uses is the same time, by what it went to, and weighted as in Totals.
	Uses diagnose.Account
	// Share is the part of the GPU that is charged now: 0 once the owner has left.
	Share float64
	// Opened is zero for nobody's account on a GPU that was first seen unowned.
	Opened time.Time
	// Age and absence are by the sampling's clock.
	Age, absence time.Duration
}

const (
	// An account outlives its owner, or a scrape would miss the end of a short job.
	accountLinger = 2 * time.Minute
	// Each account is a series for every verdict and use. The time of further owners is charged to nobody.
	maxAccounts = 64
)

// follow notes who has the GPU now, and closes the accounts of those long gone.
// Like charge, it leaves the old accounts alone: they are published.
func follow(old []Account, o *gpu.Observation, elapsed time.Duration) []Account {
	accounts, places := open(old, o.Owners, o.Sample.Time)
	for i := range accounts {
		a := &accounts[i]
		a.Share, a.Age, a.absence = 0, a.Age+elapsed, a.absence+elapsed
	}
	for _, i := range places {
		accounts[i].Share += 1 / float64(len(places))
		accounts[i].absence = 0
	}
	return slices.DeleteFunc(accounts, func(a Account) bool { return a.absence > accountLinger })
}

// charge divides a booking evenly among its owners.
func charge(old []Account, b diagnose.Booking, now time.Time) []Account {
	accounts, places := open(old, b.Owners, now)
	b.Time = b.Time.Times(1 / float64(len(places)))
	uses := b.Time.Times(b.Device.Share())
	for _, i := range places {
		a := &accounts[i]
		a.Time, a.Uses, a.absence = plus(a.Time, b.Verdict, b.Duration()), a.Uses.Plus(uses), 0
	}
	return accounts
}

// open returns a copy of the accounts in which each owner has one, and where those are.
func open(old []Account, owners []gpu.Owner, now time.Time) (accounts []Account, places []int) {
	if len(owners) == 0 {
		owners = []gpu.Owner{{}}
		if len(old) == 0 {
			now = time.Time{}
		}
	}
	accounts = slices.Clone(old)
	for _, owner := range owners {
		isOwners := func(a Account) bool { return a.Owner == owner }
		if len(accounts) >= maxAccounts && !slices.ContainsFunc(accounts, isOwners) {
			owner = gpu.Owner{}
		}
		if !slices.ContainsFunc(accounts, isOwners) {
			accounts = append(accounts, Account{Owner: owner, Opened: now})
		}
		places = append(places, slices.IndexFunc(accounts, isOwners))
	}
	return accounts, places
}
