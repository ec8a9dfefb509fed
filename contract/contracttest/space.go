package contracttest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/rulebook"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/provenance"
)

// A space is the requests for one tool that are worth a try: each takes one value from each axis.
type space struct {
	name  string
	axes  []axis
	given *gate.Request // a generator's, if the space only fills in what that leaves open
}

// A point is the number of a value on each axis of a space.
type point []int

func (p point) with(m move) point {
	p = slices.Clone(p)
	p[m.axis] = m.value
	return p
}

// An axis is one thing that can vary about a request. Its first value is the plainest.
type axis struct {
	part   part
	size   int
	likely int // so many of the first values get half of all draws
	least  int // the value that adds the least to a request
	set    func(d *draft, value int)
}

// A part is the member of a request that an axis changes.
type part int

const (
	ofTool part = iota // or the mode
	ofCaller
	ofArgs
	ofSession
	ofTime
)

func axisOf[T any](p part, likely int, values []T, set func(*draft, T)) axis {
	return axis{
		part: p, size: len(values), likely: max(1, min(likely, len(values))),
		set: func(d *draft, i int) { set(d, values[i]) },
	}
}

// A draft is a request in the making.
type draft struct {
	name   string
	kind   kind
	claims contract.Claims
	risk   contract.Risk
	reach  contract.Reach
	mode   gate.Mode
	chain  []string

	args    []argument
	earlier story
	typed   typing
	now     time.Time
}

// A kind is where a tool stands, and how it runs.
type kind int

const (
	trustedUnconfined kind = iota
	declaredUnconfined
	trustedConfined
	builtIn
	declaredConfined
	subAgent
)

var (
	modes    = []gate.Mode{gate.Default, gate.Plan}
	noAndYes = []bool{false, true}
	allHints = []contract.Hint{contract.Absent, contract.Yes, contract.No}
	allRisks = []contract.Risk{contract.Low, contract.Medium, contract.High, contract.Destructive}
	allKinds = []kind{trustedUnconfined, declaredUnconfined, trustedConfined, builtIn, declaredConfined, subAgent}

	allNetworks = []contract.NetworkReach{
		contract.NetworkNone, contract.NetworkReads, contract.NetworkListed, contract.NetworkOpen,
	}
	// allFiles is how far a confined writer can reach into files. One that writes none may still change a service.
	allFiles = []contract.Reach{
		{Writes: contract.WritesListed}, {Writes: contract.WritesNone}, {Writes: contract.WritesNone, ReadsNothing: true},
	}

	toolAxes = []axis{
		axisOf(ofTool, 4, allKinds, func(d *draft, k kind) { d.kind = k }),
		axisOf(ofTool, 2, allHints, func(d *draft, h contract.Hint) { d.claims.ReadOnly = h }),
		axisOf(ofTool, 1, allRisks, func(d *draft, r contract.Risk) { d.risk = r }),
		axisOf(ofTool, 1, allHints, func(d *draft, h contract.Hint) { d.claims.Idempotent = h }),
		axisOf(ofTool, 1, allHints, func(d *draft, h contract.Hint) { d.claims.Destructive = h }),
		axisOf(ofTool, 1, allHints, func(d *draft, h contract.Hint) { d.claims.OpenWorld = h }),
		axisOf(ofTool, 1, append([]contract.Risk{0}, allRisks...), func(d *draft, r contract.Risk) { d.claims.Risk = r }),
		axisOf(ofTool, 1, noAndYes, func(d *draft, yes bool) { d.claims.SpeculationSafe = yes }),
		axisOf(ofTool, 1, noAndYes, func(d *draft, yes bool) { d.claims.RequiresApproval = yes }),
		axisOf(ofTool, 2, allNetworks, func(d *draft, n contract.NetworkReach) { d.reach.Network = n }),
		axisOf(ofTool, 1, allFiles, func(d *draft, files contract.Reach) {
			d.reach.Writes, d.reach.ReadsNothing = files.Writes, files.ReadsNothing
		}),
	}
)

// tool returns the tool that the draft describes, less what the rules of trust rule out.
func (d *draft) tool() gate.Tool {
	t := gate.Tool{Name: d.name, Claims: d.claims, Confined: d.kind == trustedConfined || d.kind == declaredConfined}
	if server, _ := toolname.Split(t.Name); server != "" {
		t.Server = server
		t.Starts = []string{"."} // otherwise no relative path is surely anywhere, and rules on paths go untried
	}
	if d.kind == declaredUnconfined || d.kind == declaredConfined {
		return declared(t)
	}
	t.Provenance = provenance.Trusted
	t.Risk = max(d.risk, t.Claims.Risk)
	if t.Claims.Destructive == contract.Yes {
		t.Risk = contract.Destructive
	}
	t.TrustedReadOnly = t.Claims.ReadOnly == contract.Yes
	t.TrustedIdempotent = t.Claims.Idempotent == contract.Yes
	switch {
	case t.Confined:
		t.Reach = d.reach
		if t.TrustedReadOnly {
			t.Reach.Writes = contract.WritesNone
		}
	case t.Server == "" && d.kind != trustedUnconfined:
		t.Builtin = true
		t.Delegates = d.kind == subAgent
	}
	return t
}

// declared returns the tool as it is before anyone has vouched for it.
func declared(t gate.Tool) gate.Tool {
	risk := contract.Grade(provenance.Declared, t.Claims.Risk)
	if t.Claims.Destructive == contract.Yes {
		risk = contract.Destructive
	}
	return gate.Tool{Name: t.Name, Server: t.Server, Risk: risk, Confined: t.Confined, Claims: t.Claims, Starts: t.Starts}
}

const (
	maxChain = 3
	stranger = "stranger" // a principal that no gate knows
)

// spaceOf returns the requests of a scope for one tool.
func (m *mentions) spaceOf(name string, s scope) space {
	principals := s.principals
	if s.anyPrincipal {
		principals = m.principals(name, s)
	}
	axes := append(slices.Clip(toolAxes), axisOf(ofTool, 1, modes, func(d *draft, m gate.Mode) { d.mode = m }))
	callers := append([]string{""}, principals...) // "" is no one
	likely := len(callers)
	if i := slices.Index(callers, stranger); i >= 0 {
		likely = i + 1
	}
	link := axisOf(ofCaller, likely, callers, func(d *draft, name string) {
		if name != "" && !slices.Contains(d.chain, name) {
			d.chain = append(d.chain, name)
		}
	})
	axes = append(axes, slices.Repeat([]axis{link}, min(len(principals), maxChain))...)
	return space{name: name, axes: append(axes, m.circumstances(name)...)}
}

// principals returns those of the scope, those that the topics on a tool mention and, if they mention any, some others.
func (m *mentions) principals(tool string, s scope) []string {
	named := slices.Clone(s.principals)
	var near []string
	for _, i := range m.about(tool) {
		for _, pattern := range m.topics[i].Principals {
			stem := strings.ReplaceAll(pattern, "*", "")
			named = append(named, instance(pattern))
			near = append(near, stranger, stem+"y", "y"+stem, stem)
		}
	}
	all := distinct(append(named, head(distinct(near), 12)...))
	return slices.DeleteFunc(all, func(name string) bool { return name == "" })
}

// around returns the requests that differ from r only in what it leaves open.
func (m *mentions) around(r gate.Request) space {
	noArgs := len(r.Args) == 0 || string(r.Args) == "{}"
	open := map[part]bool{
		ofArgs:    noArgs && !r.AnyArgs,
		ofSession: r.Session == nil && !r.AnyArgs,
		ofTime:    r.Session == nil && r.Now.IsZero() && !r.AnyArgs, // a given session has its own times
	}
	axes := slices.DeleteFunc(slices.Clone(m.circumstances(r.Tool.Name)), func(a axis) bool { return !open[a.part] })
	return space{name: r.Tool.Name, axes: axes, given: &r}
}

// circumstances returns the axes of the arguments, the session and the time, as far as a topic on the tool reads them.
func (m *mentions) circumstances(name string) []axis {
	numbers := m.about(name)
	key := fmt.Sprint(numbers)
	m.mu.Lock()
	defer m.mu.Unlock()
	if axes, made := m.axes[key]; made {
		return axes
	}
	var topics []rulebook.Topic
	for _, i := range numbers {
		topics = append(topics, m.topics[i])
	}
	ofSessions := append(sessionAxes(topics, len(m.opaque) > 0), typingAxes(topics)...)
	m.axes[key] = slices.Concat(argumentAxes(topics), ofSessions, timeAxes(topics))
	return m.axes[key]
}

// pick returns a value of the axis, given a source of numbers below n.
func (a axis) pick(below func(n int) int) int {
	if below(2) == 0 {
		return below(a.likely)
	}
	return below(a.size)
}

func (s space) draw(t *rapid.T) point {
	p := make(point, len(s.axes))
	for i, a := range s.axes {
		p[i] = a.pick(func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") })
	}
	return p
}

func (s space) draft(p point) *draft {
	d := &draft{name: s.name}
	for i, a := range s.axes {
		a.set(d, p[i])
	}
	return d
}

// request returns the request at a point.
func (s space) request(p point, j *judge) gate.Request {
	d := s.draft(p)
	var r gate.Request
	if s.given != nil {
		r = *s.given
	} else {
		r = gate.Request{Tool: d.tool(), Mode: d.mode, Principals: d.chain, Args: []byte("{}"), Session: noCalls}
	}
	if len(d.args) > 0 {
		caller := []byte(`"other"`)
		if len(r.Principals) > 0 {
			caller = rawjson.Quote(r.Principals[len(r.Principals)-1])
		}
		r.Args = bytes.ReplaceAll(encode(d.args, 0), []byte(theCaller), caller[1:len(caller)-1])
	}
	if r.Now.IsZero() {
		r.Now = d.now
	}
	if slices.ContainsFunc(s.axes, func(a axis) bool { return a.part == ofSession }) {
		for i := range d.earlier {
			d.earlier[i].name = cmp.Or(d.earlier[i].name, s.name)
		}
		r.Session = j.history(noCalls, d.earlier, r.Now)
		r.Session = d.typed.addTo(r)
	}
	return r
}
