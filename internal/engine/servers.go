package engine

import (
	"context"
	"net/http"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/mcp/oauth"
	"github.com/toolgrade/toolgrade/internal/run/server"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// Upstreams implements [client.Upstreams].
func (e *Engine) Upstreams() (list []client.Upstream) {
	for _, s := range e.Sources().Servers {
		list = append(list, s.Upstream())
	}
	return list
}

// Losses implements [client.Upstreams].
func (e *Engine) Losses() []contract.Problem {
	if losses := e.reported.Load(); losses != nil {
		return *losses
	}
	return nil
}

// Server returns the server that has a name.
func (e *Engine) Server(name string) (*server.Server, error) {
	if s := e.Sources().Resolve(name).Server; s != nil {
		return s, nil
	}
	return nil, workspace.NoServer(name)
}

// Account returns the place of a remote server's login, and the headers to log in with.
func (e *Engine) Account(name string) (oauth.Account, http.Header, error) {
	s, err := e.Server(name)
	if err != nil {
		return oauth.Account{}, nil, err
	}
	return s.Account()
}

// Logout forgets the login to a server, which may have left the config, and reports whether there was one.
func (e *Engine) Logout(ctx context.Context, name string) (had bool, err error) {
	had, err = oauth.Account{File: e.host.State.Login(e.host.Root, name)}.Logout(ctx)
	if err == nil && !had {
		_, err = e.Server(name)
	}
	return had, err
}
