package signature

import (
	"slices"
	"strings"
)

// maxDepth is how deep templates are read. CUTLASS's go to about 15.
const maxDepth = 32

// A symbol is a function, a type or a constant: scopes::name<args>.
// A lambda is the function that holds it, with its parameters' types among the args.
type symbol struct {
	scopes []string
	name   string
	args   []symbol
}

// find returns the first of the arguments, at any depth, that matches.
func (s symbol) find(matches func(symbol) bool) (symbol, bool) {
	for _, arg := range s.args {
		if matches(arg) {
			return arg, true
		}
		if found, ok := arg.find(matches); ok {
			return found, true
		}
	}
	return symbol{}, false
}

func (s symbol) mentions(name string) bool {
	_, ok := s.find(func(arg symbol) bool { return arg.name == name })
	return ok
}

// firstFlag returns the first boolean argument, or false.
func (s symbol) firstFlag() bool {
	i := slices.IndexFunc(s.args, func(arg symbol) bool { return arg.name == "true" || arg.name == "false" })
	return i >= 0 && s.args[i].name == "true"
}

// parse returns the function of a signature and the text of its parameters.
func parse(signature string) (function symbol, parameters string) {
	if !strings.ContainsAny(signature, "(<:") { // Not C++, such as XLA's "fusion.7".
		return symbol{name: strings.TrimPrefix(signature, "void ")}, ""
	}
	if signature[0] == '(' && !strings.HasPrefix(signature, anonymous) { // A label, such as "(CUDA graph)".
		return symbol{}, ""
	}
	// nsys prints the comparisons of a return type bare, where they look like brackets.
	if returned, rest, ok := strings.Cut(signature, ">::type "); ok && strings.Contains(returned[:min(len(returned), 32)], "enable_if<") {
		signature = rest
	}
	p := parser{signature}
	return p.symbol(0), p.rest
}

const anonymous = "(anonymous namespace)"

type parser struct{ rest string }

func (p *parser) skip(prefix string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, prefix)
	return ok
}

// symbol reads up to the end of a template argument or, at depth 0, up to the parameters.
func (p *parser) symbol(depth int) (s symbol) {
	scoped := false
	for p.rest != "" {
		switch c := p.rest[0]; {
		case isLetter(c) || isDigit(c) || c == '_':
			s.add(p.identifier(), scoped)
			scoped = false
		case p.skip("::"):
			scoped = true
		case p.skip(anonymous + "::"), p.skip("<unnamed>::"), p.skip("&("):
		case p.skip("(bool)0"):
			s.name = "false"
		case p.skip("(bool)1"):
			s.name = "true"
		case c == '(' && depth == 0 && s.name != "" && s.name != "void":
			return s
		case c == '(': // A cast, or the parameters of a function that holds a lambda.
			p.skipGroup('(', ')')
		case depth < maxDepth && (p.skip("{lambda(") || p.skip("[lambda(")):
			s.args = p.list(s.args, depth+1)
			p.skip(" (instance ")
			p.rest = strings.TrimLeft(p.rest, "#0123456789)")
			scoped = false
		case c == '<' && depth >= maxDepth:
			p.skipGroup('<', '>')
		case p.skip("<"):
			s.args = p.list(s.args, depth+1)
		case depth > 0 && (c == ',' || c == '>' || strings.HasPrefix(p.rest, ")#") || strings.HasPrefix(p.rest, ") (instance")):
			return s
		default:
			p.rest = p.rest[1:]
		}
	}
	return s
}

// add takes the next identifier. One that does not continue a scope replaces what came before: a return type.
func (s *symbol) add(identifier string, scoped bool) {
	switch {
	case identifier == "const", identifier == "volatile", identifier == "operator":
	case isDigit(identifier[0]):
		*s = symbol{name: strings.TrimRight(identifier, "ul")}
	case scoped && s.name != "" && s.name != "void":
		s.scopes, s.name = append(s.scopes, s.name), identifier
	case s.name == "signed":
		s.name = "int8_t"
	default:
		*s = symbol{name: identifier}
	}
}

// list reads arguments and the bracket that closes them.
func (p *parser) list(args []symbol, depth int) []symbol {
	for more := true; more; more = p.skip(",") {
		if arg := p.symbol(depth); arg.name != "" {
			args = append(args, arg)
		}
	}
	p.rest = p.rest[min(1, len(p.rest)):]
	return args
}

func (p *parser) identifier() string {
	n := 0
	for n < len(p.rest) && (isLetter(p.rest[n]) || isDigit(p.rest[n]) || p.rest[n] == '_') {
		n++
	}
	identifier := p.rest[:n]
	p.rest = p.rest[n:]
	return identifier
}

func (p *parser) skipGroup(opening, closing byte) {
	n := 1
	for open := 1; open > 0 && n < len(p.rest); n++ {
		switch p.rest[n] {
		case opening:
			open++
		case closing:
			open--
		}
	}
	p.rest = p.rest[n:]
}
