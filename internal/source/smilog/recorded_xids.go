package smilog

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// xidList writes the XIDs that pass the test, as 79 or, from before the start, as 79@2026-11-23T14:52:28Z.
func xidList(test func(gpu.XID) bool) func(*gpu.Observation) string {
	return func(o *gpu.Observation) string {
		var words []string
		for _, xid := range boundedXIDs(o.XIDs) {
			if !test(xid) {
				continue
			}
			word := strconv.Itoa(xid.Code)
			if xid.BeforeStart {
				word += "@" + xid.Time.UTC().Format(time.RFC3339)
			}
			words = append(words, word)
		}
		return strings.Join(words, " ")
	}
}

// boundedXIDs keeps the first of each kind in a storm, whose row would be too long to be read.
func boundedXIDs(all []gpu.XID) (kept []gpu.XID) {
	for _, xid := range all {
		isLike := func(x gpu.XID) bool {
			return x.Code == xid.Code && x.Fatal == xid.Fatal && x.BeforeStart == xid.BeforeStart
		}
		if len(kept) < maxListed/2 || (len(kept) < maxListed && !slices.ContainsFunc(kept, isLike)) {
			kept = append(kept, xid)
		}
	}
	return kept
}

func parseXID(word string) (xid gpu.XID, ok bool) {
	digits, stamp, isEarlier := strings.Cut(word, "@")
	code, err := strconv.ParseUint(digits, 10, 32)
	if xid = (gpu.XID{Code: int(code), BeforeStart: isEarlier}); isEarlier && err == nil {
		xid.Time, err = time.Parse(time.RFC3339, stamp)
		xid.Time = xid.Time.In(gpu.StatedUTC)
	}
	return xid, err == nil
}

func readXIDs(r *row, text string) bool {
	for word := range strings.FieldsSeq(text) {
		xid, ok := parseXID(word)
		if !ok || len(r.xids) == maxListed {
			return false
		}
		r.xids = append(r.xids, xid)
	}
	return true
}

// readFatalXIDs marks XIDs of the columns before it.
func readFatalXIDs(r *row, text string) bool {
	for word := range strings.FieldsSeq(text) {
		xid, ok := parseXID(word)
		at := slices.Index(r.xids, xid)
		if !ok || at < 0 {
			return false
		}
		r.xids[at].Fatal = true
	}
	return true
}
