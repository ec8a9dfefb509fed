package witness

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// This file says how far one call got. None of it makes a fact safe, which the kernel does. It
// keeps a tool from becoming a fact that fails, or answers otherwise, because it is confined.

// notFound are the statuses with which a service that knows its caller answers a made-up argument.
var notFound = []int{http.StatusBadRequest, http.StatusNotFound, http.StatusGone, http.StatusUnprocessableEntity}

// isTurnedAway reports whether a service answered, and each time with a failure.
func isTurnedAway(replies []egress.Reply) bool {
	return len(replies) > 0 && !slices.ContainsFunc(replies, func(r egress.Reply) bool { return r.Status < 400 })
}

// foundNothing reports whether a call plainly reached its data, which did not have what it asked
// for. A service that wants other credentials, or is in trouble, shows no such thing.
func foundNothing(replies []egress.Reply, failed bool) bool {
	saysSo := func(r egress.Reply) bool {
		return slices.Contains(notFound, r.Status) || (r.GraphQL && r.Status == http.StatusOK && failed)
	}
	saysOtherwise := func(r egress.Reply) bool { return r.Status >= 400 && !saysSo(r) }
	return slices.ContainsFunc(replies, saysSo) && !slices.ContainsFunc(replies, saysOtherwise)
}

var noSuchThing = lazy.Regexp(`(?i)not[ _]?found|no[ _]?such|(zero|no)[ _]results|does ?n.t exist`)

// saysNoSuchThing is [foundNothing] for a service that gives every answer the status 200, and says in
// the body what it lacks. The tool's failure passes that on.
func saysNoSuchThing(replies []egress.Reply, failure string) bool {
	isOther := func(r egress.Reply) bool { return r.Status != http.StatusOK }
	if len(replies) == 0 || slices.ContainsFunc(replies, isOther) || BlamesTheNetwork(failure) {
		return false
	}
	return noSuchThing.MatchString(failure[:min(len(failure), beginning)])
}

// Many tools report a failure as their answer. Its beginning says so, where data would not.
const beginning = 200

var (
	failureWords = lazy.Regexp(`(?i)error|exception|\bfail|\bunable\b|\bcould ?n.t\b|\bcan ?n.t\b|\bcan't\b|` +
		`unavailable|went wrong|\btry again\b|timed out|timeout\b`)
	networkWords = lazy.Regexp(`(?i)toolgrade refused|\b403\b|forbidden|fetch failed|ENOTFOUND|EAI_AGAIN|ECONN|` +
		`getaddrinfo|resolve host|no such host|unreachable|\boffline\b|connection (refused|reset|error|failed)`)
	noError = lazy.Regexp(`(?i)"\w*(errors?|fail\w*|timeout)"\s*:\s*(null|false|\d+|""|\[\s*\])`)
)

// soundsFailed reports whether an answer begins as the report of a failure does.
func soundsFailed(answer string) bool {
	answer = noError.ReplaceAllString(answer[:min(len(answer), beginning)], "")
	return failureWords.MatchString(answer) || networkWords.MatchString(answer)
}

// BlamesTheNetwork reports whether an answer or an error begins with a refused connection or request.
func BlamesTheNetwork(answer string) bool {
	return networkWords.MatchString(answer[:min(len(answer), 2*beginning)])
}

var (
	noData = lazy.Regexp(`(?i)^\W*(no|0|zero)\b|\b(no|0) (\w+ ){0,3}(found|results?|match\w*|available)\b|` +
		`\bfound (0|no)\b|\bnot found\b|\bnothing\b|\bunknown\b|^\W*(null|none|undefined|false)?\W*$`)
	emptyList = lazy.Regexp(`\[\s*\]|\{\s*\}|\bnull\b`)
	fullList  = lazy.Regexp(`\[\s*[^\]\s]`)
)

// soundsEmpty reports whether an answer is what a tool may say when it could not ask: "no results", or "[]".
func soundsEmpty(answer string) bool {
	answer = strings.TrimSpace(answer)
	if len(answer) > beginning {
		return false
	}
	return noData.MatchString(answer) || (emptyList.MatchString(answer) && !fullList.MatchString(answer))
}

var missingProgram = lazy.Regexp(`spawn(Sync)? [\w.-]+ ENOENT|: command not found`)

// LacksAProgram reports whether an error says that a program is not on PATH. No case mends that.
func LacksAProgram(message string) bool { return missingProgram.MatchString(message) }

// echoes reports whether output is empty, the arguments, or nothing but their values.
func echoes(output string, args json.RawMessage) bool {
	output = strings.TrimSpace(output)
	if bytes.Equal(rawjson.Canonical([]byte(output)), rawjson.Canonical(args)) {
		return true
	}
	members, _ := rawjson.Split(args)
	var values []string
	for _, m := range members {
		if s, ok := members.Text(m.Key); ok && s != "" {
			values = append(values, s)
		}
		values = append(values, string(m.Value))
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		output = strings.Replace(output, value, "", 1)
	}
	return strings.TrimSpace(output) == ""
}
