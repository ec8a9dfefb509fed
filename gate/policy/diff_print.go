package policy

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
)

// A member is one key of a [[test]], with its value in both notations.
type member struct{ key, toml, json string }

type members []member

// add takes a value that TOML and JSON spell alike: a string, a number or a boolean.
func (m *members) add(key, value string) { *m = append(*m, member{key, value, value}) }

func (m *members) addHint(key string, h contract.Hint) {
	if h != contract.Absent {
		m.add(key, strconv.FormatBool(h == contract.Yes))
	}
}

func (m *members) addString(key, value string) {
	if value != "" {
		m.add(key, jsonString(value))
	}
}

// table returns the members as one value.
func (m members) table(key string) member {
	var inTOML, inJSON []string
	for _, each := range m {
		inTOML = append(inTOML, each.key+" = "+each.toml)
		inJSON = append(inJSON, jsonString(each.key)+":"+each.json)
	}
	return member{key, "{ " + strings.Join(inTOML, ", ") + " }", "{" + strings.Join(inJSON, ",") + "}"}
}

func (s supposition) members() (m members) {
	m.addString("tool", s.name)
	m.addString("provenance", s.level)
	m.addString("risk", s.risk.String())
	m.addHint("trusted_read_only", s.readOnly)
	m.addHint("confined", s.confined)
	if s.reach != nil {
		var reach members
		reach.addString("network", s.reach.Network.String())
		reach.addString("writes", s.reach.Writes.String())
		if s.reach.ReadsNothing {
			reach.add("reads_nothing", "true")
		}
		m = append(m, reach.table("reach"))
	}
	if c := s.claims; c != nil {
		var claims members
		claims.addHint("read_only", c.ReadOnly)
		claims.addHint("idempotent", c.Idempotent)
		claims.addHint("destructive", c.Destructive)
		claims.addHint("open_world", c.OpenWorld)
		claims.addString("risk", c.Risk.String())
		if c.SpeculationSafe {
			claims.add("speculation_safe", "true")
		}
		if c.RequiresApproval {
			claims.add("requires_approval", "true")
		}
		m = append(m, claims.table("claims"))
	}
	return m
}

func (s scene) members() members {
	// TOML has no null, so a test takes its arguments as a string of JSON too.
	args := member{"args", "'" + string(s.args) + "'", string(s.args)}
	if strings.Contains(string(s.args), "'") {
		args.toml = jsonString(string(s.args))
	}
	m := slices.Insert(s.supposition.members(), 1, args)
	m.addString("mode", s.mode.String())
	m.addString("principal", strings.Join(s.principals, "")) // there is at most one
	if !s.now.IsZero() {
		m.addString("now", s.now.Format(time.RFC3339Nano))
	}
	if s.sessionUnknown {
		m.add("session_unknown", "true")
	}
	var inTOML, inJSON []string
	for _, earlier := range s.session {
		calls := earlier.members()
		calls.add("times", strconv.Itoa(earlier.times))
		if earlier.ago > 0 {
			calls.addString("ago", earlier.ago.String())
		}
		table := calls.table("")
		inTOML, inJSON = append(inTOML, table.toml), append(inJSON, table.json)
	}
	if len(s.session) > 0 {
		m = append(m, member{"session", "[" + strings.Join(inTOML, ", ") + "]", "[" + strings.Join(inJSON, ",") + "]"})
	}
	return m
}

// Test returns the call as a [[test]] table that the old policy passes and the new one
// fails. It is empty unless the verdict is Wider.
func (d Difference) Test() string {
	if d.Verdict != Wider {
		return ""
	}
	m := d.scene.members()
	m.addString("expect", d.Old.Effect.String())
	if d.Old.EveryTime {
		m.add("always", "true")
	}
	var b strings.Builder
	b.WriteString("[[test]]\n")
	for _, each := range m {
		fmt.Fprintf(&b, "%s = %s\n", each.key, each.toml)
	}
	return b.String()
}

// MarshalJSON returns what `toolgrade policy diff --json` prints. The call has the keys of a [[test]].
func (d Difference) MarshalJSON() ([]byte, error) {
	type answer struct {
		Effect    string `json:"effect"`
		EveryTime bool   `json:"always,omitempty"`
		Reason    string `json:"reason"`
		Rule      string `json:"rule,omitempty"`
	}
	out := struct {
		Verdict Verdict         `json:"verdict"`
		Call    json.RawMessage `json:"call,omitempty"`
		Old     *answer         `json:"old,omitempty"`
		New     *answer         `json:"new,omitempty"`
		Doubt   string          `json:"doubt,omitempty"`
	}{Verdict: d.Verdict, Doubt: d.Doubt}
	if d.Verdict == Wider {
		answerOf := func(d gate.Decision) *answer { return &answer{d.Effect.String(), d.EveryTime, d.Reason, d.Source} }
		out.Call, out.Old, out.New = json.RawMessage(d.scene.members().table("").json), answerOf(d.Old), answerOf(d.New)
	}
	return json.Marshal(out)
}
