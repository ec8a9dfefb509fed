package run

import (
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/secret"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A value is a word of a command, or a variable of env, as a process is given it.
type value struct {
	key        string // in env; "" for a word
	before     string // for a word, the one before it
	written    string
	text       string
	insertions []launch.Insertion // in text
}

// expand returns the words of a recipe's command, and then its env in the order of the keys.
func expand(spec launch.Process, vars *launch.Vars) (values []value, err error) {
	before := ""
	for _, word := range spec.Command {
		values = append(values, value{before: before, written: word})
		before = word
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Env)) {
		values = append(values, value{key: key, written: spec.Env[key]})
	}
	for i := range values {
		values[i].text, values[i].insertions, err = vars.Insert(values[i].written)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// find returns the secrets in a text that stands in the value's place.
func (v value) find(text string) []secret.Span {
	if v.key == "" {
		return secret.FindInWord(v.before, text)
	}
	return secret.Find(v.key, text)
}

// isWrittenOut reports whether a part of the text is in the recipe itself, be it as a variable's default.
func (v value) isWrittenOut(s secret.Span) bool {
	return !slices.ContainsFunc(v.insertions, func(inserted launch.Insertion) bool {
		isDefault := strings.HasSuffix(inserted.Text, ":-"+v.text[inserted.Start:inserted.End]+"}")
		return !isDefault && s.Overlaps(secret.Span{Start: inserted.Start, End: inserted.End})
	})
}

// A given is one secret of a process. It goes by value, and not by key: a token that the
// command or another key also mentions would otherwise reach the process that way.
type given struct {
	text   string   // as it is spelled where it was found
	plain  string   // as a program sends it: with the escapes of a URL or of JSON undone
	header string   // the header that a JSON object of headers has it for, or ""
	keys   []string // by which secrets and holds can name it
	places []place
	// certain says that a name, a make or an egress entry marks it, and not only its look.
	certain bool
}

// A place is where a secret stands in the text of one value.
type place struct {
	value int
	secret.Span
}

// findSecrets returns the secrets in a process's values: what egress lists as one, and what looks like one.
//
// What is written out takes more than a random look, since the review and the ledger have it as it is,
// and a commit or a document's id must arrive unchanged. Of a variable's value, doubt withholds.
func findSecrets(spec launch.Process, values []value) (found []*given) {
	listed := map[string]bool{} // keys, and the references in them
	for _, entry := range spec.Egress {
		for _, key := range entry.Secrets {
			listed[key] = true
			for _, r := range launch.References(spec.Env[key]) {
				listed[r.Text] = true
			}
		}
	}
	taken := make([][]secret.Span, len(values))
	take := func(i int, s secret.Span) {
		if slices.ContainsFunc(taken[i], s.Overlaps) {
			overlaps := func(at place) bool { return at.value == i && at.Overlaps(s) }
			for _, g := range found {
				if !s.ByLook && slices.ContainsFunc(g.places, overlaps) {
					g.certain = true
				}
			}
			return
		}
		taken[i] = append(taken[i], s)
		v := values[i]
		text := v.text[s.Start:s.End]
		at := slices.IndexFunc(found, func(g *given) bool { return g.text == text })
		if at < 0 {
			at = len(found)
			found = append(found, &given{text: text, plain: unescaped(v.text, s)})
		}
		g := found[at]
		g.certain = g.certain || !s.ByLook
		g.places = append(g.places, place{value: i, Span: s})
		if key := keyOf(v, text); !slices.Contains(g.keys, key) {
			g.keys = append(g.keys, key)
		}
		if isHeaders(v.key, v.text) {
			g.header = s.Key
		}
	}
	var inCommand []place // what is written out there, and only looks random
	add := func(i int, s secret.Span) {
		switch v := values[i]; {
		case !s.ByLook || !v.isWrittenOut(s) || listed[v.key]:
			take(i, s)
		case v.key == "":
			inCommand = append(inCommand, place{value: i, Span: s})
		}
	}

	for i, v := range values {
		var identifiers []secret.Span
		for _, inserted := range v.insertions {
			text := v.text[inserted.Start:inserted.End]
			spans := secret.Find(inserted.Name, text)
			switch {
			case listed[inserted.Text] || (v.key == "" && listed[inserted.Name]):
				spans = secret.Certain(findListed(v.key, text, spans))
			case len(spans) == 0 && len(secret.Find("", text)) > 0:
				identifiers = append(identifiers, secret.Span{Start: inserted.Start, End: inserted.End})
			case !secret.Named(inserted.Name) && len(v.find(text)) == 0: // its key says that it is an identifier
				spans = nil
			}
			for _, s := range spans {
				s.Start += inserted.Start
				s.End += inserted.Start
				add(i, s)
			}
		}
		spans := v.find(v.text)
		if listed[v.key] && len(launch.References(v.written)) == 0 {
			spans = findListed(v.key, v.text, spans)
		}
		for _, s := range spans {
			// What only looks random is no secret if it came from a variable such as PAGE_ID.
			hasScheme := strings.HasSuffix(strings.ToLower(v.text[:s.Start]), "bearer ")
			onlyLooks := s.Key == "" && !secret.Named(v.key) && !hasScheme
			if !onlyLooks || !slices.ContainsFunc(identifiers, s.Overlaps) {
				add(i, s)
			}
		}
	}
	// An entry may say that the command has a secret. If nothing else can be meant, it is what looks like one.
	isOfCommand := func(g *given) bool { return slices.Contains(g.keys, launch.CommandKey) }
	if listed[launch.CommandKey] && !slices.ContainsFunc(found, isOfCommand) {
		for _, at := range inCommand {
			take(at.value, at.Span)
		}
	}
	for _, g := range slices.Clone(found) {
		for i, v := range values {
			for from := 0; secret.Distinct(g.text) && strings.Contains(v.text[from:], g.text); {
				start := from + strings.Index(v.text[from:], g.text)
				from = start + len(g.text)
				take(i, secret.Span{Start: start, End: from, ByLook: !g.certain})
			}
		}
	}
	return found
}

// findListed returns the secrets in a text that an entry's secrets says has one. seen are those
// that show. It keeps what a program needs in order to use the text: the word Bearer, the rest of
// a URL, and the shape of a JSON object of headers.
func findListed(key, text string, seen []secret.Span) []secret.Span {
	isObject := strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text))
	switch {
	case isObject && (len(seen) == 0 || isHeaders(key, text)):
		return secret.FindInHeaders(text)
	case len(seen) > 0:
		return seen
	}
	return secret.Whole(text)
}

func isHeaders(key, text string) bool {
	return strings.Contains(strings.ToLower(key), "header") && strings.HasPrefix(strings.TrimSpace(text), "{")
}

// keyOf returns the name by which secrets and holds know a secret in a value.
func keyOf(v value, text string) string {
	if v.key != "" {
		return v.key
	}
	for _, inserted := range v.insertions {
		if strings.Contains(v.text[inserted.Start:inserted.End], text) {
			return inserted.Name
		}
	}
	return launch.CommandKey
}

var inURL = lazy.Regexp(`://\S*$`)

// unescaped returns a part of a text as a program that parses the text has it.
func unescaped(text string, s secret.Span) string {
	part := text[s.Start:s.End]
	if strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(`"`+part+`"`)) {
		part = rawjson.Unquote([]byte(`"` + part + `"`))
	}
	if plain, err := url.PathUnescape(part); err == nil && inURL.MatchString(text[:s.Start]) {
		return plain
	}
	return part
}

func (g *given) isIn(keys []string) bool {
	return slices.ContainsFunc(g.keys, func(key string) bool { return slices.Contains(keys, key) })
}

func (g *given) isForAHost(spec launch.Process) bool {
	return slices.ContainsFunc(spec.Egress, func(e allow.Entry) bool { return g.isIn(e.Secrets) })
}

// holds reports whether a confined process is given a secret itself.
//
// With network = true no proxy could put it in. A writer holds what egress does not name, since
// it may store a value or encrypt with it, and a placeholder there would be a loss; each of its
// calls is decided on. A reader runs unasked, and holds only what an approver has agreed to.
func (p Placement) holds(g *given) bool {
	switch {
	case p.Power == Bare || p.Unshown || p.offline() || g.isForAHost(p.Process):
		return false
	case p.Process.Network || p.Power == Writer:
		return true
	}
	return p.approved() && g.isIn(p.Process.Holds)
}

// A masking is what keeps its secrets from a confined process, or from those who read its output.
type masking struct {
	byKey    map[string][]egress.Secret // for the proxy
	scrubber secret.Scrubber            // for those that it holds
	// forAnyHost are the keys that go to each listed host, though no entry names them.
	forAnyHost []string
}

// mask puts a placeholder into values for each secret that the process does not hold.
func (p Placement) mask(values []value, vars *launch.Vars) masking {
	m := masking{byKey: map[string][]egress.Secret{}}
	// Such a recipe was signed to hold these secrets and to send them to its hosts. It still sends them.
	unwatched := p.Signed && p.Witness == nil && !p.SecretsWatched
	type swap struct {
		secret.Span
		placeholder string
	}
	swaps := make([][]swap, len(values))
	for _, g := range findSecrets(p.Process, values) {
		if p.Power == Bare && g.text == launch.Withheld {
			continue
		}
		name := g.keys[0]
		if secret.Distinct(g.plain) {
			vars.Remember(name, g.text)
			vars.Remember(name, g.plain)
		}
		s := egress.NewSecret(g.plain)
		s.Header = g.header
		if p.holds(g) {
			s = egress.HeldSecret(g.plain)
			if g.certain { // any other may be a commit or an id, without which the answer is wrong
				m.scrubber = g.scrubbedBy(m.scrubber, values)
			}
		} else {
			for _, at := range g.places {
				swaps[at.value] = append(swaps[at.value], swap{Span: at.Span, placeholder: s.Placeholder})
			}
			vars.Remember(name, s.Placeholder) // so that a definition which repeats it is not taken for a lasting one
		}
		if unwatched && !p.holds(g) && !g.isForAHost(p.Process) {
			s.Anywhere = true
			m.forAnyHost = append(m.forAnyHost, g.keys...)
		}
		// A witness would offer these to a host, which would take them from the process.
		mustBeHeld := p.holds(g) && (g.isIn(p.Process.Holds) || !secret.Distinct(g.plain))
		if mustBeHeld {
			continue
		}
		for _, key := range g.keys {
			m.byKey[key] = append(m.byKey[key], s)
		}
	}
	for i, list := range swaps {
		slices.SortFunc(list, func(a, b swap) int { return b.Start - a.Start })
		for _, s := range list {
			values[i].text = values[i].text[:s.Start] + s.placeholder + values[i].text[s.End:]
		}
		from := values[i].insertions
		isOneVariable := len(from) == 1 && from[0].Text == values[i].written
		if isOneVariable && len(list) > 0 {
			vars.Remember(from[0].Name, values[i].text) // the rest of a DSN is kept out of logs too
		}
	}
	return m
}

// MaskEnv returns the values of a process's env with a placeholder for every secret, and the
// secrets for its proxy. vars came from [launch.Vars.In].
func MaskEnv(spec launch.Process, vars *launch.Vars) (map[string]string, map[string][]egress.Secret, error) {
	values, err := expand(spec, vars)
	if err != nil {
		return nil, nil, err
	}
	unapproved := Placement{Build: &judge.Build{Recipe: judge.Recipe{Process: spec}}, Power: Confined}
	secrets := unapproved.mask(values, vars).byKey
	env := map[string]string{}
	for _, v := range values {
		env[v.key] = v.text
	}
	return env, secrets, nil
}

// withheld stands in a process's output for a secret that it holds.
const withheld = "[withheld]"

// joints are what stands between a name and its value when a program prints its environment or its command.
var joints = []string{"=", " ", "\x00", ": ", `":"`, `": "`, `","`, `", "`, `': '`, `', '`, `: '`}

// scrubbedBy returns a scrubber that also takes the secret out. One that is an ordinary word, such
// as "admin", is taken out only beside its name or inside its URL, so that other answers stay right.
func (g *given) scrubbedBy(s secret.Scrubber, values []value) secret.Scrubber {
	s = s.WithSecret(g.text, withheld).WithSecret(g.plain, withheld)
	if secret.Distinct(g.text) {
		return s
	}
	for _, at := range g.places {
		v := values[at.value]
		start := v.text[:at.Start]
		if start != "" {
			s = s.WithText(start+g.text, start+withheld)
			continue
		}
		for _, joint := range joints {
			label := v.key + v.before + joint
			s = s.WithText(label+g.text, label+withheld)
		}
	}
	return s
}

// files returns where a process could read its secrets, beside what the workspace hides. envFile may be "".
func (m masking) files(envFile string) []string {
	if envFile == "" || len(m.byKey) == 0 {
		return nil
	}
	return []string{envFile}
}

// Secrets returns, for a review, the keys of the secrets that a signed process with a power holds,
// and of those for which it has placeholders. They depend on the values that the variables now have.
func Secrets(b *judge.Build, power Power, vars *launch.Vars) (held, masked []string) {
	vars = vars.In(os.DevNull).Lenient()
	values, err := expand(b.Process, vars)
	if err != nil { // then it can't start either
		return nil, nil
	}
	p := Placement{Build: b, Power: power, Signed: true}
	for _, g := range findSecrets(b.Process, values) {
		if p.holds(g) {
			held = append(held, g.keys...)
		} else {
			masked = append(masked, g.keys...)
		}
	}
	slices.Sort(held)
	slices.Sort(masked)
	return slices.Compact(held), slices.Compact(masked)
}

// Unreplaced returns the keys for which a signed process with a power has a placeholder that no
// egress entry names. It returns none if a variable has no value. vars came from [launch.Vars.In].
func Unreplaced(recipe judge.Recipe, power Power, vars *launch.Vars) (keys []string) {
	values, err := expand(recipe.Process, vars)
	if err != nil || power == Unconfined || power == Bare {
		return nil
	}
	p := Placement{Build: &judge.Build{Recipe: recipe}, Power: power, Signed: true}
	for _, g := range findSecrets(recipe.Process, values) {
		if !p.holds(g) && !g.isForAHost(recipe.Process) {
			keys = append(keys, g.keys...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// WritesOutSecret reports whether the file that a recipe is written in has one of its secrets.
func WritesOutSecret(spec launch.Process) bool {
	vars := new(launch.Vars).In(os.DevNull).AsWritten()
	values, _ := expand(spec, vars) // nothing is looked up, so nothing fails
	return len(findSecrets(spec, values)) > 0
}
