package diff

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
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

func toolMembers(s rules.Supposition) (m members) {
	m.addString("tool", s.Name)
	m.addString("provenance", s.Level)
	m.addString("risk", s.Risk.String())
	m.addHint("trusted_read_only", s.ReadOnly)
	m.addHint("confined", s.Confined)
	if s.Reach != nil {
		var reach members
		reach.addString("network", s.Reach.Network.String())
		reach.addString("writes", s.Reach.Writes.String())
		if s.Reach.ReadsNothing {
			reach.add("reads_nothing", "true")
		}
		m = append(m, reach.table("reach"))
	}
	if c := s.Claims; c != nil {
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

func sceneMembers(s rules.Scene) members {
	// TOML has no null, so a test takes its arguments as a string of JSON too.
	args := member{"args", "'" + string(s.Args) + "'", string(s.Args)}
	if strings.Contains(string(s.Args), "'") {
		args.toml = jsonString(string(s.Args))
	}
	m := slices.Insert(toolMembers(s.Supposition), 1, args)
	m.addString("mode", s.Mode.String())
	m.addString("principal", strings.Join(s.Principals, "")) // there is at most one
	if !s.Now.IsZero() {
		m.addString("now", s.Now.Format(time.RFC3339Nano))
	}
	if s.SessionUnknown {
		m.add("session_unknown", "true")
	}
	if len(s.Typed) > 0 {
		var messages []string
		for _, message := range s.Typed {
			messages = append(messages, jsonString(message))
		}
		m.add("typed", "["+strings.Join(messages, ", ")+"]")
	}
	var inTOML, inJSON []string
	for _, earlier := range s.Session {
		calls := toolMembers(earlier.Supposition)
		for l, has := range earlier.Labels {
			calls.addHint(rules.LabelNames[l], has)
		}
		calls.add("times", strconv.Itoa(earlier.Times))
		if earlier.Ago > 0 {
			calls.addString("ago", earlier.Ago.String())
		}
		table := calls.table("")
		inTOML, inJSON = append(inTOML, table.toml), append(inJSON, table.json)
	}
	if len(s.Session) > 0 {
		m = append(m, member{"session", "[" + strings.Join(inTOML, ", ") + "]", "[" + strings.Join(inJSON, ",") + "]"})
	}
	return m
}

// Test returns the call as a [[test]] table that the old policy passes and the new one fails.
func (w *Widening) Test() string {
	m := sceneMembers(w.scene)
	m.addString("expect", w.Old.Effect.String())
	if w.Old.EveryTime {
		m.add("always", "true")
	}
	var b strings.Builder
	b.WriteString("[[test]]\n")
	for _, each := range m {
		fmt.Fprintf(&b, "%s = %s\n", each.key, each.toml)
	}
	return b.String()
}

// CallJSON returns the call as an object with the keys of a [[test]].
func (w *Widening) CallJSON() json.RawMessage {
	return json.RawMessage(sceneMembers(w.scene).table("").json)
}
