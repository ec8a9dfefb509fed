package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/hook"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func (a *app) hookCommand() *cobra.Command {
	var home string
	var prefixed bool
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Answer a client's hook, from standard input; setup has the client run it",
		Long: `Answer one event of Claude Code's hooks, which is read from standard input. setup has the client run
this, so there is no need to run it yourself. The workspace is that of CLAUDE_PROJECT_DIR.

It exits with 0 even after a fault, and then denies what it still can and asks about the rest.`,
		Args:    takes(0, 0),
		Example: "  toolgrade hook < event.json",
		// A client reads an answer only after exit code 0, and takes 1 for "go on". So a fault is only a warning.
		Run: func(cmd *cobra.Command, _ []string) {
			// A usual answer then ends before the first collection.
			debug.SetGCPercent(400)
			input, _ := io.ReadAll(io.LimitReader(os.Stdin, hook.MaxInput)) // what is missing from it is in doubt
			h := hook.Hook{Project: clientsProject(a.dir), Home: cmp.Or(os.Getenv("TOOLGRADE_HOME"), home)}
			h.Open = a.openEngine
			if prefixed {
				h.Prefix = os.Getenv("CLAUDE_CODE_SHELL_PREFIX")
			}
			output, warning := h.Run(cmd.Context(), input)
			if output != nil {
				fmt.Printf("%s\n", output)
			}
			if warning != nil {
				report("warning", warning.Error(), hint.Terminal.Next(warning))
			}
		},
	}
	cmd.Flags().StringVar(&home, "state", "", "the state folder is `DIR`, unless TOOLGRADE_HOME is set")
	cmd.Flags().BoolVar(&prefixed, "prefixed", false, "the client starts its commands and servers through the stub")
	return cmd
}

// lineCommand is what the stub runs in place of the shell, while a command that the hook has allowed is on its way.
func (a *app) lineCommand() *cobra.Command {
	h := hook.Hook{Open: a.openEngine}
	var pid string
	cmd := &cobra.Command{
		Use:     "bash-line --stub STUB --pid PID -- SHELL LINE",
		Short:   "Run a line of Claude Code's Bash, held to reading if the hook has allowed it",
		Example: "  toolgrade bash-line --stub ~/.local/share/toolgrade/stub --pid 42 -- /bin/bash LINE",
		Args:    takes(2, 2),
		Hidden:  true,
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := h.RunLine(cmd.Context(), pid, args[0], args[1], os.Stdout)
			switch {
			case errors.Is(err, hook.ErrNotAllowedHere):
				return become([]string{args[0], "-c", args[1]})
			case err == nil:
				os.Exit(status)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&h.Home, "state", "", "the state folder is `DIR`")
	cmd.Flags().StringVar(&h.Prefix, "stub", "", "the `STUB` that has started this")
	cmd.Flags().StringVar(&pid, "pid", "", "the client's process has the id `PID`")
	return cmd
}

// clientsProject returns the folder in which Claude Code was started. It is not the agent's
// working directory, which a command can move into another workspace.
func clientsProject(otherwise string) string {
	project := cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), otherwise)
	if absolute, err := filepath.Abs(project); err == nil {
		return absolute
	}
	return project
}

// servingEntry returns Claude Code's entry that runs `serve --client claude` for a server. It is nil
// unless there is just one, since a serve can't tell which it is.
func servingEntry(places workspace.Places, server string) *clients.Entry {
	entries, _ := clients.Claude.Entries(places, clientsProject(places.Root)) // then none is known
	isOther := func(e clients.Entry) bool { return e.Kind != clients.Serve || e.Server != server }
	entries = slices.DeleteFunc(entries, isOther)
	if len(entries) != 1 {
		return nil
	}
	return &entries[0]
}

// openDesk lets Claude Code's hook ask about the calls of a view. Without a desk, which is nil, no prompt is removed.
func openDesk(
	e *engine.Engine, view *dispatch.Dispatcher, server string, entry *clients.Entry, logger *slog.Logger,
) *hook.Desk {
	if entry == nil {
		logger.Warn("no prompt is removed, since it is not known which of the client's entries this is")
		return nil
	}
	present, _ := e.Gate().(*policy.Policy) // only a service has another gate
	isOpen := false
	if s := e.Sources().Resolve(server).Server; s != nil {
		isOpen = s.Entry.URL != "" || s.Entry.Process.Network
	}
	desk, err := hook.OpenDesk(hook.Served{
		Places:     e.Places(),
		Project:    clientsProject(e.Places().Root),
		Dispatcher: view,
		Policy:     present,
		Grants:     e.Grants(),
		Remedy:     e.Remedy,
		Suspended:  e.Suspended,
		Server:     server,
		IsOpen:     isOpen,
		Entry:      entry.Name,
		Scope:      string(entry.Scope),
	})
	if err != nil {
		logger.Warn("no prompt is removed, since the hook can't reach this server", "error", err)
	}
	return desk
}
