package inert

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithoutEscapesLeavesTheText(t *testing.T) {
	for sent, want := range map[string]string{
		"| 45°C [N/A] |":                          "| 45°C [N/A] |",
		"\x1b[1;32m98%\x1b[0m":                    "98%",
		"\x1b[?1049h\x1b[H\x1b[2J\x1b(B\x1b=0 W":  "0 W",
		"\x1b]0;a title\aone\x1b]0;more\x1b\\two": "onetwo",
		"cut short\x1b[3":                         "cut short",
	} {
		assert.Equal(t, want, WithoutEscapes(sent), "%q", sent)
	}
}
