package diagnose

import "fmt"

// panicked is the latest panic in the judgement of a GPU.
type panicked struct {
	cause any
	at    float64 // in the GPU's seconds
}

func recovered(step func()) (cause any) {
	defer func() { cause = recover() }()
	step()
	return nil
}

// guard keeps a fault in gpuwhy's own rules to one GPU, and reports whether the step ended well.
func (g *followed) guard(step func()) bool {
	cause := recovered(step)
	if cause != nil {
		g.fail(cause)
	}
	return cause == nil
}

func (g *followed) fail(cause any) { g.panicked = panicked{cause, g.watched} }

// showFailure replaces the verdict, which may rest on a part of the time only.
func (a *Assessment) showFailure(cause any) {
	f := fault("judgement_failed", Warning, 0, fmt.Sprintf("gpuwhy failed while judging this GPU: %v.", cause),
		"Report this fault in gpuwhy", "Save the readings with gpuwhy record, and send them with this message")
	a.Diagnosis = Diagnosis{Verdict: Unknown, Confidence: unsure, Detail: f.Detail, Time: a.Time}
	a.Faults = append(a.Faults, f)
}
