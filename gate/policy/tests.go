package policy

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// A TestResult is the outcome of one [[test]] table.
type TestResult struct {
	Source        string       // "file:line"
	Request       gate.Request // with the tool as the test supposes it
	Want          gate.Effect
	WantEveryTime contract.Hint // whether it is to be a question that no grant answers, if the test says
	Got           Explanation
}

// Passed reports whether the policy gave the expected answer.
func (r TestResult) Passed() bool {
	got := r.Got.Decision
	return got.Effect == r.Want && (r.WantEveryTime == contract.Absent || r.WantEveryTime == contract.HintOf(got.EveryTime))
}

// Test decides the call of each [[test]] table. It runs no tool.
//
// A test starts from the known tool of its name or, if there is none, from a
// Declared tool with no claims. What it supposes beyond that reaches only its own
// decision. The error is that of a broken edit.
func (p *Policy) Test(known []gate.Tool) ([]TestResult, error) {
	s := p.current()
	byName := make(map[string]gate.Tool, len(known))
	for _, t := range known {
		byName[t.Name] = t
	}
	var results []TestResult
	for _, f := range s.files {
		if f == s.superseded {
			continue
		}
		for _, t := range f.tests {
			r := t.request(byName)
			results = append(results, TestResult{t.source, r, t.want, t.wantEveryTime, s.explain(r)})
		}
	}
	return results, s.fault
}

// A test is one [[test]] table.
type test struct {
	source        string
	want          gate.Effect
	wantEveryTime contract.Hint
	scene
}

// A scene is a supposed call, with all that is around it.
type scene struct {
	supposition
	args           []byte
	mode           gate.Mode
	principals     []string
	now            time.Time // zero for the present
	session        []earlierCalls
	sessionUnknown bool
}

// earlierCalls are a supposed session's calls of one tool, at one time.
type earlierCalls struct {
	supposition
	times int
	ago   time.Duration
}

// maxSupposedCalls bounds the work that one test costs.
const maxSupposedCalls = 10_000

func (s scene) request(known map[string]gate.Tool) gate.Request {
	r := gate.Request{Tool: s.tool(known), Args: s.args, Mode: s.mode, Principals: s.principals, Now: s.now}
	if r.Now.IsZero() {
		r.Now = time.Now()
	}
	if !s.sessionUnknown {
		r.Session = new(gate.History)
	}
	for _, earlier := range s.session {
		labels := earlier.tool(known).Labels()
		for range earlier.times {
			r.Session = r.Session.With(earlier.name, labels, r.Now.Add(-earlier.ago))
		}
	}
	return r
}

// serverOf returns the server that a tool's name implies, or "".
func serverOf(name string) string {
	if server, _ := toolname.Split(name); server != "" {
		return server
	}
	return ""
}

func parseTest(t tomlfile.Table) test {
	t.Only(slices.Concat(suppositionKeys, []string{"expect", "always", "args", "mode", "principal", "principals", "now", "session", "session_unknown"})...)
	s := scene{
		supposition: parseSupposition(t), args: t.JSON("args"), principals: t.Strings("principals"), now: t.Time("now"),
		session: parseSession(t), sessionUnknown: t.Bool("session_unknown"),
	}
	t.Need("expect", `"allow"`)
	if t.Choice("mode", modeNames...) == "plan" {
		s.mode = gate.Plan
	}
	if t.Has("principal") {
		s.principals = []string{t.String("principal")}
	}
	for _, pair := range [][2]string{{"principal", "principals"}, {"session", "session_unknown"}} {
		if t.Has(pair[0]) && t.Has(pair[1]) {
			t.Fail(pair[1], hint.Wrap(fmt.Errorf("the test has both %s and %s", pair[0], pair[1]), "keep one of them"))
		}
	}
	return test{t.Source(""), parseEffect(t, "expect"), parseHint(t, "always"), s}
}

func parseSession(test tomlfile.Table) (session []earlierCalls) {
	room := int64(maxSupposedCalls)
	for _, t := range test.Tables("session") {
		t.Only(slices.Concat(suppositionKeys, []string{"times", "ago"})...)
		times := int64(1)
		if t.Has("times") {
			times = t.Int("times")
		}
		if times < 1 || times > room {
			t.Fail("times", hint.Wrap(errors.New("times is out of range"), "suppose from 1 to %d calls in all", maxSupposedCalls))
		}
		room -= times
		ago, err := time.ParseDuration(t.String("ago"))
		if t.Has("ago") && (err != nil || ago < 0) {
			t.Fail("ago", hint.Wrap(errors.New("ago is not a length of time"), `write it as "90s", "15m" or "24h"`))
		}
		session = append(session, earlierCalls{parseSupposition(t), int(times), ago})
	}
	return session
}
