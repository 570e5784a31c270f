package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
)

// Read returns the ledger of all the GPUs that match.
func Read(ctx context.Context, q Query) (*Ledger, error) {
	s, err := survey(ctx, q)
	if err != nil {
		return nil, err
	}
	l := new(newLedger())
	r := newReading(s, l.add)
	if err := r.run(ctx); err != nil {
		return nil, err
	}
	l.Coverage = r.found
	l.addUnseen(r.cards)
	if missing := q.To.Sub(q.From) - l.To.Sub(l.From); missing > 2*window {
		l.Notes = append(l.Notes, fmt.Sprintf("There are samples for only %s of the %s that were asked for. The rest is left out.",
			diagnose.Brief(l.To.Sub(l.From)), diagnose.Brief(q.To.Sub(q.From))))
	}
	l.noteOtherNodes(ctx, s)
	l.noteStillReadings(ctx, s, "")
	l.noteClusters(ctx, s)
	return l, nil
}

// addUnseen gives each card's time that has no use, from its first sample to the fleet's last.
func (l *Ledger) addUnseen(cards map[string]*card) {
	hosts, ended, since := map[string]bool{}, 0, time.Duration(0)
	for _, c := range cards {
		hosts[c.host] = true
		l.Cards[c.model]++
		// Cards are not all scraped at the same instant.
		if unseen := l.To.Sub(c.first).Seconds() - c.seconds; unseen > time.Minute.Seconds() {
			l.Seconds[Key{Model: c.model, Use: diagnose.Unseen}] += unseen
		}
		if silence := l.To.Sub(c.last); silence > window && c.seconds < (l.To.Sub(c.first)-window).Seconds() {
			ended, since = ended+1, since+min(silence, l.To.Sub(c.first)-time.Duration(c.seconds)*time.Second)
		}
	}
	if l.Nodes = len(hosts); ended > 0 {
		l.Notes = append(l.Notes, fmt.Sprintf("The series of %s end early, which makes %.1f of the unseen GPU hours. A node that was removed reads the same as one that fell silent.",
			english.Plural(ended, "GPU", ""), since.Hours()))
	}
}

// The notes do without an answer, as they are only hints.
func (l *Ledger) noteOtherNodes(ctx context.Context, s *server) {
	if s.Selector == s.clusterMatcher() {
		capacity := selectorOf("kube_node_status_capacity", `resource=~"nvidia_com_(gpu|mig).*"`, s.Selector)
		if nodes, _ := s.Client.Instant(ctx, "count(count by (node) ("+capacity+" > 0))", l.To); len(nodes) > 0 && int(nodes[0].Value) > l.Nodes {
			l.Notes = append(l.Notes, fmt.Sprintf("Kubernetes lists %.0f nodes with GPUs, and only %d have series. The others are in no figure here.", nodes[0].Value, l.Nodes))
		}
	}
}

func (l *Ledger) noteStillReadings(ctx context.Context, s *server, cards string) {
	i := slices.IndexFunc(s.dcgm, dcgm.IsEnergy)
	if i < 0 {
		return
	}
	const still = `sum(count_over_time((max by (UUID) (changes(%[1]s[10m]) == 0 and count_over_time(%[1]s[10m]) > 4 and %[1]s > 0))[%[2]ds:10m])) / 6`
	hours := 0.0
	for from := l.From; from.Before(l.To); from = from.Add(countedStretch) {
		to := earlier(from.Add(countedStretch), l.To)
		if found, _ := s.Client.Instant(ctx, fmt.Sprintf(still, selectorOf(s.dcgm[i], s.Selector, cards), int64(to.Sub(from).Seconds())), to); len(found) > 0 {
			hours += float64(found[0].Value)
		}
	}
	if hours > 0 {
		l.Notes = append(l.Notes, fmt.Sprintf("For about %.1f GPU hours the counter of energy stood still, as when DCGM hangs or a GPU is lost. "+
			"Those hours are booked by readings that may be stale.", hours))
	}
}

func (l *Ledger) noteClusters(ctx context.Context, s *server) {
	clusters, _ := s.Client.Values(ctx, "cluster", selectorOf("", oneOf("__name__", slices.Concat(s.dcgm, []string{timeCounter})), s.Selector), s.From, s.To)
	if len(clusters) > 1 {
		l.Notes = append(l.Notes, fmt.Sprintf("Nodes and owners of one name count as one, though the series are of %d clusters (%s). Choose one with --selector 'cluster=\"NAME\"'.",
			len(clusters), strings.Join(clusters[:min(3, len(clusters))], ", ")))
	}
}
