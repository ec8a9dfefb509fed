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

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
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
	next := hint.Terminal.Next(err)
	if next == "" && strings.HasPrefix(err.Error(), "unknown command") {
		next = "see `toolgrade --help`"
	}
	report("error", err.Error(), next)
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

Exit codes: 0 success; 1 a tool, a witness or a check failed; 2 bad usage or a bad file; 3 refused.`,
		Example: `  toolgrade setup
  toolgrade list`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return hint.Wrap(err, "see `%s --help`", cmd.CommandPath()) })
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", ".", "run as if started in `DIR`")
	root.PersistentFlags().BoolVarP(&a.verbose, "verbose", "v", false, "log what servers do, on stderr")
	cobra.EnableCommandSorting = false
	root.AddCommand(
		a.setupCommand(), a.initCommand(), a.listCommand(), a.showCommand(), a.inspectCommand(), a.adoptCommand(), a.enableCommand(), a.pinCommand(), a.revokeCommand(),
		a.callCommand(), a.explainCommand(), a.serveCommand(), a.policyCommand(), a.lintCommand(), a.grantCommand(), a.auditCommand(),
		a.loginCommand(), a.logoutCommand(), a.approverCommand(), a.ledgerCommand(), a.gcCommand(), a.hookCommand(), a.doctorCommand(), versionCommand(),
	)
	return root
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return hint.Wrap(fmt.Errorf("%s needs a command", use), "see `%s --help`", cmd.CommandPath())
	}}
	cmd.AddCommand(commands...)
	return cmd
}

// takes checks the number of arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return hint.Wrap(fmt.Errorf("%s was given %d arguments", cmd.Name(), len(args)), "usage: %s; put JSON in single quotes", cmd.UseLine())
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

// store returns the store that $TOOLGRADE_LEDGER names, or nil for the file.
func store(ctx context.Context) (ledger.Store, error) {
	if url := os.Getenv("TOOLGRADE_LEDGER"); url != "" {
		s, err := postgres.Open(ctx, url)
		if err != nil {
			return nil, fmt.Errorf("TOOLGRADE_LEDGER: %w", err)
		}
		return s, nil
	}
	return nil, nil
}

func (a *app) open(ctx context.Context, options ...toolgrade.Option) (*toolgrade.Workspace, error) {
	s, err := store(ctx)
	if err != nil {
		return nil, err
	}
	return toolgrade.Open(ctx, workspace.Find(a.dir), append([]toolgrade.Option{toolgrade.WithLedger(s), toolgrade.WithLogger(a.logger(os.Stderr, slog.LevelError))}, options...)...)
}

type runE = func(*cobra.Command, []string) error

func (a *app) inWorkspace(run func(ctx context.Context, w *toolgrade.Workspace, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		w, err := a.open(cmd.Context())
		if err != nil {
			return err
		}
		defer w.Close()
		return run(cmd.Context(), w, args)
	}
}

func openLedger(ctx context.Context, home string) (*ledger.Ledger, error) {
	s, err := store(ctx)
	if err != nil {
		return nil, err
	}
	return ledger.Open(ctx, home, s)
}

func onLedger(run func(ctx context.Context, l *ledger.Ledger, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		places, err := workspace.LocateHome()
		if err != nil {
			return err
		}
		l, err := openLedger(cmd.Context(), places.State.Dir())
		if err != nil {
			return err
		}
		defer l.Close()
		return run(cmd.Context(), l, args)
	}
}

// completeNames offers scripts, servers, and the servers' tools that the ledger knows. It starts no ordinary server.
func (a *app) completeNames(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	c, err := workspace.Load(workspace.Find(a.dir))
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var names []string
	for _, s := range c.Servers {
		names = append(names, s.Name)
	}
	if w, err := a.open(cmd.Context()); err == nil {
		defer w.Close()
		stopped, cancel := context.WithCancel(cmd.Context())
		cancel()
		standings, _ := w.Foundry().Survey(stopped, true)
		for _, s := range standings {
			names = append(names, text.Line(s.Tool.Contract().Name()))
		}
		if view, err := w.Foundry().Ledger().View(); err == nil {
			for _, name := range view.Names(c.Project) {
				names = append(names, text.Line(name))
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
