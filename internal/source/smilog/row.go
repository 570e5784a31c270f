package smilog

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// row is one line of readings, before it is known whose they are.
type row struct {
	device           gpu.Device
	indexed          bool
	sample           gpu.Sample
	xids             []gpu.XID
	impossible       gpu.ReadingSet
	origin           *gpu.Origin
	job              *gpu.Job
	errors           []errorLines // since the previous row
	failure          error
	stamp            string
	applicationClock float64
	requestedLimit   float64
	enforced         bool // the power limit is the enforced one
	implausible      bool // a value is outside its unit's range
	erred            bool // a field holds an error of nvidia-smi's
	unnumbered       bool // that of the index does
	outOfRange       int  // values of lenient columns
	timed            bool // the sample's time was read, not counted
	newBlock         bool // a header or a date line came before it
	afterIncomplete  int  // incomplete lines since the previous row
}

func (r *row) clone() row {
	c := *r
	c.sample = r.sample.Clone()
	return c
}

func (r *row) identified() bool {
	return r.indexed || r.unnumbered || r.device.UUID != "" || r.device.BusID != ""
}

// parseRow overwrites r, whose storage it reuses.
func (l *layout) parseRow(r *row, fields []string, part int) error {
	fields = withoutEmptyEnd(fields, len(l.columns))
	if len(fields) != len(l.columns) {
		return fmt.Errorf("it has %d fields where %d columns are named", len(fields), len(l.columns))
	}
	r.sample.Reset()
	*r = row{sample: r.sample, origin: &l.origin}
	for _, i := range l.parts[part].columns {
		c := &l.columns[i]
		if !startsWithDigit(fields[i]) && r.passesOver(c, fields[i]) {
			continue
		}
		if !r.store(c, fields[i]) {
			return fmt.Errorf("field %d, %.40q, is no value that its column can have", i+1, fields[i])
		}
	}
	if number := l.parts[part].gpu; number > 0 {
		r.device.Index, r.indexed = number-1, true
	}
	if l.instances {
		r.device.Instance = strconv.Itoa(r.device.Index)
	}
	if r.requestedLimit > 0 {
		r.sample.Set(gpu.PowerLimitSet, r.requestedLimit)
	}
	if r.implausible || l.origin.Kind == gpu.FromDriver {
		r.impossible.Join(r.sample.DropImpossible())
	} else {
		r.impossible = r.sample.DropOverLimits()
	}
	if r.erred {
		l.settleErrors(r, fields, part)
	}
	if l.multiplexed {
		dropMultiplexed(&r.sample)
	}
	if r.applicationClock > 0 {
		setClockSetting(&r.sample, r.applicationClock)
	}
	if !r.sample.Has(gpu.MemoryTotal) {
		r.sample.Set(gpu.MemoryTotal, r.sample.Value(gpu.MemoryUsed)+r.sample.Value(gpu.MemoryFree))
	}
	return nil
}

// passesOver reports whether a field that is no number holds no value, and notes an error in its place.
func (r *row) passesOver(c *column, text string) bool {
	switch {
	case c.role == timestamp:
		return false
	case c.role == detail:
		return text == ""
	case !isNoValue(text):
		return false
	}
	if kind, _ := ErrorInValue(text); kind != NoError {
		r.erred, r.unnumbered = true, r.unnumbered || c.role == index
		return true
	}
	if c.role == recovery && strings.EqualFold(text, "none") {
		return false
	}
	return c.role != index && (c.role != reasonMask || !c.lenient || !isNoReason(text))
}

// unread knows the ways to say "no value": nvidia-smi puts its excuses in
// square brackets, dmon writes a dash, and the rest come from data tools.
func unread(text string) bool {
	return !startsWithDigit(text) && isNoValue(text)
}

func isNoValue(text string) bool {
	if text == "" || (text[0] == '[' && text[len(text)-1] == ']') {
		return true
	}
	return len(text) < len(noValue) && slices.ContainsFunc(noValue[len(text)], func(word string) bool { return strings.EqualFold(word, text) })
}

// noValue is by length, which spares each name and id the comparisons. Scripts strip the brackets.
var noValue = func() (byLength [32][]string) {
	for _, word := range []string{
		"-", "n/a", "na", "nan", "#n/a", "null", "none", "not supported", "insufficient permissions",
		"err!", "unknown error", "gpu is lost", "gpu requires reset",
	} {
		byLength[len(word)] = append(byLength[len(word)], word)
	}
	return byLength
}()

func (r *row) store(c *column, text string) bool {
	switch c.role {
	case number:
		value, ok := parseNumber(c, text)
		if c.lenient && math.IsNaN(value) {
			r.outOfRange++
		} else if !c.quantity.Plausible(value) {
			r.implausible = true
		}
		r.storeNumber(c, value)
		return ok
	case recovery:
		r.sample.Set(c.reading, RecoveryCode(text)) // the driver's list grows, so an unknown word spoils no row
	case flag:
		share, ok := flagShares[strings.ToLower(text)]
		r.sample.Set(c.reading, share)
		return ok
	case reasonMask:
		mask, ok := parseMask(c, text)
		r.sample.SetReasons(mask)
		return ok
	case perfCap:
		mask, err := strconv.ParseUint(text, 10, 8)
		for bit, reading := range perfCapReasons {
			r.sample.Set(reading, float64(100*min(1, mask&bit)))
		}
		return err == nil
	case applicationClock:
		r.applicationClock, _ = strconv.ParseFloat(text, 64)
	case entity:
		return strings.EqualFold(text, c.entity)
	case host:
		r.device.Host = text
	case pState:
		state, err := strconv.ParseUint(strings.TrimLeft(text, "Pp"), 10, 6)
		r.sample.Set(gpu.PState, float64(state))
		return err == nil
	case index:
		r.device.Index, r.indexed = parseIndex(text)
		return r.indexed
	case date:
		r.stamp = text + " " + r.stamp
	case timestamp:
		r.stamp += text
		return text != ""
	case uuid:
		r.device.UUID = text
	case busID:
		r.device.BusID = text
	case name:
		r.device.Name = strings.ReplaceAll(text, "\u00a0", " ")
	case driver:
		r.device.Driver = text
	case detail:
		return c.detail.read(r, text)
	case ignored:
	}
	return true
}

// storeNumber settles columns that mean the same. The first wins, except that of two
// requested power limits the lower holds, and that the enforced one replaces them.
func (r *row) storeNumber(c *column, value float64) {
	switch {
	case c.reading == gpu.PowerLimitSet && c.quantity != asRecorded:
		if r.requestedLimit == 0 && value > 0 || value < r.requestedLimit {
			r.requestedLimit = value
		}
		if !r.enforced && r.requestedLimit > 0 {
			r.sample.Set(gpu.PowerLimit, r.requestedLimit)
		}
	case c.reading == gpu.PowerLimit:
		r.sample.Set(c.reading, value)
		r.enforced = r.enforced || !math.IsNaN(value)
	case !r.sample.Has(c.reading):
		r.sample.Set(c.reading, value)
	}
}

// parseIndex also reads cuda:0, GPU 0 and nvidia0.
func parseIndex(text string) (int, bool) {
	if at := strings.IndexFunc(text, unicode.IsDigit); at > 0 && termsOf[strings.ToLower(strings.TrimRight(text[:at], " :_-"))] == "gpu" {
		text = text[at:]
	}
	number, err := strconv.ParseUint(strings.TrimSuffix(text, ".0"), 10, 16)
	return int(number), err == nil
}

var flagShares = map[string]float64{
	"active": 100, "not active": 0, "1": 100, "0": 0, "true": 100, "false": 0, "1.0": 100, "0.0": 0, "yes": 100, "no": 0,
}

var thousands = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)

func parseNumber(c *column, text string) (float64, bool) {
	if text == c.lastText && text != "" {
		return c.lastValue, true
	}
	digits, unit := cutDigits(text)
	scale, ok := c.scaleOf(unit)
	value, err := parseDigits(digits, c.quantity)
	isMissing := value < 0 || isBlank(value)
	value *= scale
	if ok = ok && err == nil; ok && c.lenient && isMissing {
		return math.NaN(), true
	}
	if ok {
		c.lastText, c.lastValue = text, value
	}
	return value, ok
}

func cutDigits(text string) (digits, unit string) {
	end := len(text)
	for end > 0 && !startsWithDigit(text[end-1:]) {
		end--
	}
	return text[:end], text[end:]
}

func parseDigits(digits string, q *quantity) (float64, error) {
	// Most values are short and plain, and ParseFloat takes several times as long.
	whole, divisor, point, i := 0.0, 1.0, -1, 0
	for ; i < len(digits); i++ {
		if digit := digits[i] - '0'; digit <= 9 {
			if whole = 10*whole + float64(digit); point >= 0 {
				divisor *= 10
			}
		} else if point >= 0 || i == 0 || digits[i] != '.' {
			break
		} else {
			point = i
		}
	}
	const exactDigits = 15
	switch {
	case i > 0 && i == len(digits) && (point < 0 || i <= exactDigits):
		return whole / divisor, nil
	case !strings.Contains(digits, ","):
	case thousands.MatchString(digits) && !q.commaIsDecimal:
		// nvidia-smi never prints three decimals, so 19,691 is thousands.
		digits = strings.ReplaceAll(digits, ",", "")
	default:
		digits = strings.Replace(digits, ",", ".", 1)
	}
	return strconv.ParseFloat(digits, 64)
}
