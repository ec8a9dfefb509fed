package running

// BadArguments is the error of a tool whose arguments passed the schema but do not fit a built-in's
// Go type, or a script's variables. The tool has not run, so a dispatcher reports invalid arguments.
type BadArguments struct {
	Tool  string // so that a handler that passes on another tool's error is not mistaken for it
	Cause error
}

func (e *BadArguments) Error() string { return "decoding the arguments: " + e.Cause.Error() }
func (e *BadArguments) Unwrap() error { return e.Cause }
