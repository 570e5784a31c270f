package kineto

import (
	"bytes"
	"math"
	"strconv"
)

// maxNanoseconds is in the year 2096. A sum of two times below it does not overflow.
const maxNanoseconds = 4e18

// integer reads a whole number that is not negative, quoted or not.
func integer(value []byte) (n int64, ok bool) {
	value = unquoted(value)
	for _, c := range value {
		if c < '0' || c > '9' || n > maxNanoseconds/10 {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return n, len(value) > 0
}

// nanoseconds reads microseconds from their digits, since a float64 rounds those from 1970 to a quarter.
func nanoseconds(value []byte) (int64, bool) {
	value = unquoted(value)
	whole, fraction, _ := bytes.Cut(value, []byte("."))
	micros, ok := integer(whole)
	var tenths int64 // of a nanosecond
	for i, scale := 0, int64(1000); ok && i < len(fraction); i, scale = i+1, scale/10 {
		ok = '0' <= fraction[i] && fraction[i] <= '9'
		tenths += scale * int64(fraction[i]-'0')
	}
	if ok {
		return 1000*micros + (tenths+5)/10, micros < maxNanoseconds/1000
	}
	// A script that rewrote the file may have given an exponent.
	number, err := strconv.ParseFloat(string(value), 64)
	return int64(math.Round(1000 * number)), err == nil && number >= 0 && number < maxNanoseconds/1000
}

// blocks multiplies the sides of a grid, such as [50, 2, 1]. It is 0 if that is unknown.
func blocks(grid []byte) int64 {
	product := 1.0
	for side := range bytes.SplitSeq(bytes.Trim(grid, "[]"), []byte(",")) {
		n, ok := integer(bytes.TrimSpace(side))
		if !ok {
			return 0
		}
		product = min(product*float64(n), math.MaxInt32)
	}
	return int64(product)
}
