package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/editor"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
	"github.com/toolgrade/toolgrade/manifest"
)

func (a *app) initCommand() *cobra.Command {
	var key, from string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Set up this folder, and accept the servers in its config",
		Args:  takes(0, 0),
		Long: `Write what is missing of .toolgrade/, set up the first approver's key, and record as shown
the project, the policy, each script, and each server's entry and code. No server starts until
init has recorded it.`,
		Example: `  toolgrade init
  toolgrade init --import .mcp.json
  toolgrade init --key ~/.ssh/id_ed25519.pub`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.initialize(cmd.Context(), a.file(key), a.file(from))
		},
	}
	cmd.Flags().StringVar(&key, "key", "",
		"take the OpenSSH private key in `FILE`, or its .pub for ssh-agent, as first approver")
	cmd.Flags().StringVar(&from, "import", "",
		"add the servers in `FILE`, an MCP config of "+
			"Claude Code, Claude Desktop, Codex, Cursor, Gemini CLI, opencode, VS Code or Zed")
	return cmd
}

func (a *app) initialize(ctx context.Context, key, from string) error {
	places, err := workspace.Locate(a.dir, "")
	if err != nil {
		return err
	}
	places = places.Alone()
	draft, err := places.Draft()
	if err != nil {
		return err
	}
	if from != "" {
		if err := importServers(draft, from, places.Root); err != nil {
			return err
		}
	}
	if _, err := setUpApprover(ctx, places, key); err != nil {
		return err
	}
	policy, err := places.ReadPolicy()
	if err != nil {
		return err
	}
	for _, fault := range clients.Supply(draft.Config.Servers, places, a.dir) {
		report("warning", hint.Terminal.Line(fault.Err), "")
	}
	inventory := engine.TakeInventory(places, draft.Config)
	policyIsNew := policy != places.ShownPolicy() && policy != workspace.StarterPolicy
	wrote, err := draft.Save(inventory.Code, policy)
	printEach("wrote", wrote)
	if err != nil {
		return err
	}
	wrote, err = editor.Write(places, editor.Due(places, draft.Text, policy))
	printEach("wrote", wrote)
	if err != nil {
		return err
	}
	printConfig(places.Root, draft.Config, inventory)
	if policyIsNew {
		fmt.Println(workspace.PolicyFile)
		printPolicy(policy)
	}
	fmt.Println("next: describe a script in " + workspace.ToolsDir + "/NAME.toml, " +
		"or see the tools with `toolgrade list`")
	return nil
}

// printConfig shows all that init records.
func printConfig(root string, c *workspace.Config, inventory engine.Inventory) {
	fmt.Println("project", c.Project)
	printWorkspaceKeys(c)
	for _, s := range c.Servers {
		fmt.Println("server", s.Name)
		s = clients.Revealed(s)
		field("entry", s.Entry)
		printLaunch(s.Process)
		field("env_file", s.EnvFile)
		field("", pairs(s.SteeringValues(root), "=")...)
		field("code", serverCodeNews(inventory, s.Name))
		field("url", s.URL)
		field("headers", pairs(s.Headers, ": ")...)
		field("only tools", s.Tools.Include...)
		field("not tools", s.Tools.Exclude...)
		for _, c := range s.Witness {
			field("case", c.Tool+" "+string(c.Input))
		}
	}
	for _, m := range inventory.Scripts {
		fmt.Println("script", text.Line(m.Contract.Name()))
		printLaunch(m.Process)
		field("code", scriptNews(inventory, m.Contract.Name()))
		if m.Contract.Claims().ReadOnly == contract.Yes {
			continue
		}
		if m.Process.Writes == nil {
			field("runs", "with your rights")
		}
		for _, c := range m.Witness {
			field("case", string(c.Input))
		}
	}
}

// serverCodeNews says whether a server's code in the workspace is what was last shown. It is "" if there is none.
func serverCodeNews(inventory engine.Inventory, name string) string {
	now, before := inventory.Code, inventory.Before
	exposed := slices.Contains(inventory.Exposed, name)
	switch {
	case now.Servers[name] == "" && !exposed:
		return ""
	case before == nil:
		return "is in this workspace, and is accepted as it now is"
	case before.Servers[name] == "" && now.Servers[name] != "":
		return "is in this workspace, and is NEW: it is accepted as it now is"
	case before.Servers[name] != now.Servers[name]:
		return "has CHANGED since it was last shown, and is accepted as it now is"
	case exposed && before.Source != now.Source:
		return "may load other source of this workspace, which has CHANGED, and is accepted as it now is"
	}
	return "is in this workspace, and is as it was last shown"
}

// scriptNews is "" for a script that is as it was last shown, and the first time, when all are new.
func scriptNews(inventory engine.Inventory, name string) string {
	before := inventory.Before
	switch {
	case before == nil || before.Scripts[name] == inventory.Code.Scripts[name]:
		return ""
	case before.Scripts[name] == "":
		return "is NEW, and is accepted as it now is"
	}
	return "or its manifest has CHANGED since it was last shown, and is accepted as it now is"
}

func printLaunch(p manifest.Process) {
	field("command", words(p.Command))
	field("cwd", p.Cwd)
	field("env", pairs(p.Env, "=")...)
	if p.Network {
		field("network", "open")
	}
	field("reads", p.Reads...)
	printReach(p)
}

// printPolicy shows a policy less its comments.
func printPolicy(policy string) {
	var lines []string
	for line := range strings.Lines(policy) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	field("policy", lines...)
}

func printWorkspaceKeys(c *workspace.Config) {
	field("hide", c.Hide...)
	if c.Shell == nil {
		return
	}
	const byDefault = "the workspace and its git folders"
	reads := byDefault
	if c.Shell.Reads != nil {
		reads = cmp.Or(strings.Join(c.Shell.Reads, ", "), "no file of yours")
		reads = strings.ReplaceAll(reads, launch.DefaultName, byDefault)
	}
	network := "no network"
	if len(c.Shell.Egress) > 0 {
		network = "only reads of the hosts below"
	}
	field("read_shell", "any command, with no writes and "+network+"; it reads "+reads+", and the toolchains")
	field("  env", pairs(c.Shell.Env, "=")...)
	field("  egress", egressInWords(manifest.Process{Egress: c.Shell.Egress})...)
	field("  hide", c.Shell.Hide...)
	field("  limits", c.Shell.Limits.String())
	if c.Shell.Writes == nil {
		return
	}
	allowed := "the same; a command that the policy allows can also read and change all that is in writes"
	if len(c.Shell.Egress) > 0 {
		allowed += ", and send any request to those hosts"
	}
	field("shell", allowed)
	field("  writes", cmp.Or(strings.Join(c.Shell.Writes, ", "), "no file"))
}

func pairs(m map[string]string, between string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		list = append(list, name+between+m[name])
	}
	return list
}

// importServers adds to a draft the servers in a client's file that it lacks.
func importServers(draft *workspace.Draft, file, root string) error {
	data, err := limit.ReadFile(file, limit.Message)
	if err != nil {
		return err
	}
	imported, err := clients.Parse(file, data, root)
	if err != nil {
		return err
	}
	for _, note := range imported.Notes {
		report("warning", note, "")
	}
	parts := []string{draft.Text}
	for _, s := range imported.Servers {
		if draft.Config.Server(s.Name).Name != "" {
			report("warning", fmt.Sprintf("the server %s is in the config already, and is left as it is", s.Name), "")
			continue
		}
		parts = append(parts, s.TOML)
		for _, variable := range s.Variables {
			fmt.Printf("set %s in the environment: the server %s needs it, and its value was not copied\n",
				variable, s.Name)
		}
	}
	if err := draft.Edit(strings.Join(parts, "\n"), draft.Local); err != nil {
		return fmt.Errorf("nothing is imported, since the result would not load: %w", err)
	}
	return nil
}
