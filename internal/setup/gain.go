package setup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hook"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// A Summary says what needs no prompt, in which client, what still prompts, and why.
type Summary struct {
	NoPrompt   []string            `json:"no_prompt"`    // in one client at least
	NoPromptIn map[string][]string `json:"no_prompt_in"` // by client
	Prompts    []Prompt            `json:"prompts"`
	Unconfined []string            `json:"unconfined"`
	// MorePrompts are the tools that prompt where they did not. Only Options.All allows any.
	MorePrompts []string `json:"more_prompts"`
	// TriesBash says that a command of Claude Code's own Bash needs no prompt if it only reads.
	TriesBash bool `json:"tries_bash"`
}

// A Prompt is a tool that every client asks about, or that is refused.
type Prompt struct {
	Tool string `json:"tool"`
	Why  string `json:"why"`
}

// A route is an entry that is to go through toolgrade, for a server or with "" for the workspace's own tools.
type route struct {
	entry  clients.Entry
	server string
}

// assess decides which of some providers go behind toolgrade, in which clients, and sums up what follows.
func (t *trial) assess(providers []*Provider) (routes []route) {
	f := newForecaster(t.w.Policy(), t.w.Policy(), t.dir)
	t.Providers = nil
	t.Left = slices.Clone(t.unchosen)
	t.Summary = Summary{
		NoPrompt: []string{}, NoPromptIn: map[string][]string{}, Prompts: []Prompt{},
		Unconfined: []string{}, MorePrompts: []string{},
	}
	for _, c := range t.Clients {
		t.Summary.NoPromptIn[c.Name] = []string{}
	}
	own := t.ownEntries(f)
	for _, e := range own {
		routes = append(routes, route{entry: e})
	}
	for _, s := range t.engine.Shells() {
		t.sumUp(f, own, &Provider{Tools: []Tool{toolOf(s, t.engine)}})
	}
	t.Summary.TriesBash = t.triesBash(f)
	for _, pr := range providers {
		behind := own
		if !pr.IsScript {
			behind = t.gainers(f, pr)
		}
		if len(behind) == 0 && len(pr.Entries) > 0 {
			continue
		}
		for _, e := range behind {
			if !pr.IsScript {
				routes = append(routes, route{entry: e, server: pr.Name})
			}
		}
		isUnsigned := func(tool Tool) bool {
			return !tool.standing.DefinitionSigned && tool.standing.Status != foundry.Enabled && !tool.hasEnded()
		}
		pr.Pins = t.options.All && !pr.IsScript && (pr.Untried != "" || slices.ContainsFunc(pr.Tools, isUnsigned))
		t.Providers = append(t.Providers, pr)
		t.sumUp(f, behind, pr)
	}
	return routes
}

// gainers returns those of a server's entries that gain, and notes the others as left.
func (t *trial) gainers(f *forecaster, pr *Provider) (gaining []clients.Entry) {
	// A container or a remote server is listed only once a person has agreed that it may be.
	isWanted := t.options.All || t.isInRule(pr.Name)
	if len(pr.Tools) == 0 && len(pr.Entries) > 0 && isWanted && !t.isAgreed && pr.Untried == "" {
		pr.Untried = "it lists its tools only with your rights"
	}
	for _, e := range pr.Entries {
		if why := t.whyNoGain(f, pr, e); why != "" {
			t.Left = append(t.Left, t.left(e, why))
		} else {
			gaining = append(gaining, e)
		}
	}
	return gaining
}

// whyNoGain returns "" if a server has a fact or a rule names one of its tools, and none would prompt more than before.
func (t *trial) whyNoGain(f *forecaster, pr *Provider, e clients.Entry) string {
	isGoverned := func(tool Tool) bool { return hook.IsFact(tool.Tool) || hook.NamesTool(f.present, tool.anyCall()) }
	switch {
	case e.Kind == clients.Serve || t.mustStay(e):
		return ""
	case pr.Untried != "" && !t.isAgreed:
		return ""
	case len(pr.Tools) == 0:
		return cmp.Or(pr.failure, "it lists no tool")
	case t.options.All:
		return ""
	case slices.ContainsFunc(pr.Tools, Tool.hasEnded): // to step aside would take that back
		return ""
	case !slices.ContainsFunc(pr.Tools, isGoverned):
		return pr.whyNoFact()
	}
	if why := t.whySplit(pr); why != "" {
		return why
	}
	var more []string
	for _, tool := range pr.Tools {
		if f.promptsMore(e, tool) {
			more = append(more, tool.Local)
		}
	}
	if more != nil && len(t.QuestionsOf(pr)) > 0 {
		return fmt.Sprintf("%s would begin to prompt; %s", someOf(more), pr.whyNoFact())
	}
	if more != nil {
		return fmt.Sprintf("%s would begin to prompt; `setup --all` takes it all the same", someOf(more))
	}
	for _, tool := range pr.Tools {
		if writers := tool.standing.Suspenders; writers != nil && f.promptsMore(e, tool.suspended()) {
			const form = "its reads would begin to prompt after %s, which may keep state in memory; " +
				"`setup --all` takes it all the same"
			return fmt.Sprintf(form, someOf(writers))
		}
	}
	return ""
}

func (pr *Provider) whyNoFact() string {
	for _, tool := range pr.Tools {
		if why := pr.whyNot[tool.Name]; why != "" {
			return why
		}
	}
	if slices.ContainsFunc(pr.Tools, func(tool Tool) bool { return tool.TrustedReadOnly }) {
		return "its network is open or it is unconfined, so nothing holds it to reading"
	}
	return cmp.Or(pr.failure, "none of its tools claims to be read-only, or is named like a read")
}

func someOf(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// isInRule reports whether a rule of the workspace's or the operator's policy spells out a server's name.
func (p *Plan) isInRule(server string) bool {
	operators, _ := limit.ReadFile(p.places.State.OperatorPolicy(), limit.File) // there may be none
	for _, text := range [][]byte{[]byte(p.policy), operators} {
		file, err := tomlfile.Parse("", text)
		if err != nil { // the trial would not have opened
			continue
		}
		for _, rule := range file.Tables("rule") {
			if slices.ContainsFunc(rule.Strings("tools"), func(name string) bool { return toolname.Under(server, name) }) {
				return true
			}
		}
	}
	return false
}

// sumUp adds a provider's tools to the summary.
func (t *trial) sumUp(f *forecaster, behind []clients.Entry, pr *Provider) {
	s := &t.Summary
	if len(t.Clients) == 0 {
		behind = []clients.Entry{{}}
	}
	for i, tool := range pr.Tools {
		why := "no client reaches it through toolgrade"
		prompts := true
		for _, e := range behind {
			v := f.behind(e, tool, tool.anyCall())
			if v.runs() {
				prompts = false
			} else {
				why = v.Why
			}
			if e.Client != nil && v.runs() {
				s.NoPromptIn[e.Client.Name] = append(s.NoPromptIn[e.Client.Name], tool.Name)
			}
			if t.options.All && tool.Server != "" && e.Client != nil && f.promptsMore(e, tool) {
				s.MorePrompts = append(s.MorePrompts, tool.Name)
			}
		}
		pr.Tools[i].Prompts = prompts
		if prompts {
			why = cmp.Or(pr.whyUnsigned(tool), pr.whyNot[tool.Name], why)
			s.Prompts = append(s.Prompts, Prompt{Tool: tool.Name, Why: why})
		} else {
			s.NoPrompt = append(s.NoPrompt, tool.Name)
		}
		if !tool.Confined && pr.Table.URL == "" {
			s.Unconfined = append(s.Unconfined, tool.Name)
		}
	}
	s.MorePrompts = slices.Compact(s.MorePrompts)
}
