package diff

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// This file guesses at calls that make conditions true or false. A poor guess can leave
// a verdict unknown, but can't make one wrong.

// subjects returns the variables that the atom reads, with each argument as one of its own.
func (a *atom) subjects() (subjects []string) {
	if a.rule != nil {
		return []string{commandSubject}
	}
	for _, e := range a.nodes {
		for _, name := range []string{"tool", "session", "now", "principal"} {
			if rules.IsVariable(e, name) {
				subjects = append(subjects, name)
			}
		}
		if rules.IsCall(e, "typed") { // what the user has typed is part of the session
			subjects = append(subjects, "session")
		}
		if rules.IsCall(e, "within") { // a server reads a path otherwise
			subjects = append(subjects, "tool")
		}
		if path := argumentPath(e); len(path) > 0 {
			subjects = append(subjects, "args."+path[0])
		} else if rules.IsVariable(e, "args") {
			subjects = append(subjects, "args")
		}
	}
	return subjects
}

// reads reports whether the atom reads one of these fields of tool.
func (a *atom) reads(fields ...string) bool {
	return slices.ContainsFunc(a.nodes, func(e ast.NavigableExpr) bool {
		return slices.Contains(fields, rules.FieldOf(e, rules.ToolType))
	})
}

func (a *atom) readsTyped() bool {
	return slices.ContainsFunc(a.nodes, ast.FunctionMatcher("typed"))
}

func (a *atom) readsPaths() bool {
	return slices.ContainsFunc(a.nodes, ast.FunctionMatcher("within"))
}

// readsLabelOfSession reports whether the atom reads a field of session, all of which are labels.
func (a *atom) readsLabelOfSession() bool {
	return slices.ContainsFunc(a.nodes, func(e ast.NavigableExpr) bool {
		return rules.FieldOf(e, rules.SessionType) != ""
	})
}

// choices returns what can vary about a call of this kind, as far as some atom can tell.
func (k *callKind) choices() (choices []choice) {
	var subjects []string
	about := map[string][]*atom{}
	for _, a := range k.atoms {
		for _, subject := range a.subjects() {
			if len(about[subject]) == 0 {
				subjects = append(subjects, subject)
			}
			about[subject] = append(about[subject], a)
		}
	}
	// typed() is settled with its argument, so the session comes first.
	if slices.ContainsFunc(k.atoms, (*atom).readsTyped) {
		at := slices.Index(subjects, "session")
		subjects = slices.Insert(slices.Delete(subjects, at, at+1), 0, "session")
	}
	for _, subject := range subjects {
		var each [][]func(*trial)
		switch atoms := about[subject]; subject {
		case "tool":
			each = k.toolWays(atoms)
		case "session":
			each = k.sessionWays(atoms)
		case "now":
			each = append(each, timeWays(mentionsOf(atoms)))
		case "principal":
			each = append(each, k.principalWays(mentionsOf(atoms)))
		case "args":
			continue
		default:
			name := strings.TrimPrefix(subject, "args.")
			each = append(each, argumentWays(name, append(k.commandGuesses(atoms), guessesAt([]string{name}, atoms)...)))
			if slices.ContainsFunc(atoms, (*atom).readsTyped) {
				each = append(each, ways([]string{name}, typeArgument))
			}
		}
		for _, ways := range each {
			choices = append(choices, choice{subject: subject, ways: ways})
		}
	}
	return choices
}

func leaveAsItIs(*trial) {}

// ways turns values into ways to set them, after the way that sets none.
func ways[T any](values []T, set func(*trial, T)) []func(*trial) {
	list := []func(*trial){leaveAsItIs}
	for _, v := range values {
		list = append(list, func(t *trial) { set(t, v) })
	}
	return list
}

// namesLike returns names that the stand-in covers, and that are, start with, end with or hold a word.
func namesLike(standIn string, words []string) []string {
	var names nameSet
	for _, word := range words {
		patterns := []string{word, toolname.All(word), word + "*", "*" + word, "*" + word + "*", regexpSample(word)}
		for _, pattern := range patterns {
			names.addBoth(standIn, pattern)
		}
	}
	for i, name := range names.names {
		names.names[i] = strings.ReplaceAll(name, "*", "x")
	}
	return slices.DeleteFunc(names.names, func(name string) bool { return name == "" })
}

func (k *callKind) principalWays(m mentions) []func(*trial) {
	var names []string
	for _, who := range k.callers[1:] {
		if who.open[k.to].Has(k.cell) && len(names) < maxGuesses {
			names = append(append(names, namesLike(who.name, m.words)...), plainName(who.name, &k.principalPatterns))
		}
	}
	return ways(names, func(t *trial, name string) { t.Principals = []string{name} })
}

func (k *callKind) toolWays(atoms []*atom) (each [][]func(*trial)) {
	reading := func(fields ...string) []*atom {
		return slices.DeleteFunc(slices.Clone(atoms), func(a *atom) bool { return !a.reads(fields...) })
	}
	if named := reading("name", "server"); len(named) > 0 {
		each = append(each, ways(namesLike(k.tool, mentionsOf(named).words), func(t *trial, name string) { t.Name = name }))
	}
	if slices.ContainsFunc(atoms, (*atom).readsPaths) {
		var servers nameSet
		servers.addBoth(k.tool, toolname.All("x"))
		each = append(each, ways(servers.names, func(t *trial, name string) { t.Name = plainName(name, &k.toolPatterns) }))
	}
	if len(reading("reach", "private", "untrusted", "sends")) > 0 && k.cell.Trusted() {
		var reaches []contract.Reach
		for _, r := range allReaches() {
			if !k.cell.ReadOnly() || r.Writes == contract.WritesNone {
				reaches = append(reaches, r)
			}
		}
		each = append(each, ways(reaches, func(t *trial, r contract.Reach) { t.Reach = &r }))
	}
	if len(reading("confined")) > 0 {
		either := []contract.Hint{contract.Yes, contract.No}
		each = append(each, ways(either, func(t *trial, h contract.Hint) { t.Confined = h }))
	}
	claims := map[string]bool{"idempotent": len(reading("trusted_idempotent")) > 0}
	for _, a := range atoms {
		for _, e := range a.nodes {
			claims[rules.FieldOf(e, rules.ClaimsType)] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		if claims[name] && name != "" {
			each = append(each, claimWays(name))
		}
	}
	return each
}

func allReaches() (reaches []contract.Reach) {
	for network := range contract.NetworkNone + 1 {
		for writes := range contract.WritesNone + 1 {
			reaches = append(reaches, contract.Reach{Network: network, Writes: writes})
			if network == contract.NetworkNone {
				reaches = append(reaches, contract.Reach{Network: network, Writes: writes, ReadsNothing: true})
			}
		}
	}
	return reaches
}

func claimWays(name string) []func(*trial) {
	claim := func(t *trial) *contract.Claims {
		t.Claims = new(*cmp.Or(t.Claims, &contract.Claims{})) // a copy, since other trials share it
		return t.Claims
	}
	if name == "risk" {
		risks := []contract.Risk{contract.Low, contract.Medium, contract.High, contract.Destructive}
		return ways(risks, func(t *trial, r contract.Risk) { claim(t).Risk = r })
	}
	return ways([]contract.Hint{contract.Yes, contract.No}, func(t *trial, h contract.Hint) {
		switch c := claim(t); name {
		case "read_only":
			c.ReadOnly = h
		case "idempotent":
			c.Idempotent = h
		case "destructive":
			c.Destructive = h
		case "open_world":
			c.OpenWorld = h
		case "speculation_safe":
			c.SpeculationSafe = h == contract.Yes
		case "requires_approval":
			c.RequiresApproval = h == contract.Yes
		}
	})
}

// onlyLabel rules out each label of an earlier call but one, or all of them for [rules.LabelCount].
func onlyLabel(kept rules.LabelKind) (labels [rules.LabelCount]contract.Hint) {
	for l := range rules.LabelCount {
		if l != kept {
			labels[l] = contract.No
		}
	}
	return labels
}

func (k *callKind) sessionWays(atoms []*atom) (each [][]func(*trial)) {
	add := func(t *trial, calls rules.EarlierCalls) { t.Session = append(slices.Clip(t.Session), calls) }
	var everyLabel [rules.LabelCount]contract.Hint
	noLabel := onlyLabel(rules.LabelCount)
	callsOf := func(standIn string, labels [rules.LabelCount]contract.Hint, n int, ago time.Duration) rules.EarlierCalls {
		s := rules.Supposition{Name: plainName(standIn, &k.toolPatterns)}
		return rules.EarlierCalls{Supposition: s, Labels: labels, Times: n, Ago: ago}
	}
	readsLabels := slices.ContainsFunc(atoms, (*atom).readsLabelOfSession)
	if readsLabels {
		var labelled, plain []rules.EarlierCalls
		for _, relabelled := range k.relabelled {
			for _, r := range relabelled[:min(len(relabelled), maxGuesses)] {
				labelled = append(labelled, callsOf(r.tool, everyLabel, 1, 0), callsOf(r.tool, noLabel, 1, 0))
			}
		}
		for _, name := range append([]string{"*"}, k.labelPatterns[:min(len(k.labelPatterns), 4)]...) {
			plain = append(plain, callsOf(name, everyLabel, 1, 0))
			for l := range rules.LabelCount {
				plain = append(plain, callsOf(name, onlyLabel(l), 1, 0))
			}
		}
		each = append(each, ways(append(labelled, plain...), add), ways(plain, add))
	}
	var patterns nameSet
	for _, a := range atoms {
		for _, e := range a.nodes {
			if rules.IsCall(e, "calls") {
				patterns.add(strings.Join(rules.StringsIn(e.AsCall().Args()[0]), ""))
			}
		}
	}
	m := mentionsOf(atoms)
	for _, pattern := range slices.Backward(patterns.names) { // the last choice is the first to vary
		var counts []rules.EarlierCalls
		for _, ago := range append([]time.Duration{0}, m.windows()...) {
			for _, n := range m.counts() {
				standIn := cmp.Or(pattern, "*")
				if readsLabels {
					counts = append(counts, callsOf(standIn, noLabel, n, ago))
				}
				counts = append(counts, callsOf(standIn, everyLabel, n, ago))
			}
		}
		each = append(each, ways(counts, add))
	}
	ofConstants := func(a *atom) bool { return a.readsTyped() && !slices.ContainsFunc(a.subjects(), isArgument) }
	if slices.ContainsFunc(atoms, ofConstants) {
		each = append(each, ways([][]string{m.words}, func(t *trial, words []string) { t.Typed = words }))
	}
	knownOrNot := ways([]bool{true}, func(t *trial, _ bool) { t.SessionUnknown = true })
	if slices.ContainsFunc(atoms, (*atom).readsTyped) { // nothing is typed in an unknown session, so that is tried last
		return slices.Insert(each, 0, knownOrNot)
	}
	return append(each, knownOrNot)
}

func isArgument(subject string) bool { return strings.HasPrefix(subject, "args") }

// typeArgument has the user type what is in an argument.
func typeArgument(t *trial, name string) {
	if value, err := rawjson.Decode([]byte(t.arguments[name])); err == nil {
		t.Typed = append(slices.Clip(t.Typed), messagesOf(value)...)
	}
}

// messagesOf returns each string and number in a decoded value, and the host of each URL.
func messagesOf(value any) (messages []string) {
	switch value := value.(type) {
	case string:
		if u, err := url.Parse(value); err == nil && u.Host != "" {
			return []string{value, u.Host}
		}
		return []string{value}
	case json.Number:
		return []string{value.String()}
	case []any:
		for _, item := range value {
			messages = append(messages, messagesOf(item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			messages = append(messages, messagesOf(value[key])...)
		}
	}
	return messages
}

// timeWays tries the moments that are mentioned, each hour of a week, and each day of a year.
func timeWays(m mentions) []func(*trial) {
	var times []time.Time
	for _, word := range m.words {
		if at, err := time.Parse(time.RFC3339, word); err == nil {
			times = append(times, at, at.Add(time.Second), at.Add(-time.Second))
		}
	}
	today := time.Now().UTC().Truncate(24 * time.Hour)
	for hour := range 7 * 24 {
		times = append(times, today.Add(time.Duration(hour)*time.Hour))
	}
	for day := range 366 {
		times = append(times, today.AddDate(0, 0, day))
	}
	// The way that sets no time is left out: a call that is shown must not depend on when it is tried.
	return ways(times, func(t *trial, at time.Time) { t.Now = at })[1:]
}

// argumentWays tries an argument's absence last, since a call that merely fails shows least.
func argumentWays(name string, guesses []string) []func(*trial) {
	list := ways(guesses, func(t *trial, value string) {
		arguments := map[string]string{name: value}
		maps.Copy(arguments, t.arguments)
		t.arguments = arguments
	})
	return append(list[1:], leaveAsItIs)
}

// guessesAt returns values, as JSON, for what lies at a path in the arguments.
func guessesAt(path []string, atoms []*atom) (values []string) {
	var direct []*atom
	var members nameSet
	for _, a := range atoms {
		for _, e := range a.nodes {
			switch found := argumentPath(e); {
			case slices.Equal(found, path):
				direct = append(direct, a)
			case len(found) > len(path) && slices.Equal(found[:len(path)], path):
				members.add(found[len(path)])
			}
		}
	}
	objects := []map[string]string{{}}
	for _, member := range members.names {
		guesses := guessesAt(append(slices.Clip(path), member), atoms)
		for _, object := range objects { // those that lack this member
			for _, value := range guesses[:min(len(guesses), max(2, maxGuesses*10/len(objects)))] {
				more := maps.Clone(object)
				more[member] = value
				objects = append(objects, more)
			}
		}
		objects = objects[:min(len(objects), maxGuesses*20)]
	}
	for _, object := range objects[1:] {
		values = append(values, jsonObject(object))
	}
	if len(members.names) > 0 {
		values = append(values, "{}")
	}
	return append(values, mentionsOf(direct).values()...)
}
