package secret

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// A Span is the part value[Start:End] of a value, which may be a secret.
type Span struct {
	Start, End int
	// Key is what the value itself calls that part, such as a header, a parameter or "password". It may be "".
	Key string
	// ByLook says that it only looks random, as a commit or a document's id does too. No name and no make marks it.
	ByLook bool
}

// Overlaps reports whether two spans of one value share a byte.
func (s Span) Overlaps(other Span) bool { return s.Start < other.End && other.Start < s.End }

var (
	authScheme = lazy.Regexp(`(?i)^(bearer|basic|token) +`)
	urlStart   = lazy.Regexp(`^[A-Za-z][A-Za-z0-9+.:-]*://`)
	// A reference is a variable's name, in the spelling of a config or of a shell.
	reference = lazy.Regexp(`\$\{[^}]*\}|\{(env|file):[^}]*\}|^\$[A-Za-z_]\w*$`)
)

// Whole returns all of a value as a secret, but for a leading word such as Bearer and the space around it.
func Whole(value string) []Span {
	trimmed := strings.TrimSpace(value)
	if trimmed == "" {
		return nil
	}
	start := strings.Index(value, trimmed)
	return []Span{{Start: start + len(authScheme.FindString(trimmed)), End: start + len(trimmed)}}
}

// FindInHeaders returns each value in a JSON object of headers, but for those that never have a credential.
func FindInHeaders(object string) (spans []Span) {
	for _, m := range member.FindAllStringSubmatchIndex(object, -1) {
		name := object[m[2]:m[3]]
		if plainHeader.MatchString(name) {
			continue
		}
		for _, s := range Whole(object[m[4]:m[5]]) {
			spans = append(spans, Span{Start: m[4] + s.Start, End: m[4] + s.End, Key: name})
		}
	}
	return spans
}

// Find returns the parts of a value that may be secrets, in order and apart. name is that of the
// variable, the flag or the field that has the value, or "".
//
// Under a name that suggests a secret, that is all of the value but a leading word such as Bearer,
// unless it is a switch or a path. In any other value it is a password in a URL or a DSN, what is
// assigned to a secret's name, a token of a known make, and what looks random. The word "key" alone does
// not make a secret of a label such as SHOP-123.
func Find(name, value string) []Span {
	if onlySaysKey(name) && isLabel(strings.TrimSpace(value)) {
		return nil
	}
	return find(name, value)
}

// find is [Find], with every name that suggests a secret taken at its word.
func find(name, value string) []Span {
	trimmed := strings.TrimSpace(value)
	scheme := authScheme.FindString(trimmed)
	rest := trimmed[len(scheme):]
	whole := Whole(value)
	switch {
	case reference.ReplaceAllString(rest, "") == "" || isSetting(rest):
		return nil
	case isPath(trimmed) && (!Named(name) || !oneSegment.MatchString(trimmed)):
		return nil
	case scheme != "" && !strings.Contains(rest, " ") && (Named(name) || Distinct(rest)):
		return whole
	case strings.Contains(strings.ToLower(name), "header") && strings.HasPrefix(trimmed, "{"):
		harmless := func(s Span) bool { return Harmless(s.Key, value[s.Start:s.End]) || namesAnIdentifier(s.Key) }
		return slices.DeleteFunc(FindInHeaders(value), func(s Span) bool {
			return harmless(s) || reference.MatchString(value[s.Start:s.End])
		})
	case !Named(name):
		spans := inside(value, !namesAnIdentifier(name))
		if hintsAtSecret(name) {
			spans = Certain(spans)
		}
		if len(spans) > 0 && oneToken.MatchString(trimmed) { // the rest of it is no less secret
			whole[0].ByLook = !slices.ContainsFunc(spans, func(s Span) bool { return !s.ByLook })
			return whole
		}
		return spans
	}
	// A program parses these, so they keep their shape if the secret in them can be told.
	isObject := strings.HasPrefix(trimmed, "{") && json.Valid([]byte(trimmed))
	if isObject || urlStart.MatchString(trimmed) {
		if spans := inside(value, true); len(spans) > 0 {
			return Certain(spans)
		}
	}
	if isRelativePath(trimmed) {
		return nil
	}
	return whole
}

// Certain marks spans as secrets by more than their look, and returns them.
func Certain(spans []Span) []Span {
	for i := range spans {
		spans[i].ByLook = false
	}
	return spans
}

var (
	relativeFile = lazy.Regexp(`^[\w./-]+\.(json|pem|key|p12|txt|ya?ml|toml)$`)
	oneSegment   = lazy.Regexp(`^/[^/]+$`) // which may as well be a password
	oneToken     = lazy.Regexp(`^[\w.+~-]+=*$`)
	flagAlone    = lazy.Regexp(`^--?[A-Za-z][\w.-]*$`)
	flagAndValue = lazy.Regexp(`^(--?[A-Za-z][\w.-]*|[A-Za-z_]\w*)=`)
	// The clients of MySQL take a password with no space after -p. Other programs' -print and -p8080 do not match.
	joinedPassword = lazy.Regexp(`^-p([^\s/=:]*([A-Z]|[a-z][0-9]|[0-9][a-z])[^\s/=:]*)$`)
	shortNumber    = lazy.Regexp(`^[0-9][0-9,.]{0,2}[a-z]{0,2}$`)
)

// FindInWord is [Find] for one word of a command. before is the word before it, or "".
func FindInWord(before, word string) []Span {
	name := ""
	start := 0
	user, password, hasPassword := strings.Cut(word, ":")
	switch {
	case joinedPassword.MatchString(word) && len(word) >= len("-p")+4 && !reference.MatchString(word):
		return []Span{{Start: len("-p"), End: len(word), Key: "password"}}
	case (before == "-u" || before == "--user") && hasPassword && !urlStart.MatchString(word):
		name = "password"
		start = len(user) + len(":")
		if strings.Trim(password, "0123456789") == "" { // a user and a group
			return nil
		}
	case flagAlone.MatchString(before) && Named(before) && !strings.HasPrefix(word, "-"):
		name = before
	case flagAndValue.MatchString(word) && !strings.ContainsAny(word, " ;&"):
		name, _, _ = strings.Cut(word, "=")
		start = len(name) + len("=")
	case flagAlone.MatchString(before) && !strings.HasPrefix(word, "-"):
		name = before
	}
	// sort --key 2 and jq --sort-keys . have no secret.
	if strings.TrimLeft(name, "-") == "key" && (shortNumber.MatchString(word[start:]) || !Distinct(word[start:])) {
		return nil
	}
	spans := Find(name, word[start:])
	for i := range spans {
		spans[i].Start += start
		spans[i].End += start
		if Named(name) {
			spans[i].Key = cmp.Or(spans[i].Key, name)
		}
	}
	return spans
}

var (
	// The password of a URL, or of a DSN such as user:password@tcp(host).
	password = lazy.Regexp(`://[^/:@\s]*:([^\s/]+)@|^[\w.-]+:(\S+)@(?:tcp|unix)\(|^[\w.-]+:([^\s/]+)@/`)
	// A user with no password, and too long to be a person's name.
	tokenAsUser = lazy.Regexp(`https?://([^/:@\s]{16,})(?::|:x-oauth-basic)?@`)
	knownToken  = lazy.Regexp(`\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|ntn_|lin_api_)[\w.-]{8,}` +
		`|\b[sr]k_(?:live|test)_\w{8,}` +
		`|\b(?:sk-|AIza|npm_|hf_)[\w-]*[A-Z0-9][\w-]{12,}|\b(?:AKIA|ASIA)[A-Z0-9]{12,}|\beyJ[\w-]{8,}\.[\w.-]+` +
		`|-----BEGIN [A-Z ]*PRIVATE KEY-----[^"]*?-----END [A-Z ]*PRIVATE KEY-----`)

	member     = lazy.Regexp(`"([\w.-]+)"\s*:\s*"((?:[^"\\]|\\.)*)"`)
	header     = lazy.Regexp(`([A-Za-z][\w-]*): *((?i:bearer |basic |token )?[^\s"',;]+)`)
	assignment = lazy.Regexp(`([\w.-]+)=(?:'([^']*)'|"([^"]*)"|\{([^}]*)\}|([^\s"'&;,=][^\s"'&;,]*))`)
	flagged    = lazy.Regexp(`(?:^|\s)(--[\w-]+) +([^\s"'&;,-][^\s"'&;,]*)`)
	onlyFields = lazy.Regexp(`^(\s*[\w.-]+=('[^']*'|[^\s()]*))+\s*$`)
	identifier = lazy.Regexp(`^[A-Za-z_.]+$`)

	longRun = lazy.Regexp(`[A-Za-z0-9][A-Za-z0-9_+-]{15,}={0,2}`)
	uuid    = lazy.Regexp(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	hexRun  = lazy.Regexp(`^[0-9a-f]{32,}$`)
	// A digest, a commit, a variable's name and a path look random, and are not secrets.
	publicRun = lazy.Regexp(`sha(?:1|256|512)[:=-][\w+/=]+|[@#][0-9a-f]{40}\b|\$\{[^}]*\}` +
		`|(?:^|[\s=:,"'])(?:~|\.{1,2})?/[\w.@+-]+/[\w./@+-]*|file://\S*|^[\w./-]+\.[a-z]{2,5}$`)
	base64Value = lazy.Regexp(`^[A-Za-z0-9+/]{32,}={0,2}$`)
)

// inside returns the secrets in a longer text. Unless random is set, what only looks random is left.
func inside(text string, random bool) []Span {
	var found []Span
	// What is found first stands, so the surer signs come first.
	add := func(s Span) {
		at, _ := slices.BinarySearchFunc(found, s.Start, func(known Span, start int) int { return known.End - 1 - start })
		isFree := at == len(found) || found[at].Start >= s.End
		if isFree && !reference.MatchString(text[s.Start:s.End]) {
			found = slices.Insert(found, at, s)
		}
	}
	for _, m := range tokenAsUser.FindAllStringSubmatchIndex(text, -1) {
		add(Span{Start: m[2], End: m[3], Key: "password"})
	}
	for _, m := range password.FindAllStringSubmatchIndex(text, -1) {
		start, end := lastGroup(m)
		add(Span{Start: start, End: end, Key: "password"})
	}
	var public []Span
	isFields := onlyFields.MatchString(text)
	for _, pattern := range []*lazy.Pattern{member, assignment, header, flagged} {
		for _, m := range pattern.FindAllStringSubmatchIndex(text, -1) {
			key := text[m[2]:m[3]]
			start, end := lastGroup(m)
			value := text[start:end]
			if namesAnIdentifier(key) {
				public = append(public, Span{Start: start, End: end})
			}
			// The text may be a program, where token=name and "token: $T" assign no secret.
			isField := isFields || m[2] == 0 || strings.ContainsRune("?&;", rune(text[m[2]-1]))
			isData := pattern == member || (pattern == assignment && isField)
			bare := authScheme.ReplaceAllString(value, "")
			mayBeCode := identifier.MatchString(bare) || !Distinct(bare) || strings.ContainsAny(bare, "$`([{%\\")
			isComputed := strings.HasPrefix(bare, "$") || strings.HasPrefix(bare, "`")
			isPlainKey := strings.EqualFold(key, "key") && !Distinct(bare)
			switch {
			case isComputed || isPlainKey || (mayBeCode && !isData):
			case Named(key) || pattern == member:
				for _, s := range Find(key, value) {
					add(Span{Start: start + s.Start, End: start + s.End, Key: cmp.Or(s.Key, key), ByLook: s.ByLook})
				}
			}
		}
	}
	for _, m := range knownToken.FindAllStringIndex(text, -1) {
		add(Span{Start: m[0], End: m[1]})
	}
	if !random {
		return found
	}
	if base64Value.MatchString(text) && changesOften(text) {
		add(Span{End: len(text), ByLook: !publicStart.MatchString(text)})
	}
	isPublic := make([]bool, len(text))
	for _, m := range publicRun.FindAllStringIndex(text, -1) {
		public = append(public, Span{Start: m[0], End: m[1]})
	}
	for _, s := range public {
		for i := s.Start; i < s.End; i++ {
			isPublic[i] = true
		}
	}
	for _, m := range longRun.FindAllStringIndex(text, -1) {
		if !isPublic[m[1]-1] && looksRandom(text[m[0]:m[1]]) {
			add(Span{Start: m[0], End: m[1], ByLook: !isMarked(text[:m[0]], text[m[0]:m[1]])})
		}
	}
	return found
}

var (
	// These begin a token, but are too short to tell one unless what follows looks random.
	tokenStart = lazy.Regexp(`^(shp(at|ss|ca|pa)_|do[opr]_v1_|whsec_|pypi-|gsk_|xai-|r8_|dapi|ATATT|PMAK-|NRAK-` +
		`|dckr_pat_|GOCSPX-|sq0[a-z]{3}-|xkeysib-|tskey-|nvapi-|key-|pat[A-Za-z0-9-]` +
		`|[a-z]+_(pat|sk|key|token|secret)_)`)
	// These come before one: a scheme, a make that ends in a dot or a colon, and an address that is itself the credential.
	beforeToken = lazy.Regexp(`(?i:bearer|basic) +$|\b(SG|hv[sb]|ya29|dp\.[a-z]{2}|sk)\.[\w.-]*$|(\b|bot)[0-9]{6,}:$` +
		`|://\S*(hook|mcp)\S*$`)
)

// isMarked reports whether a run that looks random also has a token's make. before is the text before it.
func isMarked(before, run string) bool {
	const enough = 300 // so that the search of a long text stays linear
	before = before[max(0, len(before)-enough):]
	return publicStart.MatchString(run) || tokenStart.MatchString(run) || beforeToken.MatchString(before)
}

// lastGroup returns the bounds of the last group that took part in a match.
func lastGroup(match []int) (start, end int) {
	i := len(match) - 2
	for match[i] < 0 {
		i -= 2
	}
	return match[i], match[i+1]
}

// looksRandom reports whether a run has a long stretch that is no word and no number. A name
// such as claude-3-5-sonnet-20241022 has none.
func looksRandom(run string) bool {
	isRandom := func(part string) bool { return hexRun.MatchString(part) || (len(part) >= 12 && changesOften(part)) }
	isSeparator := func(r rune) bool { return !isAlphanumeric(r) }
	return uuid.MatchString(run) || slices.ContainsFunc(strings.FieldsFunc(run, isSeparator), isRandom)
}

// Replace returns a value with another text in place of each span.
func Replace(value string, spans []Span, with func(Span) string) string {
	var out strings.Builder
	done := 0
	for _, s := range spans {
		out.WriteString(value[done:s.Start])
		out.WriteString(with(s))
		done = s.End
	}
	return out.String() + value[done:]
}
