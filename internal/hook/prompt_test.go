//go:build linux || darwin

package hook

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

const typedPolicy = `[[rule]]
effect = "ask"
tools = ["mail__send"]
when = '!typed(args.to)'
`

// submit sends a prompt, with more members of the event.
func (p project) submit(prompt, more string) {
	p.t.Helper()
	const event = `{"hook_event_name":"UserPromptSubmit","transcript_path":%q,"prompt":%q%s}`
	if output := p.run(fmt.Sprintf(event, filepath.Join(p.Root, "talk.jsonl"), prompt, more)); output != "" {
		p.t.Errorf("at a prompt it says %q", output)
	}
}

func TestOnlyTheUsersPromptIsTyped(t *testing.T) {
	const bob = "write to bob@shop.test now"
	schedule := func(tool string) func(project) { return func(p project) { p.expect(Leave, tool, "{}", "") } }
	for name, c := range map[string]struct {
		before       func(project)
		prompt, more string
		want         Effect
	}{
		"plain":            {nil, bob, "", Leave},
		"a command":        {nil, "/mail " + bob, "", Leave},
		"in brackets":      {nil, "<bob@shop.test> is the one", "", Leave},
		"a sub-agent's":    {nil, bob, `,"agent_id":"a"`, Ask},
		"another source":   {nil, bob, `,"source":"poll_event"`, Ask},
		"a notification":   {nil, "<task-notification>\n<result>" + bob, "", Ask},
		"a frame":          {nil, "<tick>" + bob, "", Ask},
		"a later frame":    {nil, `News: <agent-message from="a">` + bob, "", Ask},
		"a peer's":         {nil, "Another Claude session sent a message:\n" + bob, "", Ask},
		"after a schedule": {schedule("CronCreate"), bob, "", Ask},
		"after a wakeup":   {schedule("ScheduleWakeup"), bob, "", Ask},
		"said to be typed": {schedule("CronCreate"), bob, `,"source":"user"`, Leave},
		"lasting schedule": {func(p project) { p.write(".claude/scheduled_tasks.json", "{}") }, bob, "", Ask},
		"resumed": {func(p project) {
			p.write("talk.jsonl", "{}\n"+`{"type":"tool_use","id":"1","name":"CronCreate","input":{}}`)
		}, bob, "", Ask},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.write(workspace.PolicyFile, typedPolicy)
			if c.before != nil {
				c.before(p)
			}
			p.submit(c.prompt, c.more)
			p.expect(c.want, "mcp__mail__send", `{"to":"bob@shop.test"}`, "")
		})
	}
}

func TestWhatAPromptLeavesInTheStateFolder(t *testing.T) {
	p := newProject(t)
	p.submit("rhubarb", "")
	if _, err := os.Stat(p.State.Sessions()); err == nil {
		t.Error("a policy with no typed() has a session stored")
	}
	p.write(workspace.PolicyFile, typedPolicy)
	p.submit("bob@shop.test "+strings.Repeat("rhubarb ", 100_000), "")
	p.submit(strings.Repeat("rhubarb ", 1000), "")
	for range 2 { // the second starts from a summary
		p.expect(Leave, "mcp__mail__send", `{"to":"bob@shop.test"}`, "")
	}
	files, err := filepath.Glob(filepath.Join(p.State.Sessions(), "*"))
	OK(t, err)
	if len(files) != 2 {
		t.Errorf("the session's files are %q", files)
	}
	for _, name := range append(files, p.State.Audit()) {
		data, err := os.ReadFile(name)
		OK(t, err)
		if len(data) > 64<<10 || strings.Contains(string(data), "rhubarb") {
			t.Errorf("%s has the text, or too many bytes: %d", name, len(data))
		}
	}
	p.write(workspace.PolicyFile, "{{")
	p.submit("rhubarb", "")
}
