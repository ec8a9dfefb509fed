package clients

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/secret"
)

// secrets replaces what may be secret. In env and headers that is all but what is
// plainly harmless; in a command or a URL it is what is named or shaped like a secret.
type secrets struct {
	server string
	values map[string]string // each variable to what it stands for, over all servers
	// needed are the variables of the current server, in the order of their first use.
	needed   []string
	isNeeded map[string]bool
	searches map[string]*search // of the current server, by the name that was wanted
}

// A search is how far the variables that may take the place of one name have been tried.
type search struct {
	tried   int
	holders map[string]string // each value that one of those stands for, to the first that does
}

// begin turns to another server.
func (s *secrets) begin(server string) {
	s.server = server
	s.needed = nil
	s.isNeeded = map[string]bool{}
	s.searches = map[string]*search{}
}

var (
	defaulted  = lazy.Regexp(`\$\{(\w+):-`)
	references = lazy.Regexp(`\$\{[^}]*\}`)
	notInVar   = lazy.Regexp(`[^A-Z0-9]+`)
	scheme     = lazy.Regexp(`(?i)^(bearer|basic|token) +`)
	email      = lazy.Regexp(`^[a-z][a-z0-9.+-]{0,30}@[a-z0-9.-]+\.[a-z]+$`)
)

// isPlain reports whether a value may be written out in a file that is committed.
func isPlain(name, value string) bool {
	return secret.Harmless(name, value) || (email.MatchString(value) && !secret.Named(name))
}

func variable(name string) string {
	name = strings.Trim(notInVar.ReplaceAllString(strings.ToUpper(name), "_"), "_")
	if name == "" || name[0] <= '9' {
		return "MCP_" + name
	}
	return name
}

// stand returns the reference that stands for a value.
func (s *secrets) stand(name, value string) string {
	unique := s.variableFor(variable(name), value)
	s.values[unique] = value
	if !s.isNeeded[unique] {
		s.isNeeded[unique] = true
		s.needed = append(s.needed, unique)
	}
	return "${" + unique + "}"
}

// variableFor returns the first of NAME, SERVER_NAME, SERVER_NAME_2 and so on that is free, or
// that stands for the value already.
func (s *secrets) variableFor(name, value string) string {
	at := s.searches[name]
	if at == nil {
		at = &search{holders: map[string]string{}}
		s.searches[name] = at
	}
	for ; at.holders[value] == ""; at.tried++ {
		candidate := name
		if at.tried > 0 {
			candidate = variable(s.server + "_" + name)
		}
		if at.tried > 1 {
			candidate += fmt.Sprint("_", at.tried)
		}
		held := s.values[candidate]
		if held == "" {
			return candidate
		}
		at.holders[held] = cmp.Or(at.holders[held], candidate)
	}
	return at.holders[value]
}

// stoodFor returns the text that each variable of the current server has replaced in its entry.
func (s *secrets) stoodFor(entry []byte, root string) map[string]string {
	values := map[string]string{}
	for _, name := range s.needed {
		values[name] = strings.ReplaceAll(s.values[name], "${workspace}", root)
	}
	for _, at := range defaulted.FindAllSubmatchIndex(entry, -1) {
		name := string(entry[at[2]:at[3]])
		withDefault := "${" + name + ":-" + s.values[name] + "}"
		if s.isNeeded[name] && bytes.HasPrefix(entry[at[0]:], []byte(withDefault)) {
			values[name] = withDefault
		}
	}
	return values
}

// translate rewrites the other programs' references as ours.
func (s *secrets) translate(value string) string {
	return references.ReplaceAllStringFunc(value, func(ref string) string {
		name := ref[2 : len(ref)-1]
		if id, ok := strings.CutPrefix(name, "input:"); ok {
			return s.stand(id, ref)
		}
		if name, fallback, _ := strings.Cut(name, ":-"); fallback != "" {
			if len(secret.Find(name, fallback)) > 0 {
				return s.stand(strings.TrimPrefix(name, "env:"), fallback)
			}
		}
		if strings.HasPrefix(name, "workspaceFolder:") { // one root of several, in VS Code
			return "${workspace}"
		}
		switch name {
		case "workspaceFolder", "workspaceRoot", "workspacePath", "cwd", "CLAUDE_PROJECT_DIR", "CLAUDE_PROJECT_DIR:-.":
			return "${workspace}"
		case "userHome":
			return "${HOME}"
		case "pathSeparator", "/":
			return "/"
		}
		return ref
	})
}

func literal(value string) string { return references.ReplaceAllString(value, "") }

func (s *secrets) env(name, value string) string {
	value = s.translate(value)
	rest := literal(value)
	switch {
	case scheme.ReplaceAllString(rest, "") == "":
		return value
	case secret.Named(name):
	case isPlain(name, rest):
		return value
	case strings.HasPrefix(value, "http") && !strings.ContainsAny(value, "@?"):
		return s.scrub(name, value)
	}
	return s.stand(name, value)
}

func (s *secrets) header(name, value string) string {
	value = s.translate(value)
	prefix := scheme.FindString(value)
	if secret.PlainHeader(name) || literal(value) == prefix {
		return value
	}
	return prefix + s.stand(s.server+"_"+name, value[len(prefix):])
}

func (s *secrets) url(value string) string { return s.scrub(s.server+"_URL", value) }

// word protects one word of a command, given the word before.
func (s *secrets) word(before, word string) string {
	return s.replace(s.server+"_SECRET", word, secret.FindInWord(before, word))
}

// scrub replaces the secrets inside a longer text.
func (s *secrets) scrub(name, value string) string {
	return s.replace(name, value, secret.Find("", value))
}

// replace puts a reference in place of each span. name is for one that the text has no name for.
func (s *secrets) replace(name, value string, spans []secret.Span) string {
	return secret.Replace(value, spans, func(span secret.Span) string {
		if span.Key != "" {
			return s.stand(s.server+"_"+span.Key, value[span.Start:span.End])
		}
		return s.stand(name, value[span.Start:span.End])
	})
}

// Masked returns a variable's value for a person to review, with … for what may be secret.
// It leaves what steers a program: paths, flags, addresses and plain words.
func Masked(name, value string) string {
	const mask = "…"
	rest := literal(value)
	isOpaque := !isPlain(name, rest) && !strings.ContainsAny(rest, " /") && !strings.HasPrefix(rest, "-")
	switch {
	case rest == "" && !strings.Contains(value, ":-"):
		return value
	case rest == "" || secret.Named(name) || isOpaque || scheme.MatchString(value):
		return mask
	}
	return secret.Replace(value, secret.Find(name, value), func(secret.Span) string { return mask })
}
