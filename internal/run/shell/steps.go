package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/cmdline"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/steps"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
	"github.com/toolgrade/toolgrade/provenance"
)

// WriterName is that of the tool which runs any command, and asks about one that does more than read.
const WriterName = "shell"

const writerInput = `{"type": "object", "required": ["command"], "additionalProperties": false, "properties": {
	"command": {"type": "string", "minLength": 1, "maxLength": 30000, "description": "As for bash -c"},
	"unconfined": {"type": "boolean", "description": "Run it with all the user's rights. A person is asked each time"}}}`

// NewSteps returns the tools of the shell's three steps. reader is what [New] has returned for the same bounds.
func NewSteps(host *run.Host, bounds Bounds, reader contract.Tool) (*steps.Shell, error) {
	tables, err := bounds()
	if err != nil {
		return nil, err
	}
	w := writer{shell: shell{host: host, bounds: bounds, opened: tables}, entries: sharedEgress(tables)}
	w.writes, err = sharedWrites(tables, host.Vars())
	if err != nil {
		return nil, err
	}
	read := reader.Contract().Spec()
	read.Name = ""
	facts := describeReader(&workspace.Shell{Egress: w.entries}) // the table may have changed since reader was made
	read.Claims = facts.Claims
	first, readErr := contract.Builtin(Name, read, w.tryAsRead)

	writing := describeWriter(w.entries)
	// The reach is in the description, and so in the digest: a grant ends when the shell is given more.
	spec := contract.Spec{
		Description: "Run a bash command in the workspace. One that only reads runs at once, beside others. " +
			"Any other may need a person's approval, and then " + w.reachInWords() + ". " +
			"Nothing that it starts outlives the call. /tmp is closed: mktemp gives a file that lasts for one call. " +
			"Set unconfined only when a refusal names it.",
		Input:   []byte(writerInput),
		Claims:  writing.Claims,
		Timeout: read.Timeout,
	}
	confined, writeErr := contract.Builtin(WriterName, spec, w.write)
	spec.Claims = contract.Claims{ReadOnly: contract.No, OpenWorld: contract.Yes, RequiresApproval: true}
	unconfined, unconfinedErr := contract.Builtin(WriterName, spec, w.runUnconfined)
	if err := errors.Join(readErr, writeErr, unconfinedErr); err != nil {
		return nil, err
	}

	return &steps.Shell{
		Read:       judge.SealConfined(first, facts.Reach, w.shell.check),
		Writer:     judge.SealConfined(confined, writing.Reach, w.check),
		Unconfined: judge.SealUnconfined(unconfined, w.checkUnconfined),
		Allows:     w.allows,
		Patterns:   Patterns,
	}, nil
}

func describeWriter(entries []allow.Entry) gate.Tool {
	reach := contract.Reach{Network: contract.NetworkNone, Writes: contract.WritesListed}
	if len(entries) > 0 {
		reach.Network = contract.NetworkListed
	}
	return gate.Tool{
		Name: WriterName, Provenance: provenance.Trusted, Risk: contract.High, Builtin: true, Confined: true, Reach: reach,
		Claims: contract.Claims{ReadOnly: contract.No, OpenWorld: contract.HintOf(len(entries) > 0)},
	}
}

// A writer is the shell with the most that it may do. An edit of the table can take from that.
type writer struct {
	shell
	writes  []string
	entries []allow.Entry
}

// Patterns is [steps.Shell.Patterns].
func Patterns(args []byte) []string { return cmdline.OfCall(args).Suggest() }

func commandOf(args json.RawMessage) string { return rawjson.Unquote(rawjson.Field(args, "command")) }

// writesNow returns what a command may change at this moment.
func (w writer) writesNow() ([]string, error) {
	tables, err := w.powerTables()
	if err != nil {
		return nil, err
	}
	return sharedWrites(tables, w.host.Vars())
}

func (w writer) check() error {
	if _, err := w.writesNow(); err != nil {
		return judge.Withheld(WriterName, err)
	}
	return nil
}

// checkUnconfined refuses in a service, since whoever answers there has no right to the host's files and variables.
func (w writer) checkUnconfined() error {
	if !w.isOfAService() {
		return w.check()
	}
	err := hint.Mark(errors.New(WriterName+" is refused: this host lets no command run unconfined"), contract.ErrWithheld)
	return hint.Wrap(err, "call it without unconfined")
}

// tryAsRead is the first step.
func (w writer) tryAsRead(ctx context.Context, args json.RawMessage) (contract.Result, error) {
	out, err := w.try(ctx, Request{Command: commandOf(args), StopAtRefusal: true})
	onlyCut := out.Reason == outputCut // a writer's would be cut too
	if out.Clean || onlyCut || (err != nil && out.first == nil) {
		return w.result(out, err)
	}
	more := &steps.NotARead{Why: out.Reason}
	// Only the first refusal counts: how many follow it depends on how soon the command dies.
	if a := out.first; a != nil {
		more.Why = "it was refused: " + w.inWords(*a)
		more.PathSaysAll = !a.StandIn && (a.IsRead() || a.Op == "write")
		more.Beyond = w.beyond(*a)
		switch path := disk.Short(w.host.Root, a.Target); {
		case a.IsRead():
			more.Reads = []string{path}
		case a.Host != "" || a.Target == AnyHost:
			more.Hosts = []string{cmp.Or(a.Host, AnyHost)}
		case filepath.IsAbs(a.Target):
			more.Writes = []string{path}
		}
	}
	return contract.Result{Refused: out.Refused}, more
}

func (w writer) inWords(a confine.Attempt) string {
	if a.Target == AnyHost {
		return "use " + AnyHost
	}
	return text.Line(text.Clip(inWords(a, w.host.Root), 1000))
}

// beyond returns why the writer would be refused the same, or nil. It only spares a
// person a useless question: the kernel holds the writer whatever this says.
func (w writer) beyond(a confine.Attempt) error {
	writes, err := w.writesNow()
	if err != nil {
		return err
	}
	if err := (confine.Profile{State: w.host.State.Dir(), Writes: writes}).CheckWrites(); err != nil {
		return err
	}
	isOfAFile := filepath.IsAbs(a.Target) && a.Op != "connect" // no writer reaches another's socket
	if a.OnlyNoRead || (isOfAFile && disk.WithinAny(a.Target, writes)) {
		return nil
	}
	wayOut := w.wayOut()
	isTemporary := isOfAFile && disk.Within(a.Target, "/tmp") && !disk.Within(a.Target, w.host.Root)
	if !a.IsRead() && isTemporary {
		wayOut = "Keep such a file in the workspace, or use mktemp for one that this call alone needs. " + wayOut
	}
	return fmt.Errorf("it wanted to %s, which is outside its reach; nothing was changed. %s", w.inWords(a), wayOut)
}

// wayOut is part of a message, and no hint, since a model must get it from any host.
func (w writer) wayOut() string {
	if w.isOfAService() {
		return "This host lets no command run unconfined"
	}
	return "If it must, call it again with unconfined: true, which asks a person"
}

// write is the second step. Its cache is not that of reads, which run unasked and could plant code there.
func (w writer) write(ctx context.Context, args json.RawMessage) (contract.Result, error) {
	profile, err := w.profile()
	if err == nil {
		profile.Writes, err = w.writesNow()
	}
	if err != nil {
		return contract.Result{}, judge.Withheld(WriterName, err)
	}
	j, err := w.prepare(Request{Command: commandOf(args)}, allButSecrets, profile)
	if err != nil {
		return contract.Result{}, err
	}
	j.cmd.Confine.Egress.AnyMethod = true
	j.cmd.Recheck = w.check
	out, err := j.run(ctx)

	result := printed(out.Stdout, out.Truncated)
	result.Refused = out.Refused
	switch {
	case len(out.Refused) > 0:
		result.Text += fmt.Sprintf("\n[%s refused: %s. %s.]\n", WriterName, strings.Join(out.Refused, ", "), w.wayOut())
	case err == nil && !out.Clean && out.Reason != outputCut && out.Reason != unwatched:
		result.Text += fmt.Sprintf("\n[This may differ from a run with no sandbox: %s. %s.]\n", out.Reason, w.wayOut())
	}
	if err == nil && out.Wanted.isMoreThanToRead() {
		return result, hint.Mark(out.Exit, contract.ErrWriteRefused)
	}
	return result, cmp.Or(err, out.Exit)
}

// runUnconfined is the third step. The command has the host's whole environment, as it would in the user's own shell.
func (w writer) runUnconfined(ctx context.Context, args json.RawMessage) (contract.Result, error) {
	tables, err := w.powerTables()
	if err != nil {
		return contract.Result{}, judge.Withheld(WriterName, err)
	}
	scratch, err := w.host.Runner.Scratch()
	if err != nil {
		return contract.Result{}, err
	}
	j := job{req: Request{Command: commandOf(args)}}
	j.cmd = proc.Cmd{
		Dir: w.host.Root, Env: os.Environ(), Scratch: scratch,
		AsAShell: true, Linger: lingering, Recheck: w.checkUnconfined, Printed: run.Printed(ctx),
	}
	vars := w.host.Vars().In(scratch)
	for name, written := range sharedEnv(tables, vars) {
		value, _ := vars.Expand(written) // one that fails is not among these
		j.cmd.Env = append(j.cmd.Env, name+"="+value)
	}
	if err := j.setProgram(); err != nil {
		proc.Remove(scratch)
		return contract.Result{}, err
	}
	out, err := w.host.Runner.Run(ctx, j.cmd, nil)
	return printed(string(out.Stdout), out.Truncated), cmp.Or(err, out.Exit)
}

func printed(output string, truncated bool) contract.Result {
	result := contract.Result{Text: strings.ToValidUTF8(output, "\uFFFD"), Truncated: truncated}
	if truncated {
		result.Text += run.TruncatedNote
	}
	return result
}

func (w writer) reachInWords() string {
	files := "can change no file"
	if len(w.writes) > 0 {
		files = "can change only what is in " + w.places()
	}
	if len(w.entries) == 0 {
		return files + ", with no network"
	}
	return files + ", and reach only " + hostsOf(w.entries)
}

func (w writer) places() string {
	var places []string
	for _, path := range w.writes {
		if path == w.host.Root {
			places = append(places, "the workspace")
		} else {
			places = append(places, disk.Short(w.host.Root, path))
		}
	}
	return strings.Join(places, ", ")
}

func hostsOf(entries []allow.Entry) string {
	var hosts []string
	for _, entry := range entries {
		if !slices.Contains(hosts, entry.Host) {
			hosts = append(hosts, entry.Host)
		}
	}
	return strings.Join(hosts, ", ")
}

// allows says all that a yes allows, since a command may do other things than it was seen to want.
func (w writer) allows(unconfined bool) (lines []string) {
	if unconfined {
		return []string{"it runs with no sandbox: it has all your files, variables and secrets, and the whole network"}
	}
	if len(w.writes) > 0 {
		lines = append(lines, "it can read and change anything in "+w.places()+", any secret there included")
	}
	if !w.isOfAService() {
		lines = append(lines, "it has your variables, less those that look like secrets")
	}
	exposures, err := w.host.Exposures(launch.Process{Writes: w.writes, Hide: w.opened[0].Hide})
	lines = append(lines, exposures...)
	if err != nil {
		lines = append(lines, "the search for secrets there failed: "+err.Error())
	}
	for _, entry := range w.entries {
		line := "it can send any request to " + entry.Host
		if len(entry.Secrets) > 0 {
			line += ", with " + strings.Join(entry.Secrets, ", ")
		}
		lines = append(lines, line)
	}
	return lines
}
