package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/rulebook"
	"github.com/toolgrade/toolgrade/internal/text"
)

// grantFlags are the terms of a grant, as they were typed.
type grantFlags struct {
	key, mode, expires string
	scope              foundry.Scope
}

func (a *app) grantCommand() *cobra.Command {
	var terms grantFlags
	var commands []string
	var list, revoke, asJSON bool
	cmd := &cobra.Command{
		Use:               "grant NAME",
		Short:             `Sign a standing answer to the policy's "ask"`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeNames,
		Long: `Sign a standing answer to the policy's "ask", for one tool as it now is, in one mode.
It never lifts a denial, a ceiling or a fence, and never answers a rule with always = true.`,
		Example: `  toolgrade grant github__get_issue --mode plan --expires 7d
  toolgrade grant shell --commands 'go test *' --commands 'git add *'
  toolgrade grant deploy --when 'args.env == "staging"' --as ci
  toolgrade grant --list
  toolgrade grant --revoke github__get_issue`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			// An unset shell variable must not turn a narrow grant into a broad one.
			for _, name := range []string{"when", "as"} {
				if flag := cmd.Flags().Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
					err := fmt.Errorf("--%s is empty", name)
					return hint.Wrap(err, "give it a value, or leave it out for a grant with no such limit")
				}
			}
			if cmd.Flags().Changed("commands") {
				terms.scope.Commands = foundry.CommandsOf(commands...)
			}
			return nil
		},
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, args []string) error {
			switch {
			case list:
				return listGrants(ctx, w.Foundry(), args, asJSON)
			case len(args) == 0:
				return hint.Wrap(errors.New("grant needs the name of a tool"), "see `toolgrade grant --help`")
			case revoke:
				names, err := w.Foundry().Ungrant(ctx, args[0])
				printEach("ended the grants of", names)
				return err
			}
			return a.grant(ctx, w, args[0], terms)
		}),
	}
	keyFlag(cmd, &terms.key)
	cmd.Flags().StringVar(&terms.mode, "mode", "default", "for calls in `MODE`: default or plan")
	cmd.Flags().Var(&singleValue{to: &terms.scope.When}, "when",
		"only for calls of which the condition `CEL` is true, as in a rule")
	cmd.Flags().StringArrayVar(&commands, "commands", nil,
		"only for commands that match `PATTERN`, as in an allow rule; repeat it for more")
	cmd.Flags().Var(&singleValue{to: &terms.scope.Principal}, "as", "only for calls by `PRINCIPAL`")
	cmd.Flags().StringVar(&terms.expires, "expires", "", "end the grant after `DUR`, such as 12h or 30d")
	cmd.Flags().BoolVar(&list, "list", false, "list the grants that stand")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "end all the grants of NAME; this needs no key")
	cmd.Flags().BoolVar(&asJSON, "json", false, "with --list, print JSON")
	cmd.MarkFlagsMutuallyExclusive("list", "revoke", "when")
	cmd.MarkFlagsMutuallyExclusive("list", "revoke", "as")
	cmd.MarkFlagsMutuallyExclusive("list", "revoke", "commands")
	return cmd
}

// A singleValue is a flag that can't be repeated, since a second limit would silently replace the first.
type singleValue struct{ to *string }

func (v *singleValue) String() string { return *v.to }
func (v *singleValue) Type() string   { return "string" }

func (v *singleValue) Set(value string) error {
	if *v.to != "" {
		return errors.New("it can be given only once")
	}
	*v.to = value
	return nil
}

func (a *app) grant(ctx context.Context, w *toolgrade.Workspace, name string, terms grantFlags) error {
	mode, badMode := gate.ParseMode(terms.mode)
	_, badExpiry := expiry(terms.expires)
	if err := errors.Join(badExpiry, badMode, terms.scope.Commands.Check(), checkScope(terms.scope)); err != nil {
		return err
	}
	tool, err := w.Foundry().Lookup(ctx, name, false)
	c := tool.Contract()
	if errors.Is(err, contract.ErrUnknownTool) { // the foundry does not know the shell, which is a built-in
		if q, _ := w.Preview(ctx, dispatch.Call{Name: name}); q.Contract.Name() != "" {
			c = q.Contract
			err = nil
		}
	}
	if err != nil {
		return err
	}
	signer, err := a.signerWithNoReview(ctx, w.Foundry().Ledger(), terms.key)
	if err != nil {
		return err
	}
	end, _ := expiry(terms.expires) // checked above, and counted from now that the key is unlocked
	if err := w.Foundry().Grant(ctx, c, mode, signer, end, terms.scope); err != nil {
		return err
	}
	fmt.Printf("granted %s in %s mode; expires %s\n", text.Line(c.Name()), mode, until(end))
	field("commands", patternsOf(terms.scope.Commands))
	field("when", terms.scope.When)
	field("as", terms.scope.Principal)
	warnOfGrant(w.Foundry(), c, mode, terms.scope)
	return nil
}

func checkScope(scope foundry.Scope) error {
	if strings.Contains(scope.Principal, "*") {
		err := errors.New("--as takes one principal, not a pattern")
		return hint.Wrap(err, `for several, write --when 'principal.startsWith("tenant-")'`)
	}
	if scope.When == "" {
		return nil
	}
	_, err := rulebook.Compile(".", scope.When)
	return err
}

// warnOfGrant tells of what keeps a new grant from doing what it seems to.
func warnOfGrant(f *foundry.Foundry, c contract.ToolContract, mode gate.Mode, scope foundry.Scope) {
	if c.Claims().RequiresApproval {
		report("warning", c.Name()+" has requires_approval, so it asks at every call all the same",
			"remove requires_approval from the tool, and grant it again")
	}
	takesCommand := rawjson.Field(c.Spec().Input, "properties", "command") != nil
	if scope.Commands != (foundry.Commands{}) && !takesCommand {
		report("warning", c.Name()+` names no argument "command", and the grant answers no call that lacks one`,
			"limit it with --when")
	}
	grants, _ := f.Grants(c.Name()) // the ledger has just been written
	isBroad := func(g foundry.Grant) bool { return g.IsFor(c, mode) && g.Scope == (foundry.Scope{}) }
	if scope != (foundry.Scope{}) && slices.ContainsFunc(grants, isBroad) {
		report("warning", "an earlier grant still answers every call of "+c.Name(),
			fmt.Sprintf("run `toolgrade grant --revoke %s`, then grant this one again", text.Word(c.Name())))
	}
}

func listGrants(ctx context.Context, f *foundry.Foundry, names []string, asJSON bool) error {
	grants, err := f.Grants(names...)
	if err != nil {
		return err
	}
	for _, g := range grants {
		// A host's own tool is not known here, and a withheld one may come back as it was.
		if tool, err := f.Lookup(ctx, g.Tool, false); err == nil && !g.IsFor(tool.Contract(), g.Mode) {
			report("note", fmt.Sprintf("the grant of %s for %s answers no call, since the tool has another digest now",
				g.Tool, text.Clip(g.Digest, 19)), "")
		}
	}
	if asJSON {
		return printJSON(map[string][]foundry.Grant{"grants": orEmpty(grants)}, "  ")
	}
	t := table{{"TOOL", "MODE", "EXPIRES", "DIGEST", "APPROVER", "AS", "WHEN"}}
	for _, g := range grants {
		t.add(g.Tool, g.Mode.String(), until(g.Expires), text.Clip(g.Digest, 19), g.Approver,
			cmp.Or(g.Principal, "-"), cmp.Or(limitsOf(g.Scope), "-"))
	}
	return t.print()
}

// limitsOf says which calls a scope covers, whoever makes them.
func limitsOf(scope foundry.Scope) string {
	var limits []string
	if scope.ArgsHash != "" {
		limits = append(limits, "args_hash is "+scope.ArgsHash)
	}
	if patterns := patternsOf(scope.Commands); patterns != "" {
		limits = append(limits, "commands "+patterns)
	}
	if scope.When != "" {
		limits = append(limits, scope.When)
	}
	return strings.Join(limits, ", and ")
}

func patternsOf(commands foundry.Commands) string {
	var quoted []string
	for _, pattern := range commands.Patterns() {
		quoted = append(quoted, strconv.Quote(pattern))
	}
	return strings.Join(quoted, ", ")
}
