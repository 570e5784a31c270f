package signature

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// maxMangled bounds the demangler's work, which grows faster than its input.
const maxMangled = 4 << 10

// demangled returns a signature in C++. Profilers leave one mangled when it is too long for their demangler.
func demangled(signature string) (plain string) {
	if !strings.HasPrefix(signature, "_Z") {
		return signature
	}
	defer func() {
		if recover() != nil || plain == "" { // The demangler panics on some malformed names.
			plain = mangledIdentifiers(signature)
		}
	}()
	if len(signature) <= maxMangled {
		plain, _ = demangle.ToString(signature, demangle.NoRust, demangle.NoClones, demangle.MaxLength(14))
	}
	return plain
}

// mangledIdentifiers rewrites a name that cannot be demangled, such as one cut off, as function<first<the other names.
// That is enough to find what a launcher runs, and its types.
func mangledIdentifiers(mangled string) string {
	var names []string
	scoped := false
	for rest := mangled; rest != ""; {
		digits := 0
		for digits < min(len(rest), 3) && isDigit(rest[digits]) {
			digits++
		}
		length := min(number(rest[:digits]), len(rest)-digits)
		switch {
		case length > 0 && scoped:
			names[len(names)-1] += "::" + rest[digits:digits+length]
		case length > 0:
			names = append(names, rest[digits:digits+length])
		case len(names) > 0 && strings.Contains("LST", rest[:1]): // The number of a constant or a back-reference is no length.
			rest = strings.TrimLeftFunc(rest, func(r rune) bool { return r != 'E' && r != '_' })
		}
		scoped, rest = length > 0, rest[min(max(1, digits+length), len(rest)):]
	}
	if len(names) == 0 {
		return mangled
	}
	nested := min(len(names), 2)
	return strings.Join(names[:nested], "<") + "<" + strings.Join(names[nested:], ", ")
}
