// Package server has the tools of one MCP server, and keeps its processes.
//
// An MCP client here can't start a process. Whoever wants a session brings a launcher that states
// its purpose, and every launcher runs the guard in guard.go at the moment of the start. That allows:
//
//   - for enabled tools, as behind the fence: only code and keys that were signed, from the
//     pinned copy, with the power that was signed;
//   - to list tools, prompts or resources: what init recorded. Code that no person has been shown,
//     at init or in a review, runs confined, with no network and no secret. So does a
//     server that could load such code, as look.go says;
//   - to call a Declared tool: what init recorded, and only the code that the call was decided on;
//   - to witness: what init recorded.
package server

import (
	"fmt"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/mcp/oauth"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Registry knows which entries a workspace has at this moment.
type Registry interface {
	// Admission returns what init has recorded of a server's entry. It fails for an
	// entry that init has not shown as it is, or that has left the config.
	Admission(*Server) (workspace.Admission, error)
}

// A Server is one version of an entry in the config.
type Server struct {
	Entry workspace.Server

	host     *run.Host
	registry Registry
	vars     *launch.Vars

	ordinary  *instance // for every tool but the confined reads; unconfined, unless the entry has writes
	reader    *instance // confined: for the tools that were enabled as confined reads
	inspector *instance // bare: it lists code that no one has been shown, and takes no call
	browser   *instance // confined: for the prompts and resources that no one has allowed, and for [Server.look]

	builds  builds
	ownCode run.OwnCode
	lookout lookout
	warmer  warmer
	links   linkBook
	prompt  *promptSurveys
	first   firstStart

	mu       sync.Mutex
	approved approvals
}

// New returns a server. It starts nothing. relay is nil if no proxy is in front of it.
func New(host *run.Host, registry Registry, relay client.Relay, entry workspace.Server) *Server {
	s := &Server{Entry: entry, host: host, registry: registry, vars: entry.Vars(host.Root)}
	s.prompt = newPromptSurveys(relay)
	s.builds = builds{turn: make(chan struct{}, 1), last: map[basisKey]*judge.Build{}}
	s.ordinary = s.newInstance(ordinaryPower(entry.Process), relay, s.vars)
	s.reader = s.newInstance(run.Confined, relay, s.vars)
	s.browser = s.newInstance(run.Confined, relay, s.vars)
	s.ordinary.client.StandIn = s.browser.client
	s.inspector = s.newInstance(run.Bare, nil, s.vars)
	return s
}

func (s *Server) newInstance(power run.Power, relay client.Relay, vars *launch.Vars) *instance {
	in := &instance{server: s, power: power}
	c := client.Config{
		Name: s.Entry.Name, Patience: limit.DefaultTimeout, Redact: vars.Redact, Relay: relay, Logger: s.host.Logger,
	}
	switch {
	case s.Entry.Timeout > 0:
		c.Patience = max(s.Entry.Timeout, 3*time.Second) // a start takes longer than a call
	case s.host.UnderClient && s.Entry.URL == "": // the client says how long is too long
		c.Patience = limit.ClientTimeout
	}
	if s.Entry.URL != "" {
		c.Endpoint = s.endpoint
		c.LoginFile = s.loginFile()
		in.last.Store(&life{Placement: run.Placement{Build: judge.NewBuild(s.Recipe(), nil, nil)}})
	}
	in.client = client.New(c)
	return in
}

// inherited returns the environment that a client gives the server, or nil.
func (s *Server) inherited() []string {
	switch {
	case s.Entry.Given != nil:
		return s.Entry.Given.Env
	case s.host.UnderClient:
		return os.Environ()
	}
	return nil
}

// Is reports whether entry is the server's own. One that only moves in the file keeps its processes.
func (s *Server) Is(entry workspace.Server) bool {
	entry.Source = s.Entry.Source
	return reflect.DeepEqual(entry, s.Entry)
}

// Admitted refuses a server that init has not shown as it is, or that has left the config.
func (s *Server) Admitted() error {
	_, err := s.registry.Admission(s)
	return err
}

// endpoint is the guard of a remote server, which has no code: its address and headers
// are used only as init recorded them.
func (s *Server) endpoint() (string, http.Header, error) {
	if err := s.Admitted(); err != nil {
		return "", nil, err
	}
	header := http.Header{}
	for name, written := range s.Entry.Headers {
		value, err := s.vars.Expand(written)
		if err != nil {
			return "", nil, err
		}
		header.Set(name, strings.TrimSpace(value))
	}
	url, err := s.vars.Expand(s.Entry.URL)
	return url, header, err
}

func (s *Server) loginFile() string { return s.host.State.Login(s.host.Root, s.Entry.Name) }

// Account returns the place of a remote server's login, and the entry's headers.
func (s *Server) Account() (oauth.Account, http.Header, error) {
	account := oauth.Account{Server: s.Entry.Name, File: s.loginFile()}
	if s.Entry.URL == "" {
		err := fmt.Errorf("the server %s is a command, and only one with a url has a login", s.Entry.Name)
		return account, nil, hint.Wrap(err, "give it what it needs in env")
	}
	url, header, err := s.endpoint()
	account.URL = url
	return account, header, err
}

// Close ends the server's processes for good.
func (s *Server) Close() {
	s.warmer.close()
	s.prompt.close()
	var closing sync.WaitGroup
	for _, in := range []*instance{s.ordinary, s.reader, s.inspector, s.browser} {
		closing.Go(in.client.Close)
	}
	closing.Wait()
}

// Subject returns a tool that the server lists, with a build of its code.
func (s *Server) Subject(c contract.ToolContract, b *judge.Build) judge.Subject {
	return judge.Subject{Contract: c, File: s.Entry.Source, Build: b, Request: s.Code(), Vars: s.vars}
}

// problem returns a fault of a server that has listed its tools.
func (s *Server) problem(err error) contract.Problem {
	return s.host.Problem(s.Entry.Source, fmt.Errorf("the server %s: %w", s.Entry.Name, err))
}

// unlisted returns the problem of a server that has not.
func (s *Server) unlisted(err error) []contract.Problem {
	return []contract.Problem{s.host.Problem(s.Entry.Source, fmt.Errorf("%s offers no tool: %w", s.Entry.Name, err))}
}
