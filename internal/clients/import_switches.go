package clients

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// switches are what a client's settings turn off. Where they disagree, or say more than
// config.toml can, what one of them turns off stays off.
type switches struct {
	blocks []block
	tools  []toolSwitches
	// layers are other files' entries by name. They give an entry of that name the switches that it lacks.
	layers []map[string]rawjson.Object
	unread string // says where else the client keeps some, if it does
}

// A server is what a block may go by. It has a command or a URL, as the client's file has them.
type server struct {
	name, url string
	command   []string
}

// A block keeps some servers from starting.
type block struct {
	path   string // of the file that has it
	covers func(server) bool
}

func (s *switches) block(path string, covers func(server) bool) {
	s.blocks = append(s.blocks, block{path: path, covers: covers})
}

func (s *switches) switchOff(path string, names ...string) {
	off := map[string]bool{}
	for _, name := range names {
		off[folded(inToolName(name))] = true
	}
	s.block(path, func(one server) bool { return off[folded(inToolName(one.name))] })
}

// folded is the same for two texts just if [strings.EqualFold] holds for them.
func folded(s string) string {
	return strings.Map(func(r rune) rune {
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		return least
	}, s)
}

// toolNameOf puts _ for each character that clients leave out of a tool's name.
func toolNameOf(s string) string {
	return strings.Map(func(r rune) rune {
		isAlphanumeric := r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
		if isAlphanumeric || r == '-' {
			return r
		}
		return '_'
	}, s)
}

// inToolName returns a server's name as clients write it in the names of its tools.
func inToolName(server string) string { return toolNameOf(strings.TrimSpace(server)) }

// expanded returns a value with its variables filled in, or as it is if one is not set.
func expanded(value string) string {
	filled, err := new(launch.Vars).Expand(value)
	if err != nil {
		return value
	}
	return filled
}

// inherit returns an entry with the switches that only another layer gives it.
func (s *switches) inherit(name string, entry rawjson.Object) rawjson.Object {
	for _, layer := range s.layers {
		for _, key := range []string{"enabled", "enabled_tools", "disabled_tools"} {
			if value := layer[name].Get(key); value != nil && !entry.Has(key) {
				entry = entry.With(key, value)
			}
		}
	}
	return entry
}

// whyOff returns nil if the client would start a server.
func (s *switches) whyOff(one server, entry section) error {
	if entry.is("disabled", true) || entry.is("enabled", false) {
		return errors.New("it is disabled")
	}
	for _, b := range s.blocks {
		if b.covers(one) {
			return fmt.Errorf("it is disabled by %s", b.path)
		}
	}
	return nil
}

// filter returns the patterns of the server's tools that are on (nil for all), and of those that are off.
func (s *switches) filter(server string, entry section) (include, exclude []string) {
	include = entry.texts("includeTools")
	for i, name := range include {
		include[i], _, _ = strings.Cut(name, "(") // Gemini CLI accepts tool(arguments)
	}
	include = both(include, entry.texts("enabled_tools"))
	exclude = slices.Concat(entry.texts("excludeTools"), entry.texts("disabled_tools"), entry.texts("disabledTools"))
	for _, switches := range s.tools {
		only, off := switches.filter(server)
		include = both(include, only)
		exclude = append(exclude, off...)
	}
	return include, exclude
}

// both returns patterns for tools that are in each of two lists, of which nil has every tool.
func both(a, b []string) []string {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	inA, inB := matcher(a), matcher(b)
	shared := []string{}
	seen := map[string]bool{}
	for _, pattern := range slices.Concat(a, b) {
		if !seen[pattern] && inA(pattern) && inB(pattern) {
			shared = append(shared, pattern)
		}
		seen[pattern] = true
	}
	return shared
}

// matcher is [text.MatchAny] for a list that may be long, and is mostly plain names.
func matcher(patterns []string) func(name string) bool {
	written := map[string]bool{}
	var wild []string
	for _, pattern := range patterns {
		written[pattern] = true
		if strings.Contains(pattern, "*") {
			wild = append(wild, pattern)
		}
	}
	return func(name string) bool { return written[name] || text.MatchAny(wild, name) }
}

// A toolSwitch turns tools on or off by the names that the client gives them.
type toolSwitch struct {
	pattern   string // the server's name, the separator, and the tool's; * stands for any text
	separator string
	on        bool
}

// toolSwitches are those of one setting, in the order in which they apply.
type toolSwitches []toolSwitch

// filter returns the tools that are on again after a switch turned off every tool (nil if
// none did), and those that are off.
func (switches toolSwitches) filter(server string) (only, off []string) {
	spellings := []string{server, inToolName(server)}
	for _, s := range switches {
		pattern, applies := s.tools(spellings)
		switch {
		case !applies:
		case pattern == "*" && s.on:
			only, off = nil, nil
		case pattern == "*":
			only, off = []string{}, nil
		case !s.on:
			off = append(off, pattern)
		case only != nil:
			only = append(only, pattern)
		}
	}
	return only, off
}

// tools returns the part of the pattern that is about a server's own names for its tools.
// spellings are those of the server's name.
func (s toolSwitch) tools(spellings []string) (pattern string, applies bool) {
	for _, name := range spellings {
		prefix := name + s.separator
		if rest, ok := strings.CutPrefix(s.pattern, prefix); ok {
			return rest, true
		}
		if strings.HasSuffix(s.pattern, "*") && text.Match(s.pattern, prefix) {
			return "*", true
		}
		servers, tools, separated := strings.Cut(s.pattern, s.separator)
		if separated && s.separator != "_" { // a lone _ may be part of either name
			if text.Match(servers, name) {
				return tools, true
			}
			continue
		}
		head, rest, wild := strings.Cut(s.pattern, "*")
		if wild && strings.HasPrefix(prefix, head) { // such as *_delete
			return "*" + strings.TrimPrefix(rest, s.separator), !s.on
		}
	}
	return "", false
}
