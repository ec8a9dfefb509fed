package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/setup"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// setupFlags are those of the command, as they were typed.
type setupFlags struct {
	setup.Options
	key                   string
	asJSON, undo, details bool
}

// canAsk reports whether there is a person to ask.
func (f setupFlags) canAsk() bool { return isTerminal(os.Stdin) && !f.asJSON && f.Digest == "" }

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
	for _, host := range f.Private {
		command += " --allow-private " + text.Word(host)
	}
	for _, request := range f.Requests {
		command += " --allow-request " + text.Word(request)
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
	vouchFlags(cmd, &flags.Private, &flags.Requests)
	cmd.Flags().StringArrayVar(&flags.Reads, "allow-read", nil,
		"let a server that is refused `PATH` read it, with no question")
	cmd.Flags().BoolVar(&flags.details, "details", false, "also show each tool's description, schema and witness")
	cmd.Flags().StringVar(&flags.Digest, "digest", "", "sign with no prompt, if `D` is still the plan's digest")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print JSON; without --digest, stop at the plan")
	cmd.Flags().BoolVar(&flags.undo, "undo", false, "take toolgrade out of the clients' files again")
	keyFlag(cmd, &flags.key)
	others := []string{
		"client", "share", "all", "allow-host", "allow-private", "allow-request", "allow-read", "details", "digest",
	}
	for _, other := range others {
		cmd.MarkFlagsMutuallyExclusive("undo", other)
	}
	return cmd
}

func (a *app) setUp(ctx context.Context, flags setupFlags) (setupJSON, error) {
	if err := checkAllowed(flags.Hosts, flags.Private, flags.Requests); err != nil {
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
	run := setupRun{app: a, flags: flags, options: options, home: home}
	for {
		outcome, hasMore, err := run.once(ctx)
		if err != nil || !hasMore {
			return outcome, err
		}
		fmt.Println("\nThat is in place. With what you allowed, a tool has asked for more, so there is one more review.")
	}
}

// A setupRun is one run of the command. It has more than one plan only if a yes has led to a new question.
type setupRun struct {
	*app
	flags   setupFlags
	options setup.Options
	home    workspace.Places
	signer  ssh.Signer // once it has been unlocked

	hasOffered bool // newer versions
}

// once makes a plan, and applies it if a person agrees.
func (r *setupRun) once(ctx context.Context) (outcome setupJSON, hasMore bool, err error) {
	flags := r.flags
	plan, err := r.try(ctx)
	if err != nil {
		return setupJSON{}, false, err
	}
	defer plan.Close()

	hasQuestions := flags.canAsk() && len(plan.Questions) > 0
	if !plan.IsNeeded() && !hasQuestions {
		fmt.Println("nothing has changed since the last setup")
		warnOfUnsent(flags.Requests, plan.Egress())
		printOutcome(plan)
		return planJSON(plan, true), false, nil
	}
	if flags.details {
		printDetails(plan)
	}
	printPlan(plan, flags)
	if flags.asJSON && flags.Digest == "" {
		return planJSON(plan, false), false, nil
	}
	var allowed []setup.Question
	if hasQuestions {
		allowed = plan.Ask(ctx, func(q setup.Question) bool { return agrees(ctx, text.Line(questionInWords(q))+" [y/N] ") })
	}
	if err := agreeToSign(ctx, flags.command(), plan.Digest, flags.Digest); err != nil {
		return setupJSON{}, false, err
	}
	if r.signer == nil {
		if r.signer, err = r.setupSigner(ctx, r.home, flags.key, plan.NeedsKey(allowed)); err != nil {
			return setupJSON{}, false, err
		}
	}

	// From here on, nothing is asked until all that was agreed to is in place.
	var waiting []*setup.Provider // those whose tools have not been seen to pass
	for _, pr := range slices.Concat(plan.Providers, plan.Asking()) {
		if pr.Untried != "" || len(plan.QuestionsOf(pr)) > 0 {
			waiting = append(waiting, pr)
		}
	}
	if err := plan.Apply(ctx, allowed, r.signer); err != nil {
		return setupJSON{}, false, err
	}
	warnOfUnsent(flags.Requests, plan.Egress())
	printEach("wrote", plan.Wrote)
	printTriedLater(plan, waiting)
	printOutcome(plan)
	if flags.canAsk() && len(plan.Unasked()) > 0 {
		r.options.Declined = append(r.options.Declined, plan.Declined()...)
		return setupJSON{}, true, nil
	}
	if len(plan.Clients) > 0 {
		fmt.Println("Restart the client. `toolgrade setup --undo` takes toolgrade out of its files.")
	}
	return planJSON(plan, true), false, nil
}

// try returns a plan. The first time, it offers each newer version of a package, and tries those that are wanted.
func (r *setupRun) try(ctx context.Context) (*setup.Plan, error) {
	plan, err := setup.Try(ctx, r.options)
	if err != nil || r.hasOffered {
		return plan, err
	}
	r.hasOffered = true
	for _, u := range plan.Upgrades {
		switch {
		case !r.flags.canAsk():
			plan.Notes = append(plan.Notes, upgradeInWords(u))
		case agrees(ctx, text.Line(u.String())+". Try it, and review it? [y/N] "):
			r.options.Upgrades = append(r.options.Upgrades, u)
		}
	}
	if len(r.options.Upgrades) == 0 {
		return plan, nil
	}
	plan.Close()
	return setup.Try(ctx, r.options)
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
	reach := toolgrade.ReachQuestion{Name: q.Name, Entry: *q.Host, Tools: q.Tools, ByName: q.ByName}
	if (allow.Ask{Entry: *q.Host}).About() != allow.AHost {
		return vouchInWords(reach)
	}
	question := fmt.Sprintf("May %s read from %s?", q.Name, q.Host.Host)
	if len(q.Host.Secrets) > 0 {
		question += " That host gets " + strings.Join(q.Host.Secrets, ", ") + "."
	}
	return question + " " + warnOfHost(reach)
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
	fmt.Printf("these stay: %s, its line in .git/info/exclude, the stub ~/%s and the state folder\n",
		workspace.Dir, clients.StubInHome)
	return err
}
