package clientrun

import (
	"context"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
)

// Store returns the run as a store, in which every id has the run's calls. Keys are not
// shared: an answer holds in the process that asked for it.
func (s *Session) Store() sessions.Store { return &store{run: s} }

type store struct {
	sessions.Memory // for the keys
	run             *Session
}

func (s *store) Load(ctx context.Context, id sessions.ID) (sessions.State, error) {
	state, err := s.Memory.Load(ctx, id)
	if err != nil || state.History == nil {
		return state, err
	}
	state.History = s.run.Load()
	return state, nil
}

func (s *store) Add(ctx context.Context, id sessions.ID, call sessions.Call) (before sessions.State, err error) {
	err = s.AddIf(ctx, id, func(state sessions.State) *sessions.Call {
		before = state
		return &call
	})
	return before, err
}

func (s *store) AddWords(ctx context.Context, _ sessions.ID, words gate.Words) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.run.AddWords(words)
}

func (s *store) AddIf(ctx context.Context, id sessions.ID, decide func(sessions.State) *sessions.Call) error {
	for {
		state, err := s.Load(ctx, id)
		if err != nil {
			return err
		}
		call := decide(state)
		if call == nil {
			return nil
		}
		added, err := s.run.Add(state.History, call.Name, call.Labels)
		if added || err != nil {
			return err
		}
	}
}
