// Package weburl reads the URL of a server as people write it. It gives no error, which would repeat a password.
package weburl

import (
	"net/url"
	"strings"
)

// Parse takes an HTTP or HTTPS URL, which may lack its scheme. It refuses an @ past the
// host: that is a password's, whose / or ? made its start look like the host.
func Parse(text string) (u *url.URL, ok bool) {
	if u, ok = ParseWithAnyQuery(text); !ok || strings.Contains(u.RawQuery, "@") {
		return nil, false
	}
	return u, true
}

// ParseWithAnyQuery is Parse for a caller that can tell by the path whether an @ in the query belongs there.
func ParseWithAnyQuery(text string) (u *url.URL, ok bool) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") || strings.Contains(u.Path+u.Fragment, "@") {
		return nil, false
	}
	return u, true
}
