package contract

// A Problem is something wrong with a manifest, a server, a definition or a policy. Its
// texts come from tools and files: escape them for a terminal.
type Problem struct {
	Severity Severity `json:"severity"`
	Source   string   `json:"source"`         // a file, with a line where there is one
	Tool     string   `json:"tool,omitempty"` // if it is about one tool
	Message  string   `json:"message"`
	Hint     string   `json:"hint,omitempty"` // the next step, where one is known
}

// A Severity says whether what a [Problem] is about can be used all the same.
type Severity string

// The severities.
const (
	SeverityError   Severity = "error"   // it can't be used as it is
	SeverityWarning Severity = "warning" // it probably does not do what its author meant
)

// String returns the place, the cause and the next step as one line.
func (p Problem) String() string {
	line := p.Message
	if p.Source != "" {
		line = p.Source + ": " + line
	}
	if p.Hint != "" {
		line += "; " + p.Hint
	}
	return line
}
