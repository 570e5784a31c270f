package gpu

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	// A compute instance that is a part of its GPU instance is "1c.3g.40gb".
	migSlices  = regexp.MustCompile(`\b(\d)(?:c\.\d)?g\.\d+gb`)
	fourSlices = regexp.MustCompile(`\b(A30|RTX PRO 6000)\b`)
	twoSlices  = regexp.MustCompile(`\bRTX PRO [45]\d00\b`)
)

// Share is the part of its card that a device is: 1, or a MIG instance's part of the compute slices.
// An instance of unknown size counts as one slice.
func (d Device) Share() float64 {
	if d.Instance == "" {
		return 1
	}
	own, all := 1.0, 7.0
	if size := migSlices.FindStringSubmatch(d.Profile + " " + d.Name); size != nil {
		own, _ = strconv.ParseFloat(size[1], 64)
	}
	switch {
	case fourSlices.MatchString(d.Name):
		all = 4
	case twoSlices.MatchString(d.Name):
		all = 2
	}
	return min(1, own/all)
}

// Model is the name of the device's card.
func (d Device) Model() string {
	model, _, _ := strings.Cut(d.Name, " MIG ")
	return model
}
