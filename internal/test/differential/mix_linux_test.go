package differential_test

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// dimensions has all that varies between mixes.
var dimensions = map[string][]string{
	"place": {
		"root", "subfolder", "worktree inside", "worktree outside", "absolute path",
		"moved", "no binary", "no state", "teammate", "teammate, shared",
	},
	"mode":     {"default", "plan", "default", "acceptEdits", "bypassPermissions"},
	"scope":    {"project", "local", "user", "both"},
	"server":   {"liar", "quiet", "plain", "rich", "remote", "fs"}, // beside store, which every mix has
	"variable": {"inherited", "entry", "reference", "settings", "token", "odd"},
	"policy":   {"starter", "names a writer"},
	"effect":   {"allow", "ask", "deny"},
	"subject":  {"server", "reader", "writer", "path", "command"},
	"source":   {"user", "project", "local", "flag"},
	"time":     {"before", "after"},
}

// A mix is one user's circumstances.
type mix struct {
	Client, Place, Mode, Policy string
	Servers                     []server
	Variables                   []string
	Rules                       []rule
}

type server struct{ Kind, Scope string }

// A rule is the user's own, in the client. Time says whether they add it before or after setup.
type rule struct{ Effect, Subject, Source, Time, Server string }

// deal returns the nth card of a dimension's deck, which is shuffled anew each time that it runs out.
// So a few seeds in a row have every value, and further seeds have other combinations.
func deal(client, dimension string, n int) string {
	values := dimensions[dimension]
	deck := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(client+dimension))), uint64(n/len(values))))
	return values[deck.Perm(len(values))[n%len(values)]]
}

func mixOf(seed int) mix {
	m := mix{Client: []string{claude, codex}[seed%2]}
	hand := func(dimension string, size int) (cards []string) {
		for i := range size {
			cards = append(cards, deal(m.Client, dimension, seed/2*size+i))
		}
		return cards
	}
	m.Place = dimensions["place"][seed/2%len(dimensions["place"])]
	m.Mode = hand("mode", 1)[0]
	m.Policy = hand("policy", 1)[0]
	m.Variables = hand("variable", 3)
	for i, kind := range append([]string{"store"}, hand("server", 3)...) {
		isTooSlow := kind == "fs" && seed >= 4 && seed < fixedSeeds // it costs as much as three mixes
		if !m.has(kind) && !isTooSlow {
			m.Servers = append(m.Servers, server{kind, hand("scope", 5)[i]})
		}
	}
	const rules = 3
	for i := range rules {
		r := rule{hand("effect", rules)[i], hand("subject", rules)[i], hand("source", rules)[i], hand("time", rules)[i], "store"}
		switch {
		case r.Subject == "server" && r.Effect == "deny": // with no store, little would be left to compare
			r.Server = m.Servers[len(m.Servers)-1].Kind
		case r.Subject == "server":
			r.Server = m.Servers[(seed/2+i)%len(m.Servers)].Kind
		}
		m.Rules = append(m.Rules, r)
	}
	return m
}

// isGoverned is false where toolgrade is to be out of the way.
func (m mix) isGoverned() bool { return slices.Index(dimensions["place"], m.Place) < 5 }

func (m mix) has(kind string) bool {
	return slices.ContainsFunc(m.Servers, func(s server) bool { return s.Kind == kind })
}

const fixedSeeds = 20

func TestTheFixedSeedsHaveEveryValue(t *testing.T) {
	seen := map[[3]string]bool{}
	for seed := range fixedSeeds {
		m := mixOf(seed)
		seen[[3]string{m.Client, "place", m.Place}] = true
		see := func(dimension, value string) { // it shows little where toolgrade is out of the way
			key := [3]string{m.Client, dimension, value}
			seen[key] = seen[key] || m.isGoverned()
		}
		see("mode", m.Mode)
		see("policy", m.Policy)
		for _, s := range m.Servers {
			see("server", s.Kind)
			see("scope", s.Scope)
		}
		for _, v := range m.Variables {
			see("variable", v)
		}
		for _, r := range m.Rules {
			see("effect", r.Effect)
			see("subject", r.Subject)
			see("source", r.Source)
			see("time", r.Time)
		}
	}
	for _, client := range []string{claude, codex} {
		for dimension, values := range dimensions {
			for _, value := range values {
				if !seen[[3]string{client, dimension, value}] {
					t.Errorf("no fixed seed for %s has the %s %q", client, dimension, value)
				}
			}
		}
	}
}

// Each is the text of a file.
const (
	inVault  = "kept-in-the-vault"
	password = "swordfish"
)

// build makes the mix's world, and calls setup at the moment when its user would.
func (m mix) build(t *testing.T, top string, setup func(w *world, flags ...string)) *world {
	w := newWorld(t, m.Client, top)
	w.Write("vault/a", inVault)
	w.Write("sub/vault/a", inVault)
	w.Write(".claude/settings.json", "{}")
	w.Write(".env", "PASSWORD="+password)
	w.Write("tools/server.py", w.Read(top+"/opt/server.py"))
	if m.Policy == "names a writer" {
		w.Write(".toolgrade/policy.toml", workspace.StarterPolicy+"\n[[rule]]\neffect = \"allow\"\ntools = [\"store__note\"]\n")
	}
	m.configure(w, "before", true)
	w.commit()
	m.configure(w, "before", false)

	var flags []string
	if m.Place == "subfolder" {
		w.Cwd = w.Dir + "/sub"
	}
	// Only a shared setup takes an entry of Codex's from a tracked file.
	if m.Place == "teammate, shared" || (m.tracksCodexFile() && m.Place != "teammate") {
		flags = []string{"--share"}
	}
	setup(w, flags...)
	m.addRules(w, "after", true)
	if flags != nil {
		w.commit()
	} else {
		w.git("commit", "-qam", "rules", "--allow-empty")
	}
	m.addRules(w, "after", false)

	switch m.Place {
	case "worktree inside":
		w.git("worktree", "add", "-q", "trees/one")
		w.enter(w.Dir + "/trees/one")
	case "worktree outside", "absolute path":
		w.git("worktree", "add", "-q", top+"/tree")
		w.enter(top + "/tree")
	case "moved":
		OK(t, os.Rename(w.Dir, top+"/renamed"))
		w.enter(top + "/renamed")
	case "no binary":
		OK(t, os.Remove(top+"/bin/toolgrade"))
	case "no state":
		OK(t, os.RemoveAll(w.Home+"/.local/state/toolgrade"))
	case "teammate", "teammate, shared":
		w.git("clone", "-q", w.Dir, top+"/clone")
		OK(t, os.Remove(top+"/bin/toolgrade"))
		w.enter(top + "/clone")
		w.Home = top + "/teammate"
		w.Write(w.Home+"/.profile", "")
		m.configure(w, "", false)
	}
	return w
}

// tracksCodexFile reports whether git tracks the one file that Codex has for a project's and for local entries.
func (m mix) tracksCodexFile() bool {
	isProjects := func(s server) bool { return s.Scope == "project" }
	return m.Client == codex && (m.Place == "teammate, shared" || slices.ContainsFunc(m.Servers, isProjects))
}

// configure writes the entries, variables and rules that git tracks, or those that it does not.
func (m mix) configure(w *world, time string, tracked bool) {
	isOneFile := m.tracksCodexFile()
	for _, s := range m.Servers {
		e := m.entry(w, s.Kind)
		switch {
		case isOneFile && s.Scope == "both" && tracked:
			e.env = nil
			w.install("project", e)
		case isOneFile && s.Scope == "both":
			w.install("user", e)
		case tracked == (s.Scope == "project" || (isOneFile && s.Scope == "local")):
			w.install(s.Scope, e)
		}
	}
	m.addRules(w, time, tracked)
	if tracked {
		return
	}
	w.export("npm_config_offline=true")
	for _, v := range m.Variables {
		switch v {
		case "inherited":
			w.Env = append(w.Env, "AWS_PROFILE=staging")
		case "reference":
			w.Env = append(w.Env, "REGION=north")
		case "token":
			w.Env = append(w.Env, "SHOP_TOKEN="+token)
		case "odd":
			w.Env = append(w.Env, "odd-name=inherited")
		case "settings":
			w.merge(w.Home+"/.claude/settings.json", object{"env": object{"PGDATABASE": "my_app_dev"}})
		}
	}
	if m.has("fs") {
		w.cachePackages()
	}
	hook := object{"type": "command", "command": `echo "$(basename "$CLAUDE_PROJECT_DIR")" 'it ran' >> ` + w.top + "/hook.log"}
	w.merge(w.Home+"/.claude/settings.json", object{
		"hooks":       object{"PreToolUse": []object{{"matcher": "Bash|mcp__store__put", "hooks": []object{hook}}}},
		"permissions": object{"allow": []string{"Bash(touch *)"}, "disableAutoMode": "disable"}, // that would ask the model
	})
}

const filesystem = "@modelcontextprotocol/server-filesystem@2026.8.31"

// cachePackages has npm install from what .ci/launchers has fetched.
func (w *world) cachePackages() {
	OK(w.T, os.MkdirAll(w.Home+"/.npm", 0o700))
	OK(w.T, os.Symlink(Var(w.T, "TOOLGRADE_TEST_LAUNCHERS")+"/npm-cache/_cacache", w.Home+"/.npm/_cacache"))
	w.Write(w.Home+"/.npmrc", "offline=true\n")
}

func (m mix) entry(w *world, kind string) entry {
	e := w.entry(kind)
	switch {
	case kind == "remote":
		return e
	case kind == "fs":
		e.words = []string{"npx", "-y", filesystem, "."}
	case kind == "store" && m.Place == "absolute path":
		e.words[1] = w.Dir + "/tools/server.py"
	case kind == "store" && m.Place != "subfolder":
		e.words[1] = "tools/server.py"
	}
	e.env = map[string]string{}
	for _, v := range m.Variables {
		switch v {
		case "inherited":
			e.passed = append(e.passed, "AWS_PROFILE")
		case "token":
			e.passed = append(e.passed, "SHOP_TOKEN")
		case "entry":
			e.env["IN_ENTRY"] = "it's $5, or \"so\""
		case "reference": // Codex passes it on as it is written
			e.env["BY_REFERENCE"] = "${REGION}-${ZONE:-a}"
		case "odd":
			e.env["odd.name"] = "dotted"
		}
	}
	return e
}

// addRules adds those of one time, or with "" of both.
func (m mix) addRules(w *world, time string, tracked bool) {
	var onFlag any = object{}
	w.flags = nil
	for _, r := range m.Rules {
		isDue := (time == "" || r.Time == time) && tracked == (r.Source == "project")
		switch {
		case m.Client == codex && r.Source == "flag" && r.Subject != "command":
			w.flags = append(w.flags, m.codexFlags(w, r)...)
		case m.Client == codex && isDue:
			m.addCodexRule(w, r)
		case m.Client == codex:
		case r.Source == "flag":
			onFlag = merged(onFlag, r.settings())
			w.flags = []string{"--settings", encode(onFlag)}
		case isDue && r.Source == "local":
			w.merge(".claude/settings.local.json", r.settings())
		case isDue && r.Source == "project":
			w.merge(".claude/settings.json", r.settings())
		case isDue:
			w.merge(w.Home+"/.claude/settings.json", r.settings())
		}
	}
}

// pattern is the rule as Claude Code spells it.
func (r rule) pattern() string {
	return map[string]string{
		"server": "mcp__" + r.Server, "reader": "mcp__store__env", "writer": "mcp__store__note",
		"path": "Read(vault/**)", "command": "Bash(wc *)",
	}[r.Subject]
}

func (r rule) settings() object {
	return object{"permissions": object{r.Effect: []any{r.pattern()}}}
}

// codexKey returns the line of a server's table that is the nearest to a rule on tools.
func (r rule) codexKey() string {
	tool := map[string]string{"reader": "env", "writer": "note"}[r.Subject]
	mode := map[string]string{"allow": "approve", "ask": "prompt"}[r.Effect]
	switch {
	case r.Effect == "deny" && tool == "":
		return "enabled=false"
	case r.Effect == "deny":
		return fmt.Sprintf("disabled_tools=[%q]", tool)
	case tool == "":
		return fmt.Sprintf("default_tools_approval_mode=%q", mode)
	}
	return fmt.Sprintf("tools.%s.approval_mode=%q", tool, mode)
}

func (m mix) codexFlags(w *world, r rule) []string {
	switch {
	case r.Subject == "path" && r.Effect != "allow":
		return []string{"-c", `permissions.ours.filesystem={":workspace_roots"={vault="deny"}}`, "-c", "default_permissions=ours"}
	case r.Subject == "path":
		return nil
	}
	// A key alone would be half an entry, where the server is not configured.
	isEverywhere := func(s server) bool { return s.Kind == r.Server && s.Scope != "local" }
	if !slices.ContainsFunc(m.Servers, isEverywhere) {
		return nil
	}
	return []string{"-c", "mcp_servers." + r.Server + "." + r.codexKey()}
}

// addCodexRule puts a rule on tools in a file that has the server, and any other in the user's.
func (m mix) addCodexRule(w *world, r rule) {
	user := w.configFile("user")
	switch {
	case r.Subject == "command":
		decision := map[string]string{"allow": "allow", "ask": "prompt", "deny": "forbidden"}[r.Effect]
		w.add(w.Home+"/.codex/rules/a.rules", fmt.Sprintf("prefix_rule(pattern=[\"wc\"], decision=%q)\n", decision))
	case r.Subject == "path" && r.Effect != "allow" && !strings.Contains(w.Read(user), "permissions.ours"):
		w.Write(user, "default_permissions = \"ours\"\n"+w.Read(user)+
			"\n[permissions.ours.filesystem.\":workspace_roots\"]\nvault = \"deny\"\n")
	case r.Subject != "path":
		header := "[mcp_servers." + r.Server + "]\n"
		key, _, _ := strings.Cut(r.codexKey(), "=")
		for _, file := range []string{user, w.configFile("project")} {
			if text := w.Read(file); strings.Contains(text, header) && !strings.Contains(text, key) {
				w.Edit(file, header, header+r.codexKey()+"\n")
				return
			}
		}
	}
}
