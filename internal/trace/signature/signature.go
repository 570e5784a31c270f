// Package signature reads what a kernel is from its C++ signature.
package signature

import (
	"regexp"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// maxSignature is how much is read. The name and the types of the inputs come long before it.
	maxSignature = 16 << 10
	maxName      = 256
)

// isCode is false of a name that someone gave a kernel in free text, which stays as it is.
var isCode = regexp.MustCompile(`^(void |[\w.$]+$|[\w *&]+(::|\(|<.*>\(|<.*::)|\(anonymous|<unnamed)`)

// Kernel is what a signature tells.
type Kernel struct {
	// Name is the part that tells this kernel from others. One operation has one name for all
	// the types and sizes in its template, so kernels of one name can differ in precision.
	Name string
	// Function is the bare name, as ncu --kernel-name takes it.
	Function string
	gpu.KernelKind
}

// Read takes a signature as a profiler gives it: demangled or not, whole or cut off.
func Read(signature string) Kernel {
	signature = strings.TrimSpace(clip(signature, maxSignature))
	function, parameters := parse(demangled(signature))
	if function.name == "" {
		name := clip(signature, maxName)
		return Kernel{name, name, gpu.KernelKind{Class: gpu.OtherKernel}}
	}
	subject := unwrap(function)
	k := kernel{symbol: subject, words: wordsOf(subject.name), lower: strings.ToLower(subject.name)}
	k.operations = subject.operations(nil)
	kind := k.classify()
	kind.Precision = k.precision(kind, parameters)
	if kind.Class == gpu.MatrixProduct {
		kind.Traits |= k.shapeTraits(kind.Precision)
	}
	name := signature
	if isCode.MatchString(signature) {
		name = k.displayName(kind.Class)
	}
	return Kernel{clip(name, maxName), clip(function.name, maxName), kind}
}

// kernel is the symbol that does the work, with the forms of it that the rules match.
type kernel struct {
	symbol
	words      words
	lower      string
	operations []string
}

// clip returns valid UTF-8 of at most limit bytes. It copies, so that a name does not keep its signature alive.
func clip(s string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(s[:min(len(s), limit)], ""))
}
