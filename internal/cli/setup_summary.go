package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hook"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/source/shell"
	"github.com/toolgrade/toolgrade/internal/text"
)

type setupJSON struct {
	Digest  string   `json:"digest"`
	Done    bool     `json:"done"` // and otherwise --digest finishes it
	Clients []string `json:"clients"`
	Enable  []string `json:"enable"` // tools
	Pin     []string `json:"pin"`    // servers
	Edit    []string `json:"edit"`   // the clients' files
	Notes   []string `json:"notes"`

	NoPrompt   []string            `json:"no_prompt,omitzero"`    // in one client at least
	NoPromptIn map[string][]string `json:"no_prompt_in,omitzero"` // by client
	Prompts    []promptJSON        `json:"prompts,omitzero"`
	Unconfined []string            `json:"unconfined,omitzero"`
}

type promptJSON struct {
	Tool string `json:"tool"`
	Why  string `json:"why"`
}

func (s *setup) planJSON(p *setupPlan) setupJSON {
	out := setupJSON{Digest: p.digest, Clients: []string{}, Enable: []string{}, Pin: []string{}, Edit: []string{}, Notes: orEmpty(s.notes)}
	for _, c := range s.clients {
		out.Clients = append(out.Clients, c.Name)
	}
	for _, r := range p.reviews {
		for _, t := range r.Tools {
			out.Enable = append(out.Enable, t.Contract.Name())
		}
	}
	for _, pin := range p.pins {
		out.Pin = append(out.Pin, pin.Server)
	}
	for _, path := range p.edit.Changed() {
		out.Edit = append(out.Edit, disk.Short(s.places.Root, path))
	}
	return out
}

// summarize says what no longer prompts, in which client, what still does, and why.
func (s *setup) summarize(p *setupPlan, out *setupJSON) {
	out.NoPrompt, out.Prompts, out.Unconfined, out.NoPromptIn = []string{}, []promptJSON{}, []string{}, map[string][]string{}
	for _, c := range s.clients {
		out.NoPromptIn[c.Name] = []string{}
	}
	add := func(t gate.Tool, why string) {
		var skipping []*clients.Client
		if why == "" && len(s.clients) > 0 {
			skipping, why = s.skipping(p, t)
		}
		for _, c := range skipping {
			out.NoPromptIn[c.Name] = append(out.NoPromptIn[c.Name], t.Name)
		}
		if why == "" {
			out.NoPrompt = append(out.NoPrompt, t.Name)
		} else {
			out.Prompts = append(out.Prompts, promptJSON{t.Name, why})
		}
	}
	if s.hasShell() {
		add(shell.Described(), s.whyPolicyPrompts(shell.Described()))
	}
	for _, j := range s.tools {
		c := j.Contract
		t := gate.Describe(j.Tool)
		t.Name = c.Name() // a withheld tool may have no contract
		add(t, s.whyPrompts(j))
		if !j.Tool.Confined() && s.server(c.Server()).URL == "" {
			out.Unconfined = append(out.Unconfined, c.Name())
		}
	}
	printSummary(*out, s.clients)
	s.printNewNotes()
	if len(out.Edit) > 0 {
		fmt.Println("Restart the client. `toolgrade setup --undo` restores its files.")
	}
}

// skipping returns the clients that skip the prompt of a tool that needs none, or else why none does.
func (s *setup) skipping(p *setupPlan, t gate.Tool) (skipping []*clients.Client, why string) {
	var asking []string
	for _, c := range s.clients {
		switch {
		case !slices.ContainsFunc(p.wired, func(f clients.Found) bool { return f.Client == c && f.Server == t.Server }):
		case c.Skips == clients.ByHook || c.Skips == clients.ByHint && hook.IsFact(t):
			skipping = append(skipping, c)
		default:
			asking = append(asking, c.Title)
		}
	}
	switch {
	case skipping != nil:
		return skipping, ""
	case asking != nil:
		return nil, "it needs no prompt, but there is no safe way to skip one in " + strings.Join(asking, " or ")
	}
	return nil, "it needs no prompt, but no client's entry reaches it through toolgrade"
}

// whyPolicyPrompts returns "" if the policy allows some call of a tool, as the hook would find.
func (s *setup) whyPolicyPrompts(t gate.Tool) string {
	if d := s.w.Policy().Decide(gate.Request{Tool: t, AnyArgs: true}); d.Effect != gate.Allow {
		return "the policy says " + d.Effect.String() + ": " + d.String()
	}
	return ""
}

// whyPrompts returns "" for a tool that needs no prompt.
func (s *setup) whyPrompts(j *source.Judgement) string {
	t, c := gate.Describe(j.Tool), j.Contract
	hasHook := slices.Contains(s.clients, clients.Claude)
	switch byPolicy := s.whyPolicyPrompts(t); {
	case j.Withheld != nil:
		return "it is " + string(j.Status) + ", so it is withheld; see `toolgrade list`"
	case byPolicy != "":
		return byPolicy
	case hook.IsFact(t) || hasHook && hook.AllowsByName(s.w.Policy(), gate.Request{Tool: t, AnyArgs: true}):
		return ""
	case s.server(c.Server()).URL != "":
		return "its server is remote, so nothing here can hold it to reading"
	case t.TrustedReadOnly:
		return "its network is open or it is unconfined, so nothing holds it to reading"
	case c.Claims().ReadOnly == contract.Yes:
		return cmp.Or(s.progress.Tried[c.Name()].Why, "its read-only claim is not enabled; see `toolgrade list`")
	}
	return "it does not claim to be read-only"
}

func printSummary(out setupJSON, used []*clients.Client) {
	fmt.Println()
	differs := func(c *clients.Client) bool { return !slices.Equal(out.NoPromptIn[c.Name], out.NoPrompt) }
	if slices.ContainsFunc(used, differs) {
		for _, c := range used {
			fmt.Printf("No prompt in %s: %s\n", c.Title, count(len(out.NoPromptIn[c.Name]), "tool"))
			printNames("  ", out.NoPromptIn[c.Name])
		}
	} else {
		fmt.Printf("No prompt: %s\n", count(len(out.NoPrompt), "tool"))
		printNames("  ", out.NoPrompt)
	}
	fmt.Printf("Still prompts: %s\n", count(len(out.Prompts), "tool"))
	var reasons []string
	byReason := map[string][]string{}
	for _, p := range out.Prompts {
		reasons, byReason[p.Why] = append(reasons, p.Why), append(byReason[p.Why], p.Tool)
	}
	for _, why := range distinct(reasons) {
		fmt.Println("  " + text.Line(why))
		printNames("    ", byReason[why])
	}
	if len(out.Unconfined) > 0 {
		fmt.Println("Unconfined, so hide does not bind them:")
		printNames("  ", out.Unconfined)
	}
}

// printNames fills lines of about 100 columns.
func printNames(indent string, names []string) {
	var line []string
	for i, name := range names {
		line = append(line, text.Line(name))
		if joined := strings.Join(line, " "); i == len(names)-1 || len(joined)+len(names[i+1]) > 96 {
			fmt.Println(indent + joined)
			line = nil
		}
	}
}
