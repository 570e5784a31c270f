package monitor

import (
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Event is a change worth a log record. Either Diagnosis or Finding is set.
type Event struct {
	Time   time.Time
	Source SourceName
	Device gpu.Device
	Owners []gpu.Owner

	// Diagnosis is a new verdict or cause; Previous is empty for a GPU's first.
	Diagnosis *diagnose.Diagnosis
	Previous  diagnose.Verdict

	Finding *diagnose.Finding
	// Outlier is the metric in which a straggler lags.
	Outlier string
	// XID is the code of an XID event, which is never 0.
	XID int
	// Age is that of an XID from before the start.
	Age time.Duration

	Evidence []diagnose.Fact
	Advice   []diagnose.Advice
}

const warmUpRounds = 3

// Straggler is the name of the finding in an outlier's event.
const Straggler = "straggler"

func changes(source SourceName, before, now *GPU) []Event {
	var events []Event
	add := func(e Event) {
		e.Time, e.Source, e.Device, e.Owners, e.Evidence = time.Now(), source, now.Device, now.Owners, now.Evidence
		events = append(events, e)
	}
	for _, xid := range now.XIDs {
		add(xidEvent(now, xid))
	}
	if previous := before.announced(); (now.announced() != previous || now.Cause != before.Cause) && now.announced() != "" {
		add(Event{Diagnosis: new(now.Diagnosis), Previous: previous, Advice: now.Advice})
	}
	had := slices.Concat(before.Faults, before.Patterns)
	for _, f := range slices.Concat(now.Faults, now.Patterns) {
		isKnown := slices.ContainsFunc(had, func(old diagnose.Finding) bool {
			return old.Name == f.Name && (old.Severity == diagnose.Critical || f.Severity != diagnose.Critical)
		})
		if !isKnown && f.Name != diagnose.FindingXID {
			add(Event{Finding: &f, Advice: []diagnose.Advice{f.Advice()}})
		}
	}
	for _, o := range now.Outliers {
		if !slices.ContainsFunc(before.Outliers, func(old diagnose.Outlier) bool { return old.Metric == o.Metric }) {
			advice := slices.DeleteFunc(slices.Clone(now.Recommendations), func(a diagnose.Advice) bool { return a.Explanation != o.Detail })
			add(Event{Finding: &diagnose.Finding{Name: Straggler, Severity: o.Severity, Detail: o.Detail}, Outlier: o.Metric, Advice: advice})
		}
	}
	return events
}

func xidEvent(g *GPU, xid gpu.XID) Event {
	finding := diagnose.ExplainXID(g.Device, xid)
	e := Event{Finding: &finding, XID: xid.Code}
	if xid.BeforeStart {
		e.Age = max(time.Second, g.Sample.Time.Sub(xid.Time).Round(time.Second))
		finding.Detail += " It came " + e.Age.String() + " ago, before gpuwhy started."
		if finding.Severity == diagnose.Critical { // the GPU may have been reset since, and each start would page again
			finding.Severity = diagnose.Warning
		}
	}
	e.Advice = []diagnose.Advice{finding.Advice()}
	return e
}

// announced is empty while a new GPU is unknown for want of samples, which is no news.
func (g GPU) announced() diagnose.Verdict {
	if g.Verdict == diagnose.Unknown && g.rounds > 0 && g.rounds < warmUpRounds {
		return ""
	}
	return g.Verdict
}

// maxEvents bounds the memory in an XID storm, and where nobody takes the events.
const maxEvents = 1000

type eventQueue struct {
	events  []Event
	dropped int
}

// push drops repeats of XIDs first, so that a storm on one GPU cannot crowd out the rest.
func (q *eventQueue) push(events []Event) {
	for _, e := range events {
		repeats := func(old Event) bool {
			return old.XID == e.XID && old.Device == e.Device && old.Finding.Severity == e.Finding.Severity
		}
		if len(q.events) >= maxEvents || (len(q.events) >= maxEvents/2 && e.XID != 0 && slices.ContainsFunc(q.events, repeats)) {
			q.dropped++
			continue
		}
		q.events = append(q.events, e)
	}
}

// TakeEvents returns the events since the last call, and how many more there was no room for.
func (m *Monitor) TakeEvents() (events []Event, dropped int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	events, dropped, m.events = m.events.events, m.events.dropped, eventQueue{}
	return events, dropped
}
