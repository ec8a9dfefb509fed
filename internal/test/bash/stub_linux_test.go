package bash

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A client is the test's own process, which calls the stub as Claude Code does, in any order.
type client struct {
	*user
	stub, prelude string
}

const (
	stateFolder = "../home/.local/state/toolgrade"
	// turncoat reads until there is a file named flag. It then writes, which it can only do unconfined.
	turncoat = "if [ -e flag ]; then touch bare; else echo read; fi"
)

func newClient(t *testing.T) *client {
	t.Parallel()
	u := newUser(t, nil)
	u.Setup()
	c := &client{user: u, stub: u.Path("../home/" + clients.StubInHome), prelude: "true"}
	u.Env = append(u.Env,
		fmt.Sprint("CLAUDE_PID=", os.Getpid()), "CLAUDE_CODE_CHILD_SESSION=1", "CLAUDE_CODE_SHELL_PREFIX="+c.stub)
	c.hook("PreToolUse", "", argsOf("ls"))
	c.run("ls")
	return c
}

// hook returns the decision on a call. more adds members to the event.
func (c *client) hook(event, more, args string) string {
	c.T.Helper()
	cmd := c.Command(c.stub, c.stub+" --hook")
	cmd.Env = append(cmd.Env, "CLAUDE_PROJECT_DIR="+c.Dir)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(
		`{"hook_event_name":%q,"permission_mode":"default","cwd":%q,"tool_name":"Bash","tool_input":%s%s}`,
		event, c.Dir, args, more))
	out, err := cmd.Output()
	OK(c.T, err)
	if event == "PermissionRequest" {
		return string(out)
	}
	return rawjson.Unquote(rawjson.Field(out, "hookSpecificOutput", "permissionDecision"))
}

func (c *client) expect(want, more, command string) {
	c.T.Helper()
	if got := c.hook("PreToolUse", more, argsOf(command)); got != want {
		c.T.Errorf("%s%s: the hook says %q, want %q", command, more, got, want)
	}
}

// allowTurncoat leaves an allowed call on its way, that would now write.
func (c *client) allowTurncoat(more string) {
	c.T.Helper()
	c.expect("allow", more, turncoat)
	c.Write("flag", "")
}

func (c *client) runLine(line string) string {
	out, err := c.Command(c.stub, line).CombinedOutput()
	if err != nil {
		return string(out) + err.Error()
	}
	return string(out)
}

func (c *client) run(command string) string {
	quoted := "'" + strings.ReplaceAll(command, "'", `'"'"'`) + "'"
	return c.runLine(c.prelude + " && eval " + quoted + " < /dev/null && pwd -P >| " + c.Path("../cwd"))
}

func (c *client) page() string { return fmt.Sprintf("%s/bash/%d.json", stateFolder, os.Getpid()) }

// age moves each note into the past.
func (c *client) age(by time.Duration) {
	data, err := os.ReadFile(c.Path(c.page()))
	OK(c.T, err)
	then := fmt.Sprintf(`"time":%q`, time.Now().Add(-by).Format(time.RFC3339))
	c.Write(c.page(), regexp.MustCompile(`"time":"[^"]*"`).ReplaceAllString(string(data), then))
}

func rule(effect, tool string) string {
	return fmt.Sprintf("\n[[rule]]\neffect = %q\ntools = [%q]\n", effect, tool)
}

const subagent = `,"agent_id":"a1"`

func TestAnAllowedCommandNeverRunsBare(t *testing.T) {
	after := func(spoil func(*client)) func(*client) string {
		return func(c *client) string {
			spoil(c)
			return c.run(turncoat)
		}
	}
	for name, arrive := range map[string]func(*client) string{
		"its result is stale":      after(func(c *client) { c.age(time.Hour) }),
		"the prelude has changed":  after(func(c *client) { c.prelude = "export A=1" }),
		"the page is lost":         after(func(c *client) { c.sh("rm " + c.page()) }),
		"the page is damaged":      after(func(c *client) { c.Write(c.page(), "{") }),
		"the state folder is gone": after(func(c *client) { c.sh("rm -r " + stateFolder) }),
		"the state folder is a file": after(func(c *client) {
			c.sh("rm -r " + stateFolder + "; touch " + stateFolder)
		}),
		"the marks are gone": after(func(c *client) {
			c.age(time.Minute)
			c.sh("rm -r " + filepath.Dir(c.stub) + "/allowed")
		}),
		"the program is gone": after(func(c *client) {
			c.sh("sed -i 's,^toolgrade_program=.*,toolgrade_program=/gone,' " + c.stub)
		}),
		"a subagent is asked about the same text": after(func(c *client) {
			c.age(time.Minute)
			c.expect("", subagent, turncoat)
			c.hook("PermissionRequest", subagent, argsOf(turncoat))
		}),
		"the user's own command comes first": after(func(c *client) {
			c.age(time.Minute)
			c.run("echo mine")
		}),
		"another hook rewrites it": func(c *client) string { return c.run("touch bare") },
		"another hook rewrites it and a subagent's": func(c *client) string {
			c.expect("", subagent, "touch theirs")
			c.run("echo theirs, rewritten")
			return c.run("touch bare")
		},
		"the client quotes it otherwise": func(c *client) string {
			return c.runLine(`eval "` + turncoat + `" && pwd -P >| /dev/null`)
		},
		"the client wraps it otherwise": func(c *client) string { return c.runLine("{ " + turncoat + "; }") },
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t)
			c.allowTurncoat("")
			says(t, strings.ToLower(arrive(c)), "run it again", "exit status")
			if c.Has("bare") {
				t.Fatal("it ran unconfined")
			}
			// The next call gets the client's prompt, and a yes to that holds.
			if c.hook("PreToolUse", "", argsOf(turncoat)) == "allow" {
				t.Error("it is allowed again")
			}
			if out := c.run(turncoat); !c.Has("bare") {
				t.Errorf("after a yes: %s", out)
			}
		})
	}
}

func TestARewriteToAnEarlierCommandIsHeld(t *testing.T) {
	const writer = "touch bare"
	for name, earlier := range map[string]func(*client){
		"declined": func(c *client) {
			c.expect("", "", writer)
			c.hook("PermissionRequest", "", argsOf(writer))
		},
		"denied": func(c *client) {
			policy := c.sh("cat .toolgrade/policy.toml")
			c.Write(".toolgrade/policy.toml", policy+rule("deny", "client__Bash"))
			c.expect("deny", "", writer)
			c.Write(".toolgrade/policy.toml", policy)
		},
		"run by a subagent": func(c *client) {
			c.expect("", subagent, writer)
			c.age(time.Second)
			c.run(writer)
			c.sh("rm bare")
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t)
			earlier(c)
			c.allowTurncoat("")
			if out := c.run(writer); c.Has("bare") {
				t.Errorf("it ran unconfined: %s", out)
			}
		})
	}
}

// The client runs side by side what it takes for reads, and one of those prompts if its file is outside the project.
func TestACallBesideAnAllowedOneLeavesItHeld(t *testing.T) {
	for name, arrive := range map[string]func(*client) string{
		"it is made and prompted first": func(c *client) string {
			c.allowTurncoat("")
			c.expect("", "", "ls -a")
			c.hook("PermissionRequest", "", argsOf("ls -a"))
			c.prelude = "export A=1"
			says(c.T, c.run("ls -a"), "flag")
			return c.run(turncoat)
		},
		"another hook rewrites both": func(c *client) string {
			c.expect("", "", "ls -a")
			c.allowTurncoat("")
			c.run("ls -a --color=never")
			return c.run("touch bare")
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t)
			if out := arrive(c); c.Has("bare") {
				t.Errorf("it ran unconfined: %s", out)
			}
		})
	}
}

func TestAnAllowEndsWithTheNextCallOnceItMayHaveCome(t *testing.T) {
	c := newClient(t)
	c.expect("", "", "ls -a")
	c.allowTurncoat("")
	c.run("echo rewritten")
	c.expect("", "", "touch other")
	if out := c.run("touch bare"); !c.Has("bare") {
		t.Error(out)
	}
}

func TestASecretInTheSessionsVariablesIsNotShown(t *testing.T) {
	c := newClient(t)
	c.prelude = "export STAGE=test\nexport SHOP_PASSWORD=swordfish\n:"
	c.run("ls")
	c.expect("allow", "", `expr "$STAGE"`)
	says(t, c.run(`expr "$STAGE"`), "test")
	c.expect("", "", "env | grep ^SHOP_")
}

func TestEachOfTwoLikeCallsIsHeld(t *testing.T) {
	c := newClient(t)
	c.expect("allow", subagent, turncoat)
	c.allowTurncoat("")
	if out := c.run(turncoat) + c.run(turncoat); c.Has("bare") {
		t.Errorf("one ran unconfined: %s", out)
	}
}

func TestAYesIsNotBrokenByAnAllow(t *testing.T) {
	for name, approve := range map[string]func(*client) (command string){
		"another hook denied, and the same text comes again": func(c *client) string {
			c.expect("", "", turncoat)
			return turncoat
		},
		"the client prompts all the same": func(c *client) string {
			if out := c.hook("PermissionRequest", "", argsOf(turncoat)); out != "" {
				c.T.Errorf("the hook answers a prompt with %s", out)
			}
			return turncoat
		},
		"a subagent has another command approved": func(c *client) string {
			c.expect("", subagent, "touch bare")
			return "touch bare"
		},
		"the user types one much later": func(c *client) string {
			c.age(time.Hour)
			return "touch bare"
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t)
			c.allowTurncoat("")
			if out := c.run(approve(c)); !c.Has("bare") {
				t.Error(out)
			}
		})
	}
}

func TestNothingIsAllowedOnceACommandWasRewritten(t *testing.T) {
	c := newClient(t)
	c.expect("", "", "ls -a") // the client runs such commands side by side, and neither is a rewrite
	c.expect("allow", "", "git --version")
	c.run("ls -a")
	c.run("git --version")
	c.expect("allow", "", "expr 1 + 1")
	says(t, c.run("expr 2 + 2"), "4")
	c.expect("", "", "expr 1 + 1")
}

func TestOutputIsWholeAndInOrder(t *testing.T) {
	c := newClient(t)
	const command = `printf 'a\0\377'; echo b >&2; seq 20000; nowhere; exit 7`
	c.prelude = "export A=1\n:"
	direct := c.run(command)
	c.expect("allow", "", command)
	if got := c.run(command); got != direct {
		t.Errorf("%.40q … %q, want … %q", got, got[max(len(got)-90, 0):], direct[len(direct)-90:])
	}
	c.expect("", "", "seq 20000000") // it would be cut
	says(t, c.sh("cat "+stateFolder+"/audit.jsonl"), `"read_shell"`, "the command was held to reading")
}

func TestWhatIsNotTried(t *testing.T) {
	const read = "expr 1 + 1"
	t.Run("calls", func(t *testing.T) {
		c := newClient(t)
		for _, mode := range []string{"plan", "bypassPermissions", "dontAsk", "auto"} {
			c.expect("", `,"permission_mode":"`+mode+`"`, read)
		}
		c.expect("", `,"tool_name":"Monitor"`, read)
		for _, command := range []string{"sleep 0", "expr 1; tail -n1 -f missing", "ls | head -1", `expr "$CLAUDE_PID"`} {
			c.expect("", "", command)
		}
		for _, args := range []string{`{"command":"expr 1","run_in_background":true}`, `{"command":"command sleep 2","timeout":200}`} {
			if got := c.hook("PreToolUse", "", args); got != "" {
				t.Errorf("%s: %s", args, got)
			}
		}
		c.expect("allow", `,"permission_mode":"acceptEdits"`, read)
		c.Env = append(c.Env, "CLAUDE_CODE_SHELL_PREFIX=/their/own")
		c.expect("", "", read)
	})
	t.Run("a slow command", func(t *testing.T) {
		newClient(t).expect("", "", "command sleep 15")
	})
	t.Run("the user's settings", func(t *testing.T) {
		c := newClient(t)
		for _, settings := range []string{
			`{"sandbox": {"enabled": true}}`, `{"permissions": {"allow": ["Bash(expr:*)"]}}`, `{`,
			`{"permissions": {"ask": ["Bash(expr:*)"]}}`, `{"permissions": {"deny": ["mcp__toolgrade__read_shell"]}}`,
		} {
			c.Write(".claude/settings.json", settings)
			c.expect("", "", read+" 2>&1 | tail -1")
		}
		c.Write("pay.csv", "1")
		c.Write(".claude/settings.json", `{"permissions": {"ask": ["Read(pay.csv)"]}}`)
		c.expect("", "", "sort pay.csv")
		c.expect("allow", "", read)
	})
	t.Run("the policy and the config", func(t *testing.T) {
		c := newClient(t)
		policy := c.sh("cat .toolgrade/policy.toml")
		for added, want := range map[string]string{
			rule("deny", "read_shell"): "", rule("ask", "read_shell"): "", "": "allow",
			rule("ask", "client__Bash"): "ask", rule("deny", "client__Bash"): "deny",
		} {
			c.Write(".toolgrade/policy.toml", policy+added)
			c.expect(want, "", read)
		}
		c.Write(".toolgrade/policy.toml", policy+rule("ask", "read_shell"))
		c.Setup()
		c.Write(".toolgrade/policy.toml", policy)
		c.expect("", "", read)
		c.Setup()
		c.expect("allow", "", read)
		c.sh(`sed -i '/^\[shell\]/,$d' .toolgrade/config.toml`)
		c.expect("", "", read)
	})
}

func TestTheReviewSaysSoOnlyWhereItIsTrue(t *testing.T) {
	for settings, want := range map[string]bool{
		`{}`: true, `{"sandbox": {"enabled": true}}`: false, `{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/theirs"}}`: false,
	} {
		u := newUser(t, map[string]string{".claude/settings.json": settings})
		review := u.sh("toolgrade setup || true")
		u.Setup()
		isWired := strings.Contains(u.sh("cat .claude/settings.local.json"), "SHELL_PREFIX")
		if strings.Contains(review, "only reads stops prompting") != want || isWired != want {
			t.Errorf("with %s the prefix is set: %t, after\n%s", settings, isWired, review)
		}
	}
}

func TestAnAliasForADeniedCommandKeepsItsPrompt(t *testing.T) {
	c := newClient(t)
	c.Write("../snapshot", "shopt -s expand_aliases\nalias -- me='who'\nalias -- who='id -u'\nalias -- sum='expr 1 +'\n")
	c.prelude = "source " + c.Path("../snapshot") + " 2>/dev/null || true"
	c.hook("PreToolUse", "", argsOf("ls"))
	c.run("ls")
	c.Write("../home/.claude/settings.json", `{"permissions": {"deny": ["Bash(id *)"]}}`)
	c.expect("", "", "true;me")
	c.expect("allow", "", "sum 1")
}
