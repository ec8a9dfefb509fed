package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/setup"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// setupFlags are those of the command, as they were typed.
type setupFlags struct {
	setup.Options
	key, digest           string
	asJSON, undo, details bool
}

// canAsk reports whether there is a person to ask.
func (f setupFlags) canAsk() bool { return isTerminal(os.Stdin) && !f.asJSON && f.digest == "" }

// command returns what to type for the same plan.
func (f setupFlags) command() string {
	command := "setup"
	if f.Client != "" {
		command += " --client " + text.Word(f.Client)
	}
	if f.Share {
		command += " --share"
	}
	if f.All {
		command += " --all"
	}
	for _, host := range f.Hosts {
		command += " --allow-host " + text.Word(host)
	}
	for _, path := range f.Reads {
		command += " --allow-read " + text.Word(path)
	}
	return command
}

func (a *app) setupCommand() *cobra.Command {
	var flags setupFlags
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Go from a client's config to no prompts for tools that only read",
		Args:  takes(0, 0),
		Long: `Go from a client's config to no prompts for tools that only read.

It tries the client's servers confined, shows one review with all its questions, and signs. A server
goes behind toolgrade only if it gains by that, and no file that git tracks is changed. Run again,
it does only what has changed.

With no terminal, --json prints the plan with a digest, and --digest then finishes.`,
		Example: "  toolgrade setup\n" +
			"  toolgrade setup --client codex --allow-host api.github.com\n" +
			"  toolgrade setup --undo",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if flags.undo {
				return undoSetup(a.dir, flags.asJSON)
			}
			// With --json, standard output holds the JSON alone, and what is said on the way goes to standard error.
			stdout := os.Stdout
			if flags.asJSON {
				os.Stdout = os.Stderr
			}
			outcome, err := a.setUp(cmd.Context(), flags)
			os.Stdout = stdout
			if err != nil || !flags.asJSON {
				return err
			}
			return printJSON(outcome, "  ")
		},
	}
	cmd.Flags().StringVar(&flags.Client, "client", "",
		"set up only `NAME`: claude, codex, gemini, cursor or vscode (default: each that the workspace shows signs of)")
	cmd.Flags().BoolVar(&flags.Share, "share", false, "edit tracked files too, and leave .toolgrade to be committed")
	cmd.Flags().BoolVar(&flags.All, "all", false,
		"put every server behind toolgrade and pin it, even where that adds prompts")
	cmd.Flags().StringArrayVar(&flags.Hosts, "allow-host", nil,
		"let a server that asks for `HOST` read from it, with no question")
	cmd.Flags().StringArrayVar(&flags.Reads, "allow-read", nil,
		"let a server that is refused `PATH` read it, with no question")
	cmd.Flags().BoolVar(&flags.details, "details", false, "also show each tool's description, schema and witness")
	cmd.Flags().StringVar(&flags.digest, "digest", "", "sign with no prompt, if `D` is still the plan's digest")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print JSON; without --digest, stop at the plan")
	cmd.Flags().BoolVar(&flags.undo, "undo", false, "take toolgrade out of the clients' files again")
	keyFlag(cmd, &flags.key)
	for _, other := range []string{"client", "share", "all", "allow-host", "allow-read", "details", "digest"} {
		cmd.MarkFlagsMutuallyExclusive("undo", other)
	}
	return cmd
}

func (a *app) setUp(ctx context.Context, flags setupFlags) (setupJSON, error) {
	if err := checkHosts(flags.Hosts); err != nil {
		return setupJSON{}, err
	}
	home, err := workspace.LocateHome()
	if err != nil {
		return setupJSON{}, err
	}
	// A ledger that others have signed in can't be read before. Once there is an approver, --key only signs.
	if flags.key != "" && !hasApprover(home) {
		if err := takeKey(ctx, home, a.file(flags.key)); err != nil {
			return setupJSON{}, err
		}
	}
	options := flags.Options
	options.Dir = a.dir
	options.Reads = a.readsFlag(flags.Reads)
	options.Progress = progress
	options.Open = a.openAt
	plan, err := tryWithUpgrades(ctx, options, flags.canAsk())
	if err != nil {
		return setupJSON{}, err
	}
	defer plan.Close()

	hasQuestions := flags.canAsk() && len(plan.Questions) > 0
	if !plan.IsNeeded() && !hasQuestions {
		fmt.Println("nothing has changed since the last setup")
		printOutcome(plan)
		return planJSON(plan, true), nil
	}
	if flags.details {
		printDetails(plan)
	}
	printPlan(plan, flags)
	if flags.asJSON && flags.digest == "" {
		return planJSON(plan, false), nil
	}
	var allowed []setup.Question
	for _, q := range plan.Questions {
		if hasQuestions && agrees(ctx, text.Line(questionInWords(q))+" [y/N] ") {
			allowed = append(allowed, q)
		}
	}
	if err := agreeToSign(ctx, flags.command(), plan.Digest, flags.digest); err != nil {
		return setupJSON{}, err
	}
	signer, err := a.setupSigner(ctx, home, flags.key, plan.NeedsKey(allowed))
	if err != nil {
		return setupJSON{}, err
	}

	// From here on, nothing is asked.
	if err := plan.Apply(ctx, allowed, signer); err != nil {
		return setupJSON{}, err
	}
	printEach("wrote", plan.Wrote)
	printOutcome(plan)
	if len(plan.Clients) > 0 {
		fmt.Println("Restart the client. `toolgrade setup --undo` takes toolgrade out of its files.")
	}
	return planJSON(plan, true), nil
}

// tryWithUpgrades offers each newer version of a package, and returns the plan that has those which are wanted.
func tryWithUpgrades(ctx context.Context, options setup.Options, canAsk bool) (*setup.Plan, error) {
	plan, err := setup.Try(ctx, options)
	if err != nil {
		return nil, err
	}
	for _, u := range plan.Upgrades {
		switch {
		case !canAsk:
			plan.Notes = append(plan.Notes, upgradeInWords(u))
		case agrees(ctx, text.Line(u.String())+". Try it, and review it? [y/N] "):
			options.Upgrades = append(options.Upgrades, u)
		}
	}
	if len(options.Upgrades) == 0 {
		return plan, nil
	}
	plan.Close()
	return setup.Try(ctx, options)
}

func upgradeInWords(u engine.Upgrade) string {
	return u.String() + "; `toolgrade setup` offers it, at a terminal"
}

// setupSigner makes the first approver if there is none, and returns the key to sign with, if one is needed.
func (a *app) setupSigner(ctx context.Context, places workspace.Places, key string, isNeeded bool) (ssh.Signer, error) {
	made, err := setUpApprover(ctx, places, "")
	if err != nil || made != nil || !isNeeded {
		return made, err
	}
	l, err := openLedger(ctx, places.State.Dir())
	if err != nil {
		return nil, err
	}
	defer l.Close()
	return a.signer(ctx, l, key)
}

func questionInWords(q setup.Question) string {
	if q.Host == nil {
		return fmt.Sprintf("May %s read %s?", q.Name, strings.Join(pathsInWords(q.Paths), ", "))
	}
	question := fmt.Sprintf("May %s read from %s?", q.Name, q.Host.Host)
	if len(q.Host.Secrets) > 0 {
		question += " That host gets " + strings.Join(q.Host.Secrets, ", ") + "."
	}
	return question + " " + hostWarning
}

func undoSetup(dir string, asJSON bool) error {
	undone, err := setup.Undo(dir, progress)
	if asJSON {
		return errors.Join(err, printJSON(undone, "  "))
	}
	printEach("restored", undone.Restored)
	printEach("removed", undone.Removed)
	if len(undone.Restored)+len(undone.Removed) == 0 && err == nil {
		fmt.Println("setup has changed no client's file here")
	}
	fmt.Println(workspace.Dir, "and what was signed are left as they are")
	return err
}
