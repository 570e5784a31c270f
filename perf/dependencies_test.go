package perf

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	cloudSDKs  = `github\.com/(aws|Azure|AzureAD|googleapis)/|cloud\.google\.com/|google\.golang\.org/api\b|k8s\.io/client-go`
	testHelp   = `github\.com/stretchr/testify`
	terminalUI = `charm\.land/|github\.com/charmbracelet/`
)

func TestNobodyInheritsWhatTheyDoNotUse(t *testing.T) {
	for _, c := range []struct {
		command  string
		unwanted []string
	}{
		{"list -deps ../cmd/gpuwhy", []string{cloudSDKs, testHelp}},
		{"list -deps ../receiver/nvidiagpureceiver ../extension/exitdeadline", []string{cloudSDKs, testHelp, terminalUI}},
		// What only a test imports is still in go.mod, where it would raise the versions in an importer's.
		{"mod edit -print", []string{cloudSDKs}},
	} {
		listed, err := exec.Command("go", strings.Fields(c.command)...).CombinedOutput()
		require.NoError(t, err, "%s", listed)
		require.Contains(t, string(listed), "github.com/NVIDIA/go-nvml")
		unwanted := regexp.MustCompile(`(` + strings.Join(c.unwanted, "|") + `)\S*`)
		assert.Empty(t, unwanted.FindAllString(string(listed), 5), "go %s", c.command)
	}
}
