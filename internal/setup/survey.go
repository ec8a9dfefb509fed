package setup

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
)

// survey gives some providers their tools. Until a person has agreed, a server's last listing stands
// in for it. isFirst is for a look at what is known already, which starts and contacts nothing.
func (t *trial) survey(ctx context.Context, providers []*Provider, isFirst bool) error {
	mayList := map[string]bool{}
	for _, pr := range providers {
		pr.Tools = nil
		if pr.IsScript {
			continue
		}
		s, err := t.engine.Server(pr.Name)
		if err != nil {
			return err
		}
		pr.Table = clients.Revealed(s.Entry)
		switch {
		case t.isAgreed:
			mayList[pr.Name] = true
		case s.Entry.URL == "":
			mayList[pr.Name] = s.HasLastListing()
		default: // a pull chooses both the address and the variables that are sent there
			isHarmless := !pr.isConfigs && pr.start.Entry.Kind == clients.Remote && !pr.start.Entry.SendsVariables()
			mayList[pr.Name] = !isFirst && (pr.isShown || isHarmless)
		}
	}
	judgements, problems := t.engine.Survey(ctx, false, func(server string) bool { return mayList[server] })
	for _, pr := range providers {
		for _, j := range judgements {
			if judge.Owner(j.Contract) == pr.Name && pr.IsScript == (j.Contract.Server() == "") {
				pr.Tools = append(pr.Tools, toolOf(j.Standing, t.engine))
				pr.noteBuild(j)
			}
		}
		t.markTools(pr)
		t.review(ctx, pr)
	}
	if !isFirst {
		t.noteProblems(providers, problems)
	}
	return ctx.Err()
}

// markTools notes which of a provider's tools are tried for their names, and which never are.
func (t *trial) markTools(pr *Provider) {
	var contracts []contract.ToolContract
	for _, tool := range pr.Tools {
		contracts = append(contracts, tool.Contract())
	}
	likely := adopt.LikelyReads(pr.Table, contracts)
	for i, tool := range pr.Tools {
		isLocal := !pr.IsScript && pr.Table.URL == ""
		pr.Tools[i].isLikely = isLocal && tool.standing.Status == foundry.Declared && slices.Contains(likely, tool.Local)
		pr.Tools[i].isReturned = slices.Contains(t.returned, tool.Name)
	}
}

// noteBuild takes what a provider reads from a tool that is signed, or ready to be.
func (pr *Provider) noteBuild(j *judge.Judgement) {
	if !j.Ready && !j.Trusted() {
		return
	}
	pr.Reads = j.Build.ReadsInBrief()
	pr.tolerated = j.Build.Tolerated
	pr.Suspension = cmp.Or(j.SuspensionInWords(), pr.Suspension)
	pr.codeFolders = nil
	for _, file := range slices.Concat(j.Build.Code.Files(), j.Build.Code.Programs()) {
		pr.codeFolders = append(pr.codeFolders, witness.Written(j.Vars, filepath.Dir(file)))
	}
}

// mayDependOn returns what a tool that passed was refused, and might have answered otherwise with.
// That leaves out a folder of its own code, which Python lists at each import.
func (pr *Provider) mayDependOn(r foundry.Report) []string {
	return slices.DeleteFunc(unallowed(r.Unread), func(path string) bool { return slices.Contains(pr.codeFolders, path) })
}

func (t *trial) noteProblems(providers []*Provider, problems []contract.Problem) {
	for _, problem := range problems {
		isAbout := func(pr *Provider) bool { return len(pr.Tools) == 0 && pr.Table.Source == problem.Source }
		if i := slices.IndexFunc(providers, isAbout); i >= 0 {
			providers[i].failure = inBrief(problem.Message)
		} else {
			t.note("%s: %s", problem.Source, inBrief(problem.Message))
		}
	}
}

// review chooses what is to be enabled of a provider: each tool that has passed confined, and was
// refused no file that its answers may depend on.
func (t *trial) review(ctx context.Context, pr *Provider) {
	reviewed := pr.Review.Tools
	isRetried := slices.Contains(t.retried, pr)
	all, err := t.w.Foundry().Review(ctx, pr.Name)
	pr.Review = all
	pr.Review.Tools = nil
	if err != nil {
		if !errors.Is(err, foundry.ErrRefused) { // which only says that there is nothing to enable
			t.note("%s", hint.Terminal.Line(err))
		}
		return
	}
	if pr.whyNot == nil {
		pr.whyNot = map[string]string{}
	}
	for _, report := range all.Tools {
		name := report.Contract.Name()
		i := slices.IndexFunc(pr.Tools, func(tool Tool) bool { return tool.Name == name })
		wasReviewed := slices.ContainsFunc(reviewed, func(r foundry.Report) bool { return r.Digest == report.Digest })
		switch paths := pr.mayDependOn(report); {
		case i < 0 || !pr.Tools[i].standing.Ready || pr.Tools[i].isDecided():
		case t.isAgreed && !isRetried && !wasReviewed:
		case !report.Confined:
			pr.whyNot[name] = "it is not confined, so only `toolgrade enable " + text.Word(name) + "` signs it"
		case len(paths) > 0:
			pr.whyNot[name] = needsLeave(nil, paths)
		default:
			pr.Review.Tools = append(pr.Review.Tools, report)
			pr.Tools[i].suppose(report)
		}
	}
	pr.isWhole = len(pr.Review.Tools) == len(all.Tools)
}
