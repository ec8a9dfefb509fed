package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/manifest"
)

// isSettled reports whether an adoption could tell nothing new. A witness that did not pass is never
// settled: its cause may lie outside the code, in a file, a variable or a service, and its questions come from it.
func (pr *Provider) isSettled() bool {
	needsWitness := func(t Tool) bool { return t.needsWitness() || pr.whyNot[t.Name] != "" }
	switch {
	case pr.Table.URL != "":
		return true
	case pr.IsScript:
		return !slices.ContainsFunc(pr.Tools, needsWitness)
	}
	// With no tool that matches its code, the last listing may be of other code.
	return slices.ContainsFunc(pr.Tools, Tool.isCurrent) && !slices.ContainsFunc(pr.Tools, needsWitness)
}

// adoptUnsettled adopts each provider that is new, has changed or has a tool that did not pass.
func (t *trial) adoptUnsettled(ctx context.Context) error {
	if err := t.survey(ctx, t.providers, true); err != nil {
		return err
	}
	hosts, err := allow.ParseHosts(t.options.Hosts)
	if err != nil {
		return err
	}
	// To allow a host that a provider has worked without is to say that it needs that after all.
	isSettled := func(pr *Provider) bool { return pr.isSettled() && !slices.ContainsFunc(pr.tolerated, hosts.Cover) }
	unsettled := slices.DeleteFunc(slices.Clone(t.providers), isSettled)
	if err := t.adopt(ctx, unsettled); err != nil {
		return err
	}
	return t.adoptNewTools(ctx, unsettled)
}

// adoptNewTools follows the adoption of some providers. One with a tool that someone has decided about is adopted
// by its other tools' names, and those came from a listing that may be of earlier code.
func (t *trial) adoptNewTools(ctx context.Context, adopted []*Provider) error {
	for _, pr := range adopted {
		earlier := pr.Tools
		if !slices.ContainsFunc(earlier, Tool.isDecided) {
			continue
		}
		if err := t.survey(ctx, []*Provider{pr}, true); err != nil {
			return err
		}
		isNewRead := func(tool Tool) bool {
			return tool.needsWitness() && !slices.ContainsFunc(earlier, func(was Tool) bool { return was.Name == tool.Name })
		}
		if !slices.ContainsFunc(pr.Tools, isNewRead) {
			continue
		}
		if err := t.adoptOne(ctx, pr); err != nil {
			return err
		}
	}
	return nil
}

// atOnce is how many adoptions run side by side. Much of each is waiting for a registry or a start.
const atOnce = 4

func (t *trial) adopt(ctx context.Context, providers []*Provider) error {
	turns := make(chan struct{}, atOnce)
	failures := make([]error, len(providers))
	var all sync.WaitGroup
	for i, pr := range providers {
		all.Go(func() {
			turns <- struct{}{}
			defer func() { <-turns }()
			failures[i] = t.adoptOne(ctx, pr)
		})
	}
	all.Wait()
	return cmp.Or(failures...)
}

func (t *trial) adoptOne(ctx context.Context, pr *Provider) error {
	options := toolgrade.AdoptOptions{Consent: consent{t, pr}}
	options.Progress = func(step string) {
		if !strings.Contains(step, "witnessing ") { // there is one for each tool, perhaps after a count
			t.options.Progress(step)
		}
	}
	// A server's reach is added to the trial's config, but a script's to its manifest.
	if !pr.IsScript || t.mayAddTo(pr) {
		options.AllowHosts = t.options.Hosts
		options.AllowPrivate = t.options.Private
		options.AllowRequests = t.options.Requests
		options.AllowReads = t.options.Reads
	}
	mayGetMore := t.isAgreed || t.options.allowsMore()
	adoptions, err := t.w.Adopt(ctx, pr.namesToAdopt(mayGetMore), options)
	pr.Untried = ""
	pr.failure = ""
	pr.whyNot = map[string]string{}
	for _, a := range adoptions {
		var needs *needsConsent
		var data *pin.DataError
		var hosts *adopt.NeedsHostsError
		switch {
		case errors.As(a.Err, &data):
			pr.failure = data.Error()
		case errors.As(a.Err, &needs):
			pr.Untried = needs.why
		case errors.Is(a.Err, pin.ErrNeedsConsent) && !t.isAgreed:
			pr.Untried = pin.ErrNeedsConsent.Error()
		case errors.As(a.Err, &hosts):
			pr.failure = needsLeave(hosts.Wanted.Asks(t.processOf(pr)), nil) + ", to start"
		case len(a.WantedReads) > 0 && a.Err != nil:
			pr.failure = needsLeave(nil, a.WantedReads) + ", to start"
		case errors.Is(a.Err, client.ErrSilent):
			pr.failure = inBrief(a.Err.Error()) + "; if the machine was busy, run `toolgrade setup` again"
		case a.Err != nil:
			pr.failure = inBrief(a.Err.Error())
		}
		for _, report := range a.Tools {
			if !report.Passed() {
				pr.whyNot[report.Contract.Name()] = whyFailed(pr, report, a.Process)
			}
		}
	}
	if errors.Is(err, fs.ErrNotExist) { // another provider may need that path
		return nil
	}
	return err
}

// processOf returns a provider's keys as the trial now has them.
func (t *trial) processOf(pr *Provider) manifest.Process {
	target, err := t.engine.Target(pr.Name)
	if err != nil { // the survey reports that
		return pr.Table.Process
	}
	return target.Process()
}

// mayAddTo reports whether a script's manifest may be given a host or a path now.
func (t *trial) mayAddTo(pr *Provider) bool {
	target, err := t.engine.Target(pr.Name)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.isAgreed && err == nil && target.Script != nil && t.mayEdit(target.Script.Path)
}

// fewTools is how many of a server's tools are tried again one by one.
const fewTools = 3

// namesToAdopt leaves out what someone has decided about.
// What has passed is tried again only if the provider may get more reach.
func (pr *Provider) namesToAdopt(mayGetMore bool) (names []string) {
	for _, t := range pr.Tools {
		isDue := t.needsWitness() || pr.whyNot[t.Name] != "" || (mayGetMore && t.isCurrent())
		if isDue && !t.isDecided() {
			names = append(names, t.Name)
		}
	}
	// Each name costs a start of the server, and has its questions to itself.
	isAllDue := mayGetMore || len(names) > fewTools || !slices.ContainsFunc(pr.Tools, Tool.isCurrent)
	if isAllDue && !slices.ContainsFunc(pr.Tools, Tool.isDecided) {
		return []string{pr.Name}
	}
	return names
}

func whyFailed(pr *Provider, r foundry.Report, p manifest.Process) string {
	if r.NotHTTP != "" {
		return r.NotHTTP
	}
	if paths := unallowed(r.MayNeed()); len(r.Wanted)+len(paths) > 0 && r.Verdict != witness.Caught {
		return needsLeave(r.Wanted.Asks(p), paths)
	}
	return fmt.Sprintf("its witness did not pass (%s); see `toolgrade adopt %s`", r.Verdict, text.Word(pr.Name))
}

func unallowed(unread []witness.Unread) (paths []string) {
	for _, u := range unread {
		if !u.Hidden {
			paths = append(paths, u.Path)
		}
	}
	return paths
}

func needsLeave(asks []allow.Ask, paths []string) string {
	var flags []string
	for _, ask := range asks {
		flags = append(flags, ask.Flag())
	}
	for _, path := range paths[:min(len(paths), 3)] {
		flags = append(flags, "--allow-read "+text.Word(path))
	}
	return "it needs your yes, or " + strings.Join(flags, " ")
}

// inBrief returns a message's first line and, of what a program printed after that, the first line that names an error.
func inBrief(message string) string {
	lines := strings.Split(strings.ReplaceAll(message, `\n`, "\n"), "\n")
	brief := text.Clip(lines[0], 160)
	if i := slices.IndexFunc(lines[1:], namesAnError.MatchString); i >= 0 {
		brief += " … " + text.Clip(lines[1+i], 80)
	}
	return brief
}

var namesAnError = lazy.Regexp(`(?i)^[\w.]*(error|exception)\b`)
