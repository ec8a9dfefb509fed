package server

import (
	"context"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/source"
)

// builds keeps the last reading of a server's code by each basis.
type builds struct {
	turn chan struct{} // held while reading or installing. Not a mutex, so that a waiter can give up
	last map[basisKey]*source.Build
}

type basisKey struct {
	sum  source.RecipeSum // "" for no basis
	rank source.Rank
}

// Recipe returns how the server runs, as its entry says.
func (s *Server) Recipe() source.Recipe {
	return source.Recipe{Process: s.Entry.Process, Stateless: s.Entry.Stateless, URL: s.Entry.URL, Headers: s.Entry.Headers}
}

// Code names the server's code. Its ordinary instance may write, whatever its tools claim.
func (s *Server) Code() pin.Request {
	r := s.host.Code(s.Recipe(), s.vars)
	r.Server, r.Writes = true, true
	return r
}

// build returns the server's code as it now is.
func (s *Server) build(ctx context.Context, a approvals) *source.Build { return s.Scan(ctx, a.bases) }

// Bases returns the recipes that the ledger has recorded of the server.
func (s *Server) Bases(view *ledger.View) source.Bases { return s.approvals(view).bases }

// Scan returns the server's code by the basis that fits it. It reads the code again if a stat has moved.
func (s *Server) Scan(ctx context.Context, bases source.Bases) *source.Build {
	r := s.Recipe()
	if r.URL != "" {
		return source.NewBuild(r, nil, nil)
	}
	select {
	case s.builds.turn <- struct{}{}:
		defer func() { <-s.builds.turn }()
	case <-ctx.Done():
		return source.NewBuild(r, nil, ctx.Err())
	}
	return bases.Choose(func(like *source.Basis) *source.Build {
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
func (s *Server) scan(ctx context.Context, r source.Recipe, like *source.Basis) *source.Build {
	b := s.host.Scan(r, s.Code(), like)
	if like == nil || like.Rank != source.Counting || b.Err != nil {
		return b
	}
	if s.Entry.EnvFile != "" { // no signature covers its values, and they would reach the installer
		return b
	}
	asSigned := r
	asSigned.Summary, asSigned.Private = like.Summary, like.Private
	if asSigned.Sum() != like.Sum {
		return b
	}
	restored, err := s.host.Store.Restore(ctx, b.Code, like.Summary, like.Adopted, s.host.Build)
	if err != nil {
		return source.NewBuild(r, nil, err)
	}
	if restored {
		return s.host.Scan(r, s.Code(), like)
	}
	return b
}
