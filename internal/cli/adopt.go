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
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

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
}

func printAdoption(r foundry.Review) error {
	tools, confined := []reportJSON{}, len(r.Tools) > 0
	for _, t := range r.Tools {
		confined = confined && t.Confined
		tools = append(tools, reportJSON{t.Contract.Name(), t.Passed(), t.Verdict, t.Reason, t.Next, t.Digest, t.Confined, orEmpty(t.Trials), t.Tolerated, t.Unexercised})
	}
	return printJSON(struct {
		Name     string       `json:"name"`
		Passed   bool         `json:"passed"`
		Digest   string       `json:"digest"`
		Confined bool         `json:"confined"`
		Pinned   []string     `json:"pinned"`
		Tools    []reportJSON `json:"tools"`
	}{r.Name, r.Digest != "", r.Digest, confined, r.Pinned, tools}, "  ")
}

const unconfinedNote = "unconfined: nothing holds it to its claims; its witness ran in a copy of the workspace, which shows accidents only"

func (a *app) adoptCommand() *cobra.Command {
	var input string
	var asJSON bool
	o := foundry.AdoptOptions{Progress: func(step string) { fmt.Fprintln(os.Stderr, "toolgrade:", text.Line(step)) }}
	cmd := &cobra.Command{
		Use: "adopt NAME|SERVER", Short: "Pin a tool's code and witness it; this grants nothing", Args: takes(1, 1), ValidArgsFunction: a.completeNames,
		Example: `  toolgrade adopt todo_scan
  toolgrade adopt fs
  toolgrade adopt fs__search_files --input '{"path": "${workspace}", "pattern": "*.go"}'`,
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, args []string) error {
			if input != "" {
				o.Input = []byte(input)
			}
			r, err := w.Foundry().Adopt(ctx, args[0], o)
			if err != nil {
				return err
			}
			single := len(r.Tools) == 1 && r.Tools[0].Contract.Name() == args[0]
			if asJSON {
				err = printAdoption(r)
			} else if r.Digest != "" || !single {
				printVerdicts(r)
			}
			switch {
			case r.Digest != "" || err != nil:
				return err
			case single:
				return hint.Wrap(failed("%s did not pass its witness: %s", args[0], r.Tools[0].Reason), "%s", r.Tools[0].Next)
			case len(r.Tools) == 0:
				return hint.Wrap(failed("no tool of %s claims read-only", args[0]), "name the ones that are with read_only = […] in its entry")
			}
			return hint.Wrap(failed("no tool of %s passed its witness", args[0]), "each verdict above has its next step")
		}),
	}
	cmd.Flags().StringVar(&input, "input", "", "witness one more case, with these arguments as `JSON`")
	cmd.Flags().BoolVar(&o.Unconfined, "unconfined", false, "witness and run it with no sandbox; this is signed and shown")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printVerdicts(r foundry.Review) {
	for _, t := range r.Tools {
		if t.Passed() {
			fmt.Printf("%s: passed, in %s\n", text.Line(t.Contract.Name()), count(len(t.Trials), "call"))
			continue
		}
		fmt.Printf("%s: %s: %s\n", text.Line(t.Contract.Name()), t.Verdict, text.Line(t.Reason))
		for line := range strings.SplitSeq(t.Next, "\n") {
			fmt.Println("    " + text.Line(line))
		}
	}
	if slices.ContainsFunc(r.Tools, func(t foundry.Report) bool { return t.Passed() && !t.Confined }) {
		fmt.Println(unconfinedNote)
	}
	if r.Digest != "" {
		fmt.Printf("digest %s\nnext: toolgrade enable %s\n", r.Digest, text.Word(r.Name))
	}
}

func printReview(r foundry.Review, terms foundry.Terms) {
	fmt.Println("Review of", text.Line(r.Name))
	field("command", words(r.Process.Command))
	field("env", pairs(r.Process.Env, "=")...)
	field("pinned", r.Pinned...)
	field("not pinned", "shared libraries, a script's interpreter and the programs that it calls, and whatever else it loads")
	if r.Process.Network {
		field("network", "on: effects through the network, services on this machine included, are not enforced")
	}
	field("reads", r.Process.Reads...)
	field("tolerate", r.Process.Tolerate...)
	if r.Tools[0].Contract.Server() != "" && slices.ContainsFunc(r.Tools, func(t foundry.Report) bool { return t.Confined }) {
		field("instances", "confined tools run in a second instance of the server, which shares no memory with the first")
	}
	for _, t := range r.Tools {
		fmt.Println("\n" + text.Line(t.Contract.Name()))
		field("description", strings.Split(text.Clip(t.Contract.Description(), 2000), "\n")...)
		field("claims", claims(t.Contract.Claims()))
		if t.Confined {
			field("confinement", "confined: the kernel refuses its writes at every call")
		} else {
			field("confinement", unconfinedNote)
		}
		field("witness", "passed, in "+count(len(t.Trials), "call"))
		shown := 0
		for _, trial := range t.Trials {
			if !trial.Probe || trial.Output != "" && trial.Error == "" && shown == 0 {
				field("", string(trial.Input)+" gave "+text.Clip(trial.Output, 300))
				shown++
			}
		}
		field("tolerated", t.Tolerated...)
		field("unexercised", strings.Join(t.Unexercised, ", "))
		if t.Skipped > 0 {
			field("skipped", count(t.Skipped, "probe")+", for their number or their time")
		}
		if terms.Risk != 0 {
			t.Risk = terms.Risk
		}
		field("risk", t.Risk.String()+", which you sign")
	}
	fmt.Printf("\ndigest %s\nexpires %s\n", r.Digest, until(terms.Expires))
}

func (a *app) enableCommand() *cobra.Command {
	var key, risk, expires string
	var terms foundry.Terms
	cmd := &cobra.Command{
		Use: "enable NAME|SERVER", Short: "Review an adoption, and sign it", Args: takes(1, 1), ValidArgsFunction: a.completeNames,
		Example: "  toolgrade enable todo_scan\n  toolgrade enable fs --expires 30d --digest sha256:…",
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, args []string) (err error) {
			if terms.Expires, err = expiry(expires); err == nil && risk != "" {
				terms.Risk, err = contract.ParseRisk(risk)
			}
			if err != nil {
				return err
			}
			r, err := w.Foundry().Review(ctx, args[0])
			if err != nil {
				return err
			}
			printReview(r, terms)
			switch terms.Digest = strings.ToLower(strings.TrimSpace(terms.Digest)); {
			case terms.Digest != "":
			case !isTerminal(os.Stdin):
				return hint.Wrap(errors.New("with no terminal, enable needs --digest"), "read the review, then run `toolgrade enable %s --digest %s`", text.Word(args[0]), r.Digest)
			case !slices.Contains([]string{"y", "yes"}, readAnswer(ctx, "Sign this? [y/N] ")):
				return hint.Mark(errors.New("nothing is signed"), foundry.ErrRefused)
			default:
				terms.Digest = r.Digest
			}
			signer, err := a.signer(ctx, w.Foundry().Ledger(), key)
			if err != nil {
				return err
			}
			terms.Expires, _ = expiry(expires) // from the signing, not from the review
			if err := w.Foundry().Enable(ctx, args[0], signer, terms); err != nil {
				return err
			}
			for _, t := range r.Tools {
				fmt.Println("enabled", text.Line(t.Contract.Name()))
			}
			return nil
		}),
	}
	keyFlag(cmd, &key)
	cmd.Flags().StringVar(&terms.Digest, "digest", "", "sign with no prompt, if `D` is still the digest")
	cmd.Flags().StringVar(&risk, "risk", "", "sign the risk `R`: low, medium, high or destructive")
	cmd.Flags().StringVar(&expires, "expires", "", "end the enablement after `DUR`, such as 12h or 30d")
	return cmd
}

func (a *app) revokeCommand() *cobra.Command {
	var key string
	var toDeclared bool
	cmd := &cobra.Command{
		Use: "revoke NAME|SERVER", Short: "Withhold a tool, from its next call on", Args: takes(1, 1), ValidArgsFunction: a.completeNames,
		Example: "  toolgrade revoke todo_scan\n  toolgrade revoke todo_scan --to-declared",
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, args []string) error {
			if !toDeclared {
				names, err := w.Foundry().Revoke(ctx, args[0])
				printEach("revoked", names)
				return err
			}
			signer, err := a.signer(ctx, w.Foundry().Ledger(), key)
			if err != nil {
				return err
			}
			names, err := w.Foundry().Declare(ctx, args[0], signer)
			printEach("returned to declared:", names)
			return err
		}),
	}
	cmd.Flags().BoolVar(&toDeclared, "to-declared", false, "sign its return to Declared, so that it can be called again")
	keyFlag(cmd, &key)
	return cmd
}

func printEach(done string, names []string) {
	for _, name := range names {
		fmt.Println(done, text.Line(name))
	}
}
