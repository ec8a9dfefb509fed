package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
)

// viewFlags say who calls.
type viewFlags struct {
	readOnly   bool
	mode       string
	principals []string
}

func (v *viewFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&v.readOnly, "read-only", false, "behind the fence, which only trusted read-only tools pass")
	cmd.Flags().StringVar(&v.mode, "mode", "default", "in `MODE`: default or plan")
	cmd.Flags().StringArrayVar(&v.principals, "as", nil, "as `PRINCIPAL`; repeat it for a sub-agent")
}

func (v *viewFlags) apply(d *dispatch.Dispatcher) (*dispatch.Dispatcher, error) {
	mode, err := gate.ParseMode(v.mode)
	for _, p := range v.principals {
		d = d.As(p)
	}
	return d.InMode(mode).Within(gate.Limits{ReadOnly: v.readOnly}), err
}

func readCall(args []string) (call dispatch.Call, err error) {
	call.Name = args[0]
	if len(args) > 1 && args[1] == "-" {
		if call.Args, err = limit.Read("the argument object", os.Stdin, limit.Message); err == nil {
			call.Args, err = text.Decode(call.Args)
		}
	} else if len(args) > 1 {
		call.Args = []byte(args[1])
	}
	return call, err
}

func (a *app) callCommand() *cobra.Command {
	var view viewFlags
	var key string
	var asJSON bool
	cmd := &cobra.Command{
		Use: "call NAME [JSON]", Short: "Make one governed call, and print the result's text", Args: takes(1, 2), ValidArgsFunction: a.completeNames,
		Long:    "Make one governed call, and print the result's text. JSON may be - for standard input.",
		Example: "  toolgrade call todo_scan '{\"path\": \"src\"}'\n  toolgrade call todo_scan --as verifier --mode plan",
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, args []string) error {
			call, unread := readCall(args)
			d, err := view.apply(w.Dispatcher)
			if err = errors.Join(unread, err); err != nil {
				return err
			}
			if isTerminal(os.Stdin) {
				d = d.WithApprover(a.prompt(w, key))
			}
			result, err := d.Call(ctx, call)
			switch {
			case errors.Is(err, dispatch.ErrRefused) || errors.Is(err, dispatch.ErrInvalidArgs) || errors.Is(err, contract.ErrUnknownTool):
				return err
			case asJSON:
				err = errors.Join(err, printJSON(struct {
					Text       string          `json:"text"`
					Structured json.RawMessage `json:"structured,omitempty"`
					Truncated  bool            `json:"truncated"`
					MCP        json.RawMessage `json:"mcp,omitempty"`
				}{result.Text, result.Structured, result.Truncated, result.MCP}, "  "))
			case result.Text != "":
				if isTerminal(os.Stdout) {
					result.Text = text.Block(strings.ReplaceAll(result.Text, "\r\n", "\n"))
				}
				_, unwritten := fmt.Println(strings.TrimSuffix(result.Text, "\n"))
				err = errors.Join(err, unwritten)
			}
			return hint.Mark(err, errFailed)
		}),
	}
	view.register(cmd)
	keyFlag(cmd, &key)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole result as JSON")
	return cmd
}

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
	Invalid   string         `json:"invalid_arguments,omitempty"`
}

func explained(name string, d gate.Decision, why policy.Explanation) explanation {
	e := explanation{Tool: name, Effect: d.Effect.String(), Reason: d.Reason, Rule: d.Source, Rules: []ruleJSON{}, Changes: []string{}}
	e.EveryTime, e.Labels = d.EveryTime, orEmpty(why.Labels)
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

// A supposedSession is one that has made some calls, and makes no more.
type supposedSession struct{ history *gate.History }

func (s supposedSession) Load() *gate.History { return s.history }

func (supposedSession) Add(*gate.History, string, gate.Labels) (bool, error) {
	return false, errors.ErrUnsupported
}

// supposeCalls returns a view whose session has called the named tools.
func supposeCalls(ctx context.Context, d *dispatch.Dispatcher, names []string) (*dispatch.Dispatcher, error) {
	history := new(gate.History)
	for _, name := range names {
		q, err := d.Preview(ctx, dispatch.Call{Name: name})
		if err != nil {
			return nil, fmt.Errorf("--after: %w", err)
		}
		history = history.With(q.Request.Tool.Name, q.Request.Tool.Labels(), time.Now())
	}
	return d.SessionIn("", supposedSession{history}), nil
}

func explain(ctx context.Context, w *toolgrade.Workspace, d *dispatch.Dispatcher, call dispatch.Call) (explanation, error) {
	if len(call.Args) > 0 {
		if err := rawjson.Check(call.Args); err != nil || rawjson.Kind(call.Args) != '{' {
			return explanation{}, hint.Wrap(errors.Join(errors.New("the arguments are not a JSON object"), err), `write them as '{"path": "src"}'`)
		}
	}
	q, err := d.Preview(ctx, call)
	if errors.Is(err, dispatch.ErrRefused) {
		return explained(call.Name, gate.Decision{Reason: err.Error()}, policy.Explanation{Changes: []string{hint.Terminal.Next(err)}}), nil
	} else if err != nil {
		return explanation{}, err
	}
	e := explained(q.Request.Tool.Name, q.Decision, w.Policy().Explain(q.Request))
	if q.Decision.Effect == gate.Ask && !q.Decision.EveryTime && !q.Contract.Claims().RequiresApproval {
		e.Changes = append(e.Changes, fmt.Sprintf("an approver can answer it from now on with `toolgrade grant %s --mode %s`", text.Word(e.Tool), q.Request.Mode))
	}
	if err := q.Contract.ValidateInput(q.Request.Args); err != nil && q.Contract.Name() != "" {
		e.Invalid = "a real call would stop at its input schema: " + err.Error()
	}
	return e, nil
}

func (a *app) explainCommand() *cobra.Command {
	var view viewFlags
	var after []string
	var asJSON bool
	cmd := &cobra.Command{
		Use: "explain NAME [JSON]", Short: "Show the decision on a call, and every rule behind it", Args: takes(1, 2), ValidArgsFunction: a.completeNames,
		Example: "  toolgrade explain fs__write_file '{\"path\": \"a.txt\", \"content\": \"\"}' --mode plan",
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, args []string) error {
			call, unread := readCall(args)
			d, err := view.apply(w.Dispatcher)
			if err = errors.Join(unread, err); err != nil {
				return err
			}
			if d, err = supposeCalls(ctx, d, after); err != nil {
				return err
			}
			e, err := explain(ctx, w, d, call)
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
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
