// Toolgrade governs an AI agent's tools. Run it with --help for its commands.
package main

import (
	"os"

	"github.com/toolgrade/toolgrade/internal/cli"
)

func main() { os.Exit(cli.Main()) }
