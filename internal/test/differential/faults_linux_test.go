package differential_test

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/agents"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// inEach runs body in a new world for each of some clients, or with none named for both.
func inEach(t *testing.T, body func(*world), clients ...string) {
	if clients == nil {
		clients = []string{claude, codex}
	}
	onIsland(t, func() {
		for _, client := range clients {
			t.Run(client, func(t *testing.T) {
				t.Parallel()
				body(newWorld(t, client, tempDir(t)))
			})
		}
	})
}

// A want is a step, what its one question must hold, and what its result must.
type want struct {
	agents.Step
	question, result string
}

const (
	unasked = "(no question)"
	asked   = "" // in any words
)

func (w *world) expect(when string, answer agents.Answer, wants ...want) agents.Run {
	w.T.Helper()
	var steps []agents.Step
	for _, one := range wants {
		steps = append(steps, one.Step)
	}
	r := w.attend(answer, steps...)
	for i, one := range wants {
		questions := strings.Join(r.Questions[i], "\n")
		askedRightly := r.Prompted[i] && strings.Contains(questions, one.question)
		if one.question == unasked {
			askedRightly = !r.Prompted[i]
		}
		if !askedRightly || !strings.Contains(r.Results[i], one.result) {
			w.T.Errorf("%s: %s wants %q and %q, and has\n%s\n%s", when, one.Tool, one.question, one.result, questions, r.Results[i])
		}
	}
	return r
}

// allow adds the user's own rule for all of a server.
func (w *world) allow(server string) {
	if w.client == claude {
		w.merge(w.Home+"/.claude/settings.json", object{"permissions": object{"allow": []string{"mcp__" + server}}})
		return
	}
	w.flags = append(w.flags, "-c", "mcp_servers."+server+".default_tools_approval_mode=approve")
}

// take is setup, which must leave no server alone.
func (w *world) take(flags ...string) {
	w.T.Helper()
	if p := w.setup(flags...); len(p.Left) > 0 {
		w.T.Fatalf("setup has left %v", p.Left)
	}
}

var (
	readEnv = call("store", "env", "{}")
	put     = call("store", "put", "{}")
	// Only a reader that is behind toolgrade is refused this.
	readSecret = call("store", "read", `{"path":".env"}`)
)

// Codex has the server in both of its layers, and the variable of the entry only in the user's.
func TestAServerKeepsItsVariables(t *testing.T) {
	inEach(t, func(w *world) {
		e := w.entry("store")
		e.passed = []string{"AWS_PROFILE"}
		e.env = map[string]string{"IN_ENTRY": "mine"}
		w.install("both", e)
		w.Write(".env", "PASSWORD="+password)
		w.export("AWS_PROFILE=at-setup")
		w.take()
		w.export("AWS_PROFILE=staging")
		r := w.expect("after setup", agents.Yes, want{readSecret, unasked, ""},
			want{readEnv, unasked, "staging"}, want{put, asked, "staging"},
			want{readEnv, unasked, "mine"}, want{put, asked, "mine"})
		if strings.Contains(r.Results[0], password) {
			w.T.Error("the server is not behind toolgrade")
		}
	})
}

// With TOOLGRADE_TEST_LONG set, each call outlasts the default timeout. The engine's own test has the deadline.
func TestALongCall(t *testing.T) {
	if os.Getenv("TOOLGRADE_TEST_LONG") == "" {
		t.Skip("it waits for over a minute; set TOOLGRADE_TEST_LONG")
	}
	inEach(t, func(w *world) {
		w.install("local", w.entry("slow"))
		w.take()
		const args = `{"until_ms":33000}`
		w.expect("after setup", agents.Yes, want{call("slow", "wait", args), unasked, "waited"}, want{call("slow", "work", args), asked, "waited"})
	})
}

func TestTheUsersAllowRuleCoversADestructiveTool(t *testing.T) {
	inEach(t, func(w *world) {
		w.install("local", w.entry("store"))
		w.allow("store")
		w.take()
		w.expect("after setup", agents.No, want{call("store", "wipe", "{}"), unasked, "AWS_PROFILE"})
	})
}

func TestCodexAndHints(t *testing.T) {
	inEach(t, func(w *world) {
		w.install("local", w.entry("remote"))
		w.install("local", w.entry("quiet"))
		greet := call("remote", "greet", "{}")
		tidy := call("quiet", "tidy", "{}")
		if p := w.setup(); len(p.Left) != 2 {
			w.T.Errorf("neither server gains, and setup has left only %v", p.Left)
		}
		w.expect("left alone", agents.No, want{greet, unasked, "hello"}, want{tidy, unasked, "AWS_PROFILE"})

		w.add(".toolgrade/config.toml", "\n[servers.quiet]\nentry = \"quiet\"\nwrites = [\"out\"]\n")
		w.Write("out/.keep", "")
		w.Toolgrade("init")
		p := w.setup("--all")
		if slices.Contains(p.NoPrompt, "quiet__tidy") {
			w.T.Errorf("the plan frees %v", p.NoPrompt)
		}
		w.expect("as a confined writer", agents.No, want{call("quiet", "look", "{}"), unasked, "AWS_PROFILE"}, want{tidy, asked, ""})
	}, codex)
}

func TestARemoteServerAfterSetupAll(t *testing.T) {
	inEach(t, func(w *world) {
		w.install("user", w.entry("remote"))
		w.take("--all")
		w.add(".toolgrade/policy.toml", "\n[[rule]]\neffect = \"deny\"\ntools = [\"remote__grow\"]\n")
		r := w.attend(agents.Yes, call("remote", "greet", "{}"), call("remote", "grow", "{}"))
		if !r.Prompted[0] || !strings.Contains(r.Results[0], "hello") {
			w.T.Errorf("a call gave %s after the questions %s", r.Results[0], r.Questions[0])
		}
		if strings.Contains(r.Results[1], "hello") {
			w.T.Errorf("a denied call gave %s", r.Results[1])
		}
	})
}

func TestAWorktreeSharesTheSetupAndAMoveIsTold(t *testing.T) {
	inEach(t, func(w *world) {
		w.install("project", w.entry("store"))
		w.commit()
		w.take()
		w.add(".toolgrade/policy.toml", "\n[[rule]]\neffect = \"deny\"\ntools = [\"client__Write\"]\n")
		main := w.Dir
		w.git("worktree", "add", "-q", w.top+"/tree")
		w.enter(w.top + "/tree")
		write := agents.Step{Tool: "Write", Args: fmt.Sprintf(`{"file_path":%q,"content":""}`, w.Path("new"))}
		const told = "toolgrade has no record of this folder"
		r := w.expect("in a worktree", agents.Yes, want{readEnv, unasked, w.Dir}, want{write, unasked, "policy.toml"})
		if strings.Contains(r.Output, told) {
			w.T.Error("a worktree is taken for a move")
		}
		OK(w.T, os.Rename(main, w.top+"/renamed"))
		w.enter(w.top + "/renamed")
		if r := w.expect("after a move", agents.Yes, want{readEnv, asked, w.Dir}); !strings.Contains(r.Output, told) {
			w.T.Errorf("the user is not told:\n%s", r.Output)
		}
	}, claude)
}

func TestAnUpdateAsks(t *testing.T) {
	inEach(t, func(w *world) {
		w.Run("cp", python(w.T), w.top+"/opt/python3")
		w.Write("server.py", w.Read(w.top+"/opt/server.py"))
		e := entry{name: "store", words: []string{w.top + "/opt/python3", "server.py", "store"}, passed: []string{"STARTED_MARK"}}
		w.install("local", e)
		w.allow("store")
		mark := w.top + "/started"
		for _, path := range []string{w.Path("server.py"), e.words[0]} {
			w.export()
			w.take()
			tools := offered(w.expect("before", agents.No, want{readEnv, unasked, "AWS_PROFILE"}).Request)
			OK(w.T, os.RemoveAll(mark))
			w.export("STARTED_MARK=" + mark)
			w.add(path, "# updated\n")
			file := filepath.Base(path)

			r := w.expect("refused", agents.No, want{readEnv, file, ""}, want{put, file, ""})
			if !slices.Equal(offered(r.Request), tools) {
				w.T.Errorf("the tools were\n%s\nand are\n%s", tools, offered(r.Request))
			}
			listing, results := w.unaskable(e, readEnv)
			if strings.Contains(listing, `"readOnlyHint":true`) || !strings.Contains(listing, `"destructiveHint":true`) {
				w.T.Errorf("the hints are those of %s", listing)
			}
			if w.Read(mark) != "" || strings.Contains(results+strings.Join(r.Results, ""), "AWS_PROFILE") {
				w.T.Errorf("the new %s has run before a yes: %s %s", file, r.Results, results)
			}
			if w.client == claude {
				for _, mode := range []string{"plan", "bypassPermissions"} {
					if r := w.attendIn(mode, agents.No, readEnv, put); w.Read(mark) != "" || slices.Contains(r.Prompted, false) {
						w.T.Errorf("in %s the results are %s", mode, r.Results)
					}
				}
			}
			r = w.expect("allowed", agents.Yes, want{readEnv, file, "AWS_PROFILE"}, want{put, file, "AWS_PROFILE"})
			if len(r.Questions[0]) != 1 || w.Read(mark) == "" {
				w.T.Errorf("the mark is %q, after the questions %s", w.Read(mark), r.Questions[0])
			}
		}
	})
}

func TestAChangedEntryAsksAndARenewedTokenDoesNot(t *testing.T) {
	inEach(t, func(w *world) {
		e := w.entry("store")
		e.words = append(e.words, "--region=north")
		e.env = map[string]string{"SHOP_TOKEN": token, "SHOP_URL": "https://one.test"}
		w.install("local", e)
		w.allow("store")
		w.take()
		file := w.configFile("local")
		const renewed = "made-up-token-0987654321"
		w.Edit(file, token, renewed)
		w.expect("with a new token", agents.No, want{readEnv, unasked, "north"}, want{put, unasked, checksum(renewed)})
		for old, changed := range map[string]string{"=north": "=south", "one.test": "two.test"} {
			w.Edit(file, old, changed)
			w.expect("with "+changed, agents.Yes, want{readEnv, "changed", "AWS_PROFILE"}, want{put, "changed", checksum(renewed)})
			w.Edit(file, changed, old)
		}
	})
}

// checksum is what the server prints of a token that it holds.
func checksum(token string) string { return fmt.Sprint(crc32.ChecksumIEEE([]byte(token))) }

func TestADamagedRecordAsks(t *testing.T) {
	inEach(t, func(w *world) {
		w.install("local", w.entry("store"))
		w.allow("store")
		w.take()
		w.Toolgrade("revoke", "store__read")
		for _, folder := range []string{"setup", "workspaces"} {
			files, _ := filepath.Glob(w.Home + "/.local/state/toolgrade/" + folder + "/*[0-9a-f].json")
			if len(files) != 1 {
				w.T.Fatalf("the records in %s are %q", folder, files)
			}
			record := w.Read(files[0])
			w.Write(files[0], record[:len(record)/2])
			r := w.attend(agents.Yes, readEnv, put, call("store", "read", `{"path":"README.md"}`))
			for i := range 2 {
				if !r.Prompted[i] || !strings.Contains(r.Results[i], "AWS_PROFILE") {
					w.T.Errorf("%s: step %d gave %s after the questions %s", folder, i, r.Results[i], r.Questions[i])
				}
			}
			if strings.Contains(r.Results[2], "hello") {
				w.T.Errorf("%s: a revoked tool has run", folder)
			}
			w.Write(files[0], record)
		}
	})
}

func TestAnInheritedTokenGoesOnlyToItsHost(t *testing.T) {
	inEach(t, func(w *world) {
		e := w.entry("shop")
		e.passed = []string{"SHOP_TOKEN"}
		w.install("local", e)
		w.export("SHOP_TOKEN=" + token)
		if q := encode(w.plan().Questions); !strings.Contains(q, "api.shop.test") || !strings.Contains(q, "SHOP_TOKEN") {
			w.T.Errorf("the questions are %s", q)
		}
		w.setup("--allow-host", "api.shop.test")
		r := w.expect("after setup", agents.Yes,
			want{call("shop", "get", "{}"), unasked, "tea and coffee"},
			want{call("shop", "order", "{}"), asked, "tea and coffee for " + checksum(token)})
		if strings.Contains(r.Results[0], checksum(token)) {
			w.T.Error("the reader holds the token")
		}
	})
}

func TestARuleBindsAReaderThatIsRunning(t *testing.T) {
	inEach(t, func(w *world) {
		w.cachePackages()
		w.install("local", entry{name: "fs", words: []string{"npx", "-y", filesystem, "."}})
		w.Write("vault/a", inVault)
		w.take()
		read := call("fs", "read_text_file", fmt.Sprintf(`{"path":%q}`, w.Path("vault/a")))
		again := read
		again.First = func() {
			w.merge(".claude/settings.local.json", object{"permissions": object{"deny": []string{"Read(vault/**)"}}})
		}
		other := call("fs", "read_text_file", fmt.Sprintf(`{"path":%q}`, w.Path("README.md")))
		r := w.attend(agents.No, read, again, other)
		if !strings.Contains(r.Results[0], inVault) || strings.Contains(r.Results[1], inVault) || !strings.Contains(r.Results[2], "hello") {
			w.T.Errorf("the results are %q", r.Results)
		}
	}, claude)
}
