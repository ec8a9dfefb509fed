package secret

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// notGiven stands in a copy of an env file for a value. It is the same for each, so it tells nothing of any.
const notGiven = "withheld-by-toolgrade"

var (
	envStart = lazy.Regexp(`^[ \t]*(?:export[ \t]+)?([\w.-]+)([ \t]*=|:[ \t])[ \t]*`)
	// A value in quotes may span lines, and so may one whose line ends in a backslash.
	envValue = lazy.Regexp(`^(?s:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*\\?)'|` +
		"`([^`]*)`|((?:[^\"'`\\n](?:\\\\\\n|[^\\n])*)?))")
	envNote = lazy.Regexp(`(^|[ \t])#.*`)
	envName = lazy.Regexp(`^([A-Z_][A-Z0-9_]*|[a-z_][a-z0-9_]*)$`)
	bareURL = lazy.Regexp(`^[a-z]+://([a-z0-9.:-]+)(/api)?(/v[0-9])?/?$`)
	scheme  = lazy.Regexp(`^(https?|wss?|(postgres(ql)?|mysql|mongodb|rediss?|amqps?)(\+[a-z0-9]{1,10})?)://`)
)

// EnvCopy returns an env file with only its names and its [Harmless] values. It is written anew,
// so it has no comment and nothing that does not parse. The variables in declared are secrets
// whatever they look like.
//
// Any other value gets a placeholder, since without it a program would fall back in silence on a
// default. It is left out if the variable is in environ, whose value a loader must not replace.
func EnvCopy(data []byte, declared, environ []string) string {
	var out strings.Builder
	for _, v := range parseEnv(data) {
		isInEnviron := slices.ContainsFunc(environ, func(pair string) bool { return strings.HasPrefix(pair, v.name+"=") })
		isPlain := v.sure && !slices.Contains(declared, v.name) && isPlainSetting(v.name, v.value)
		start := v.name + "="
		if v.hasColon {
			start = v.name + ": "
		}
		switch {
		case !v.isVariable():
		case isPlain && strings.ContainsAny(v.value, ` \`):
			out.WriteString(start + "'" + v.value + "'\n")
		case isPlain:
			out.WriteString(start + v.value + "\n")
		case isInEnviron:
		case scheme.MatchString(v.value): // a program may parse it as it starts
			out.WriteString(start + scheme.FindString(v.value) + notGiven + ".invalid\n")
		default:
			out.WriteString(start + notGiven + "\n")
		}
	}
	return out.String()
}

// An envSetting is one assignment in an env file.
type envSetting struct {
	name, value string
	hasColon    bool // as in NAME: VALUE, which only some loaders read
	sure        bool // only a comment follows the value, so loaders agree on it
}

// parseEnv stops at a quote that is never closed, since all that follows may be part of that value.
func parseEnv(data []byte) (list []envSetting) {
	rest := strings.ReplaceAll(strings.TrimPrefix(string(data), "\uFEFF"), "\r\n", "\n")
	for rest != "" {
		start := envStart.FindStringSubmatch(rest)
		if start == nil {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		rest = rest[len(start[0]):]
		m := envValue.FindStringSubmatch(rest)
		if m[0] == "" && rest != "" && rest[0] != '\n' {
			break
		}
		var after string
		after, rest, _ = strings.Cut(rest[len(m[0]):], "\n")
		unquoted := strings.TrimSpace(envNote.ReplaceAllString(m[4], ""))
		list = append(list, envSetting{
			name:     start[1],
			hasColon: start[2][0] == ':',
			value:    m[1] + m[2] + m[3] + unquoted,
			sure:     strings.TrimSpace(envNote.ReplaceAllString(after, "")) == "",
		})
	}
	return list
}

// isVariable tells a name from a stray piece of a key, such as the last line of one in base64.
func (v envSetting) isVariable() bool {
	mayBePadded := strings.Trim(v.value, "=") == "" && !strings.Contains(v.name, "_")
	return envName.MatchString(v.name) && !mayBePadded && len(Find("", v.name)) == 0
}

// isPlainSetting is [Harmless], and also takes a URL that is only an address, or a host of harmless words.
func isPlainSetting(name, value string) bool {
	m := bareURL.FindStringSubmatch(value)
	if m == nil {
		return Harmless(name, value)
	}
	isDoubtful := func(part string) bool { return !Harmless(name, part) }
	parts := strings.FieldsFunc(m[1], func(r rune) bool { return r == '.' || r == ':' })
	return !slices.ContainsFunc(parts, isDoubtful)
}
