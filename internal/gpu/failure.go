package gpu

import "errors"

// failureKinds is keyed by the names that recordings have, which never change.
var failureKinds = map[string]error{"no_answer": ErrNoAnswer, "gone": ErrGone}

// FailureKind names the error that an Observation's Err wraps, or is empty.
func FailureKind(err error) string {
	for kind, wrapped := range failureKinds {
		if errors.Is(err, wrapped) {
			return kind
		}
	}
	return ""
}

// NewFailure returns an error with these words, of which FailureKind gives that kind.
func NewFailure(words, kind string) error { return failure{words, failureKinds[kind]} }

type failure struct {
	words string
	kind  error
}

func (f failure) Error() string { return f.words }
func (f failure) Unwrap() error { return f.kind }
