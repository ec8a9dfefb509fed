package setup

import (
	"cmp"
	"fmt"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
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

// Unsigned returns the tools that have changed since they were signed, and that the plan does not sign again.
func (pr *Provider) Unsigned() (prompts []Prompt) {
	for _, tool := range pr.Tools {
		if why := pr.whyUnsigned(tool); why != "" {
			prompts = append(prompts, Prompt{Tool: tool.Name, Why: why})
		}
	}
	return prompts
}

// whyUnsigned has the way out for such a tool, whose every call tells the user to run setup. It is "" for any other.
func (pr *Provider) whyUnsigned(tool Tool) string {
	if tool.standing.Status != foundry.Changed || pr.Untried != "" || pr.Pins || pr.Table.URL != "" {
		return ""
	}
	why := cmp.Or(pr.whyNot[tool.Name], pr.failure, "setup does not sign it; see `"+tool.standing.Next+"`")
	const form = "it has changed, and %s; or `toolgrade revoke %s --to-declared` has it ask as any other tool does"
	return fmt.Sprintf(form, why, text.Word(tool.Name))
}
