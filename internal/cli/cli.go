// Package cli is the toolgrade command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/cli/keys"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// The exit codes.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitRefused = 3
)

// errFailed marks a tool, a witness or a check that failed.
var errFailed = errors.New("failed")

func failed(format string, args ...any) error {
	return hint.Mark(fmt.Errorf(format, args...), errFailed)
}

func exitCode(err error) int {
	if errors.Is(err, errFailed) {
		return exitFailed
	}
	for _, refusal := range []error{
		dispatch.ErrRefused, foundry.ErrRefused, contract.ErrWithheld, workspace.ErrNotAccepted,
		ledger.ErrNotApprover, ledger.ErrUnavailable, keys.ErrLocked,
	} {
		if errors.Is(err, refusal) {
			return exitRefused
		}
	}
	return exitUsage
}

// An app is one run of the command.
type app struct {
	dir     string
	verbose bool
}

// Main runs the command that os.Args names, and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := new(app).root().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	report("error", err.Error(), hint.Terminal.Next(err))
	if ctx.Err() != nil {
		return exitFailed
	}
	return exitCode(err)
}

// report writes to stderr. Later lines are indented, so that a tool's text can't pass for ours.
func report(kind, message, next string) {
	indent := func(s string) string { return strings.ReplaceAll(text.Block(strings.TrimSpace(s)), "\n", "\n    ") }
	fmt.Fprintf(os.Stderr, "toolgrade: %s: %s\n", kind, indent(message))
	if next != "" {
		fmt.Fprintf(os.Stderr, "toolgrade: hint: %s\n", indent(next))
	}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "toolgrade",
		Short: "Govern an AI agent's tools",
		Long: `Govern an AI agent's tools.

What a tool says of itself is a claim. It becomes a fact when it has been witnessed
(adopt), signed for (enable), and has not changed since. Only facts run concurrently,
pass a read-only fence, or are advertised as read-only.

A command works on the nearest folder, from this one upwards, that has .toolgrade/config.toml.
Keys, the ledger and the audit log are in the state folder, which TOOLGRADE_HOME can name.
Results go to stdout, and progress, errors and hints to stderr.

Exit codes: 0 success; 1 a tool, a witness or a check failed; 2 bad usage or a bad file; 3 refused.`,
		Example: `  toolgrade setup
  toolgrade list`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          noSuchCommand,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },

		SuggestionsMinimumDistance: 2,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return hint.Wrap(err, "see `%s --help`", cmd.CommandPath())
	})
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", ".", "run as if started in `DIR`")
	root.PersistentFlags().BoolVarP(&a.verbose, "verbose", "v", false, "log what servers do, on stderr")
	cobra.EnableCommandSorting = false
	root.AddCommand(
		a.setupCommand(), a.initCommand(), a.listCommand(), a.showCommand(), a.inspectCommand(),
		a.adoptCommand(), a.enableCommand(), a.pinCommand(), a.revokeCommand(),
		a.callCommand(), a.explainCommand(), a.serveCommand(), a.policyCommand(), a.lintCommand(), a.schemaCommand(),
		a.grantCommand(), a.auditCommand(), a.loginCommand(), a.logoutCommand(), a.approverCommand(),
		a.ledgerCommand(), a.gcCommand(), a.doctorCommand(), versionCommand(),
		a.hookCommand(), a.startCommand(), a.lineCommand(),
	)
	return root
}

// noSuchCommand refuses a word where only a command can stand.
func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	err := fmt.Errorf("unknown command %q for %q", args[0], cmd.CommandPath())
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return hint.Wrap(err, "the nearest is %s; see `%s --help`", near[0], cmd.CommandPath())
	}
	return hint.Wrap(err, "see `%s --help`", cmd.CommandPath())
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: noSuchCommand}
	cmd.RunE = func(*cobra.Command, []string) error {
		return hint.Wrap(fmt.Errorf("%s needs a command", use), "see `%s --help`", cmd.CommandPath())
	}
	cmd.AddCommand(commands...)
	return cmd
}

// takes checks the number of arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			err := fmt.Errorf("%s was given %d arguments", cmd.Name(), len(args))
			return hint.Wrap(err, "usage: %s; put JSON in single quotes", cmd.UseLine())
		}
		return nil
	}
}

// file returns a path from the command line as -C makes it.
func (a *app) file(name string) string {
	if name == "" || name == "-" || a.dir == "." {
		return name
	}
	return disk.From(a.dir, name)
}

func (a *app) logger(out io.Writer, level slog.Level) *slog.Logger {
	if a.verbose {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: level}))
}
