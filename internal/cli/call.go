package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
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
	cmd.Flags().BoolVar(&v.readOnly, "read-only", false, "refuse every tool that is not trusted read-only")
	cmd.Flags().StringVar(&v.mode, "mode", "default", "in `MODE`: default or plan")
	cmd.Flags().StringArrayVar(&v.principals, "as", nil,
		"call as `PRINCIPAL`, a name that the policy may limit; repeat it for a sub-agent")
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
		Use:               "call NAME [JSON]",
		Short:             "Make one governed call, and print the result's text",
		Args:              takes(1, 2),
		ValidArgsFunction: a.completeNames,
		Long: `Make one governed call, and print the result's text. JSON is its arguments, or - for standard input.

If the policy asks about the call, the question is put at the terminal. With no terminal, the call is
refused unless a grant covers it. It exits with 1 if the tool fails, and with 3 if the call is refused.`,
		Example: "  toolgrade call todo_scan '{\"path\": \"src\"}'\n" +
			"  toolgrade call todo_scan --as verifier --mode plan",
		RunE: a.aboutACall(&view, func(
			ctx context.Context, w *toolgrade.Workspace, d *dispatch.Dispatcher, call dispatch.Call,
		) error {
			if isTerminal(os.Stdin) {
				d = d.WithApprover(a.prompt(w, key))
			}
			result, err := d.Call(ctx, call)
			switch {
			case didNotRun(err):
				return a.withListedStep(ctx, w, call.Name, err)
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

func didNotRun(err error) bool {
	mistaken := errors.Is(err, dispatch.ErrInvalidArgs) || errors.Is(err, contract.ErrUnknownTool)
	return mistaken || errors.Is(err, dispatch.ErrRefused)
}
