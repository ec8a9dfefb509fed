package setup

import (
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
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
