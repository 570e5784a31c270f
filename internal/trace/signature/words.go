package signature

import "strings"

// words is an identifier in lower case, with "_" around each word and number:
// "RMSNorm2d" is "_rms_norm_2_d_". So the pattern "_add_" is a word, "_quant" starts one, and "gemm" is anywhere.
type words string

func wordsOf(identifier string) words {
	out := append(make([]byte, 0, 2*len(identifier)+2), '_')
	for i := range len(identifier) {
		c := identifier[i]
		inWord := isLetter(c) || isDigit(c)
		if out[len(out)-1] != '_' && (!inWord || startsWord(identifier, i)) {
			out = append(out, '_')
		}
		if isUpper(c) {
			c += 'a' - 'A'
		}
		if inWord {
			out = append(out, c)
		}
	}
	if out[len(out)-1] != '_' {
		out = append(out, '_')
	}
	return words(out)
}

func startsWord(s string, i int) bool {
	lowerNext := i+1 < len(s) && isLetter(s[i+1]) && !isUpper(s[i+1])
	return isDigit(s[i]) != isDigit(s[i-1]) || isUpper(s[i]) && (!isUpper(s[i-1]) || lowerNext)
}

func (w words) has(p patterns) bool { return p.match(string(w)) }

// patterns are pieces of text to look for. One that begins with "^" matches only at the start.
type patterns []string

func anyOf(spaced string) patterns { return strings.Fields(spaced) }

func (p patterns) match(s string) bool {
	for _, pattern := range p {
		if pattern[0] == '^' && strings.HasPrefix(s, pattern[1:]) || strings.Contains(s, pattern) {
			return true
		}
	}
	return false
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isUpper(c) || 'a' <= c && c <= 'z' || c >= 0x80 }
