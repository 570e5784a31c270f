package serving

import (
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// An engine can count nothing while it reads a very long prompt, but seldom for longer than this many seconds.
const longestSilence = 30

var needProgress = diagnose.Missing{Reading: "a step or a token", How: "watch for a minute, and send it a short request"}

func (e *evidence) standstill() (diagnose.Severity, string) {
	held := fmt.Sprintf("The engine holds %.0f requests and makes no progress: no step and no token", orZero(e.llm.Running)+orZero(e.llm.Waiting))
	switch seconds := e.server.Seconds; {
	case seconds >= longestSilence:
		return diagnose.Critical, held + " in " + brief(seconds) + "."
	case known(seconds):
		return diagnose.Warning, held + " in " + brief(seconds) + ". One very long prompt can take that long."
	}
	return diagnose.Warning, held + " between the captures, which may be only a moment apart."
}

// judgeStandstill blames no part of a request, as none of them moves.
func (e *evidence) judgeStandstill() *diagnose.Diagnosis {
	_, detail := e.standstill()
	d := verdict(diagnose.Unknown, 0.1, "%s", detail)
	d.Missing = []diagnose.Missing{needProgress}
	return advising(d, advice(1, "See whether the engine hangs", "No setting of its throughput helps an engine that takes no step.",
		"Read its log, and the kernel's for an Xid", "See where each of its processes is: py-spy dump --pid <PID>",
		"If a short request gets no answer either, restart it"))
}
