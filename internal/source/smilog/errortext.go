package smilog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// ValueError is what an error in place of a value says of the GPU.
type ValueError uint8

// The kinds, from the mildest on.
const (
	NoError ValueError = iota
	// ReadingFailed may be one sensor of a GPU that works.
	ReadingFailed
	NeedsReset
	Lost
)

// valueErrors has the driver's words. Those for a reading that is not supported or not allowed are no errors.
var valueErrors = map[string]ValueError{
	"gpu is lost": Lost, "gpu has fallen off the bus": Lost, "gpu not found": Lost, "driver not loaded": Lost,
	"gpu access blocked by the operating system": Lost,

	"gpu requires reset": NeedsReset, "gpu requires restart": NeedsReset, "reset required": NeedsReset,

	"unknown error": ReadingFailed, "err!": ReadingFailed, "timeout": ReadingFailed, "uninitialized": ReadingFailed,
	"interrupt request issue": ReadingFailed, "insufficient external power": ReadingFailed, "system is not in ready state": ReadingFailed,
}

// ErrorInValue tells an error that nvidia-smi printed in place of a value, and gives its words.
func ErrorInValue(text string) (kind ValueError, words string) {
	if words = strings.Trim(text, "[]"); len(words) < len("ERR!") || words == "Not Supported" { // spares the usual ones the look-up
		return NoError, ""
	}
	return valueErrors[strings.ToLower(words)], words
}

// ErrShown is the failure of a GPU that has these words for readings.
func ErrShown(words string) error {
	return fmt.Errorf("nvidia-smi shows %q in place of its readings", words)
}

// settleErrors decides what the errors among a row's fields mean.
func (l *layout) settleErrors(r *row, fields []string, part int) {
	worst, worstWords, failed, read := NoError, "", 0, 0
	for _, i := range l.parts[part].columns {
		c := &l.columns[i]
		kind, words := ErrorInValue(fields[i])
		switch {
		case !c.isReading(), c.reading == gpu.Fan: // a fan's sensor often fails alone
		case kind != NoError:
			failed++
		case !unread(fields[i]):
			read++
		}
		if kind > worst {
			worst, worstWords = kind, words
		}
	}
	switch {
	case worst == NeedsReset && read > 0:
		if !(r.sample.Value(gpu.RecoveryAction) > 0) {
			r.sample.Set(gpu.RecoveryAction, RecoveryCode("Reset"))
		}
	case worst > ReadingFailed, failed > read:
		r.sample.Reset()
		r.failure = ErrShown(worstWords)
	}
}

// joinBrackets makes one field of "[GPU is lost]", where spaces set the fields apart.
func joinBrackets(fields []string) []string {
	for i := 0; i < len(fields); i++ {
		if fields[i][0] != '[' {
			continue
		}
		const mostWords = 8
		rest := fields[i:min(len(fields), i+mostWords)]
		if n := slices.IndexFunc(rest, func(f string) bool { return strings.HasSuffix(f, "]") }); n > 0 {
			fields = slices.Replace(fields, i, i+n+1, strings.Join(rest[:n+1], " "))
		}
	}
	return fields
}

// NoIndex is the index of an ErrorLine that has none.
const NoIndex = -1

// ErrorLine is an error that nvidia-smi printed in place of a GPU's row, or of all rows.
type ErrorLine struct {
	Index int
	BusID string
	Words string
}

var (
	handleError = regexp.MustCompile(`(?i)Unable to determine the device handle for GPU ?(?:(\d{1,4})(?:: |$))?` +
		`(?:([[:xdigit:]]{3,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2}\.[[:xdigit:]])(?::|$))?:? *(.*)`)
	otherError = regexp.MustCompile(`No devices were found|Failed to initialize NVML.*|NVIDIA-SMI has failed.*|` +
		`Unable to determine the (?:number of|PCI bus id).*|GPU is lost|GPU requires reset`)
)

// ParseErrorLine reports whether a line is such an error.
func ParseErrorLine(line string) (ErrorLine, bool) {
	e := ErrorLine{Index: NoIndex}
	if m := handleError.FindStringSubmatch(line); m != nil {
		if index, err := strconv.Atoi(m[1]); err == nil {
			e.Index = index
		}
		e.BusID, e.Words = FullBusID(m[2]), m[3]
		if e.Words == "" {
			e.Words = "no device handle"
		}
	} else if e.Words = otherError.FindString(line); e.Words == "" {
		return e, false
	}
	e.Words, _, _ = strings.Cut(e.Words, ". ") // its advice follows
	e.Words = strings.Clone(clip(strings.TrimRight(e.Words, ". ")))
	return e, true
}

// Err is the failure of a GPU that the line is about.
func (e ErrorLine) Err() error { return fmt.Errorf("nvidia-smi cannot reach it (%s)", e.Words) }

// FullBusID widens the four digits of an old driver's domain to eight.
func FullBusID(id string) string {
	if id == "" {
		return ""
	}
	return strings.Repeat("0", max(0, len("00000000:00:00.0")-len(id))) + strings.ToUpper(strings.Clone(id))
}
