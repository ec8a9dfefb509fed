package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

// A Provider is a server or a script.
type Provider struct {
	Name     string
	Named    string // why Name is not that of its entry, where another client has that; or ""
	IsScript bool
	Entries  []clients.Entry  // by which the clients reach a server
	Table    workspace.Server // how it runs, for a person to read; of a script, only the Process
	Reads    []string         // what it may read where it is confined, in words

	// Suspension says after which writers its reads prompt again, or is "".
	Suspension string

	Tools []Tool
	// Review has only the tools that are to be enabled.
	Review foundry.Review
	// Untried says why it is tried only once a person has agreed, or is "". What then passes confined is enabled.
	Untried string
	// Pins says that the definitions of its other tools are to be signed.
	Pins bool

	start       clients.Start
	isConfigs   bool              // it has its command in the config, and no client has it
	isShown     bool              // init or setup has shown it as it now is
	failure     string            // why it lists no tool, or has no witness
	whyNot      map[string]string // by tool, why its claim is not to be enabled
	codeFolders []string          // as the key reads would have them
	tolerated   []string          // what it works without
	isWhole     bool              // Review has each tool that passed
}

// try saves the config that is to be tried in the state folder, and adopts what is new or has changed.
func (p *Plan) try(ctx context.Context) error {
	draft, err := p.draftWith(p.providers, p.firstTable)
	if err != nil {
		return err
	}
	p.inventory = engine.TakeInventory(p.places, draft.Config)
	for _, m := range p.inventory.Scripts {
		table := workspace.Server{Process: m.Process}
		p.providers = append(p.providers, &Provider{Name: m.Contract.Name(), IsScript: true, Table: table})
	}
	p.markShown(draft.Config)
	if _, err := draft.At(p.places.OnTrial()).Save(p.inventory.Code, p.policy); err != nil {
		return err
	}

	t, err := p.openTrial(ctx, false)
	if err != nil {
		return err
	}
	defer t.w.Close()
	if err := t.survey(ctx, p.providers, true); err != nil {
		return err
	}
	hosts, err := allow.ParseHosts(p.options.Hosts)
	if err != nil {
		return err
	}
	// To allow a host that a provider has worked without is to say that it needs that after all.
	isSettled := func(pr *Provider) bool { return pr.isSettled() && !slices.ContainsFunc(pr.tolerated, hosts.Cover) }
	if err := t.adopt(ctx, slices.DeleteFunc(slices.Clone(p.providers), isSettled)); err != nil {
		return err
	}
	if err := t.survey(ctx, p.providers, false); err != nil {
		return err
	}
	if len(p.options.Upgrades) == 0 {
		p.Upgrades = t.engine.Upgrades(ctx)
	}
	var reads []string
	for _, pr := range p.providers {
		reads = append(reads, pr.Table.Process.Reads...)
	}
	if err := adopt.CheckUsed(t.engine.Host().Vars(), p.options.Reads, reads); err != nil {
		return err
	}
	t.settleQuestions()
	slices.SortStableFunc(p.Questions, func(a, b Question) int { return strings.Compare(a.Name, b.Name) })
	return p.conclude(t)
}

// markShown notes the providers that a person has seen just as they are, with their reach.
func (p *Plan) markShown(config *workspace.Config) {
	record, err := p.places.Accepted(config)
	if err != nil {
		return
	}
	for _, pr := range p.providers {
		if pr.IsScript {
			sum := p.inventory.Code.Scripts[pr.Name]
			pr.isShown = sum != "" && sum == record.Code.Scripts[pr.Name]
			continue
		}
		table := config.Server(pr.Name)
		admission, err := record.Admit(table)
		pr.isShown = err == nil && admission.Covers(table.Process, true) == nil &&
			admission.Code() == p.inventory.Code.Servers[pr.Name]
	}
}

// A trial is the workspace with the config that is being tried.
type trial struct {
	*Plan
	w      *toolgrade.Workspace
	engine *engine.Engine
	// isAgreed says that a person has agreed to the plan.
	isAgreed bool
	retried  []*Provider // those that are adopted again, now that it is

	mu sync.Mutex // guards the plan's questions
}

func (p *Plan) openTrial(ctx context.Context, isAgreed bool) (*trial, error) {
	starts := map[string]clients.Start{}
	for _, pr := range p.providers {
		if len(pr.Entries) > 0 {
			starts[pr.Name] = pr.start
		}
	}
	versions := map[string]string{}
	for _, u := range p.options.Upgrades {
		versions[u.Server] = u.To
	}
	w, err := p.options.Open(ctx, p.places.Root, func(c *engine.Config) {
		c.From = p.dir
		c.Trial = &engine.Trial{Starts: starts, Unshown: !isAgreed, Versions: versions}
	})
	if err != nil {
		return nil, err
	}
	if _, err := w.Foundry().Ledger().View(); err != nil { // or each server would get the blame
		return nil, errors.Join(err, w.Close())
	}
	return &trial{Plan: p, w: w, engine: (*engine.Engine)(w.Foundry()), isAgreed: isAgreed}, nil
}

// isSettled reports whether an adoption could tell nothing new.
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
	for _, err := range failures {
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) adoptOne(ctx context.Context, pr *Provider) error {
	options := toolgrade.AdoptOptions{Consent: consent{t, pr}}
	options.Progress = func(step string) {
		if !strings.HasPrefix(step, "witnessing ") { // there is one for each tool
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
			pr.failure = firstLine(a.Err.Error()) + "; if the machine was busy, run `toolgrade setup` again"
		case a.Err != nil:
			pr.failure = firstLine(a.Err.Error())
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

// firstLine leaves out what a program printed, which may be a whole traceback.
func firstLine(message string) string {
	line, _, _ := strings.Cut(strings.ReplaceAll(message, `\n`, "\n"), "\n")
	return text.Clip(line, 160)
}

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
			providers[i].failure = firstLine(problem.Message)
		} else {
			t.note("%s: %s", problem.Source, firstLine(problem.Message))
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
