package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/source/catalog"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A setup is one run of the command. Its steps are in setup_import.go, setup_adopt.go,
// setup_sign.go and setup_summary.go, in that order.
type setup struct {
	*app
	client, key, digest string
	allowHosts          []string
	asJSON              bool

	places   workspace.Places
	progress clients.Progress
	clients  []*clients.Client
	found    []clients.Found
	config   *workspace.Config
	w        *toolgrade.Workspace
	failures map[string]clients.Attempt // by tool or server, in this run
	tools    []*source.Judgement        // as last surveyed
	problems []contract.Problem         // of that survey
	notes    []string
	said     int // how many of the notes have been printed
}

func (a *app) setupCommand() *cobra.Command {
	s := &setup{app: a, failures: map[string]clients.Attempt{}}
	var undo bool
	cmd := &cobra.Command{
		Use: "setup", Short: "Go from a client's config to no prompts for tools that only read", Args: takes(0, 0),
		Long: `Go from a client's config to no prompts for tools that only read.

It imports the client's servers, adopts them, shows one review, signs it, and has the client reach
each server through toolgrade. Run again, it does only what has changed.

With no terminal, --json does all but sign and edit the client's files, and prints the plan with
a digest; --digest then finishes.`,
		Example: "  toolgrade setup\n  toolgrade setup --client codex --allow-host api.github.com\n  toolgrade setup --undo",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			s.places, err = workspace.Locate(workspace.Find(a.dir), "")
			if err == nil {
				s.progress, err = clients.LoadProgress(s.places)
			}
			if err != nil {
				return err
			}
			if undo {
				return s.undo()
			}
			return s.run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&s.client, "client", "", "set up only `NAME`: claude, codex, gemini, cursor or vscode (default: each that the workspace shows signs of)")
	cmd.Flags().StringArrayVar(&s.allowHosts, "allow-host", nil, "let a server that asks for `HOST` read from it, with no question")
	cmd.Flags().StringVar(&s.digest, "digest", "", "sign with no prompt, if `D` is still the plan's digest")
	cmd.Flags().BoolVar(&s.asJSON, "json", false, "print JSON; without --digest, stop at the plan")
	cmd.Flags().BoolVar(&undo, "undo", false, "take toolgrade out of the clients' files again")
	keyFlag(cmd, &s.key)
	for _, other := range []string{"client", "allow-host", "digest"} {
		cmd.MarkFlagsMutuallyExclusive("undo", other)
	}
	return cmd
}

// interactive reports whether there is a person to ask.
func (s *setup) interactive() bool { return isTerminal(os.Stdin) && !s.asJSON && s.digest == "" }

func (s *setup) run(ctx context.Context) error {
	// With --json, standard output holds the JSON alone, and what is said on the way goes to standard error.
	stdout := os.Stdout
	if s.asJSON {
		os.Stdout = os.Stderr
	}
	outcome, err := s.steps(ctx)
	os.Stdout = stdout
	if err != nil || !s.asJSON {
		return err
	}
	return printJSON(outcome, "  ")
}

func (s *setup) steps(ctx context.Context) (setupJSON, error) {
	if err := s.importClients(ctx); err != nil {
		return setupJSON{}, err
	}
	w, err := s.open(ctx)
	if err != nil {
		return setupJSON{}, err
	}
	defer w.Close()
	s.w = w
	catalog.Of(w.Foundry()).Lend(s.loans())
	if err := s.adopt(ctx); err != nil {
		return setupJSON{}, err
	}
	p, err := s.plan(ctx)
	if err != nil {
		return setupJSON{}, err
	}
	out := s.planJSON(p)
	if p.changes() {
		s.printPlan(p)
		if s.asJSON && s.digest == "" {
			return out, nil
		}
		if err := s.sign(ctx, p); err != nil {
			return out, err
		}
		s.survey(ctx)
	} else {
		fmt.Println("nothing has changed since the last setup")
	}
	out.Done = true
	s.summarize(p, &out)
	return out, nil
}

func (s *setup) printNewNotes() {
	for _, note := range s.notes[s.said:] {
		report("note", note, "")
	}
	s.said = len(s.notes)
}

// undo ends the hook's authority first, so that a kill halfway leaves only more prompts.
func (s *setup) undo() error {
	if err := os.Remove(s.places.State.Setup(s.places.Root)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	restored, failure := s.progress.Wiring.Undo()
	if err := s.progress.Save(s.places); err != nil {
		return err
	}
	for i, path := range restored {
		restored[i] = disk.Short(s.places.Root, path)
	}
	if s.asJSON {
		return errors.Join(failure, printJSON(map[string][]string{"restored": orEmpty(restored)}, "  "))
	}
	printEach("restored", restored)
	if len(restored) == 0 && failure == nil {
		fmt.Println("setup has changed no client's file here")
	}
	fmt.Println(workspace.Dir, "and what was signed are left as they are")
	return failure
}
