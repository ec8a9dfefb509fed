// Package script is a tool that a manifest describes: one process for each call.
package script

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/manifest"
)

// A Registry knows which manifests a workspace has at this moment.
type Registry interface {
	// Script returns the one script that has a name, or why no such script may run.
	Script(name string) (*Script, error)
}

// A File is a manifest as it was read.
type File struct {
	Path   string // on disk; "" for one that a service has supplied
	Source string // as messages show it
	Text   []byte
	Prefix string // begins the variables in which the script gets its arguments
}

// Equal reports whether two readings give the same script.
func (f File) Equal(other File) bool {
	return f.Path == other.Path && f.Prefix == other.Prefix && bytes.Equal(f.Text, other.Text)
}

// A Script is one version of a manifest.
type Script struct {
	manifest.Manifest
	File

	host     *run.Host
	registry Registry
	inputs   map[string]string // an argument's key to its variable

	ownCode run.OwnCode
	named   namedVariables

	mu   sync.Mutex
	last *judge.Judgement
}

// New decodes a manifest. It reads no other file, so the same text always gives the same answer.
func New(host *run.Host, registry Registry, file File) (*Script, error) {
	m, err := manifest.Decode(file.Source, file.Text)
	if err != nil {
		return nil, err
	}
	s := &Script{Manifest: m, File: file, host: host, registry: registry}
	s.inputs, err = inputVariables(m.Contract, file.Prefix)
	if err != nil {
		return nil, err
	}
	if err := s.checkVariables(); err != nil {
		return nil, err
	}
	return s, nil
}

// ClaimsReadOnly reports whether the manifest says so.
func (s *Script) ClaimsReadOnly() bool { return s.Contract.Claims().ReadOnly == contract.Yes }

// Recipe returns how the script runs, as its manifest says.
func (s *Script) Recipe() judge.Recipe {
	return judge.Recipe{Process: s.Process, InputPrefix: s.Prefix}
}

// Code names the script's code.
func (s *Script) Code() pin.Request {
	r := s.host.Code(s.Process, s.host.Vars())
	r.NoInstall = s.host.Bound != nil
	r.Writes = !s.ClaimsReadOnly()
	return r
}

// OwnSum returns what init records of the script: a sum of its manifest, and of its code in the workspace.
func (s *Script) OwnSum() (string, error) {
	code, err := s.ownCode.Sum(s.host.Store, s.Code())
	if err != nil {
		return "", err
	}
	return rawjson.Digest("toolgrade shown script v1", rawjson.QuoteAll([]string{string(s.Text), s.Prefix, code})), nil
}

// Bases returns the recipes that the ledger has recorded of the script.
func (s *Script) Bases(view *ledger.View) judge.Bases { return s.host.Bases(view, s.Contract.Name()) }

// Subject returns the tool with its code as it now is, by the basis that fits it.
func (s *Script) Subject(bases judge.Bases) judge.Subject {
	build := bases.Choose(func(like *judge.Basis) *judge.Build { return s.host.Scan(s.Recipe(), s.Code(), like) })
	return judge.Subject{Contract: s.Contract, File: s.Source, Build: build, Request: s.Code(), Vars: s.host.Vars()}
}

// Judge returns the script's sealed judgement, which is made anew when the ledger or a stat has moved.
func (s *Script) Judge(view *ledger.View) *judge.Judgement {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.last; j.Holds(view) && j.Build.Fresh() && (j.Copy == nil || j.Copy.Fresh()) {
		return j
	}
	// A script that claims read-only, or says what it writes, is held to that even while it is Declared.
	confined := (s.ClaimsReadOnly() || s.Process.Writes != nil) && run.CanConfine()
	j := s.host.Of(view, s.Subject(s.Bases(view)), confined)
	call := func(ctx context.Context, args json.RawMessage) (contract.Result, error) { return s.call(ctx, j, args) }
	s.last = j.Seal(call, s.judgeAgain)
	return j
}

// judgeAgain judges whichever script has this one's name by now.
func (s *Script) judgeAgain() (*judge.Judgement, error) {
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

// CheckKeys returns why a key of the script's reach can't take effect, or nil.
func (s *Script) CheckKeys() error { return run.CheckKeys(s.Process, s.ClaimsReadOnly()) }
