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
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/source/catalog"
	"github.com/toolgrade/toolgrade/internal/text"
)

func (a *app) adoptCommand() *cobra.Command {
	var input string
	var hosts []string
	var all, asJSON bool
	o := foundry.AdoptOptions{Progress: progress}
	cmd := &cobra.Command{
		Use: "adopt NAME|SERVER... | --all", Short: "Pin tools' code and witness them; this grants nothing", Args: namesOrAll(&all), ValidArgsFunction: a.completeSeveral,
		Example: `  toolgrade adopt todo_scan fs
  toolgrade adopt --all
  toolgrade adopt notion --allow-host api.notion.com
  toolgrade adopt fs__search_files --input '{"path": "${workspace}", "pattern": "*.go"}'`,
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, names []string) (err error) {
			if input != "" && len(names) != 1 {
				return hint.Wrap(errors.New("an input is for one tool"), "name just that tool")
			} else if input != "" {
				o.Input = []byte(input)
			}
			allowed, err := parseHosts(hosts)
			if err != nil {
				return err
			}
			if len(names) == 1 {
				if err := addHosts(w.Foundry(), names[0], hosts); err != nil {
					return err
				}
				return adoptOne(ctx, w.Foundry(), names[0], o, asJSON)
			}
			if all {
				names, err = adoptable(w.Foundry())
			}
			if err != nil {
				return err
			}
			consent := hostConsent{allowed: allowed, unseen: all, terminal: isTerminal(os.Stdin)}
			return adoptSeveral(ctx, w.Foundry(), names, o, consent, asJSON)
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "adopt each server, and each script that claims read-only or has a case")
	cmd.Flags().StringArrayVar(&hosts, "allow-host", nil, "add an egress entry for `HOST` first; with several names, to those that ask for it")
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

// adoptable returns what --all stands for. It starts nothing.
func adoptable(f *foundry.Foundry) (names []string, err error) {
	src := catalog.Of(f).Current("")
	for _, s := range src.Scripts {
		if s.Err == nil && (s.Contract.Claims().ReadOnly == contract.Yes || len(s.Witness) > 0) {
			names = append(names, s.Contract.Name())
		}
	}
	for _, s := range src.Servers {
		names = append(names, s.Entry.Name)
	}
	return names, src.Err
}

// An adoption is the outcome for one name.
type adoption struct {
	foundry.Review
	err error // why there was no witness
}

// failure says why there is nothing to enable, or returns nil.
func (a adoption) failure() error {
	switch {
	case a.err != nil || a.Digest != "":
		return a.err
	case a.single():
		return hint.Wrap(failed("%s did not pass its witness: %s", a.Name, a.Tools[0].Reason), "%s", a.Tools[0].Next)
	case len(a.Tools) == 0:
		return hint.Wrap(failed("no tool of %s claims read-only", a.Name), "name the ones that are with read_only = […] in its entry")
	}
	return hint.Wrap(failed("no tool of %s passed its witness", a.Name), "each verdict above has its next step")
}

// single reports whether the name is a tool's, and not a server's.
func (a adoption) single() bool { return len(a.Tools) == 1 && a.Tools[0].Contract.Name() == a.Name }

// adoptEach adopts the names in turn, and goes on past one that fails. done is told of each outcome as it comes.
func adoptEach(ctx context.Context, f *foundry.Foundry, names []string, o foundry.AdoptOptions, consent hostConsent, done func(adoption)) []adoption {
	var adoptions []adoption
	names = distinct(names)
	for i, name := range names {
		if ctx.Err() != nil {
			break
		}
		counted := o
		if o.Progress != nil && len(names) > 1 {
			counted.Progress = func(step string) { o.Progress(fmt.Sprintf("[%d/%d] %s", i+1, len(names), step)) }
		}
		r, err := consent.adopt(ctx, f, name, counted)
		r.Name = name
		adoptions = append(adoptions, adoption{r, err})
		done(adoptions[i])
	}
	return adoptions
}

func distinct(names []string) (list []string) {
	for _, name := range names {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

// passed returns the reviews that have something to sign.
func passed(adoptions []adoption) (reviews []foundry.Review) {
	for _, a := range adoptions {
		if a.failure() == nil {
			reviews = append(reviews, a.Review)
		}
	}
	return reviews
}

func adoptOne(ctx context.Context, f *foundry.Foundry, name string, o foundry.AdoptOptions, asJSON bool) error {
	r, err := f.Adopt(ctx, name, o)
	if err != nil {
		return err
	}
	a := adoption{Review: r}
	switch {
	case asJSON:
		err = printJSON(a.json(), "  ")
	case r.Digest != "":
		printVerdicts(r)
		fmt.Printf("digest %s\nnext: toolgrade enable %s\n", r.Digest, text.Word(name))
	case !a.single():
		printVerdicts(r)
	}
	return errors.Join(err, a.failure())
}

// adoptSeveral fails if a name that was asked for has nothing to enable or, with --all, if none has.
func adoptSeveral(ctx context.Context, f *foundry.Foundry, names []string, o foundry.AdoptOptions, consent hostConsent, asJSON bool) error {
	adoptions := adoptEach(ctx, f, names, o, consent, func(a adoption) {
		if !asJSON && (a.Digest != "" || !a.single()) {
			printVerdicts(a.Review)
		}
		if err := a.failure(); errors.Is(err, source.ErrStaysDeclared) {
			report("note", hint.Terminal.Line(err), "")
		} else if err != nil {
			report("warning", err.Error(), hint.Terminal.Next(err))
		}
	})
	reviews := passed(adoptions)
	if asJSON {
		out := severalJSON{Passed: len(reviews) > 0, Digest: digestOfAll(reviews), Adoptions: []adoptionJSON{}}
		for _, a := range adoptions {
			out.Adoptions = append(out.Adoptions, a.json())
		}
		if err := printJSON(out, "  "); err != nil {
			return err
		}
	} else if len(reviews) > 0 {
		fmt.Printf("digest %s\nnext: toolgrade enable %s\n", digestOfAll(reviews), words(namesOf(reviews)))
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case len(adoptions) == 0:
		return hint.Wrap(failed("there is nothing to adopt"), "add a server or a script, as with `toolgrade init --import .mcp.json`")
	case len(reviews) == 0 || !consent.unseen && len(reviews) < len(adoptions):
		return hint.Wrap(failed("%d of %d have nothing to enable", len(adoptions)-len(reviews), len(adoptions)), "each has its cause and its next step above")
	}
	return nil
}

func printVerdicts(r foundry.Review) {
	lastNext := ""
	for _, t := range r.Tools {
		if t.Passed() {
			fmt.Printf("%s: passed, in %s\n", text.Line(t.Contract.Name()), count(len(t.Trials), "call"))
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
	if r.Tools[0].Contract.Server() != "" && slices.ContainsFunc(r.Tools, func(t foundry.Report) bool { return t.Passed() && t.Confined }) {
		fmt.Println("note: its confined tools run in a second process, which sees what the others write to files, and not what they keep in memory")
	}
	for _, note := range r.Notes {
		fmt.Println("note:", text.Line(note))
	}
}

type reportJSON struct {
	Name        string          `json:"name"`
	Passed      bool            `json:"passed"`
	Verdict     string          `json:"verdict"`
	Reason      string          `json:"reason,omitempty"`
	Next        string          `json:"next,omitempty"`
	Digest      string          `json:"digest"`
	Confined    bool            `json:"confined"`
	Trials      []foundry.Trial `json:"trials"`
	Tolerated   []string        `json:"tolerated,omitempty"`
	Unexercised []string        `json:"unexercised,omitempty"`
	Reach       contract.Reach  `json:"reach"`
	Hosts       []string        `json:"hosts,omitempty"` // that it asked for, and that are not listed
	Warnings    []string        `json:"warnings,omitempty"`
}

type adoptionJSON struct {
	Name     string       `json:"name"`
	Passed   bool         `json:"passed"`
	Digest   string       `json:"digest"`
	Confined bool         `json:"confined"`
	Pinned   []string     `json:"pinned"`
	Notes    []string     `json:"notes,omitempty"`
	Changes  []string     `json:"changes,omitempty"`
	Tools    []reportJSON `json:"tools"`
	Error    string       `json:"error,omitempty"` // why there was no witness
	Next     string       `json:"next,omitempty"`
}

type severalJSON struct {
	Passed    bool           `json:"passed"`
	Digest    string         `json:"digest"`
	Adoptions []adoptionJSON `json:"adoptions"`
}

func (a adoption) json() adoptionJSON {
	out := adoptionJSON{Name: a.Name, Passed: a.Digest != "", Digest: a.Digest, Confined: len(a.Tools) > 0, Pinned: orEmpty(a.Pinned), Tools: []reportJSON{}}
	out.Notes, out.Changes = a.Notes, a.Changes
	for _, t := range a.Tools {
		out.Confined = out.Confined && t.Confined
		out.Tools = append(out.Tools, reportJSON{t.Contract.Name(), t.Passed(), t.Verdict, t.Reason, t.Next, t.Digest, t.Confined, orEmpty(t.Trials), t.Tolerated, t.Unexercised, t.Reach, t.Hosts, t.Warnings})
	}
	if a.err != nil {
		out.Error, out.Next = a.err.Error(), hint.Terminal.Next(a.err)
	}
	return out
}
