package rules

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A Test is one [[test]] table.
type Test struct {
	Source        string
	Want          gate.Effect
	WantEveryTime contract.Hint
	Scene
}

// A Scene is a supposed call, with all that is around it.
type Scene struct {
	Supposition
	Args           []byte
	Mode           gate.Mode
	Principals     []string
	Now            time.Time // zero for the present
	Session        []EarlierCalls
	SessionUnknown bool
	Typed          []string // the user's messages
}

// EarlierCalls are a supposed session's calls of one tool, at one time.
type EarlierCalls struct {
	Supposition
	Labels [LabelCount]contract.Hint // in place of those that its facts leave it
	Times  int
	Ago    time.Duration
}

// MaxSupposedCalls bounds the work that one test costs.
const MaxSupposedCalls = 10_000

// Request returns the supposed call. Each tool starts from the known one of its name, if there is one.
func (s Scene) Request(known map[string]gate.Tool) gate.Request {
	r := gate.Request{Tool: s.tool(known), Args: s.Args, Mode: s.Mode, Principals: s.Principals, Now: s.Now}
	if r.Now.IsZero() {
		r.Now = time.Now()
	}
	if !s.SessionUnknown {
		r.Session = new(gate.History)
	}
	for _, message := range s.Typed {
		r.Session = r.Session.WithWords(gate.WordsOf(message))
	}
	for _, earlier := range s.Session {
		labels := earlier.tool(known).Labels()
		override(&labels.Private, earlier.Labels[Private])
		override(&labels.Untrusted, earlier.Labels[Untrusted])
		override(&labels.Sends, earlier.Labels[Sends])
		for range earlier.Times {
			r.Session = r.Session.With(earlier.Name, labels, r.Now.Add(-earlier.Ago))
		}
	}
	return r
}

// Supposed returns the tools of the scene that are not just as they are known.
func (s Scene) Supposed(known map[string]gate.Tool) (supposed []gate.Tool) {
	all := []Supposition{s.Supposition}
	for _, earlier := range s.Session {
		all = append(all, earlier.Supposition)
	}
	for _, one := range all {
		if tool := one.tool(known); !reflect.DeepEqual(tool, known[one.Name]) {
			supposed = append(supposed, tool)
		}
	}
	return supposed
}

func parseTest(t tomlfile.Table) Test {
	s := Scene{
		Supposition:    parseSupposition(t),
		Args:           t.JSON("args"),
		Principals:     t.Strings("principals"),
		Now:            t.Time("now"),
		Session:        parseSession(t),
		SessionUnknown: t.Bool("session_unknown"),
		Typed:          t.Strings("typed"),
	}
	if t.Choice("mode") == "plan" {
		s.Mode = gate.Plan
	}
	if t.Has("principal") {
		s.Principals = []string{t.String("principal")}
	}
	exclusive := [][2]string{{"principal", "principals"}, {"session", "session_unknown"}, {"typed", "session_unknown"}}
	for _, pair := range exclusive {
		if t.Has(pair[0]) && t.Has(pair[1]) {
			t.Fail(pair[1], hint.Wrap(fmt.Errorf("the test has both %s and %s", pair[0], pair[1]), "keep one of them"))
		}
	}
	return Test{Source: t.Source(""), Want: parseEffect(t, "expect"), WantEveryTime: parseHint(t, "always"), Scene: s}
}

func parseSession(test tomlfile.Table) (session []EarlierCalls) {
	room := int64(MaxSupposedCalls)
	for _, t := range test.Tables("session") {
		times := int64(1)
		if t.Has("times") {
			times = t.Int("times")
		}
		if times > room {
			err := errors.New("times is out of range")
			t.Fail("times", hint.Wrap(err, "suppose from 1 to %d calls in all", MaxSupposedCalls))
		}
		room -= times
		ago, err := time.ParseDuration(t.String("ago"))
		if t.Has("ago") && (err != nil || ago < 0) {
			t.Fail("ago", hint.Wrap(errors.New("ago is not a length of time"), `write it as "90s", "15m" or "24h"`))
		}
		calls := EarlierCalls{Supposition: parseSupposition(t), Times: int(times), Ago: ago}
		for l, name := range LabelNames {
			calls.Labels[l] = parseHint(t, name)
		}
		session = append(session, calls)
	}
	return session
}
