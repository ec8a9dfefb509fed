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
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/source/catalog"
)

func (a *app) enableCommand() *cobra.Command {
	var key, risk, expires, digest string
	var all bool
	var terms foundry.Terms
	cmd := &cobra.Command{
		Use: "enable NAME|SERVER... | --all", Short: "Review adoptions, and sign them", Args: namesOrAll(&all), ValidArgsFunction: a.completeSeveral,
		Example: "  toolgrade enable todo_scan\n  toolgrade enable --all\n  toolgrade enable fs --expires 30d --digest sha256:…",
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, names []string) (err error) {
			terms.Expires, err = expiry(expires)
			if err == nil && risk != "" {
				terms.Risk, err = contract.ParseRisk(risk)
			}
			if err != nil {
				return err
			}
			reviews, err := reviewEach(ctx, w.Foundry(), names)
			if err != nil {
				return err
			}
			for i, r := range reviews {
				if i > 0 {
					fmt.Println()
				}
				printReview(r, terms)
			}
			if err := consent(ctx, "enable "+words(namesOf(reviews)), digestOfAll(reviews), digest); err != nil {
				return err
			}
			signer, err := a.signer(ctx, w.Foundry().Ledger(), key)
			if err != nil {
				return err
			}
			terms.Expires, _ = expiry(expires) // from the signing, not from the review
			enabled, err := enableEach(ctx, w.Foundry(), reviews, signer, terms)
			printEach("enabled", enabled)
			return err
		}),
	}
	keyFlag(cmd, &key)
	cmd.Flags().BoolVar(&all, "all", false, "enable each script and server that has a passed witness")
	cmd.Flags().StringVar(&digest, "digest", "", "sign with no prompt, if `D` is still the digest")
	cmd.Flags().BoolVar(&terms.Keep, "keep", false, "leave the versions that are enabled now so, for other branches and worktrees")
	cmd.Flags().StringVar(&risk, "risk", "", "sign the risk `R`: low, medium, high or destructive")
	cmd.Flags().StringVar(&expires, "expires", "", "end the enablement after `DUR`, such as 12h or 30d")
	return cmd
}

// reviewEach returns the review of each name. With no names, it returns those of all the
// scripts and servers that can be enabled.
func reviewEach(ctx context.Context, f *foundry.Foundry, names []string) (reviews []foundry.Review, err error) {
	all := len(names) == 0
	if all {
		src := catalog.Of(f).Current("")
		if src.Err != nil {
			return nil, src.Err
		}
		for _, s := range src.Scripts {
			if s.Err == nil {
				names = append(names, s.Contract.Name())
			}
		}
		for _, s := range src.Servers {
			names = append(names, s.Entry.Name)
		}
	}
	for _, name := range distinct(names) {
		r, err := f.Review(ctx, name)
		switch {
		case err == nil:
			reviews = append(reviews, r)
		case !all:
			return nil, err
		case !errors.Is(err, foundry.ErrRefused): // which only says that it has no adoption to enable
			report("warning", err.Error(), hint.Terminal.Next(err))
		}
	}
	if len(reviews) == 0 {
		return nil, hint.Wrap(hint.Mark(errors.New("nothing has a passed witness to enable"), foundry.ErrRefused), "run `toolgrade adopt --all`")
	}
	return reviews, nil
}

func namesOf(reviews []foundry.Review) (names []string) {
	for _, r := range reviews {
		names = append(names, r.Name)
	}
	return names
}

// digestOfAll is the one digest that stands for some reviews, in whatever order: "" for
// none, and for one its own.
func digestOfAll(reviews []foundry.Review) string {
	switch len(reviews) {
	case 0:
		return ""
	case 1:
		return reviews[0].Digest
	}
	var lines []string
	for _, r := range reviews {
		lines = append(lines, fmt.Sprintf("%s %s\n", rawjson.Quote(r.Name), r.Digest))
	}
	slices.Sort(lines)
	return rawjson.Digest("toolgrade reviews v1", rawjson.Quote(strings.Join(lines, "")))
}

// consent returns nil once a person has agreed to sign what has the digest: by having given
// that digest, or at the prompt. command is what they would type to give it.
func consent(ctx context.Context, command, digest, given string) error {
	verb, _, _ := strings.Cut(command, " ")
	given = strings.ToLower(strings.TrimSpace(given))
	switch {
	case given == digest:
		return nil
	case given != "":
		err := hint.Mark(fmt.Errorf("this is not what was reviewed: its digest is %s", digest), foundry.ErrRefused)
		return hint.Wrap(err, "review it again with `toolgrade %s`", command)
	case !isTerminal(os.Stdin):
		return hint.Wrap(fmt.Errorf("with no terminal, %s needs --digest", verb), "read the review, then run `toolgrade %s --digest %s`", command, digest)
	case !agrees(ctx, "Sign this? [y/N] "):
		return hint.Mark(errors.New("nothing is signed"), foundry.ErrRefused)
	}
	return nil
}

// enableEach signs the reviews, and returns the tools that are now enabled. It stops at one
// that is no longer what was reviewed.
func enableEach(ctx context.Context, f *foundry.Foundry, reviews []foundry.Review, signer ssh.Signer, terms foundry.Terms) (enabled []string, err error) {
	for _, r := range reviews {
		terms.Digest = r.Digest
		if err := f.Enable(ctx, r.Name, signer, terms); err != nil {
			return enabled, err
		}
		for _, t := range r.Tools {
			enabled = append(enabled, t.Contract.Name())
		}
	}
	return enabled, nil
}
