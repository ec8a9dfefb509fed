package launch

import (
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// The only escapes, and only between double quotes. Any other backslash stays.
	lineEscapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r")

	assignmentStart = lazy.Regexp(`^[ \t]*(?:export[ \t]+)?([\w.-]+)(?:[ \t]*=|:[ \t])[ \t]*`)
)

// parseEnvFile reads a file as Node's dotenv does, which VS Code follows. A line is NAME=VALUE or
// NAME: VALUE, and any other is passed over.
func parseEnvFile(content string) map[string]string {
	values := map[string]string{}
	rest := lineEnds.Replace(content)
	for rest != "" {
		if start := assignmentStart.FindStringSubmatch(rest); start != nil {
			rest = rest[len(start[0]):]
			length := valueLength(rest)
			values[start[1]] = unquote(strings.TrimSpace(rest[:length]))
			rest = rest[length:]
		}
		_, rest, _ = strings.Cut(rest, "\n")
	}
	return values
}

func isQuote(b byte) bool { return b == '"' || b == '\'' || b == '`' }

// valueLength returns how much of text is a value. One in quotes may span lines, if no more than a
// comment follows it. Any other ends with its line, or at the first #.
func valueLength(text string) int {
	length := 0
	for i := 1; i < len(text) && isQuote(text[0]); i++ {
		if text[i] != text[0] {
			continue
		}
		after := strings.TrimLeft(text[i+1:], " \t")
		if after == "" || after[0] == '\n' || after[0] == '#' {
			length = i + 1
		}
		// A quote after a backslash closes the value only if no later one does, as in "C:\data\".
		if text[i-1] != '\\' {
			break
		}
	}
	if length > 0 {
		return length
	}
	if end := strings.IndexAny(text, "#\n"); end >= 0 {
		return end
	}
	return len(text)
}

func unquote(value string) string {
	if strings.HasPrefix(value, `"`) {
		value = lineEscapes.Replace(value)
	}
	if len(value) >= 2 && isQuote(value[0]) && value[len(value)-1] == value[0] {
		return value[1 : len(value)-1]
	}
	return value
}
