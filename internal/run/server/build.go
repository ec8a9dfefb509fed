package server

import (
	"context"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/pin"
)

// builds keeps the last reading of a server's code by each basis.
type builds struct {
	turn chan struct{} // held while reading or installing. Not a mutex, so that a waiter can give up
	last map[basisKey]*judge.Build
}

type basisKey struct {
	sum  judge.RecipeSum // "" for no basis
	rank judge.Rank
}

// Recipe returns how the server runs, as its entry says.
func (s *Server) Recipe() judge.Recipe {
	e := s.Entry
	return judge.Recipe{Process: e.Process, Stateless: e.Stateless, URL: e.URL, Headers: e.Headers}
}

// Code names the server's code. Its ordinary instance may write, whatever its tools claim.
func (s *Server) Code() pin.Request {
	r := s.host.Code(s.Entry.Process, s.vars)
	r.Server = true
	r.Writes = true
	r.Shared = s.Entry.Entry != ""
	r.Version = s.host.Versions[s.Entry.Name]
	return r
}

// build returns the server's code as it now is.
func (s *Server) build(ctx context.Context, a approvals) *judge.Build { return s.Scan(ctx, a.bases) }

// Bases returns the recipes that the ledger has recorded of the server.
func (s *Server) Bases(view *ledger.View) judge.Bases { return s.approvals(view).bases }

// Scan returns the server's code by the basis that fits it. It reads the code again if a stat has moved.
func (s *Server) Scan(ctx context.Context, bases judge.Bases) *judge.Build {
	r := s.Recipe()
	if r.URL != "" {
		return judge.NewBuild(r, nil, nil)
	}
	select {
	case s.builds.turn <- struct{}{}:
		defer func() { <-s.builds.turn }()
	case <-ctx.Done():
		return judge.NewBuild(r, nil, ctx.Err())
	}
	return bases.Choose(func(like *judge.Basis) *judge.Build {
		var key basisKey
		if like != nil {
			key = basisKey{like.Sum, like.Rank}
		}
		if b := s.builds.last[key]; b.Fresh() {
			return b
		}
		b := s.scan(ctx, r, like)
		if len(s.builds.last) > 2*len(bases) { // some are of adoptions that are long gone
			clear(s.builds.last)
		}
		s.builds.last[key] = b
		return b
	})
}

// scan installs a package only if an approver has signed for it, with this very entry.
func (s *Server) scan(ctx context.Context, r judge.Recipe, like *judge.Basis) *judge.Build {
	b := s.host.Scan(r, s.Code(), like)
	if like == nil || like.Rank != judge.Counting || b.Err != nil {
		return b
	}
	if s.Entry.EnvFile != "" { // no signature covers its values, and they would reach the installer
		return b
	}
	asSigned := r
	asSigned.Summary = like.Summary
	asSigned.Findings = like.Findings
	if asSigned.Sum() != like.Sum {
		return b
	}
	restored, err := s.host.Store.Restore(ctx, b.Code, like.Summary, like.Adopted, s.host.RunInstallScripts)
	if err != nil {
		return judge.NewBuild(r, nil, err)
	}
	if restored {
		return s.host.Scan(r, s.Code(), like)
	}
	return b
}
