package hint

// A FieldError names the part of a tool's definition that is wrong, by its key in a
// manifest, so that the reader of a manifest can point at the line.
type FieldError struct {
	Key string
	Err error
}

func (e *FieldError) Error() string { return e.Key + ": " + e.Err.Error() }
func (e *FieldError) Unwrap() error { return e.Err }

// InField returns err as a [FieldError].
func InField(key string, err error) error { return &FieldError{Key: key, Err: err} }
