package promexporter

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/otlptranslator"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

// label is shared by the series that came with it at the same time.
type label struct {
	name, value string
	text        string // name="value"
}

func compareLabels(a, b *label) int {
	if a == b {
		return 0
	}
	return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.value, b.value))
}

type attribute struct{ key, value string }

var seed = maphash.MakeSeed()

// labeller gives the labels of one resource's points.
type labeller struct {
	target    []attribute // job and instance
	targetKey uint64
	made      map[attribute]*label
}

func newLabeller(resource pcommon.Resource) *labeller {
	l, attributes := &labeller{made: map[attribute]*label{}}, resource.Attributes()
	if name, ok := attributes.Get("service.name"); ok {
		job := name.AsString()
		if namespace, ok := attributes.Get("service.namespace"); ok {
			job = namespace.AsString() + "/" + job
		}
		l.target = append(l.target, attribute{"job", job})
	}
	if instance, ok := attributes.Get("service.instance.id"); ok {
		l.target = append(l.target, attribute{"instance", instance.AsString()})
	}
	for _, a := range l.target {
		l.targetKey += maphash.Comparable(seed, a)
	}
	return l
}

// key adds the attributes' hashes, so that their order does not matter.
func (l *labeller) key(attributes pcommon.Map) uint64 {
	key := l.targetKey
	for name, value := range attributes.All() {
		key += maphash.Comparable(seed, attribute{name, value.AsString()})
	}
	return key
}

func (l *labeller) of(attributes pcommon.Map) ([]*label, error) {
	all := slices.Grow(slices.Clone(l.target), attributes.Len())
	for name, value := range attributes.All() {
		all = append(all, attribute{name, value.AsString()})
	}
	labels := make([]*label, len(all))
	for i, a := range all {
		if labels[i] = l.made[a]; labels[i] == nil {
			made, err := newLabel(a)
			if err != nil {
				return nil, err
			}
			labels[i], l.made[a] = made, made
		}
	}
	slices.SortFunc(labels, compareLabels)
	for i := 1; i < len(labels); i++ {
		if labels[i].name == labels[i-1].name {
			return nil, fmt.Errorf("it has the label %s twice", labels[i].name)
		}
	}
	return labels, nil
}

var valueEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, `"`, `\"`)

func newLabel(a attribute) (*label, error) {
	namer := otlptranslator.LabelNamer{PreserveMultipleUnderscores: true}
	name, err := namer.Build(a.key)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(name, "__"):
		return nil, fmt.Errorf("its label %s has a name that Prometheus reserves", name)
	case !utf8.ValidString(a.value):
		return nil, fmt.Errorf("its label %s is not UTF-8", name)
	}
	return &label{name, a.value, name + `="` + valueEscaper.Replace(a.value) + `"`}, nil
}
