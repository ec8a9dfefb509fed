package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/clientrun"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/hook"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func (a *app) hookCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "hook",
		Short:   "Answer a client's hook, from standard input; setup has the client run it",
		Args:    takes(0, 0),
		Example: "  toolgrade hook < event.json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Exit code 2 would make the client block the call. Any other leaves it as it was before setup.
			return hint.Mark(a.answerHook(cmd.Context()), errFailed)
		},
	}
}

func (a *app) answerHook(ctx context.Context) error {
	input, err := limit.Read("the hook's input", os.Stdin, limit.Message)
	if err != nil {
		return err
	}
	event, ours, err := hook.Parse(input)
	if err != nil {
		return hint.Wrap(fmt.Errorf("the hook's input: %w", err), "a client runs this command; see `toolgrade setup --help`")
	}
	if !ours {
		return nil
	}
	// Not the agent's working directory, which a command can move into another workspace.
	project, err := filepath.Abs(cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), a.dir))
	if err != nil {
		return err
	}
	places, err := workspace.Locate(workspace.Find(project), "")
	if err != nil {
		return err
	}
	session := clientrun.Join(places.State)
	defer session.Close()
	h := hook.Hook{
		Places: places, Project: project, History: session, LedgerIsFile: os.Getenv("TOOLGRADE_LEDGER") == "",
		OpenLedger: func(ctx context.Context) (*ledger.Ledger, error) { return openLedger(ctx, places.State.Dir()) },
	}
	answer, err := h.Answer(ctx, event)
	if answer == nil {
		return err
	}
	if err != nil { // the client reads an answer only after exit code 0
		report("warning", err.Error(), hint.Terminal.Next(err))
	}
	_, err = fmt.Printf("%s\n", answer.JSON(event.Name))
	return err
}
