package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/setup"
	"github.com/toolgrade/toolgrade/internal/text"
)

// printImport shows all that is about to be recorded, and so may start.
func printImport(im *setup.Import) {
	fmt.Println("This is what will start, with your rights:")
	printConfig(im.Places.Root, im.Config, im.Inventory)
	for _, f := range im.Found {
		if values := im.Values(f); values != nil {
			fmt.Printf("%s gives %s\n", text.Line(disk.Short(im.Places.Root, f.Place.Path)), f.Server)
			field("variables", values...)
		}
	}
}

// printWhatFollows is the rest of what the digest of an import agrees to, since no question follows it.
func printWhatFollows(im *setup.Import, digest string) {
	fmt.Println("Each is then witnessed. What passes confined is enabled, and the other definitions are pinned.")
	printPolicy(im.Policy())
	for _, c := range im.Clients {
		field("client", c.Title)
	}
	fmt.Printf("\ndigest %s\n", digest)
}

// printPlan is the one review.
func printPlan(p *setup.Plan) {
	for _, r := range p.Reviews {
		fmt.Println()
		printReview(r, foundry.Terms{})
	}
	for _, d := range p.Definitions {
		fmt.Println()
		printDefinitions(d)
	}
	fmt.Println("\nReview of the workspace")
	printWorkspaceKeys(p.Config)
	if p.NewPolicy != "" {
		printPolicy(p.NewPolicy)
		field("", "if an allow rule names a tool, that tool loses its prompt, whatever it does")
	}
	field("clients", p.Wiring...)
	for _, file := range p.Edits() {
		field("edits", file)
	}
	fmt.Printf("\ndigest %s\n", p.Digest)
}

type setupJSON struct {
	Digest  string   `json:"digest"`
	Done    bool     `json:"done"` // and otherwise --digest finishes it
	Clients []string `json:"clients"`
	Start   []string `json:"start"`  // the servers and scripts of a plan that stops before it starts any
	Enable  []string `json:"enable"` // tools
	Pin     []string `json:"pin"`    // servers
	Edit    []string `json:"edit"`   // the clients' files
	Notes   []string `json:"notes"`

	*setup.Summary // once it is done
}

func newSetupJSON(im *setup.Import, digest string) setupJSON {
	out := setupJSON{
		Digest: digest, Notes: orEmpty(im.Notes),
		Clients: []string{}, Start: []string{}, Enable: []string{}, Pin: []string{}, Edit: []string{},
	}
	for _, c := range im.Clients {
		out.Clients = append(out.Clients, c.Name)
	}
	return out
}

// importJSON is the plan while nothing may start, and so no tool is known.
func importJSON(im *setup.Import, digest string) setupJSON {
	out := newSetupJSON(im, digest)
	for _, s := range im.Config.Servers {
		out.Start = append(out.Start, s.Name)
	}
	for _, m := range im.Inventory.Scripts {
		out.Start = append(out.Start, m.Contract.Name())
	}
	return out
}

func planJSON(p *setup.Plan) setupJSON {
	out := newSetupJSON(p.Import, p.Digest)
	out.Edit = orEmpty(p.Edits())
	for _, r := range p.Reviews {
		out.Enable = append(out.Enable, toolsOf(r)...)
	}
	for _, d := range p.Definitions {
		out.Pin = append(out.Pin, d.Server)
	}
	return out
}

func printSummary(out *setup.Summary, used []*clients.Client) {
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
		reasons = append(reasons, p.Why)
		byReason[p.Why] = append(byReason[p.Why], p.Tool)
	}
	for _, why := range text.Distinct(reasons) {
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
