package report

// These give the text report, or a part of it, to a screen of a given width.
// Commands and tables are left unwrapped.

// Text is the report on the GPUs of one source.
func Text(gpus []GPU, width int) string {
	return textOf(width, func(p *page) { p.source(gpus) })
}

// AccountText is where the report says that the time went, and why.
func (g GPU) AccountText(width int) string {
	return textOf(width, func(p *page) { p.account(g.Analysis) })
}

// EvidenceText is what the report says between the account and the advice.
func (g GPU) EvidenceText(width int) string {
	return textOf(width, func(p *page) { p.evidence(g) })
}

// AdviceText is what the report says to do.
func (g GPU) AdviceText(width int) string {
	return textOf(width, func(p *page) { p.advice(g.Recommendations) })
}

func textOf(width int, write func(*page)) string {
	p := &page{width: width}
	write(p)
	return p.String()
}
