package run

import (
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Power is how much a process is given.
type Power uint8

// The zero Power is the least.
const (
	// Bare is for code that no one has approved, which is only being looked at. It is
	// confined, and gets neither the network nor a secret, whatever its recipe asks for.
	Bare Power = iota
	// Confined is what the recipe asks for, held to reading by the kernel and the proxy.
	Confined
	// Writer is Confined, and may also change what the recipe's writes lists, and send any
	// request to the hosts in its egress.
	Writer
	// Unconfined is all that the user can do.
	Unconfined
)

// PowerFor returns the power of a tool's calls.
func PowerFor(c contract.ToolContract, confined bool) Power {
	switch {
	case !confined:
		return Unconfined
	case c.Claims().ReadOnly == contract.Yes:
		return Confined
	}
	return Writer
}

// A Placement is where and how a build runs.
type Placement struct {
	*judge.Build
	Copy     *pin.Tree // nil to run the source
	Power    Power
	ReadOnly bool           // it claims so
	Vars     *launch.Vars   // its Workspace is the one that it runs in
	Signed   bool           // an approver has signed this recipe, with its reach
	Witness  *Witnessing    // nil but in a witness
	Admitted bool           // it is a server's, whose entry init has shown to a person
	Unshown  bool           // it may load code that no one has been shown, so it has no open network and holds no secret
	Shown    launch.Process // its hide, reads and limits bind the process, whatever the recipe says
	// Inherited is the environment that a client gives the server, or nil where none does.
	Inherited []string
	// MayAddSecrets says that its table takes any variable of Inherited in secrets, as one with an entry does.
	MayAddSecrets bool
	Trace         *pin.Trace // for a witness: it learns which code is loaded
}

// Command returns a process to start, with a new scratch folder.
func (h *Host) Command(p Placement) (proc.Cmd, error) {
	if p.Err != nil {
		return proc.Cmd{}, p.Err
	}
	if hidden := p.Code.HiddenFiles(); p.Power == Unconfined && hidden != nil {
		return proc.Cmd{}, h.unpinnedError(hidden[0])
	}
	scratch, err := h.Runner.Scratch()
	if err != nil {
		return proc.Cmd{}, err
	}
	cmd, err := h.command(p, scratch)
	if err != nil {
		proc.Remove(scratch)
	}
	return cmd, err
}

func (h *Host) command(p Placement, scratch string) (cmd proc.Cmd, err error) {
	vars := p.Vars.In(scratch)
	env := proc.Env(scratch, p.Power != Unconfined || p.ReadOnly)
	if p.Power == Bare {
		vars = vars.WithoutSecrets(env)
	}
	values, err := expand(p.Process, vars)
	if err != nil {
		return cmd, err
	}
	var secrets masking
	if p.Power != Unconfined {
		secrets = p.mask(values, vars)
	}
	switch {
	case p.Power == Unconfined && p.Inherited != nil:
		env = slices.Clone(p.Inherited)
	case p.Power == Unconfined:
		env = append(env, launch.HostNetwork()...)
	default:
		env = slices.Concat(p.inherit(&secrets, vars), env, h.toolchainEnv(p))
	}
	var words []string
	for _, v := range values {
		switch {
		case v.key == "":
			words = append(words, v.text)
		case !p.leavesUnset(v):
			env = append(env, v.key+"="+v.text)
		}
	}
	mayWrite := p.Power == Writer || p.Power == Unconfined
	if !mayWrite {
		env, err = h.privatePlaces(p, env, scratch)
		if err != nil {
			return cmd, err
		}
	}
	at := pin.Place{Workspace: vars.Workspace, Copy: p.Copy, Scratch: scratch, Writes: mayWrite}
	start := p.Code.Start(words, env, at)
	cmd = proc.Cmd{Path: start.Path, Args: start.Args, Dir: start.Dir, Env: start.Env, Scratch: scratch}
	if p.Trace != nil {
		cmd.Env, err = p.Trace.Attach(cmd.Env, at)
		if err != nil {
			return cmd, err
		}
	}
	if p.Power == Unconfined {
		return cmd, nil
	}
	cmd.Confine, err = h.profile(p, vars, secrets)
	if err != nil {
		return cmd, err
	}
	p.setCode(cmd.Confine, start)
	if err := h.setEnvFiles(cmd.Confine, p, start, vars); err != nil {
		return cmd, err
	}
	cmd.Scrub = secrets.scrubber
	return cmd, HideScratches(cmd.Confine, scratch, vars.Workspace)
}

// TruncatedNote ends an output that was cut.
var TruncatedNote = fmt.Sprintf("\n[truncated at the limit of %d MiB]\n", limit.Output>>20)
