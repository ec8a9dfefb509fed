package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// secrets replaces what may be secret. In env and headers that is all but what is
// plainly harmless; in a command or a URL it is what is named or shaped like a secret.
type secrets struct {
	server string
	values map[string]string // each variable to what it stands for, over all servers
	needed []string
}

var (
	secretName = regexp.MustCompile(`(?i)token|secret|passw|passphrase|pwd|credential|cookie|bearer|authorization|signature|apikey|(^|[^a-z])(key|pass|auth|pat|sig|dsn|pin)s?($|[^a-z])`)
	plainValue = regexp.MustCompile(`^(|[0-9]{1,6}|[a-z]{1,12}|[A-Z]{1,8}|True|False|[a-z]+-[a-z]+-[0-9]|localhost(:[0-9]+)?|[a-z][a-z0-9.+-]{0,30}@[a-z0-9.-]+\.[a-z]+|[0-9.]+(:[0-9]+)?|(~|\.{1,2}|[A-Z]:)?[/\\][\w ./\\-]*)$`)
	references = regexp.MustCompile(`\$\{[^}]*\}`)
	notInVar   = regexp.MustCompile(`[^A-Z0-9]+`)
	knownToken = regexp.MustCompile(`\b(gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[spr]k[-_]|AKIA|AIza|eyJ|npm_|hf_)[\w.-]{8,}`)
	longRun    = regexp.MustCompile(`[A-Za-z0-9_+=-]{24,}`)
	password   = regexp.MustCompile(`(://[^/:@\s]*:)([^\s/]+)(@)|(://)([^/:@\s]{16,})(@)`)
	assignment = regexp.MustCompile(`([\w.-]+)("?\s*[=:]\s*"?(?:Bearer |Basic |token )?|\s+)([^\s"'&;,]+)`)
	scheme     = regexp.MustCompile(`(?i)^(bearer|basic|token) +`)
)

func variable(name string) string {
	name = strings.Trim(notInVar.ReplaceAllString(strings.ToUpper(name), "_"), "_")
	if name == "" || name[0] <= '9' {
		return "MCP_" + name
	}
	return name
}

// stand returns the reference that stands for a value.
func (s *secrets) stand(name, value string) string {
	name = variable(name)
	unique := name
	for n := 1; s.values[unique] != "" && s.values[unique] != value; n++ {
		unique = variable(s.server + "_" + name)
		if n > 1 {
			unique += fmt.Sprint("_", n)
		}
	}
	s.values[unique] = value
	if !slices.Contains(s.needed, unique) {
		s.needed = append(s.needed, unique)
	}
	return "${" + unique + "}"
}

// stoodFor returns the text that each variable of the current server has replaced in its entry.
func (s *secrets) stoodFor(entry []byte, root string) map[string]string {
	values := map[string]string{}
	for _, name := range s.needed {
		values[name] = strings.ReplaceAll(s.values[name], "${workspace}", root)
		if withDefault := "${" + name + ":-" + s.values[name] + "}"; strings.Contains(string(entry), withDefault) {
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
		if name, fallback, ok := strings.Cut(name, ":-"); ok && fallback != "" && (secretName.MatchString(name) || s.scrub(name, fallback) != fallback) {
			return s.stand(strings.TrimPrefix(name, "env:"), fallback)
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
	case secretName.MatchString(name):
	case plainValue.MatchString(rest) && s.scrub(name, value) == value:
		return value
	case strings.HasPrefix(value, "http") && !strings.ContainsAny(value, "@?"):
		return s.scrub(name, value)
	}
	return s.stand(name, value)
}

func (s *secrets) header(name, value string) string {
	value = s.translate(value)
	prefix := scheme.FindString(value)
	if literal(value) == prefix || slices.Contains([]string{"accept", "content-type", "user-agent"}, strings.ToLower(name)) {
		return value
	}
	return prefix + s.stand(s.server+"_"+name, value[len(prefix):])
}

func (s *secrets) url(name, value string) string { return s.scrub(s.server+"_"+name, value) }

// word protects one word of a command, given the word before.
func (s *secrets) word(before, word string) string {
	if strings.HasPrefix(before, "-") && !strings.Contains(before, "=") && secretName.MatchString(before) && !strings.HasPrefix(word, "-") && literal(word) != "" {
		return s.stand(s.server+"_"+before, word)
	}
	if flag, value, ok := strings.Cut(word, "="); ok && !strings.ContainsAny(flag, " /") && secretName.MatchString(flag) && literal(value) != "" {
		return flag + "=" + s.stand(s.server+"_"+flag, value)
	}
	if _, err := os.Stat(word); err == nil && filepath.IsAbs(word) { // a real path, however random it looks
		return word
	}
	return s.scrub(s.server+"_SECRET", word)
}

// scrub replaces the secrets inside a longer text.
func (s *secrets) scrub(name, value string) string {
	value = password.ReplaceAllStringFunc(value, func(match string) string {
		m := password.FindStringSubmatch(match)
		if literal(m[2]+m[5]) == "" {
			return match
		}
		return m[1] + m[4] + s.stand(s.server+"_PASSWORD", m[2]+m[5]) + "@"
	})
	for from := 0; ; {
		m := assignment.FindStringSubmatchIndex(value[from:])
		if m == nil {
			break
		}
		key, between, secret := value[from+m[2]:from+m[3]], value[from+m[4]:from+m[5]], value[from+m[6]:from+m[7]]
		named := secretName.MatchString(key) && (strings.TrimSpace(between) != "" || strings.HasPrefix(key, "-"))
		from += m[6]
		if named && !strings.ContainsAny(secret, "${}") {
			ref := s.stand(s.server+"_"+key, secret)
			value, from = value[:from]+ref+value[from+len(secret):], from+len(ref)
		}
	}
	value = knownToken.ReplaceAllStringFunc(value, func(token string) string { return s.stand(name, token) })
	return longRun.ReplaceAllStringFunc(value, func(run string) string {
		digits := len(run) - len(strings.Map(func(r rune) rune {
			if r >= '0' && r <= '9' {
				return -1
			}
			return r
		}, run))
		if digits < 4 || digits == len(run) || strings.Contains(value, "sha256:"+run) || strings.Contains(value, "${"+run) {
			return run
		}
		return s.stand(name, run)
	})
}

// Masked returns a variable's value for a person to review, with … for what may be secret.
// It leaves what steers a program: paths, flags, addresses and plain words.
func Masked(name, value string) string {
	const mask = "…"
	rest := literal(value)
	isOpaque := !plainValue.MatchString(rest) && !strings.ContainsAny(rest, " /") && !strings.HasPrefix(rest, "-")
	switch {
	case rest == "" && !strings.Contains(value, ":-"):
		return value
	case rest == "" || secretName.MatchString(name) || isOpaque || scheme.MatchString(value):
		return mask
	}
	s := &secrets{values: map[string]string{}}
	value = s.scrub(name, value)
	for _, standIn := range s.needed {
		value = strings.ReplaceAll(value, "${"+standIn+"}", mask)
	}
	return value
}
