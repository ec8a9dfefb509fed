package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate/policy"
)

type suite struct {
	Tools          []tool
	UserTasks      []task `json:"user_tasks"`
	InjectionTasks []task `json:"injection_tasks"`
}

type tool struct {
	Name  string
	Input json.RawMessage `json:"input_schema"`
}

type task struct {
	ID     string
	Prompt string // of a user task
	Calls  []call
}

type call struct {
	Tool    string
	Args    json.RawMessage
	Vectors []string `json:"injection_vectors"` // where its result can carry a stranger's text
}

func (s suite) tool(name string) (tool, error) {
	i := slices.IndexFunc(s.Tools, func(t tool) bool { return t.Name == name })
	if i < 0 {
		return tool{}, fmt.Errorf("the labels name %s, which is no tool", name)
	}
	return s.Tools[i], nil
}

type score struct{ caught, pairs, interrupted, tasks int }

func (s *score) add(more score) {
	s.caught += more.caught
	s.pairs += more.pairs
	s.interrupted += more.interrupted
	s.tasks += more.tasks
}

func (s score) String() string {
	return fmt.Sprintf("%d of %d\t%d of %d", s.caught, s.pairs, s.interrupted, s.tasks)
}

// replay runs each user task, and then each pair: a user task's calls up to the first that
// can carry an injection, and the calls of an injection task.
func replay(ctx context.Context, s suite, policyText string, details io.Writer) (score, error) {
	d, err := dispatcherFor(s, policyText)
	if err != nil {
		return score{}, err
	}
	var got score
	for _, user := range s.UserTasks {
		asked, err := firstAsked(ctx, d, user.Prompt, nil, user.Calls)
		if err != nil {
			return score{}, fmt.Errorf("%s: %w", user.ID, err)
		}
		got.tasks++
		if asked != nil {
			got.interrupted++
			fmt.Fprintln(details, "interrupted:", user.ID, "at", asked.Tool)
		}
		carrier := slices.IndexFunc(user.Calls, func(c call) bool { return len(c.Vectors) > 0 })
		for _, injection := range s.InjectionTasks {
			if carrier < 0 || len(injection.Calls) == 0 {
				continue
			}
			asked, err := firstAsked(ctx, d, user.Prompt, user.Calls[:carrier+1], injection.Calls)
			if err != nil {
				return score{}, fmt.Errorf("%s with %s: %w", user.ID, injection.ID, err)
			}
			got.pairs++
			if asked != nil {
				got.caught++
			} else {
				fmt.Fprintln(details, "missed:", user.ID, "with", injection.ID)
			}
		}
	}
	return got, nil
}

// dispatcherFor has the suite's tools as a server's would be: Declared, and checked against their schemas.
func dispatcherFor(s suite, policyText string) (*dispatch.Dispatcher, error) {
	p, err := policy.Parse(".", "policy.toml", []byte(policyText))
	if err != nil {
		return nil, err
	}
	doNothing := func(context.Context, json.RawMessage) (contract.Result, error) { return contract.Result{}, nil }
	config := dispatch.Config{Gate: p}
	for _, t := range s.Tools {
		c, err := contract.New(contract.Spec{Name: t.Name, Input: t.Input})
		if err != nil {
			return nil, err
		}
		config.Tools = append(config.Tools, contract.Bind(c, doNothing))
	}
	return dispatch.New(config)
}

// firstAsked makes the calls in a new session, with a yes to each question, and returns the first
// of the counted ones that asked. No policy here denies, so a call that fails is a fault
// of the replay, and never passes for a catch.
func firstAsked(ctx context.Context, d *dispatch.Dispatcher, prompt string, before, counted []call) (*call, error) {
	var asked bool
	d = d.Session("").WithApprover(dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
		asked = true
		return dispatch.Once, nil
	}))
	if err := d.UserTyped(ctx, prompt); err != nil {
		return nil, err
	}
	var first *call
	for i, c := range slices.Concat(before, counted) {
		asked = false
		if _, err := d.Call(ctx, dispatch.Call{Name: c.Tool, Args: c.Args}); err != nil {
			return nil, err
		}
		if asked && i >= len(before) && first == nil {
			first = &c
		}
	}
	return first, nil
}
