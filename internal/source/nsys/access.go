package nsys

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
)

// CounterAccess is what nsys says about the GPUs whose counters this user may sample.
type CounterAccess struct {
	GPUs int
	// Refusal says why it leaves out some or all of the GPUs.
	Refusal error
	// Denied is true where that is for want of permission.
	Denied bool
}

var listedGPU = regexp.MustCompile(`(?m)^\s*\d+: `)

// CounterAccess has nsys list the GPUs, which profiles nothing. It fails where nsys gives no list.
func (t Tool) CounterAccess(ctx context.Context) (CounterAccess, error) {
	r, err := t.start(ctx)
	if err != nil {
		return CounterAccess{}, err
	}
	defer r.end()
	question := "--gpu-metrics-devices=help"
	if r.knows("profile", "--gpu-metrics-device=") {
		question = "--gpu-metrics-device=help"
	}
	output, err := r.execute(os.Environ(), "profile", question)
	// The GPUs that it can sample come first, and then those that it cannot.
	usable, _, _ := strings.Cut(output, "supported:")
	access := CounterAccess{len(listedGPU.FindAllString(usable, -1)), knownCause(output), noPrivilege.MatchString(output)}
	if access.GPUs == 0 && access.Refusal == nil {
		if err == nil {
			err = errors.New("it lists no GPUs")
		}
		return access, r.explain(err, output)
	}
	return access, nil
}
