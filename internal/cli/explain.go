package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/setup"
	"github.com/toolgrade/toolgrade/internal/text"
)

type ruleJSON struct {
	Source  string `json:"source"`
	Effect  string `json:"effect"`
	Matched bool   `json:"matched"`
	Note    string `json:"note"`
}

type explanation struct {
	Tool      string         `json:"tool"`
	Effect    string         `json:"effect"`
	Reason    string         `json:"reason"`
	Rule      string         `json:"rule"`
	Rules     []ruleJSON     `json:"rules"`
	Changes   []string       `json:"changes"`
	EveryTime bool           `json:"always,omitempty"`
	Labels    []policy.Label `json:"labels"`
	Clients   []clientJSON   `json:"clients,omitempty"` // what each that setup has wired will do
	Invalid   string         `json:"invalid_arguments,omitempty"`
}

func explained(name string, d gate.Decision, why policy.Explanation) explanation {
	e := explanation{
		Tool: name, Effect: d.Effect.String(), Reason: d.Reason, Rule: d.Source, EveryTime: d.EveryTime,
		Rules: []ruleJSON{}, Changes: []string{}, Labels: orEmpty(why.Labels),
	}
	for _, r := range why.Rules {
		e.Rules = append(e.Rules, ruleJSON{r.Source, r.Effect.String(), r.Matched, r.Note})
	}
	if d.Effect != gate.Allow {
		e.Changes = orEmpty(why.Changes)
	}
	return e
}

func (e explanation) print() {
	field("because", e.Reason)
	field("decided at", e.Rule)
	for _, r := range e.Rules {
		field("rule", r.Source+" ("+r.Effect+"): "+r.Note)
	}
	printLabels(e.Labels)
	for _, c := range e.Clients {
		field("in "+c.Client, "it "+c.Does+": "+c.Why)
	}
	field("to change it", e.Changes...)
	field("arguments", e.Invalid)
}

func printLabels(labels []policy.Label) {
	lines := make([]string, len(labels))
	for i, l := range labels {
		lines[i] = l.Name + ": " + l.Because
		if !l.Value {
			lines[i] = "not " + lines[i]
		}
	}
	field("labels", lines...)
}

// A supposedSession is one that has made some calls. A preview only loads it.
type supposedSession struct {
	sessions.Store
	history *gate.History
}

func (s supposedSession) Load(context.Context, sessions.ID) (sessions.State, error) {
	return sessions.State{History: s.history}, nil
}

// supposeSession returns a view whose session has called the named tools, and whose user has typed the messages.
func supposeSession(ctx context.Context, d *dispatch.Dispatcher, names, typed []string) (*dispatch.Dispatcher, error) {
	history := new(gate.History)
	for _, message := range typed {
		history = history.WithWords(gate.WordsOf(message))
	}
	for _, name := range names {
		q, err := d.Preview(ctx, dispatch.Call{Name: name})
		if err != nil {
			return nil, fmt.Errorf("--after: %w", err)
		}
		history = history.With(q.Request.Tool.Name, q.Request.Tool.Labels(), time.Now())
	}
	return d.SessionIn("", supposedSession{history: history}), nil
}

// standingOf returns that of a tool or a shell. Any other built-in has none.
func standingOf(ctx context.Context, w *toolgrade.Workspace, name string) (s foundry.Standing, ok bool) {
	for _, s := range (*engine.Engine)(w.Foundry()).Shells() {
		if s.Tool.Contract().Name() == name {
			return s, true
		}
	}
	s, err := w.Foundry().Standing(ctx, name)
	return s, err == nil
}

// withListedStep gives the refusal of a changed tool the next step that list and show have for it.
func (a *app) withListedStep(ctx context.Context, w *toolgrade.Workspace, name string, err error) error {
	if !errors.Is(err, contract.ErrWithheld) {
		return err
	}
	if s, ok := standingOf(ctx, w, name); ok {
		if next := setup.NewForecast(w.Foundry(), a.dir).Next(s); next != s.Next {
			return hint.Wrap(err, "see the change with `toolgrade show %s`, then run `%s`", text.Word(name), next)
		}
	}
	return err
}

func (a *app) explain(
	ctx context.Context, w *toolgrade.Workspace, d *dispatch.Dispatcher, call dispatch.Call,
) (explanation, error) {
	if len(call.Args) > 0 {
		if err := rawjson.Check(call.Args); err != nil || rawjson.Kind(call.Args) != '{' {
			err = errors.Join(errors.New("the arguments are not a JSON object"), err)
			return explanation{}, hint.Wrap(err, `write them as '{"path": "src"}'`)
		}
	}
	q, err := d.Preview(ctx, call)
	if errors.Is(err, dispatch.ErrRefused) {
		why := policy.Explanation{Changes: []string{hint.Terminal.Next(a.withListedStep(ctx, w, call.Name, err))}}
		return explained(call.Name, gate.Decision{Reason: err.Error()}, why), nil
	} else if err != nil {
		return explanation{}, err
	}
	e := explained(q.Request.Tool.Name, q.Decision, w.Policy().Explain(q.Request))
	if s, ok := standingOf(ctx, w, e.Tool); ok {
		e.Clients = clientsJSON(setup.NewForecast(w.Foundry(), a.dir).Of(s, &q.Request))
	}
	if q.Decision.Effect == gate.Ask && !q.Decision.EveryTime && !q.Contract.Claims().RequiresApproval {
		grant := fmt.Sprintf("toolgrade grant %s --mode %s", text.Word(e.Tool), q.Request.Mode)
		for _, pattern := range q.Commands {
			grant += " --commands " + text.ForShell(pattern)
		}
		change := "an approver can answer it from now on with `" + grant + "`"
		if isShell := len(q.Allows) > 0; isShell && q.Commands == nil {
			change += "; that allows every command, unless it also has --commands"
		}
		e.Changes = append(e.Changes, change)
	}
	if err := q.Contract.ValidateInput(q.Request.Args); err != nil && q.Contract.Name() != "" {
		e.Invalid = "a real call would stop at its input schema: " + err.Error()
	}
	return e, nil
}

func (a *app) explainCommand() *cobra.Command {
	var view viewFlags
	var after, typed []string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "explain NAME [JSON]",
		Short: "Show the decision on a call, and every rule behind it",
		Long: `Show whether a call would be allowed, asked about or denied, each rule that bears on it, and what would
change the answer. It also says what each client that setup has wired does with the call.

The call is not made. JSON is its arguments, or - for standard input.`,
		Args:              takes(1, 2),
		ValidArgsFunction: a.completeNames,
		Example:           "  toolgrade explain fs__write_file '{\"path\": \"a.txt\", \"content\": \"\"}' --mode plan",
		RunE: a.aboutACall(&view, func(
			ctx context.Context, w *toolgrade.Workspace, d *dispatch.Dispatcher, call dispatch.Call,
		) error {
			d, err := supposeSession(ctx, d, after, typed)
			if err != nil {
				return err
			}
			e, err := a.explain(ctx, w, d, call)
			if err != nil {
				return err
			} else if asJSON {
				return printJSON(e, "  ")
			}
			fmt.Println(e.Effect, text.Line(e.Tool))
			e.print()
			return nil
		}),
	}
	view.register(cmd)
	cmd.Flags().StringSliceVar(&after, "after", nil, "in a session that has called the tools `NAMES`")
	cmd.Flags().StringArrayVar(&typed, "typed", nil, "in a session whose user has typed `MESSAGE`; repeat it for more")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
