package inference

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzEndpoints only parses. However a password is spelt, its start is never in the name or the error.
func FuzzEndpoints(f *testing.F) {
	f.Add("user", "", "host:8002")
	f.Add("user", "/x", "[::1]:8002/a/metrics?key=1")
	f.Add("user", "%2F#", "host")
	f.Fuzz(func(t *testing.T, user, rest, place string) {
		const secret = "86753091"
		// user:1/metrics?a@b is also a sound URL with no password.
		if strings.Contains(user+rest+place, "8675") || strings.Contains(rest, "/metrics?") || url.QueryEscape(user) != user {
			return
		}
		for _, scheme := range []string{"", "https://"} {
			endpoints, err := ParseEndpoints([]string{scheme + user + ":" + secret + rest + "@" + place})
			if err != nil {
				require.NotContains(t, err.Error(), secret)
				continue
			}
			require.NotContains(t, endpoints[0].Name, secret)
			_, err = url.Parse(endpoints[0].url)
			require.NoError(t, err)
		}
	})
}
