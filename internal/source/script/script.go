// Package script is the source of a tool that a manifest describes: one process for each call.
package script

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/manifest"
)

// A Registry knows which manifests a workspace has at this moment.
type Registry interface {
	// Script returns the one script that has a name, or why no such script may run.
	Script(name string) (*Script, error)
}

// A Script is one version of a manifest.
type Script struct {
	manifest.Manifest
	Path   string
	Source string // Path, as messages show it
	Err    error  // why the manifest can't be used

	host     *source.Host
	registry Registry
	prefix   string
	stamp    disk.Stamp
	supplied []byte            // its text, if a service gave it; nil for a file on disk
	inputs   map[string]string // an argument's key to its variable

	mu   sync.Mutex
	last *source.Judgement
}

// Read reads a manifest. prefix begins the variables in which the script gets its arguments.
func Read(host *source.Host, registry Registry, path, prefix string) *Script {
	s := &Script{Path: path, Source: disk.Short(host.Root, path), host: host, registry: registry, prefix: prefix, stamp: disk.StampOf(path)}
	data, err := limit.ReadFile(path, limit.File)
	if err == nil {
		err = s.decode(data)
	}
	s.Err = err
	return s
}

// Supply is [Read] for a manifest that a service gives as text.
func Supply(host *source.Host, registry Registry, name string, data []byte, prefix string) *Script {
	s := &Script{Path: name, Source: name, host: host, registry: registry, prefix: prefix, supplied: append([]byte{}, data...)}
	s.Err = s.decode(data)
	return s
}

func (s *Script) decode(data []byte) (err error) {
	if s.Manifest, err = manifest.Decode(s.Source, data); err != nil {
		return err
	}
	if s.inputs, err = inputVariables(s.Contract, s.prefix); err != nil {
		return err
	}
	return s.admit()
}

// Is reports whether the script was supplied with this text.
func (s *Script) Is(data []byte) bool { return s.supplied != nil && bytes.Equal(s.supplied, data) }

// Fresh reports whether reading the manifest again with prefix would give the same script.
func (s *Script) Fresh(prefix string) bool {
	return s.prefix == prefix && (s.supplied != nil || s.stamp.Holds(s.Path)) && !disk.Passing(s.Err)
}

func inputVariables(c contract.ToolContract, prefix string) (map[string]string, error) {
	schema, _ := rawjson.Split(c.Spec().Input)
	variables, keys := map[string]string{}, map[string]string{}
	for _, m := range schema.Child("properties") {
		variable := prefix + strings.Map(func(r rune) rune {
			if r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
				return r
			}
			return '_'
		}, strings.ToUpper(m.Key))
		if other, taken := keys[variable]; taken {
			return nil, hint.Wrap(fmt.Errorf("the parameters %q and %q would both be the variable %s", other, m.Key, variable), "rename one")
		}
		variables[m.Key], keys[variable] = variable, m.Key
	}
	return variables, nil
}

// Recipe returns how the script runs, as its manifest says.
func (s *Script) Recipe() source.Recipe {
	return source.Recipe{Process: s.Process, InputPrefix: s.prefix}
}

// Code names the script's code.
func (s *Script) Code() pin.Request {
	r := s.host.Code(s.Recipe(), s.host.Vars())
	r.NoInstall = s.host.Bound != nil
	r.Writes = s.Contract.Claims().ReadOnly != contract.Yes
	return r
}

// Bases returns the recipes that the ledger has recorded of the script.
func (s *Script) Bases(view *ledger.View) (bases source.Bases) {
	history, now := s.host.History(view, s.Contract.Name())
	bases.AddHistory(s.host, history, now)
	return bases
}

// Subject returns the tool with its code as it now is, by the basis that fits it.
func (s *Script) Subject(bases source.Bases) source.Subject {
	build := bases.Choose(func(like *source.Basis) *source.Build { return s.host.Scan(s.Recipe(), s.Code(), like) })
	return source.Subject{Contract: s.Contract, Source: s.Source, Build: build, Vars: s.host.Vars()}
}

// Judge returns the script's sealed judgement, which is made anew when the ledger or a stat has moved.
func (s *Script) Judge(view *ledger.View) *source.Judgement {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.last; j.Holds(view) && j.Build.Fresh() && (j.Copy == nil || j.Copy.Fresh()) {
		return j
	}
	// A script that claims read-only, or says what it writes, is held to that even while it is Declared.
	readOnly := s.Contract.Claims().ReadOnly == contract.Yes
	confined := (readOnly || s.Process.Writes != nil) && source.CanConfine()
	j := s.host.Judge(view, s.Subject(s.Bases(view)), confined)
	s.last = j.Seal(func(ctx context.Context, args json.RawMessage) (contract.Result, error) {
		if err := j.KeepsData(j.Copy != nil); err != nil {
			return contract.Result{}, err
		}
		p := source.Placement{Build: j.Build, Copy: j.Copy, Power: source.PowerFor(s.Contract, j.Confined), ReadOnly: readOnly, Signed: j.Trusted(), Vars: s.host.Vars()}
		result, attempts, err := s.run(ctx, p, args, func(cmd *proc.Cmd) { cmd.Recheck = j.Tool.Check })
		// With no copy between an edit and the process, the answer may have come from other code.
		if j.Trusted() && j.Build.Code.InPlace && j.Build.Code.Edited() != "" {
			result, err = contract.Result{}, fmt.Errorf("%s changed while it ran, so its answer is dropped", j.Build.Code.Edited())
		}
		if !j.Confined {
			return result, err
		}
		return s.host.Account(s.Contract.Name(), p.Refusals(attempts), result, err)
	}, s.judgeAgain)
	return j
}

// CheckKeys returns why a key of the script's reach can't take effect, or nil.
func (s *Script) CheckKeys() error {
	return source.CheckKeys(s.Process, s.Contract.Claims().ReadOnly == contract.Yes)
}

// judgeAgain judges whichever script has this one's name by now.
func (s *Script) judgeAgain() (*source.Judgement, error) {
	now, err := s.registry.Script(s.Contract.Name())
	if err != nil {
		return nil, err
	}
	view, err := s.host.Ledger.View()
	if err != nil {
		return nil, err
	}
	return now.Judge(view), nil
}

// What a system lets a program be given, with room to spare.
const (
	maxVariable  = 32 << 10
	maxVariables = 128 << 10
)

// Witnessed makes one call for a witness, and returns what the sandbox refused beside its
// outcome. What the script leaves running is watched for linger, and then killed.
func (s *Script) Witnessed(ctx context.Context, p source.Placement, args json.RawMessage, linger time.Duration) (contract.Result, []confine.Attempt, error) {
	return s.run(ctx, p, args, func(cmd *proc.Cmd) { cmd.Linger = linger })
}

func (s *Script) run(ctx context.Context, p source.Placement, args json.RawMessage, adjust func(*proc.Cmd)) (contract.Result, []confine.Attempt, error) {
	cmd, err := s.host.Command(p)
	if err != nil {
		return contract.Result{}, nil, err
	}
	members, _ := rawjson.Split(args)
	room := maxVariables
	for _, m := range members {
		value, isText := rawjson.Object{m}.Text(m.Key)
		if !isText {
			value = string(m.Value)
		}
		scalar := !strings.ContainsRune("{[n", rune(rawjson.Kind(m.Value)))
		if variable := s.inputs[m.Key]; variable != "" && scalar && len(value) <= min(maxVariable, room) && !strings.ContainsRune(value, 0) {
			cmd.Env, room = append(cmd.Env, variable+"="+value), room-len(variable)-len(value)
		}
	}
	adjust(&cmd)
	if err := s.holdToBound(p, &cmd); err != nil {
		proc.Remove(cmd.Scratch)
		return contract.Result{}, nil, err
	}
	out, err := s.host.Runner.Run(ctx, cmd, append(rawjson.Compact(args), '\n'))
	result := contract.Result{Text: string(out.Stdout), Truncated: out.Truncated}
	if out.Truncated {
		result.Text = strings.ToValidUTF8(result.Text, "") + fmt.Sprintf("\n[truncated at the limit of %d MiB]\n", limit.Output>>20)
	}
	switch {
	case errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOEXEC):
		err = hint.Wrap(err, "check its first line: it names the interpreter, as in #!/bin/sh, and must not end in CRLF")
	case err != nil:
	case out.Exit != nil:
		err = out.Exit
		if out.Stderr != "" {
			err = fmt.Errorf("%w: %s", err, p.Vars.Redact(out.Stderr))
		} else if len(out.Stdout) > 0 {
			err = fmt.Errorf("%w: %s", err, p.Vars.Redact(text.Clip(strings.TrimSpace(result.Text), 1000)))
		}
		if exit, ok := errors.AsType[interface {
			error
			Exited() bool
		}](err); ok && !exit.Exited() {
			err = hint.Mark(err, contract.ErrLost) // a signal ended it
		}
	case s.Contract.Spec().Output != nil:
		result.Structured = out.Stdout
	}
	return result, out.Attempts, err
}
