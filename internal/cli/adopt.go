package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/manifest"
)

func (a *app) adoptCommand() *cobra.Command {
	var input string
	var all, asJSON bool
	var o toolgrade.AdoptOptions
	cmd := &cobra.Command{
		Use:   "adopt NAME|SERVER... | --all",
		Short: "Pin tools' code and witness them; this grants nothing",
		Long: `Pin the code of a script or a server, and witness it: run it in the sandbox, to see whether it keeps
to what it claims. This grants nothing: enable signs what has passed.

At a terminal it asks about each host and path that a tool was refused. The --allow flags give those
answers beforehand, and each can be repeated.

It goes on past a name that fails, and then exits with 1; with --all, only if nothing has passed.`,
		Args:              namesOrAll(&all),
		ValidArgsFunction: a.completeSeveral,
		Example: `  toolgrade adopt todo_scan fs
  toolgrade adopt --all
  toolgrade adopt notion --allow-host api.notion.com
  toolgrade adopt notion --allow-request "POST api.notion.com/v1/search"
  toolgrade adopt notes --allow-read ~/notes
  toolgrade adopt fs__search_files --input '{"path": "${workspace}", "pattern": "*.go"}'`,
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, names []string) (err error) {
			if err := checkAllowed(o.AllowHosts, o.AllowPrivate, o.AllowRequests); err != nil {
				return err
			}
			if input != "" && len(names) != 1 {
				return hint.Wrap(errors.New("an input is for one tool"), "name just that tool")
			}
			if input != "" {
				o.Input = []byte(input)
			}
			o.Progress = progress
			o.AllowReads = a.readsFlag(o.AllowReads)
			o.Consent = person{present: isTerminal(os.Stdin), named: !all}
			var reached []manifest.Egress
			o.Done = func(a toolgrade.Adoption) { reached = append(reached, a.Process.Egress...) }
			defer func() { warnOfUnsent(o.AllowRequests, reached) }()
			if len(names) == 1 {
				return adoptOne(ctx, w, names[0], o, asJSON)
			}
			if all {
				if names, err = w.Foundry().Adoptable(); err != nil {
					return err
				}
			}
			return adoptSeveral(ctx, w, names, o, all, asJSON)
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "adopt each server, and each script that claims read-only or has a case")
	cmd.Flags().StringArrayVar(&o.AllowHosts, "allow-host", nil,
		"add an egress entry for `HOST`, with the secrets sent to it; with several names, to those that ask")
	vouchFlags(cmd, &o.AllowPrivate, &o.AllowRequests)
	cmd.Flags().StringArrayVar(&o.AllowReads, "allow-read", nil,
		"add `PATH` to its reads first; with several names, to those that are refused it")
	cmd.Flags().StringVar(&input, "input", "", "witness one more case, with these arguments as `JSON`")
	cmd.Flags().BoolVar(&o.Unconfined, "unconfined", false, "witness and run it with no sandbox; this is signed and shown")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func progress(step string) { fmt.Fprintln(os.Stderr, "toolgrade:", text.Line(step)) }

// namesOrAll takes some names, or the flag --all.
func namesOrAll(all *bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if *all {
			return takes(0, 0)(cmd, args)
		}
		return takes(1, math.MaxInt)(cmd, args)
	}
}

func (a *app) completeSeveral(cmd *cobra.Command, _ []string, partial string) ([]string, cobra.ShellCompDirective) {
	return a.completeNames(cmd, nil, partial)
}

// failure says why an adoption has nothing to enable, or returns nil.
func failure(a toolgrade.Adoption) error {
	switch {
	case a.Err != nil && len(a.WantedHosts)+len(a.WantedReads) > 0: // its server ran, so it is its witness that failed
		return hint.Mark(a.Err, errFailed)
	case a.Err != nil || a.Digest != "":
		return a.Err
	case isOneTool(a):
		return hint.Wrap(failed("%s did not pass its witness: %s", a.Name, a.Tools[0].Reason), "%s", a.Tools[0].Next)
	case len(a.Tools) == 0:
		err := failed("no tool of %s claims read-only", a.Name)
		return hint.Wrap(err, "name the ones that are with read_only = […] in its entry")
	}
	return hint.Wrap(failed("no tool of %s passed its witness", a.Name), "each verdict above has its next step")
}

// isOneTool reports whether the name is a tool's, and not a server's.
func isOneTool(a toolgrade.Adoption) bool {
	return len(a.Tools) == 1 && a.Tools[0].Contract.Name() == a.Name
}

func adoptOne(ctx context.Context, w *toolgrade.Workspace, name string, o toolgrade.AdoptOptions, asJSON bool) error {
	o.AddUnasked = true
	adoptions, err := w.Adopt(ctx, []string{name}, o)
	if err != nil {
		return err
	}
	a := adoptions[0]
	switch {
	case a.Err != nil:
	case asJSON:
		err = printJSON(toJSON(a), "  ")
	case a.Digest != "":
		printVerdicts(a.Review)
		fmt.Printf("digest %s\nnext: toolgrade enable %s\n", a.Digest, text.Word(name))
	case !isOneTool(a):
		printVerdicts(a.Review)
	}
	return errors.Join(err, failure(a))
}

// adoptSeveral fails if a name that was asked for has nothing to enable or, with --all, if none has.
func adoptSeveral(
	ctx context.Context, w *toolgrade.Workspace, names []string, o toolgrade.AdoptOptions, all, asJSON bool,
) error {
	done := o.Done
	o.Done = func(a toolgrade.Adoption) {
		done(a)
		if !asJSON && (a.Digest != "" || !isOneTool(a)) {
			printVerdicts(a.Review)
		}
		if err := failure(a); errors.Is(err, foundry.ErrStaysDeclared) {
			report("note", hint.Terminal.Line(err), "")
		} else if err != nil {
			report("warning", err.Error(), hint.Terminal.Next(err))
		}
	}
	adoptions, interrupted := w.Adopt(ctx, names, o)
	var passed foundry.Reviews
	out := severalJSON{Adoptions: []adoptionJSON{}}
	for _, a := range adoptions {
		out.Adoptions = append(out.Adoptions, toJSON(a))
		if a.Digest != "" {
			passed = append(passed, a.Review)
		}
	}
	out.Passed = len(passed) > 0
	out.Digest = passed.Digest()
	if asJSON {
		if err := printJSON(out, "  "); err != nil {
			return err
		}
	} else if out.Passed {
		fmt.Printf("digest %s\nnext: toolgrade enable %s\n", out.Digest, words(namesOf(passed)))
	}
	missed := len(adoptions) - len(passed)
	switch {
	case interrupted != nil:
		return interrupted
	case len(adoptions) == 0:
		err := failed("there is nothing to adopt")
		return hint.Wrap(err, "add a server or a script, as with `toolgrade init --import .mcp.json`")
	case missed > 0 && (!all || !out.Passed):
		err := failed("%d of %d have nothing to enable", missed, len(adoptions))
		return hint.Wrap(err, "each has its cause and its next step above")
	}
	return nil
}

func passedInWords(t foundry.Report) string {
	words := "passed, in " + count(len(t.Trials), "call")
	if t.FoundNothing {
		words += ", though none succeeded: " + foundNothing
	}
	return words
}

const foundNothing = "its service took none of the values that were tried"

func printVerdicts(r foundry.Review) {
	lastNext := ""
	for _, t := range r.Tools {
		if t.Passed() {
			fmt.Printf("%s: %s\n", text.Line(t.Contract.Name()), passedInWords(t))
			continue
		}
		fmt.Printf("%s: %s: %s\n", text.Line(t.Contract.Name()), t.Verdict, text.Line(t.Reason))
		if t.Next == lastNext { // as when each tool of a server asks for one host
			continue
		}
		lastNext = t.Next
		for line := range strings.SplitSeq(t.Next, "\n") {
			fmt.Println("    " + text.Line(line))
		}
	}
	if slices.ContainsFunc(r.Tools, func(t foundry.Report) bool { return t.Passed() && !t.Confined }) {
		fmt.Println(unconfinedNote)
	}
	if r.Digest == "" {
		return
	}
	for _, note := range r.Notes {
		fmt.Println("note:", text.Line(note))
	}
}

type adoptionJSON struct {
	Name     string           `json:"name"`
	Passed   bool             `json:"passed"`
	Digest   string           `json:"digest"`
	Confined bool             `json:"confined"`
	Pinned   []string         `json:"pinned"`
	Notes    []string         `json:"notes,omitempty"`
	Changes  []string         `json:"changes,omitempty"`
	Tools    []foundry.Report `json:"tools"`
	Error    string           `json:"error,omitempty"` // why there was no witness
	Next     string           `json:"next,omitempty"`
}

type severalJSON struct {
	Passed    bool           `json:"passed"`
	Digest    string         `json:"digest"`
	Adoptions []adoptionJSON `json:"adoptions"`
}

func toJSON(a toolgrade.Adoption) adoptionJSON {
	unconfined := func(t foundry.Report) bool { return !t.Confined }
	out := adoptionJSON{
		Name: a.Name, Passed: a.Digest != "", Digest: a.Digest,
		Confined: len(a.Tools) > 0 && !slices.ContainsFunc(a.Tools, unconfined),
		Pinned:   orEmpty(a.Pinned), Notes: a.Notes, Changes: a.Changes, Tools: orEmpty(a.Tools),
	}
	if a.Err != nil {
		out.Error = a.Err.Error()
		out.Next = hint.Terminal.Next(a.Err)
	}
	return out
}
