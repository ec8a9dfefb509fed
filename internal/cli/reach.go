package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/source/catalog"
	"github.com/toolgrade/toolgrade/internal/source/script"
	"github.com/toolgrade/toolgrade/internal/source/server"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
	"github.com/toolgrade/toolgrade/manifest"
)

// A hostList is the hosts that the user has named with --allow-host.
type hostList []allow.Host

func parseHosts(written []string) (hostList, error) {
	var hosts hostList
	for _, one := range written {
		host, err := allow.ParseHost(one)
		if err != nil {
			return nil, fmt.Errorf("--allow-host: %w", err)
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// covers reports whether one of the hosts allows all that a written one does.
func (l hostList) covers(written string) bool {
	other, err := allow.ParseHost(written)
	return err == nil && slices.ContainsFunc(l, func(h allow.Host) bool {
		sameNames := h.Wildcard == other.Wildcard && h.Name == other.Name || h.Wildcard && h.HasName(other.Name)
		return sameNames && (h.Port == other.Port || h.HasPort(other.Port))
	})
}

// A program is the script or the server that a name on the command line belongs to.
type program struct {
	spec   launch.Process
	script *script.Script
	server *server.Server
}

func findProgram(f *foundry.Foundry, name string) (program, error) {
	src := catalog.Of(f).Current("")
	if src.Err != nil {
		return program{}, src.Err
	}
	if scripts := src.Named[name]; len(scripts) == 1 {
		return program{spec: launch.Process(scripts[0].Process), script: scripts[0]}, nil
	}
	var found *server.Server
	for _, s := range src.Servers {
		if strings.HasPrefix(name+"__", s.Prefix) && (found == nil || len(s.Prefix) > len(found.Prefix)) {
			found = s
		}
	}
	if found == nil {
		return program{}, src.Unknown(name)
	}
	return program{spec: found.Entry.Process, server: found}, nil
}

// addHosts gives the program behind a name an egress entry for each host that it lacks one for.
func addHosts(f *foundry.Foundry, name string, hosts []string) error {
	for _, host := range hosts {
		p, err := findProgram(f, name)
		if err != nil {
			return err
		}
		listed, _ := parseHosts(p.hosts()) // they were checked as they were read
		if listed.covers(host) {
			continue
		}
		entry := workspace.EntryFor(p.spec, strings.TrimSpace(host))
		if err := p.add(f, entry); err != nil {
			return err
		}
		progress(name + " may now reach " + strings.Join(describeEgress(entry), "; "))
	}
	return nil
}

func (p program) hosts() (hosts []string) {
	for _, entry := range p.spec.Egress {
		hosts = append(hosts, entry.Host)
	}
	return hosts
}

func (p program) add(f *foundry.Foundry, entry allow.Entry) error {
	switch {
	case p.spec.Network:
		return hint.Wrap(errors.New("it has network = true, which is every host"), "remove that line, so that it reaches only the hosts that you allow")
	case p.server != nil && p.server.Entry.URL != "":
		return hint.Wrap(fmt.Errorf("the server %s is remote, so nothing here holds what it reaches", p.server.Entry.Name), "leave out --allow-host")
	case p.server != nil:
		return catalog.Of(f).AddEgress(p.server.Entry, entry, p.server.SignedProcesses())
	}
	return workspace.AppendLines(p.script.Path, workspace.EgressLines("", entry), func(data []byte) error {
		m, err := manifest.Decode(p.script.Source, data)
		if err != nil {
			return err
		}
		return source.CheckKeys(m.Process, m.Contract.Claims().ReadOnly == contract.Yes)
	})
}

// cases returns the written cases that may write. Which of a server's tools claim read-only is not known until it runs.
func (p program) cases() (cases []string) {
	if p.script != nil && p.script.Contract.Claims().ReadOnly != contract.Yes {
		for _, c := range p.script.Witness {
			cases = append(cases, strings.TrimSpace(p.script.Contract.Name()+" "+string(c.Input)))
		}
	}
	if p.server != nil {
		for _, c := range p.server.Entry.Witness {
			if !slices.Contains(p.server.Entry.ReadOnly, c.Tool) {
				cases = append(cases, strings.TrimSpace(c.Tool+" "+string(c.Input)))
			}
		}
	}
	return cases
}

// errSkipped is the outcome for a name, where no one agreed to what its witness would be given.
var errSkipped = errors.New("skipped")

func skipped(name, why, next string) error {
	return hint.Wrap(fmt.Errorf("%s is %w: %s", text.Line(name), errSkipped, why), "%s", next)
}

// A hostConsent is how an adoption of several names gets leave for what their witnesses may reach.
type hostConsent struct {
	allowed hostList
	// unseen is for names that the user has not chosen one by one, as with --all. Each is
	// shown before it runs: a pull may have added it.
	unseen bool
	// terminal says that there is someone to ask.
	terminal bool
}

// before shows what a name's witness would be given, and returns nil if it may run.
func (c hostConsent) before(ctx context.Context, f *foundry.Foundry, name string) error {
	p, err := findProgram(f, name)
	if err != nil || !c.unseen || p.server != nil && p.server.Entry.URL != "" {
		return nil // the adoption says what is wrong
	}
	var hosts []string
	for _, entry := range p.spec.Egress {
		hosts = append(hosts, describeEgress(entry)...)
	}
	if p.spec.Network {
		hosts = []string{"any: it has network = true"}
	}
	var shown strings.Builder
	for _, row := range []struct {
		label  string
		values []string
	}{{"hosts", hosts}, {"variables", p.spec.Variables()}, {"reads", p.spec.Reads}, {"writes", p.spec.Writes}, {"may write in", p.cases()}} {
		fieldTo(&shown, row.label, row.values...)
	}
	if shown.Len() == 0 {
		return nil
	}
	fmt.Fprintf(os.Stderr, "The witness of %s would have:\n%s", text.Line(name), &shown)
	unnamed := slices.DeleteFunc(p.hosts(), c.allowed.covers)
	byName := "if that is right, run `toolgrade adopt " + text.Word(name) + "`"
	switch {
	case c.terminal && !agrees(ctx, "Run it? [y/N] "):
		return skipped(name, "you said no", byName)
	case c.terminal:
	case p.spec.Network:
		return skipped(name, "it would have the whole network, and there is no terminal to ask at", byName)
	case len(unnamed) > 0:
		return skipped(name, "it would reach "+strings.Join(unnamed, ", ")+", and there is no terminal to ask at", "if that is right, add"+allowHostFlags(unnamed))
	}
	return nil
}

func allowHostFlags(hosts []string) (flags string) {
	for _, host := range hosts {
		flags += " --allow-host " + text.Word(host)
	}
	return flags
}

func agrees(ctx context.Context, question string) bool {
	return slices.Contains([]string{"y", "yes"}, readAnswer(ctx, question))
}

// maxRounds bounds how often one name is adopted again. A tool may ask for a second host only once the first has answered.
const maxRounds = 4

// adopt adopts a name, and again with those of the hosts that it asks for which the user
// allows. A host is never added to a tool that did not ask for it: it would get that tool's secrets.
func (c hostConsent) adopt(ctx context.Context, f *foundry.Foundry, name string, o foundry.AdoptOptions) (foundry.Review, error) {
	if err := c.before(ctx, f, name); err != nil {
		return foundry.Review{}, err
	}
	var seen []string
	for round := 1; ; round++ {
		r, err := f.Adopt(ctx, name, o)
		var granted []string
		for _, host := range wantedHosts(r, err) {
			if !slices.Contains(seen, host) && round < maxRounds && c.grants(ctx, f, name, host) {
				granted = append(granted, host)
			}
			seen = append(seen, host)
		}
		if len(granted) == 0 {
			return r, err
		}
		if err := addHosts(f, name, granted); err != nil {
			return r, err
		}
	}
}

func wantedHosts(r foundry.Review, err error) (hosts []string) {
	if atStart, ok := errors.AsType[*source.NeedsHostsError](err); ok {
		return atStart.Hosts
	}
	for _, t := range r.Tools {
		hosts = append(hosts, t.Hosts...)
	}
	return hosts
}

func (c hostConsent) grants(ctx context.Context, f *foundry.Foundry, name, host string) bool {
	if c.allowed.covers(host) {
		return true
	}
	p, err := findProgram(f, name)
	if err != nil || !c.terminal || !c.unseen {
		return false
	}
	entry := strings.Join(describeEgress(workspace.EntryFor(p.spec, host)), "; ")
	return agrees(ctx, text.Line(fmt.Sprintf("%s asks for %s. Allow it? [y/N] ", name, entry)))
}

// describeEgress names all that an entry gives, and marks what only the approver vouches for.
func describeEgress(e allow.Entry) []string {
	lines := []string{e.Host}
	if len(e.Paths) > 0 {
		lines[0] += ", only " + strings.Join(e.Paths, ", ")
	}
	if len(e.Secrets) > 0 {
		lines[0] += ", which gets " + strings.Join(e.Secrets, ", ")
	}
	for _, request := range e.ReadRequests {
		lines = append(lines, "  "+request+" counts as a read, on the approver's word: nothing checks that")
	}
	for _, path := range e.GraphQL {
		lines = append(lines, "  POST "+path+" counts as a read if each GraphQL operation in it is a query")
	}
	if e.PrivateNetwork {
		lines = append(lines, "  private_network: it may have a loopback or private address")
	}
	return lines
}

// printReach shows the keys of a reach, as they are written.
func printReach(spec launch.Process) {
	var hosts []string
	for _, entry := range spec.Egress {
		hosts = append(hosts, describeEgress(entry)...)
	}
	field("egress", hosts...)
	field("hide", spec.Hide...)
	if spec.Writes != nil && len(spec.Writes) == 0 {
		field("writes", "no file")
	}
	field("writes", spec.Writes...)
	field("limits", spec.Limits.String())
}

// confinementInWords says what holds a tool of a review once it is signed, and no more than that.
func confinementInWords(t foundry.Report) string {
	switch {
	case !t.Confined:
		return unconfinedNote
	case t.Contract.Claims().ReadOnly != contract.Yes:
		return "confined writer: the kernel refuses any change to a file that writes does not list; it stays serial, and outside the fence"
	case t.Reach.Network == contract.NetworkOpen:
		return "confined: the kernel refuses its writes to files, but not those through the network"
	}
	return "confined: the kernel refuses its writes at every call"
}

// unboundByHide returns a note on the tools that the workspace's hide does not bind, or "".
func unboundByHide(f *foundry.Foundry, standings []foundry.Standing) string {
	const most = 8
	var names []string
	for _, s := range standings {
		if !s.Tool.Confined() && s.Withheld == nil {
			names = append(names, s.Tool.Contract().Name())
		}
	}
	if len(names) == 0 || len(catalog.Of(f).Hidden()) == 0 {
		return ""
	}
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more, for which `list --json` has confined false", len(names)-most))
	}
	return "hide does not bind the tools that run unconfined: " + strings.Join(names, ", ")
}
