package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/standing"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A setupPlan is all that one signature agrees to.
type setupPlan struct {
	reviews          []foundry.Review
	pins             []foundry.Definitions
	edit             *clients.Edit
	wired            []clients.Found // each entry that starts toolgrade
	shown            []string        // the same, and the hook, in words
	entries          []string        // the same, exactly
	record, recorded clients.Record
	digest           string
}

func (p *setupPlan) changes() bool {
	return len(p.reviews)+len(p.pins)+len(p.edit.Changed()) > 0 || !p.record.Equal(p.recorded)
}

func (s *setup) plan(ctx context.Context) (*setupPlan, error) {
	p := &setupPlan{edit: s.progress.Wiring.Edit(), record: clients.Record{Entries: map[string]jsontext.Value{}, Claims: map[string]contract.Claims{}}}
	policy, err := limit.ReadFile(filepath.Join(s.places.Root, workspace.PolicyFile), limit.File)
	if err == nil {
		policy, err = text.Decode(policy)
	}
	if err == nil {
		p.recorded, _, err = clients.LoadRecord(s.places)
	}
	if err != nil {
		return nil, err
	}
	p.record.Policy, p.record.Hide = string(policy), s.config.Hide
	for _, problem := range s.problems {
		s.notes = append(s.notes, problem.Source+": "+problem.Message+"; "+problem.Hint)
	}
	var adopted, listed []string
	for _, j := range s.tools {
		c := j.Contract
		p.record.Claims[c.Name()] = c.Claims()
		listed = append(listed, c.Server())
		if j.Ready != nil && (j.Status == standing.Witnessed || j.Status == standing.Changed) {
			adopted = append(adopted, owner(c))
		}
	}
	if len(adopted) > 0 {
		p.reviews, err = reviewEach(ctx, s.w.Foundry(), adopted)
	}
	if err == nil {
		err = s.planPins(ctx, p, distinct(listed))
	}
	if err == nil {
		err = s.planWiring(p, listed)
	}
	for _, c := range s.clients {
		if c.Skips == clients.Never {
			s.notes = append(s.notes, c.Title+" has no safe way to skip a prompt, so it goes on asking; its calls are governed all the same")
		}
	}
	parts := slices.Concat([]string{digestOfAll(p.reviews), p.record.Policy}, p.entries, s.config.Hide)
	for _, pin := range p.pins {
		parts = append(parts, pin.Digest)
	}
	p.digest = rawjson.Digest("toolgrade setup v1", rawjson.QuoteAll(parts))
	return p, err
}

// planWiring wires only a server that has answered through toolgrade, so that a client loses none that worked.
func (s *setup) planWiring(p *setupPlan, listed []string) error {
	for _, f := range append(s.found, s.ownEntries(slices.Contains(listed, ""))...) {
		file := disk.Short(s.places.Root, f.Place.Path)
		if f.TOML != "" && !slices.Contains(listed, f.Server) {
			s.notes = append(s.notes, fmt.Sprintf("%s: %.80q lists no tool through toolgrade, so %s still reaches it directly", file, f.Name, f.Client.Title))
			continue
		}
		entry, err := p.edit.Wire(f.Client, f.Place, f.Name, f.Launch(s.places.Root, s.server(f.Server)))
		if err != nil {
			return hint.Wrap(err, "correct the entry %.80q; no client's file has been changed", f.Name)
		}
		if f.Client == clients.Claude {
			p.record.Entries[f.Name] = entry.JSON()
		}
		if f.Place.Shared {
			file += ", which all your projects share"
		}
		p.wired = append(p.wired, f)
		p.shown = append(p.shown, fmt.Sprintf("%s: %s, in %s", f.Client.Title, f.Name, file))
		for _, value := range s.shownValues(f) {
			p.shown = append(p.shown, "  with "+value)
		}
		p.entries = append(p.entries, f.Place.Path+" "+f.Name+" "+string(rawjson.Canonical(entry.JSON())))
	}
	if !slices.Contains(s.clients, clients.Claude) {
		p.record.Entries = p.recorded.Entries // a run for another client leaves Claude Code as it was
		return nil
	}
	command := text.Word(clients.Program()) + " hook"
	p.shown, p.entries = append(p.shown, "Claude Code: runs `"+command+"` at each tool call"), append(p.entries, command)
	return p.edit.Hook(s.places.Root, command)
}

// ownEntries returns an entry for the workspace's scripts and read_shell, for each client that lacks one.
func (s *setup) ownEntries(hasScripts bool) (entries []clients.Found) {
	if !hasScripts && !s.hasShell() {
		return nil
	}
	for _, c := range s.clients {
		places := slices.DeleteFunc(c.Places(s.places.Root), func(p clients.Place) bool { return p.Shared })
		taken := slices.ContainsFunc(places, func(p clients.Place) bool {
			existing, _ := p.Entries() // findClients has read it
			return existing.Get(clients.OwnEntry) != nil
		})
		if !taken {
			entries = append(entries, clients.Found{Client: c, Place: places[len(places)-1], Name: clients.OwnEntry})
		}
	}
	return entries
}

func (s *setup) hasShell() bool { return s.config.Shell != nil && confine.Available() == nil }

// printPlan is the one review.
func (s *setup) printPlan(p *setupPlan) {
	for _, r := range p.reviews {
		fmt.Println()
		printReview(r, foundry.Terms{})
	}
	for _, pin := range p.pins {
		fmt.Println()
		printDefinitions(pin)
	}
	fmt.Println("\nReview of the workspace")
	printWorkspaceKeys(s.config)
	if p.record.Policy != p.recorded.Policy {
		var lines []string
		for line := range strings.Lines(p.record.Policy) {
			line = strings.TrimSpace(line)
			if !strings.HasPrefix(line, "#") {
				lines = append(lines, line)
			}
		}
		field("policy", lines...)
		field("", "if an allow rule names a tool, that tool loses its prompt, whatever it does")
	}
	field("clients", p.shown...)
	for _, path := range p.edit.Changed() {
		field("edits", disk.Short(s.places.Root, path))
	}
	fmt.Printf("\ndigest %s\n", p.digest)
}

// sign does what the plan says. The clients' files come last, and what undoes them is
// stored before they are touched, so a kill at any step leaves a client that works.
func (s *setup) sign(ctx context.Context, p *setupPlan) error {
	command := "setup"
	if s.client != "" {
		command += " --client " + text.Word(s.client)
	}
	if err := consent(ctx, command, p.digest, s.digest); err != nil {
		return err
	}
	if len(p.reviews)+len(p.pins) > 0 {
		signer, err := s.signer(ctx, s.w.Foundry().Ledger(), s.key)
		if err != nil {
			return err
		}
		if _, err := enableEach(ctx, s.w.Foundry(), p.reviews, signer, foundry.Terms{}); err != nil {
			return err
		}
		if err := s.signPins(ctx, p, signer); err != nil {
			return err
		}
	}
	s.progress.Wiring = p.edit.Wiring
	if err := s.progress.Save(s.places); err != nil {
		return err
	}
	if err := p.edit.Save(); err != nil {
		return err
	}
	return p.record.Save(s.places)
}
