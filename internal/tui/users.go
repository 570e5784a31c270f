package tui

import (
	"os/user"
	"strconv"
	"sync"
)

// userNames looks each user up once, off the screen's loop: a directory server can take seconds.
type userNames struct{ byID sync.Map }

// of gives the number until the name is known, and where there is none.
func (u *userNames) of(uid int) string {
	id := strconv.Itoa(uid)
	name, asked := u.byID.LoadOrStore(id, "uid "+id)
	if !asked {
		go func() {
			if found, err := user.LookupId(id); err == nil {
				u.byID.Store(id, found.Username)
			}
		}()
	}
	return name.(string)
}
