package hint

import (
	"errors"
	"slices"
)

type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

// Mark returns err, with its message unchanged, so that errors.Is also finds kind.
func Mark(err, kind error) error {
	if err == nil {
		return nil
	}
	return marked{err, kind}
}

type unmarked struct {
	error
	kinds []error
}

func (u unmarked) As(target any) bool { return errors.As(u.error, target) }
func (u unmarked) Is(target error) bool {
	return !slices.Contains(u.kinds, target) && errors.Is(u.error, target)
}

// Unmark returns err, with its message unchanged, so that errors.Is finds none of kinds.
func Unmark(err error, kinds ...error) error {
	if err == nil {
		return nil
	}
	return &unmarked{err, kinds}
}
