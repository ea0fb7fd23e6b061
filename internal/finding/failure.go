package finding

import (
	"errors"
	"fmt"
)

// Failure is an error that comes with its cure.
type Failure struct{ Finding }

func (f *Failure) Error() string { return f.Summary }

// Fail starts a Failure.
func Fail(id ID, format string, args ...any) *Failure {
	return &Failure{Finding{ID: id, Severity: Error, Summary: fmt.Sprintf(format, args...)}}
}

// Cure adds what to do, and the evidence.
func (f *Failure) Cure(fix string, evidence ...string) *Failure {
	f.Fix = fix
	f.Evidence = append(f.Evidence, evidence...)
	return f
}

// Is reports whether an error is a Failure of one kind.
func Is(err error, id ID) bool {
	failure, isOne := errors.AsType[*Failure](err)
	return isOne && failure.ID == id
}
