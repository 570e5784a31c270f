package smilog

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// What reports call a log.
const (
	KindSMI   = "nvidia-smi log"
	kindDcgmi = "dcgmi log"
	kindGPUZ  = "GPU-Z log"
	kindOther = "GPU log"
)

// Kind is what reports call the log, by its first header.
func (s *Stream) Kind() string { return s.reader.kind }

// setOrigin follows arrange. smiNames says that the readings have nvidia-smi's own names.
func (l *layout) setOrigin(smiNames, isDmon bool) *layout {
	for _, c := range l.columns {
		switch {
		case c.role == reasonMask:
			for _, reason := range gpu.Reasons {
				l.origin.Columns.Add(reason.Share)
			}
		case c.role == perfCap:
			for _, reading := range perfCapReasons {
				l.origin.Columns.Add(reading)
			}
		case c.isReading():
			l.origin.Columns.Add(c.reading)
		}
	}
	switch l.kind = KindSMI; {
	case slices.ContainsFunc(l.columns, func(c column) bool { return c.quantity == asRecorded }):
		l.origin.Kind = gpu.FromDriver
	case l.has(entity):
		l.kind = kindDcgmi
	case l.has(perfCap):
		l.kind = kindGPUZ
	case !smiNames:
		l.kind = kindOther
	case !isDmon:
		l.origin.Kind = gpu.FromQuery
	}
	return l
}
