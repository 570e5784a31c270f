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
	// Uses is the same time, by what it went to.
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
	// Each account is 14 series. The time of further owners is charged to nobody.
	maxAccounts = 64
)

// charge divides the time evenly among the owners. It leaves the old accounts alone: they are published.
func charge(old []Account, o *gpu.Observation, verdict diagnose.Verdict, elapsed time.Duration) []Account {
	accounts := slices.Clone(old)
	for i := range accounts {
		accounts[i].Share = 0
	}
	owners := o.Owners
	if len(owners) == 0 {
		owners = []gpu.Owner{{}}
	}
	for _, owner := range owners {
		isOwners := func(a Account) bool { return a.Owner == owner }
		if len(accounts) >= maxAccounts && !slices.ContainsFunc(accounts, isOwners) {
			owner = gpu.Owner{}
		}
		i := slices.IndexFunc(accounts, isOwners)
		if i < 0 {
			if i, accounts = len(accounts), append(accounts, Account{Owner: owner}); len(old) > 0 || len(o.Owners) > 0 {
				accounts[i].Opened = o.Sample.Time
			}
		}
		accounts[i].Share += 1 / float64(len(owners))
	}
	for i := range accounts {
		a := &accounts[i]
		if a.Age, a.absence = a.Age+elapsed, a.absence+elapsed; a.Share > 0 {
			a.absence, a.Time = 0, plus(a.Time, map[diagnose.Verdict]time.Duration{verdict: time.Duration(a.Share * float64(elapsed))})
		}
	}
	return slices.DeleteFunc(accounts, func(a Account) bool { return a.absence > accountLinger })
}
