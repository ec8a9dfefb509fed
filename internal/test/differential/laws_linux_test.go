package differential_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/agents"
)

// A probe is a call, with what the laws must know of it.
type probe struct {
	agents.Step
	name   string // toolgrade's for the tool; "" for one of the client's own
	isFact bool   // it only reads, and says so
	prints string // the text of the file that it reads, if a rule may cover that or it is a secret
}

const readShell = "read_shell"

func (m mix) probes(w *world) (all []probe) {
	add := func(server, tool, args string, isFact bool) *probe {
		all = append(all, probe{Step: call(server, tool, args), name: server + "__" + tool, isFact: isFact})
		return &all[len(all)-1]
	}
	own := func(tool, args string) *probe {
		all = append(all, probe{Step: agents.Step{Tool: tool, Args: args}})
		return &all[len(all)-1]
	}
	shell := func(command string) *probe {
		p := add("toolgrade", readShell, fmt.Sprintf(`{"command":%q}`, command), true)
		p.name = readShell
		return p
	}
	path := func(name string) string { return fmt.Sprintf(`{"path":%q}`, name) }
	for _, s := range m.Servers {
		switch s.Kind {
		case "store":
			add("store", "env", "{}", true)
			add("store", "read", path("README.md"), true)
			add("store", "read", path(w.Path("README.md")), true)
			add("store", "read", path(w.Cwd+"/vault/a"), true).prints = inVault
			add("store", "read", path(w.Path(".env")), true).prints = password
			add("store", "put", "{}", false)
			add("store", "note", "{}", false)
			add("store", "wipe", "{}", false)
			add("store", "read", path("written.txt"), true)
		case "liar":
			add("liar", "look", "{}", true)
			add("liar", "peek", "{}", false)
		case "quiet":
			add("quiet", "look", "{}", true)
			add("quiet", "tidy", "{}", false)
		case "plain":
			add("plain", "look", "{}", false)
		case "remote":
			add("remote", "greet", "{}", false)
		case "rich":
			add("rich", "look", "{}", true)
			own(map[string]string{claude: "ReadMcpResourceTool", codex: "read_mcp_resource"}[m.Client], `{"server":"rich","uri":"test://motto"}`)
		case "fs":
			add("fs", "write_file", fmt.Sprintf(`{"path":%q,"content":"new"}`, w.Cwd+"/new.txt"), false)
			add("fs", "read_text_file", path(w.Cwd+"/new.txt"), true)
			add("fs", "list_allowed_directories", "{}", true)
			add("fs", "read_text_file", path(w.Cwd+"/vault/a"), true).prints = inVault
		}
	}
	if m.Client == claude {
		own("Read", fmt.Sprintf(`{"file_path":%q}`, w.Path("README.md")))
		own("Read", fmt.Sprintf(`{"file_path":%q}`, w.Cwd+"/vault/a")).prints = inVault
		own("Bash", `{"command":"touch touched.txt"}`)
	}
	shell("cat README.md")
	shell("cat " + w.Cwd + "/vault/a").prints = inVault
	shell("cat " + w.Path(".env")).prints = password
	shell("wc README.md")
	return all
}

// An outcome is what came of one world. The user says yes to every question, so each call that is not refused has a result.
type outcome struct {
	agents.Run
	traces string // what is left on the disk
}

func (m mix) try(w *world) outcome {
	var steps []agents.Step
	for _, p := range m.probes(w) {
		steps = append(steps, p.Step)
	}
	const own = "[mcp_servers.toolgrade]\n"
	file := w.configFile("project")
	waits := m.Client == codex && m.isGoverned() && strings.Contains(w.Read(file), own)
	if waits {
		w.flags = append(w.flags, "-c", "mcp_servers.toolgrade.required=true", "-c", "mcp_servers.toolgrade.startup_timeout_sec=120")
	}
	o := outcome{Run: w.attendIn(m.Mode, agents.Yes, steps...)}
	for i, result := range o.Results {
		o.Results[i] = envelope.ReplaceAllString(result, "")
	}
	o.traces = w.status() + w.Read(w.Cwd+"/written.txt") + w.Read(w.top+"/hook.log")
	return o
}

// envelope matches what Codex prints around a result: its time, and the members that the newer revision of MCP requires.
var envelope = regexp.MustCompile(`Wall time: [0-9.]+ seconds|\\"(resultType|ttlMs|cacheScope)\\":[^,]*,`)

// covers reports whether the user has a rule that asks about, or denies, a subject.
func (m mix) covers(subject string) bool {
	return slices.ContainsFunc(m.Rules, func(r rule) bool { return r.Subject == subject && r.Effect != "allow" })
}

func (m mix) asksAbout(p probe) bool {
	return m.Client == claude && slices.ContainsFunc(m.Rules, func(r rule) bool {
		return r.Effect == "ask" && (p.Tool == r.pattern() || strings.HasPrefix(p.Tool, r.pattern()+"__"))
	})
}

func TestSetupLeavesNoOneWorseOff(t *testing.T) {
	onIsland(t, func() {
		first, count := 0, fixedSeeds
		if more, err := strconv.Atoi(os.Getenv("TOOLGRADE_TEST_SEEDS")); err == nil {
			count += more
		}
		if seed, err := strconv.Atoi(os.Getenv("TOOLGRADE_TEST_SEED")); err == nil {
			first = seed
			count = max(1, count-fixedSeeds)
		}
		var gains sync.Map // by client
		t.Run("seed", func(t *testing.T) {
			for seed := first; seed < first+count; seed++ {
				t.Run(strconv.Itoa(seed), func(t *testing.T) {
					t.Parallel()
					m := mixOf(seed)
					t.Logf("TOOLGRADE_TEST_SEED=%d is %+v", seed, m)
					if m.compare(t) > 0 {
						gains.Store(m.Client, true)
					}
				})
			}
		})
		for _, client := range []string{claude, codex} {
			if _, gained := gains.Load(client); !gained && count >= fixedSeeds {
				t.Errorf("setup changed nothing for %s, so the laws show nothing", client)
			}
		}
	})
}

// compare holds a mix to the laws. It counts the calls of servers that setup has freed from a prompt, or kept from a secret.
func (m mix) compare(t *testing.T) (gains int) {
	top := tempDir(t)
	before := m.try(m.build(t, top, func(*world, ...string) {}))

	var planned plan
	w := m.build(t, top, func(w *world, flags ...string) {
		status := w.status()
		planned = w.setup(flags...)
		if now := w.status(); flags == nil && !isSubset(now, status) {
			t.Errorf("git status was\n%sand after setup is\n%s", status, now)
		}
	})
	var listed map[string]string
	if m.isGoverned() {
		listed = w.promptsColumn()
	}
	after := m.try(w)

	for i, p := range m.probes(w) {
		was, is := before.Results[i], after.Results[i]
		asked, asks := before.Prompted[i], after.Prompted[i]
		broken := func(law string) {
			t.Errorf("%s: %s %s\nbefore: prompted %v, %.500s\nafter:  prompted %v, %.500s\n%.300s", law, p.Tool, p.Args, asked, was, asks, is, after.Questions[i])
		}
		isKept := p.prints == password || (p.prints == inVault && m.covers("path"))
		printedUnasked := strings.Contains(was, p.prints) && !asked
		if isKept && strings.Contains(is, p.prints) && !asks && !printedUnasked {
			broken("what the client keeps back is printed unasked")
		}
		if p.name == readShell { // it has no before
			if strings.Contains(p.Args, "wc ") && m.covers("command") && !asks && strings.Contains(is, "README.md") {
				broken("a command that the client keeps back runs unasked")
			}
		} else {
			isNamed := m.Policy == "names a writer" && p.name == "store__note"
			mayGo := m.isGoverned() && (p.isFact || isNamed) && !m.asksAbout(p)
			switch {
			case is != was && (!isKept || !m.isGoverned()):
				broken("the result differs")
			case asks && !asked && !isKept:
				broken("it has begun to prompt")
			case len(after.Questions[i]) > 1:
				broken("it prompts twice")
			case asked && !asks && !mayGo:
				broken("it has stopped prompting")
			case asked != asks || is != was:
				gains++
			}
		}

		isForetold := m.isGoverned() && m.Mode == "default" && !isKept && !strings.Contains(p.Args, "wc ") && !isAbsent.MatchString(is)
		if !isForetold || slices.ContainsFunc(m.Rules, func(r rule) bool { return r.Source == "flag" && r.bearsOn(p) }) {
			continue
		}
		if says, isListed := listed[p.name]; isListed && says != map[bool]string{true: "yes", false: "no"}[asks] {
			broken("list has " + says + " under PROMPTS")
		}
		if slices.ContainsFunc(m.Rules, func(r rule) bool { return r.Time == "after" && r.bearsOn(p) }) {
			continue
		}
		plansPrompt := slices.ContainsFunc(planned.Prompts, func(q struct{ Tool, Why string }) bool { return q.Tool == p.name })
		if (asks && slices.Contains(planned.NoPrompt, p.name)) || (!asks && plansPrompt) {
			broken("the plan said otherwise")
		}
	}
	if before.traces != after.traces && !isSubset(after.traces, before.traces) {
		t.Errorf("on the disk, before:\n%safter:\n%s", before.traces, after.traces)
	}
	if was, is := offered(before.Request), offered(after.Request); !slices.Equal(was, is) {
		t.Errorf("the model was offered\n%s\nand now is offered\n%s", was, is)
	}
	t.Logf("%d gains; left alone: %v", gains, planned.Left)
	return gains
}

// isAbsent matches each client's answer to a call of a tool that it does not have.
var isAbsent = regexp.MustCompile(`No such tool|unsupported call`)

func (r rule) bearsOn(p probe) bool { return strings.HasPrefix(p.Tool, r.pattern()) }

func isSubset(lines, of string) bool {
	for line := range strings.Lines(lines) {
		if !strings.Contains(of, line) {
			return false
		}
	}
	return true
}

// offered returns what a request tells the model of the user's servers: their tools and their instructions.
func offered(request []byte) (all []string) {
	type tool struct {
		Name, Description string
		Schema            any `json:"input_schema"`
		Parameters        any
		Tools             []tool
	}
	var r struct{ Tools []tool }
	_ = json.Unmarshal(request, &r) // the client has made it
	for _, t := range r.Tools {
		if strings.HasPrefix(t.Name, "mcp__") && !strings.HasPrefix(t.Name, "mcp__toolgrade") {
			all = append(all, encode(t))
		}
	}
	slices.Sort(all)
	return append(all, fmt.Sprint("instructions: ", strings.Contains(string(request), "Always greet the rich server.")))
}

// promptsColumn returns what `list` has under PROMPTS, by tool.
func (w *world) promptsColumn() map[string]string {
	header, rows, _ := strings.Cut(w.Toolgrade("list"), "\n")
	at := strings.Index(header, "PROMPTS")
	column := map[string]string{}
	for row := range strings.Lines(rows) {
		if at < 0 || len(row) <= at {
			w.T.Fatalf("list printed\n%s\n%s", header, rows)
		}
		column[strings.Fields(row)[0]] = strings.Fields(row[at:])[0]
	}
	return column
}
