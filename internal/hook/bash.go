package hook

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/clientrun"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/clients/rules"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// tryWait is the longest that a try holds back a prompt. It ends well before a client gives up on a hook.
// A slower read prompts that much later, and then runs whole: it sends again what the try sent to listed hosts.
const tryWait = 10 * time.Second

// notTried matches a command that waits, and one that names a variable which only the real shell has as it is.
var notTried = lazy.Regexp(`(^|[\n;&|(]|\bdo)\s*(sleep|watch)\s|\btail\s+(-\w+\s+)*(-\w*[fF]|--follow)` +
	`|CLAUDE_|AI_AGENT`)

const commandNotFound = 127

// bash notes a command of the client's for the stub, and allows it if it has run as a clean read.
// a is the answer so far. No fault here changes that: the client then goes on as it would have.
//
// It allows only at PreToolUse, where the user's ask rules and their other hooks still win.
func (c *call) bash(ctx context.Context, a Answer) Answer {
	pid := os.Getenv("CLAUDE_PID")
	isThroughStub := strings.HasSuffix(c.hook.Prefix, "/"+clients.StubInHome)
	if !isThroughStub || pid == "" || c.hook.Open == nil {
		return a
	}
	book := bookOf(c.State, c.hook.Prefix, pid)
	args := rawjson.Salvage(c.args)
	noted := bashCall{Agent: c.agent, Command: args.TextOf("command"), Prompted: c.name == clients.PermissionRequest}
	var isOff bool
	err := book.update(func(p *page) error {
		if p.Run != c.session.ID() { // another process has had this id
			*p = page{Run: c.session.ID()}
			book.begin()
		}
		p.Project = c.project
		book.endBefore(p, noted)
		if a.Effect != Deny { // that one never comes, so its text could only be an allowed command's, rewritten
			p.add(noted)
		}
		isOff = p.Rewritten
		return nil
	})
	isOpenToTry := c.name == clients.PreToolUse && c.tool == "Bash" && c.prompts && a.Effect == Leave
	if err != nil || isOff || !isOpenToTry {
		return a
	}
	noted.Ran, err = c.try(ctx, book, args)
	if err == nil {
		err = book.allow(noted)
	}
	if err != nil {
		a.Reason += ": " + text.Line(text.Clip(err.Error(), 300))
		return a
	}
	return Answer{Effect: Allow, Reason: "the command was held to reading"}
}

// try runs a command as the client's session would. An error says why that is no result.
func (c *call) try(ctx context.Context, book book, args rawjson.Object) (*ran, error) {
	command := args.TextOf("command")
	users := usersRules(c.project)
	switch {
	case rawjson.IsTrue(args.Get("run_in_background")):
		return nil, errors.New("it runs in the background")
	case users.Sandboxed:
		return nil, errors.New("the client's own sandbox is on")
	case len(command) > maxParsed || notTried.MatchString(command):
		return nil, errors.New("it is of a kind that is not tried")
	case users.LikelyUnasked(command):
		return nil, errors.New("the client needs no prompt for it")
	}
	start, isKnown, err := book.lastStart()
	if err != nil {
		return nil, err
	}
	start.Dir = cmp.Or(c.dir, c.project)
	wait := tryWait
	if own, err := time.ParseDuration(string(args.Get("timeout")) + "ms"); err == nil && own > 0 {
		wait = min(wait, own)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	r, err := c.hook.read(ctx, c.session, users, start, command)
	if err == nil && !isKnown && r.Status == commandNotFound {
		return nil, errors.New("it may name an alias or a function that is not known yet")
	}
	return r, err
}

// read makes a governed call of read_shell, if that would need no prompt as a tool. It fails unless the run is clean.
func (h Hook) read(
	ctx context.Context, session *clientrun.Session, own *rules.Rules, start start, command string,
) (*ran, error) {
	users := own.Gate()
	e, err := h.Open(ctx, engine.Config{
		Dir: workspace.Find(h.Project), Home: h.Home, Only: engine.Selection{NoServers: true}, Unread: users.Unread,
	})
	if err != nil {
		return nil, err
	}
	defer e.Close()
	view := e.Dispatcher().SessionIn(session.ID(), session.Store()).Under(users)
	call := dispatch.Call{Name: shell.Name, Args: rawjson.One("command", rawjson.Quote(command))}
	q, err := view.Preview(ctx, call)
	if err != nil {
		return nil, err
	}
	recorded, _ := recordedPolicy(e.Places()) // with none, nothing is allowed
	present, _ := e.Gate().(*policy.Policy)
	a := Decide(Call{
		Request: q.Request, Decision: q.Decision, Recorded: recorded, Present: present,
		User: UsersWord(own, clients.ClaudeName(clients.OwnEntry, shell.Name), q.Request),
	})
	if a.Effect != Allow {
		return nil, errors.New(shell.Name + " may not run it: " + a.Reason)
	}
	how, err := start.request()
	if err != nil {
		return nil, err
	}
	for _, expansion := range aliasesIn(command, how.Before) {
		if own.Command(expansion) > rules.Allow {
			return nil, errors.New("a rule of your own in the client is about what an alias in it runs")
		}
	}
	var out shell.Outcome
	_, err = view.Call(shell.StandIn(ctx, how, &out), call) // which is also an error for a command that fails
	switch {
	case out.Clean:
		return &ran{Start: start, Output: []byte(out.Stdout), Status: out.Status, EndDir: out.Dir}, nil
	case out.Reason != "":
		return nil, errors.New("as a read, " + out.Reason)
	}
	return nil, cmp.Or(err, errors.New("it did not run"))
}
