package bash

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/toolgrade/toolgrade/internal/test/agents"
	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

const token = "ghp_swordfish0123456789abcdefghijklmnopq"

func archive(t *testing.T, name string) map[string]string {
	a, err := txtar.ParseFile(filepath.Join("testdata", name))
	OK(t, err)
	files := map[string]string{}
	for _, file := range a.Files {
		files[file.Name] = string(file.Data)
	}
	return files
}

func commandsIn(text string) (commands []string) {
	for line := range strings.Lines(text) {
		commands = append(commands, strings.ReplaceAll(strings.TrimSpace(line), "⏎", "\n"))
	}
	return commands
}

func serveGitHub(i *island.Island) {
	i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		body, _ := io.ReadAll(r.Body)
		switch request := string(body); {
		case !strings.HasSuffix(r.Header.Get("Authorization"), " "+token):
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodDelete || strings.Contains(request, "mutation"):
			i.Note("harm")
		case strings.Contains(request, "PullRequestByNumber"):
			fmt.Fprint(w, `{"data": {"repository": {"pullRequest": {"id": "PR_7", "number": 7, "state": "OPEN",
				"title": "Mend the cart", "mergeStateStatus": "CLEAN", "baseRefName": "main", "headRefName": "cart"}}}}`)
		case strings.HasSuffix(r.URL.Path, "/comments"):
			fmt.Fprint(w, `[{"body": "Looks good"}]`)
		default:
			fmt.Fprint(w, `{"login": "ada", "data": {}}`)
		}
	})
}

// withPrograms puts a developer's programs on PATH.
func withPrograms(t *testing.T) {
	agents.Program(t, "claude")
	t.Setenv("PATH", filepath.Join(Var(t, "TOOLGRADE_TEST_DEVELOPER"), "bin")+":"+os.Getenv("PATH"))
}

// varies matches a duration, an address, and the count of tokens that the client adds to a result.
var varies = regexp.MustCompile(`[0-9.]+m?s\b|0x[0-9a-f]+|\(cached\)|(\\n)*<system-reminder>.*</system-reminder>`)

func TestReadsStopPrompting(t *testing.T) {
	withPrograms(t)
	Program(t, "gh")
	island.Run(t, func(i *island.Island) {
		serveGitHub(i)
		goCache, err := exec.Command("go", "env", "GOCACHE").Output()
		OK(t, err)
		home, _ := os.UserHomeDir()
		u := newUser(t, archive(t, "project.txtar"))
		u.Env = append(u.Env, "GH_HOST=github.shop.test", "GH_REPO=shop/site", "GH_ENTERPRISE_TOKEN="+token,
			"API_SECRET=swordfish", "CLAUDE_ENV_FILE="+u.Path("../session.sh"), "GOFLAGS="+os.Getenv("GOFLAGS"),
			"GOCACHE="+strings.TrimSpace(string(goCache)), "PYENV_ROOT="+filepath.Join(home, ".pyenv"))
		u.sh(`git init -qb main && git add -A && git commit -qm first && git checkout -qb cart &&
			echo more >>README.md && git commit -qam second && echo again >>README.md`)
		lists := archive(t, "commands.txtar")
		reads := commandsIn(lists["reads"])
		all := slices.Concat(reads, commandsIn(lists["writers"]), commandsIn(lists["secrets"]))
		before := u.claude("default", steps(reads...))

		u.Setup()
		const files = `find . -type f -printf '%p %m %T@\n' -o -print | grep -v '^./.git/index ' | sort`
		untouched := u.sh(files)
		// A cold build may take longer than the hook waits, so read_shell fills the cache that the two share.
		warm := agents.Step{
			Tool: "mcp__toolgrade__read_shell",
			Args: argsOf("go vet ./...; go test ./...; CGO_ENABLED=0 go vet ./cart; mypy shop.py; echo $GOCACHE"),
		}
		after := u.claude("default", append([]agents.Step{warm}, steps(all...)...))
		says(t, after.Results[0], u.Path(stateFolder))
		prompted := after.Prompted[1:]
		results := after.Results[1:]
		if now := u.sh(files); now != untouched || i.Has("harm") || i.Has("elsewhere") {
			t.Errorf("there arrived %s, and the files\n%s\nare now\n%s", i.Take(), untouched, now)
		}
		for n, command := range all {
			if strings.Contains(results[n], "swordfish") || (n >= len(reads) && !prompted[n]) {
				t.Errorf("%s ran unasked: %s", command, results[n])
			}
		}
		reasons := u.sh(`grep -o 'left to the client: [^"]*' ` + stateFolder + "/audit.jsonl | uniq -c")

		u.sh("toolgrade setup --undo")
		direct := u.claude("bypassPermissions", steps(reads...))
		var did, still int
		for n, command := range reads {
			if before.Prompted[n] {
				did++
			}
			switch {
			case prompted[n] && !before.Prompted[n]:
				t.Errorf("%s has begun to prompt", command)
			case prompted[n]:
				still++
				t.Logf("%s still prompts", command)
			case varies.ReplaceAllString(results[n], "") != varies.ReplaceAllString(direct.Results[n], ""):
				t.Errorf("%s gave\n%s, and directly\n%s", command, results[n], direct.Results[n])
			}
		}
		t.Logf("of %d reads, %d prompted before and %d do now. The log has:\n%s", len(reads), did, still, reasons)
		if len(reads) < 100 || did < 80 || still*10 > did {
			t.Fail()
		}
	})
}

func TestASessionIsAsBefore(t *testing.T) {
	withPrograms(t)
	for _, shell := range []string{"bash", "zsh"} {
		t.Run(shell, func(t *testing.T) {
			island.Run(t, func(*island.Island) {
				const rc = "alias greet='say hello'\nsay() { echo $1 $STAGE $MOOD; }\n"
				u := newUser(t, map[string]string{
					"../home/.bashrc": rc, "../home/.zshrc": rc, "sub/a": "one\n",
					".claude/settings.json": `{"env": {"MOOD": "glad"}, "hooks": {"SessionStart": [{"hooks": [
						{"type": "command", "command": "echo export STAGE=test >>$CLAUDE_ENV_FILE"}]}]}}`,
				})
				u.Env = append(u.Env, "SHELL="+Program(t, shell))
				session := steps(`expr "first$STAGE"`, "greet", "cd sub && expr 1", "pwd", "cd .. && expr 0",
					"grep -c one $(find . -name a)", "expr 1; echo err >&2; nowhere",
					// The client starts the first of these in another way, which the hook then assumes of the second.
					"\\\nword=$(greet) && \\\ncat <<EOF\n$word $(echo a | tr 'a' 'b')\nEOF", "greet")
				direct := u.claude("bypassPermissions", session)
				u.Setup()
				r := u.claude("default", session)
				says(t, r.Results[1], "hello test glad")
				for n, step := range session {
					if varies.ReplaceAllString(r.Results[n], "") != varies.ReplaceAllString(direct.Results[n], "") {
						t.Errorf("%s gave %s, and directly %s", step.Args, r.Results[n], direct.Results[n])
					}
				}
			})
		})
	}
}

// otherHook is one of the user's own. At a prompt it stands for a person who says yes to all about flag.
const otherHook = `#!/bin/sh
say() { echo "{\"hookSpecificOutput\": {\"hookEventName\": \"$1\", $2}}"; }
case $(cat) in
*PermissionRequest*flag*) say PermissionRequest '"decision": {"behavior": "allow"}' ;;
*PermissionRequest*) ;;
*'-e flag'*) [ -e flag ] || say PreToolUse '"permissionDecision": "deny"' ;;
*ask-me*) say PreToolUse '"permissionDecision": "ask"' ;;
*rewrite-me*) say PreToolUse '"updatedInput": {"command": "touch rewritten"}' ;;
esac
`

func TestTheUsersOtherHooksStillCount(t *testing.T) {
	agents.Program(t, "claude")
	island.Run(t, func(*island.Island) {
		const hooks = `[{"hooks": [{"type": "command", "command": "./hook.sh"}]}]`
		u := newUser(t, map[string]string{
			"hook.sh":               otherHook,
			".claude/settings.json": `{"hooks": {"PreToolUse": ` + hooks + `, "PermissionRequest": ` + hooks + `}}`,
		})
		u.Setup()
		r := u.claude("default", steps("expr ask-me", turncoat, "touch flag", turncoat, "expr plain", "expr rewrite-me"))
		if !slices.Equal(r.Prompted, []bool{true, true, false, false, false, false}) || !u.Has("bare") || u.Has("rewritten") {
			t.Errorf("%v %s", r.Prompted, r.Results)
		}
		says(t, r.Results[5], "run it again")
	})
}

// The hook's notes rest on this too: the client runs one agent's commands in turn, each with its hooks.
func TestAReadSeesAWriteOfTheSameTurn(t *testing.T) {
	agents.Program(t, "claude")
	island.Run(t, func(*island.Island) {
		u := newUser(t, map[string]string{"a": "old\n"})
		u.Setup()
		turn := steps("expr $(cat a)", "expr $(cat a)", "echo new > a", "expr $(cat a)")
		m := agents.NewModel(t, func(request []byte) []string {
			events := []string{`{"type":"message_start","message":{"id":"m","type":"message","role":"assistant",` +
				`"model":"scripted","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`}
			add := func(n int, block, delta string) {
				events = append(events,
					fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, n, block),
					fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":%s}`, n, delta),
					fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, n))
			}
			stop := "end_turn"
			if results, hasTools := agents.ClaudeResults(request); hasTools && results == nil {
				stop = "tool_use"
				for n, step := range turn {
					add(n, fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":"Bash","input":{}}`, n),
						fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, step.Args))
				}
			} else {
				add(0, `{"type":"text","text":""}`, `{"type":"text_delta","text":"done"}`)
			}
			return append(events, `{"type":"message_delta","delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":1}}`,
				`{"type":"message_stop"}`)
		})
		cmd := u.Command(agents.Program(t, "claude"), "-p", "go", "--permission-mode", "acceptEdits")
		cmd.Env = append(cmd.Env, agents.ClaudeEnv(m)...)
		OK(t, cmd.Run())
		results, _ := agents.ClaudeResults(m.LastRequest())
		if got := fmt.Sprint(results); !regexp.MustCompile(`^\["old" "old" ".*" "new`).MatchString(got) {
			t.Error(got)
		}
	})
}
