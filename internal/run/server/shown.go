package server

import (
	"context"
	"fmt"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// OwnSum returns what init records of the server's code. It is "" if the workspace has no part in that.
func (s *Server) OwnSum() (string, error) {
	if s.Entry.URL != "" {
		return "", nil
	}
	return s.ownCode.Sum(s.host.Store, s.Code())
}

// WasShown reports whether a person has seen the server's entry and the code that would take a call:
// that of its running process, or else the files as they now are.
func (s *Server) WasShown() bool {
	admission, err := s.registry.Admission(s)
	if err != nil {
		return false
	}
	if _, r := s.ordinary.running(); r != nil && r.shown {
		return true
	}
	_, shown := s.buildIfShown(admission)
	return shown
}

// WhyNotShown puts in words what has changed of a server that [Server.WasShown] refuses. It is "" if that is not known.
func (s *Server) WhyNotShown() string {
	view, err := s.host.Ledger.View()
	if err != nil {
		return ""
	}
	a := s.approvals(view)
	b := s.build(context.Background(), a)
	if b.Err != nil || !a.hasLeft(b.Sum) || a.recipe == nil {
		return ""
	}
	return judge.FirstFew(s.host.RecipeChanges(*a.recipe, b))
}

// WasShownWhole is [Server.WasShown] for a new start, with all the source that this could load.
func (s *Server) WasShownWhole() bool {
	admission, err := s.registry.Admission(s)
	if err != nil {
		return false
	}
	b, shown := s.buildIfShown(admission)
	if !shown {
		return false
	}
	return b.Err != nil || !s.mayLoadUnshown(b, admission) // code that can't be found can't start
}

// buildIfShown returns the server's code as the files now are, and whether a person has seen that.
func (s *Server) buildIfShown(admission workspace.Admission) (b *judge.Build, shown bool) {
	view, err := s.host.Ledger.View()
	if err != nil {
		return nil, false
	}
	a := s.approvals(view)
	b = s.build(context.Background(), a)
	return b, s.checkShown(b, admission, a) == nil
}

// checkShown returns why a build is not what a person has seen, or nil. Once a server has been
// enabled, only a review shows its code. Until then, init does.
func (s *Server) checkShown(b *judge.Build, admission workspace.Admission, a approvals) error {
	switch {
	case s.host.Unshown || admission.Doubt() != "":
		return errNotShown
	case a.everSigned[b.Sum]:
		return nil
	case a.hasLeft(b.Sum):
		return errNotEnabled
	case b.Err != nil: // nothing can start, and that error says why
		return nil
	case admission.Vouched():
		return nil
	}
	if sum, err := s.OwnSum(); err != nil || sum != admission.Code() {
		return errNotShown
	}
	return nil
}

// whyBare adds to the failure of a bare listing why it was bare, since that is the likely cause.
func whyBare(failure, cause error) error {
	err := fmt.Errorf("%w, so it may be listed only confined, with no network and no variables: %w", cause, failure)
	return hint.With(err, hint.Of(cause))
}
