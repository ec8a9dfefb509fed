package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/setup"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// printPlan is the one review. It fits a screen: what each provider gains and may do, and what is left alone.
func printPlan(p *setup.Plan, flags setupFlags) {
	fmt.Println("\nA tool that is signed here runs confined: it changes nothing, and no secret file is open to it.")
	fmt.Println("A server's other tools run as they do now, with your rights.")
	providers := p.Providers
	if flags.canAsk() {
		providers = slices.Concat(providers, p.Asking())
	}
	var asked, unchanged []string
	for _, pr := range providers {
		var questions []setup.Question
		if flags.canAsk() {
			questions = p.QuestionsOf(pr)
		}
		if !slices.Contains(p.Providers, pr) {
			asked = append(asked, pr.Name)
		}
		if p.IsUnchanged(pr) && !flags.details {
			unchanged = append(unchanged, pr.Name)
		} else {
			printProvider(pr, questions)
		}
	}
	fmt.Println("\nReview of the workspace")
	printWorkspaceKeys(p.Config)
	field("unchanged", strings.Join(unchanged, ", "))
	if tables := p.Unreviewed(); len(tables) > 0 {
		field("config", "it has these servers too; to sign lets commands such as `toolgrade call` start them")
		for _, table := range tables {
			field("", table.Name+": "+startInWords(table))
		}
	}
	if p.NewPolicy != "" {
		printPolicy(p.NewPolicy)
		field("", "if an allow rule names a tool, that tool loses its prompt, whatever it does")
	}
	if p.Summary.TriesBash {
		field("Bash", "in Claude Code's modes that prompt, a command that only reads stops prompting: it runs",
			"as read_shell, so a program gets a placeholder for a variable that may be a secret")
	}
	if len(p.Summary.MorePrompts) > 0 {
		field("more prompts", countedNames(p.Summary.MorePrompts, 2)...)
	}
	edits := []string{strings.Join(p.Edits, ", ")}
	if further := p.EditsIfAllowed(); flags.canAsk() && len(further) > 0 {
		edits = append(edits, "if allowed, "+strings.Join(further, ", "))
	}
	if len(p.Excludes) > 0 {
		edits = append(edits, ".git/info/exclude, so git ignores "+strings.Join(p.Excludes, ", "))
	}
	field("edits", edits...)
	isAsked := func(l setup.Left) bool { return slices.Contains(asked, l.Server) }
	field("left alone", leftInWords(slices.DeleteFunc(slices.Clone(p.Left), isAsked))...)
	field("note", p.Notes...)
	if !flags.details {
		fmt.Printf("\n`toolgrade %s --details` shows each description and schema too.\n", flags.command())
	}
	if !flags.canAsk() {
		fmt.Printf("digest %s\n", p.Digest)
	}
}

// printTriedLater says of the providers that were tried after the review what that would have.
func printTriedLater(p *setup.Plan, providers []*setup.Provider) {
	for _, pr := range providers {
		if how := howPassed(pr); slices.Contains(p.Providers, pr) && len(how) > 0 {
			fmt.Println("\nTrial of", text.Line(pr.Name))
			for _, f := range how {
				field(f.label, f.lines...)
			}
		}
	}
}

// printProvider says what holds if each question gets a no, and beside that what a yes brings.
func printProvider(pr *setup.Provider, questions []setup.Question) {
	process := pr.Table.Process
	fmt.Printf("\nReview of %s: %s\n", text.Line(pr.Name), text.Line(startInWords(pr.Table)))
	field("name", pr.Named)
	field("variables", strings.Join(pairs(process.Env, "="), " "))
	field("changed", pr.Review.Changes[:min(len(pr.Review.Changes), 2)]...)
	var free, waiting, prompting, holds []string
	hasLaterTrial := pr.Untried != "" || len(questions) > 0
	for _, t := range pr.Tools {
		switch {
		case !t.Prompts:
			free = append(free, t.Local)
		case t.MayBeFreed && hasLaterTrial:
			waiting = append(waiting, t.Local)
		default:
			prompting = append(prompting, t.Local)
		}
	}
	field("no prompt", countedNames(free, 2)...)
	field("prompts", countedNames(prompting, 1)...)
	if !hasLaterTrial {
		field("not signed", unsignedInWords(pr)...)
	}
	field("memory", wrap(pr.Suspension)...)
	if pr.Untried != "" {
		field("not tried", pr.Untried+", so it is tried after you sign; what passes confined is then enabled")
	}
	label := "after that"
	if len(questions) > 0 {
		label = "if allowed"
	}
	switch {
	case len(waiting) > 0:
		field(label, "no prompt for each that passes confined, of "+countedNames(waiting, 1)[0])
	case len(questions) > 0:
		field(label, "it is tried again, and what passes confined is enabled")
	}
	for _, f := range howPassed(pr) {
		field(f.label, f.lines...)
	}
	if pr.Pins {
		field("pinned", "the definitions of its other tools, as it lists them once you sign")
	}
	if pr.Table.URL != "" {
		return
	}
	for _, report := range pr.Review.Tools {
		holds = append(holds, report.Holds...)
	}
	hosts := egressInWords(process)
	reads := []string{strings.Join(pr.Reads, ", ")}
	for _, q := range questions {
		if q.Host == nil {
			reads = append(reads, "if allowed, "+strings.Join(pathsInWords(q.Paths), ", "))
		} else if ask := (allow.Ask{Entry: *q.Host}); ask.About() == allow.ARequest {
			hosts = append(hosts, "if allowed, "+ask.Request()+" counts as a read, on your word")
		} else {
			hosts = append(hosts, "if allowed, "+workspace.EgressInALine(*q.Host))
		}
	}
	holds = text.Distinct(slices.Concat(holds, process.Holds))
	switch {
	case process.Network:
		hosts = []string{"any host. " + hostWarning}
	case len(process.Egress) > 0: // a question has the warning itself
		hosts = append(hosts, hostWarning)
	case len(hosts)+len(holds) == 0:
		hosts = []string{"no host, and holds no secret"}
	case len(hosts) == 0:
		hosts = []string{"no host"}
	}
	field("reads", reads...)
	field("contacts", hosts...)
	field("holds", strings.Join(holds, ", "))
	field("writes", strings.Join(process.Writes, ", "))
	for _, c := range pr.Table.Witness {
		field("case", c.Tool+" "+string(c.Input))
	}
}

func unsignedInWords(pr *setup.Provider) (lines []string) {
	for _, prompt := range pr.Unsigned() {
		lines = append(lines, wrap(prompt.Tool+": "+prompt.Why)...)
	}
	return lines
}

type labelled struct {
	label string
	lines []string
}

// howPassed says where a provider's tools are offered on less than a hint and a clean success.
func howPassed(pr *setup.Provider) (fields []labelled) {
	var claimed, unproven, tolerated []string
	for _, report := range pr.Review.Tools {
		if pr.Table.Claims(report.Contract) {
			claimed = append(claimed, report.Contract.LocalName())
		}
		if report.FoundNothing {
			unproven = append(unproven, report.Contract.LocalName())
		}
		tolerated = append(tolerated, report.Tolerated...)
	}
	add := func(label, words string, items []string) {
		if len(items) > 0 {
			all := words + " " + strings.Join(text.Distinct(items), ", ")
			fields = append(fields, labelled{label, wrap(all)})
		}
	}
	add("your claim", "with no hint from the server, these count as reads:", claimed)
	add("no success", foundNothing+", for", unproven)
	add("refused", "it works without this, which stays refused:", tolerated)
	return fields
}

// startInWords returns a server's command, or its address with the headers that are sent there.
func startInWords(table workspace.Server) string {
	if len(table.Headers) > 0 {
		return table.URL + ", which gets " + strings.Join(slices.Sorted(maps.Keys(table.Headers)), ", ")
	}
	return cmp.Or(table.URL, words(table.Process.Command))
}

// countedNames returns how many tools there are, and as many of their names as fit some lines.
func countedNames(names []string, most int) []string {
	if len(names) == 0 {
		return nil
	}
	lines := fill(slices.Concat([]string{count(len(names), "tool") + ":"}, names), 82)
	if len(lines) > most {
		lines = lines[:most]
		lines[most-1] += " …"
	}
	return lines
}

// wrap breaks a sentence into the lines of a field.
func wrap(sentence string) []string { return fill(strings.Fields(sentence), 82) }

// fill joins words into lines of about some width.
func fill(words []string, width int) (lines []string) {
	for _, word := range words {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func leftInWords(left []setup.Left) (lines []string) {
	for _, l := range left {
		lines = append(lines, l.Server+": "+l.Why)
	}
	return lines
}

// printDetails shows the whole review of each tool that is to be enabled, and the definition of each.
func printDetails(p *setup.Plan) {
	for _, pr := range p.Providers {
		if len(pr.Review.Tools) > 0 {
			fmt.Println()
			review := pr.Review
			review.Digest = "" // the plan's is the one to give
			printReview(review, foundry.Terms{})
		}
		for _, t := range pr.Tools {
			spec := t.Contract().Spec()
			fmt.Println("\nDefinition of", text.Line(t.Name))
			field("description", strings.Split(text.Clip(spec.Description, 2000), "\n")...)
			field("input", string(rawjson.Compact(spec.Input)))
		}
	}
}

type setupJSON struct {
	Digest    string           `json:"digest"`
	Done      bool             `json:"done"` // and otherwise --digest finishes it
	Clients   []string         `json:"clients"`
	Enable    []string         `json:"enable"`  // tools
	Pin       []string         `json:"pin"`     // servers
	Untried   []string         `json:"untried"` // servers and scripts that are tried only once the digest is given
	Edit      []string         `json:"edit"`    // the clients' files
	Left      []setup.Left     `json:"left"`
	Questions []setup.Question `json:"questions"` // each is answered by its flag
	Notes     []string         `json:"notes"`

	setup.Summary
}

func planJSON(p *setup.Plan, done bool) setupJSON {
	out := setupJSON{
		Digest: p.Digest, Done: done, Summary: p.Summary,
		Clients: []string{}, Enable: []string{}, Pin: []string{}, Untried: []string{},
		Edit: orEmpty(p.Edits), Left: orEmpty(p.Left), Questions: orEmpty(p.Questions), Notes: orEmpty(p.Notes),
	}
	for _, c := range p.Clients {
		out.Clients = append(out.Clients, c.Name)
	}
	for _, pr := range p.Providers {
		out.Enable = append(out.Enable, toolsOf(pr.Review)...)
		if pr.Pins {
			out.Pin = append(out.Pin, pr.Name)
		}
		if pr.Untried != "" {
			out.Untried = append(out.Untried, pr.Name)
		}
	}
	return out
}

// printOutcome says how things stand.
func printOutcome(p *setup.Plan) {
	s := p.Summary
	fmt.Println()
	differs := func(c *clients.Client) bool { return !slices.Equal(s.NoPromptIn[c.Name], s.NoPrompt) }
	if slices.ContainsFunc(p.Clients, differs) {
		for _, c := range p.Clients {
			fmt.Printf("No prompt in %s: %s\n", c.Title, count(len(s.NoPromptIn[c.Name]), "tool"))
		}
	} else {
		fmt.Printf("No prompt: %s\n", count(len(s.NoPrompt), "tool"))
	}
	fmt.Printf("Still prompts: %s\n", count(len(s.Prompts), "tool"))
	var reasons []string
	byReason := map[string][]string{}
	for _, prompt := range s.Prompts {
		reasons = append(reasons, prompt.Why)
		byReason[prompt.Why] = append(byReason[prompt.Why], prompt.Tool)
	}
	for _, why := range text.Distinct(reasons) {
		fmt.Printf("  %s\n    %s\n", text.Line(why), text.Line(countedNames(byReason[why], 1)[0]))
	}
	if len(p.Left) > 0 {
		fmt.Println("Left alone:")
	}
	for _, line := range leftInWords(p.Left) {
		fmt.Println("  " + text.Line(line))
	}
	for _, note := range p.Notes {
		report("note", note, "")
	}
}
