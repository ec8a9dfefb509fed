package clients

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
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

func newSecrets() *secrets {
	s := &secrets{values: map[string]string{}}
	s.begin("")
	return s
}

// begin turns to another server.
func (s *secrets) begin(server string) {
	s.server = server
	s.needed = nil
	s.isNeeded = map[string]bool{}
	s.searches = map[string]*search{}
}

var secretName = regexp.MustCompile(`(?i)token|secret|passw|passphrase|pwd|credential|cookie|bearer|authorization` +
	`|signature|apikey|(^|[^a-z])(key|pass|auth|pat|sig|dsn|pin)s?($|[^a-z])`)

var plainValue = regexp.MustCompile(`^(` + strings.Join([]string{
	``,
	`[0-9]{1,6}`,
	`[a-z]{1,12}|[A-Z]{1,8}|True|False`,     // a word
	`[a-z]+-[a-z]+-[0-9]`,                   // a cloud's region
	`localhost(:[0-9]+)?|[0-9.]+(:[0-9]+)?`, // an address
	`[a-z][a-z0-9.+-]{0,30}@[a-z0-9.-]+\.[a-z]+`, // an email address
	`(~|\.{1,2}|[A-Z]:)?[/\\][\w ./\\-]*`,        // a path
}, "|") + `)$`)

var knownToken = regexp.MustCompile(
	`\b(gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[spr]k[-_]|AKIA|AIza|eyJ|npm_|hf_)[\w.-]{8,}`)

// assignment matches a key, what joins it to its value, and the first character of that value.
var assignment = regexp.MustCompile(`([\w.-]+)("?\s*[=:]\s*"?(?:Bearer |Basic |token )?|\s+)([^` + endsValue + `])`)

const endsValue = "\t\n\f\r \"'&;,"

var (
	defaulted  = regexp.MustCompile(`\$\{(\w+):-`)
	publicRun  = regexp.MustCompile(`(?:sha256:|\$\{)(` + longRun.String() + `)`) // a digest, or a variable's name
	references = regexp.MustCompile(`\$\{[^}]*\}`)
	notInVar   = regexp.MustCompile(`[^A-Z0-9]+`)
	longRun    = regexp.MustCompile(`[A-Za-z0-9_+=-]{24,}`)
	password   = regexp.MustCompile(`(://[^/:@\s]*:)([^\s/]+)(@)|(://)([^/:@\s]{16,})(@)`)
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
			if secretName.MatchString(name) || s.scrub(name, fallback) != fallback {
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
	isHarmless := slices.Contains([]string{"accept", "content-type", "user-agent"}, strings.ToLower(name))
	if isHarmless || literal(value) == prefix {
		return value
	}
	return prefix + s.stand(s.server+"_"+name, value[len(prefix):])
}

func (s *secrets) url(name, value string) string { return s.scrub(s.server+"_"+name, value) }

// word protects one word of a command, given the word before.
func (s *secrets) word(before, word string) string {
	afterFlag := strings.HasPrefix(before, "-") && !strings.Contains(before, "=")
	isValue := !strings.HasPrefix(word, "-") && literal(word) != ""
	if afterFlag && isValue && secretName.MatchString(before) {
		return s.stand(s.server+"_"+before, word)
	}
	flag, value, _ := strings.Cut(word, "=")
	isAssignment := !strings.ContainsAny(flag, " /") && literal(value) != ""
	if isAssignment && secretName.MatchString(flag) {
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
	value = s.scrubAssignments(value)
	value = knownToken.ReplaceAllStringFunc(value, func(token string) string { return s.stand(name, token) })
	isPublic := map[string]bool{}
	for _, m := range publicRun.FindAllStringSubmatch(value, -1) {
		isPublic[m[1]] = true
	}
	return longRun.ReplaceAllStringFunc(value, func(run string) string {
		if isPublic[run] || !looksRandom(run) {
			return run
		}
		return s.stand(name, run)
	})
}

// scrubAssignments replaces each value that is given to a key with a secret's name, unless it holds a reference.
func (s *secrets) scrubAssignments(text string) string {
	var out strings.Builder
	copied := 0 // how much of text out has
	stop := 0   // where the last value ended or came to a reference; values inside that one stop there too
	for from := 0; ; {
		m := assignment.FindStringSubmatchIndex(text[from:])
		if m == nil {
			return out.String() + text[copied:]
		}
		key := text[from+m[2] : from+m[3]]
		between := text[from+m[4] : from+m[5]]
		from += m[6]
		isAssigned := strings.TrimSpace(between) != "" || strings.HasPrefix(key, "-")
		if !isAssigned || !secretName.MatchString(key) {
			continue
		}
		if stop <= from {
			stop = len(text)
			if i := strings.IndexAny(text[from:], endsValue+"${}"); i >= 0 {
				stop = from + i
			}
		}
		if stop < len(text) && strings.IndexByte("${}", text[stop]) >= 0 {
			continue
		}
		out.WriteString(text[copied:from])
		out.WriteString(s.stand(s.server+"_"+key, text[from:stop]))
		copied = stop
		from = stop
	}
}

// looksRandom reports whether a long run of characters has several digits, and is not a number.
func looksRandom(run string) bool {
	digits := 0
	for _, r := range run {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	return digits >= 4 && digits < len(run)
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
	s := newSecrets()
	value = s.scrub(name, value)
	var pairs []string
	for _, standIn := range s.needed {
		pairs = append(pairs, "${"+standIn+"}", mask)
	}
	return strings.NewReplacer(pairs...).Replace(value)
}
