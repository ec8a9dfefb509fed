package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/setup"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// setupFlags are those of the command, as they were typed.
type setupFlags struct {
	client, key, digest string
	hosts, reads        []string
	asJSON, undo        bool
}

// canAsk reports whether there is a person to ask.
func (f setupFlags) canAsk() bool { return isTerminal(os.Stdin) && !f.asJSON && f.digest == "" }

// gives reports whether --digest is that one.
func (f setupFlags) gives(digest string) bool {
	return strings.EqualFold(strings.TrimSpace(f.digest), digest)
}

// command returns what to type for the same plan.
func (f setupFlags) command() string {
	command := "setup"
	if f.client != "" {
		command += " --client " + text.Word(f.client)
	}
	for _, host := range f.hosts {
		command += " --allow-host " + text.Word(host)
	}
	for _, path := range f.reads {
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

It imports the client's servers, adopts them, shows one review, signs it, and has the client reach
each server through toolgrade. Run again, it does only what has changed.

With no terminal, --json prints the plan with a digest, and --digest then finishes. A plan starts
nothing that no one has been shown.`,
		Example: "  toolgrade setup\n" +
			"  toolgrade setup --client codex --allow-host api.github.com\n" +
			"  toolgrade setup --undo",
		RunE: func(cmd *cobra.Command, _ []string) error {
			places, err := workspace.Locate(workspace.Find(a.dir), "")
			if err != nil {
				return err
			}
			if flags.undo {
				return undoSetup(places, flags.asJSON)
			}
			// With --json, standard output holds the JSON alone, and what is said on the way goes to standard error.
			stdout := os.Stdout
			if flags.asJSON {
				os.Stdout = os.Stderr
			}
			outcome, err := a.setUp(cmd.Context(), places, flags)
			os.Stdout = stdout
			if err != nil || !flags.asJSON {
				return err
			}
			return printJSON(outcome, "  ")
		},
	}
	cmd.Flags().StringVar(&flags.client, "client", "",
		"set up only `NAME`: claude, codex, gemini, cursor or vscode (default: each that the workspace shows signs of)")
	cmd.Flags().StringArrayVar(&flags.hosts, "allow-host", nil,
		"let a server that asks for `HOST` read from it, with no question")
	cmd.Flags().StringArrayVar(&flags.reads, "allow-read", nil,
		"let a server that is refused `PATH` read it, with no question")
	cmd.Flags().StringVar(&flags.digest, "digest", "", "sign with no prompt, if `D` is still the plan's digest")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print JSON; without --digest, stop at the plan")
	cmd.Flags().BoolVar(&flags.undo, "undo", false, "take toolgrade out of the clients' files again")
	keyFlag(cmd, &flags.key)
	for _, other := range []string{"client", "allow-host", "allow-read", "digest"} {
		cmd.MarkFlagsMutuallyExclusive("undo", other)
	}
	return cmd
}

func (a *app) setUp(ctx context.Context, places workspace.Places, flags setupFlags) (setupJSON, error) {
	if err := checkHosts(flags.hosts); err != nil {
		return setupJSON{}, err
	}
	im, err := setup.Read(places, flags.client)
	if err != nil {
		return setupJSON{}, err
	}
	said := 0 // how many of the notes have been printed
	startDigest := im.Digest(flags.hosts, flags.reads)
	if !im.WasShown() {
		printImport(im)
		printNotes(im.Notes) // such as of a switch that could not be read
		said = len(im.Notes)
		if !flags.canAsk() {
			printWhatFollows(im, startDigest)
		}
		if flags.asJSON && flags.digest == "" {
			return importJSON(im, startDigest), nil
		}
		if err := agreeToStart(ctx, im, startDigest, flags); err != nil {
			return setupJSON{}, err
		}
	}
	firstKey := "" // once there is an approver, --key only signs
	if !hasApprover(places) {
		firstKey = a.file(flags.key)
	}
	if err := setUpApprover(ctx, places, firstKey); err != nil {
		return setupJSON{}, err
	}
	wrote, err := im.Save()
	printEach("wrote", wrote)
	if err != nil {
		return setupJSON{}, err
	}

	w, err := a.open(ctx, im.Option())
	if err != nil {
		return setupJSON{}, err
	}
	defer w.Close()
	options := toolgrade.AdoptOptions{Hosts: flags.hosts, Consent: person{present: flags.canAsk()}, Done: printPasses}
	options.Progress = progress
	options.Reads = a.readsFlag(flags.reads)
	plan, err := im.Plan(ctx, w, options, flags.canAsk())
	if err != nil {
		return setupJSON{}, err
	}
	out := planJSON(plan)
	if plan.Changes() {
		printPlan(plan)
		if flags.asJSON && flags.digest == "" {
			return out, nil
		}
		// Whoever agreed to the start has agreed to what passes, as far as the kernel holds that to its claims.
		if flags.gives(startDigest) {
			if plan.TrustsUnconfined() {
				return out, needsOwnReview(flags, plan.Digest)
			}
			flags.digest = plan.Digest
		}
		if err := a.applyPlan(ctx, w, plan, flags); err != nil {
			return out, err
		}
	} else {
		fmt.Println("nothing has changed since the last setup")
	}

	out.Done = true
	out.Summary = plan.Summary()
	printSummary(out.Summary, plan.Clients)
	printNotes(plan.Notes[said:])
	if len(out.Edit) > 0 {
		fmt.Println("Restart the client. `toolgrade setup --undo` restores its files.")
	}
	return out, nil
}

// agreeToStart returns nil once a person has agreed to an import: by having given its digest, or at the prompt.
func agreeToStart(ctx context.Context, im *setup.Import, digest string, flags setupFlags) error {
	if !flags.canAsk() {
		return agreeToSign(ctx, flags.command(), digest, flags.digest)
	}
	question := "Go on? [y/N] "
	if len(im.Config.Servers) > 0 {
		question = "Start these servers? [y/N] "
	}
	if !agrees(ctx, question) {
		return hint.Mark(errors.New("nothing is started"), foundry.ErrRefused)
	}
	return nil
}

func needsOwnReview(flags setupFlags, digest string) error {
	err := errors.New("this would enable a tool that is not confined, which takes the digest of its review")
	return hint.Wrap(hint.Mark(err, foundry.ErrRefused),
		"read the review, then run `toolgrade %s --digest %s`", flags.command(), digest)
}

func (a *app) applyPlan(ctx context.Context, w *toolgrade.Workspace, plan *setup.Plan, flags setupFlags) error {
	if err := agreeToSign(ctx, flags.command(), plan.Digest, flags.digest); err != nil {
		return err
	}
	if !plan.NeedsKey() {
		return plan.Apply(ctx, nil)
	}
	signer, err := a.signer(ctx, w.Foundry().Ledger(), flags.key)
	if err != nil {
		return err
	}
	return plan.Apply(ctx, signer)
}

func printPasses(a toolgrade.Adoption) {
	if len(a.Tools) == 0 {
		return
	}
	passed := slices.DeleteFunc(slices.Clone(a.Tools), func(t foundry.Report) bool { return !t.Passed() })
	progress(fmt.Sprintf("%s: %d of %s passed", a.Name, len(passed), count(len(a.Tools), "tool")))
}

func printNotes(notes []string) {
	for _, note := range notes {
		report("note", note, "")
	}
}

func undoSetup(places workspace.Places, asJSON bool) error {
	restored, err := setup.Undo(places)
	if asJSON {
		return errors.Join(err, printJSON(map[string][]string{"restored": orEmpty(restored)}, "  "))
	}
	printEach("restored", restored)
	if len(restored) == 0 && err == nil {
		fmt.Println("setup has changed no client's file here")
	}
	fmt.Println(workspace.Dir, "and what was signed are left as they are")
	return err
}
