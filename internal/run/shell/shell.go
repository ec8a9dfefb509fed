// Package shell is the built-in read_shell, which runs any command. It is read-only as a
// fact because the kernel decides what the command does. An [Outcome] also says whether
// holding it to that made any difference.
//
// Only the kernel's part is a guarantee. What was refused is a record of the supervisor's, which reads each
// path from the process's memory: a command can keep a refusal off that record, and is refused all the same.
package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
	"github.com/toolgrade/toolgrade/provenance"
)

// Name is the tool's.
const Name = "read_shell"

const (
	description = "Run a shell command in the workspace, with pipes and any program, to search and inspect. " +
		"It needs no approval, since it can only read: the kernel refuses every write but to $TMPDIR, " +
		"%s, and secrets and files outside the workspace are hidden. " +
		"Prefer it to any other shell for a command that changes nothing."
	input = `{"type": "object", "required": ["command"], "additionalProperties": false, "properties": {
		"command": {"type": "string", "minLength": 1, "maxLength": 30000, "description": "As for bash -c"}}}`
)

// Describe returns read_shell and, if the table has writes, shell, as a gate sees them
// where the table is the only bound.
func Describe(table *workspace.Shell) []gate.Tool {
	if table.Writes == nil {
		return []gate.Tool{describeReader(table)}
	}
	return []gate.Tool{describeReader(table), describeWriter(table.Egress)}
}

func describeReader(table *workspace.Shell) gate.Tool {
	claims := contract.Claims{
		ReadOnly: contract.Yes, Idempotent: contract.Yes, OpenWorld: contract.No, Risk: contract.Medium,
	}
	reach := contract.Reach{Network: contract.NetworkNone, Writes: contract.WritesNone}
	if len(table.Egress) > 0 {
		claims.OpenWorld = contract.Yes
		reach.Network = contract.NetworkReads
	}
	return gate.Tool{
		Name: Name, Provenance: provenance.Trusted, Risk: claims.Risk, Claims: claims,
		Builtin: true, TrustedReadOnly: true, TrustedIdempotent: true, Confined: true, Reach: reach,
	}
}

// Bounds returns the [shell] tables that hold at this moment, each of which binds a call.
// It fails if there may be no shell.
type Bounds func() ([]workspace.Shell, error)

// New returns the tool. Its timeout is the one that holds now.
func New(host *run.Host, bounds Bounds) (contract.Tool, error) {
	tables, err := bounds()
	if err != nil {
		return contract.Tool{}, err
	}
	timeout := limit.MaxTimeout
	for _, table := range tables {
		byDefault := limit.DefaultTimeout
		if table.Writes != nil { // a whole shell also builds and tests
			byDefault = 2 * time.Minute
		}
		timeout = min(timeout, cmp.Or(time.Duration(table.TimeoutMS)*time.Millisecond, byDefault))
	}
	s := shell{host: host, bounds: bounds, opened: tables}
	entries := sharedEgress(tables)
	network := "there is no network"
	if len(entries) > 0 {
		network = "only requests that read are sent, and only to " + hostsOf(entries)
	}
	facts := describeReader(&workspace.Shell{Egress: entries})
	spec := contract.Spec{
		Description: fmt.Sprintf(description, network), Input: []byte(input), Claims: facts.Claims, Timeout: timeout,
	}
	tool, err := contract.Builtin(Name, spec, s.call)
	if err != nil {
		return contract.Tool{}, err
	}
	return judge.SealConfined(tool, facts.Reach, s.check), nil
}

type shell struct {
	host   *run.Host
	bounds Bounds
	opened []workspace.Shell // the bounds when its contract was made, if it has one
}

func (s shell) check() error {
	_, err := s.bounds()
	if err := cmp.Or(s.host.CheckFolder(), err); err != nil {
		return judge.Withheld(Name, err)
	}
	return nil
}

type standInKey struct{}

type standIn struct {
	how Request
	out *Outcome
}

// StandIn returns a context for one governed call of the tool that takes the place of a client's
// own shell. The command is still the call's, and how says the rest. Once it has run, out is set.
func StandIn(ctx context.Context, how Request, out *Outcome) context.Context {
	return context.WithValue(ctx, standInKey{}, standIn{how: how, out: out})
}

func (s shell) call(ctx context.Context, args json.RawMessage) (contract.Result, error) {
	caller, _ := ctx.Value(standInKey{}).(standIn)
	caller.how.Command = commandOf(args)
	out, err := s.try(ctx, caller.how)
	if caller.out != nil {
		*caller.out = out
	}
	return s.result(out, err)
}

// result tells the model what was refused, which a program's own message seldom makes plain.
func (s shell) result(out Outcome, err error) (contract.Result, error) {
	r := printed(out.Stdout, out.Truncated)
	r.Refused = out.Refused
	if len(r.Refused) > 0 {
		r.Text += fmt.Sprintf("\n[%s refused: %s. It changes nothing, reaches no unlisted host, and reads neither secrets "+
			"nor most files outside the workspace. Use another tool for those.]\n", Name, strings.Join(r.Refused, ", "))
	}
	if err == nil && out.Exit != nil && out.Wanted.isMoreThanToRead() {
		return r, hint.Mark(out.Exit, contract.ErrWriteRefused)
	}
	return r, cmp.Or(err, out.Exit)
}

// profile is the strictest of the tables. Secrets are hidden whatever they say.
func (s shell) profile() (*confine.Profile, error) {
	tables, err := s.bounds()
	if err != nil {
		return nil, err
	}
	vars := s.host.Vars()
	p := &confine.Profile{State: s.host.State.Dir()}
	var hide []string
	for i, table := range tables {
		reads, err := s.host.ShellReads(table.Reads, &p.Secrets)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			reads = run.Intersect(p.Reads, reads)
		}
		p.Reads, hide = reads, append(hide, table.Hide...)
		p.Limits = confine.Limits(launch.Stricter(table.Limits, launch.Limits(p.Limits)))
	}
	return p, s.host.Hide(p, hide, vars)
}
