package judge

import (
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/internal/format/cmdline"
)

// Commands are the patterns that a grant is for, as in an allow rule. The zero value sets no limit, and
// an empty list allows nothing. They are held as one text, so that scopes can be compared.
type Commands struct{ asJSON string }

// CommandsOf returns the limit to some patterns.
func CommandsOf(patterns ...string) Commands {
	encoded, err := json.Marshal(patterns)
	if err != nil { // it is not UTF-8
		return CommandsOf()
	}
	return Commands{asJSON: string(encoded)}
}

// Patterns returns them as they were written.
func (c Commands) Patterns() (patterns []string) {
	_ = json.Unmarshal([]byte(c.asJSON), &patterns) // the zero value has none
	return patterns
}

// Check returns why a limit could allow nothing.
func (c Commands) Check() error {
	_, err := c.parse()
	return err
}

func (c Commands) parse() (patterns []cmdline.Pattern, err error) {
	for _, source := range c.Patterns() {
		pattern, err := cmdline.ParseAllowing(source)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, pattern)
	}
	if len(patterns) == 0 && c != (Commands{}) {
		return nil, errors.New("the list of commands is empty, so it would match nothing")
	}
	return patterns, nil
}

// Allow reports whether a call's arguments are within the limit. With a pattern that can't be read, none are.
func (c Commands) Allow(args []byte) bool {
	if c == (Commands{}) {
		return true
	}
	patterns, err := c.parse()
	if err != nil {
		return false
	}
	_, isOutside := cmdline.OfCall(args).Outside(patterns)
	return !isOutside
}

// MarshalJSON returns a list of strings.
func (c Commands) MarshalJSON() ([]byte, error) { return json.Marshal(c.Patterns()) }

// UnmarshalJSON reads a list of strings.
func (c *Commands) UnmarshalJSON(data []byte) error {
	var patterns []string
	err := json.Unmarshal(data, &patterns)
	*c = CommandsOf(patterns...)
	return err
}
