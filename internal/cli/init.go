package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/cli/keys"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func (a *app) initCommand() *cobra.Command {
	var key, from string
	cmd := &cobra.Command{
		Use: "init", Short: "Set up this folder, and accept the servers in its config", Args: takes(0, 0),
		Long: `Write what is missing of .toolgrade/, set up the first approver's key, and record the
project and each server's entry as shown. No server starts until init has recorded it.`,
		Example: `  toolgrade init
  toolgrade init --import .mcp.json
  toolgrade init --key ~/.ssh/id_ed25519.pub`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.initialize(cmd.Context(), a.file(key), a.file(from))
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "take the OpenSSH private key in `FILE`, or its .pub for ssh-agent, as first approver")
	cmd.Flags().StringVar(&from, "import", "", "add the servers in `FILE`, an MCP config of Claude Code, Claude Desktop, Codex, Cursor, Gemini CLI, opencode, VS Code or Zed")
	return cmd
}

func (a *app) initialize(ctx context.Context, key, from string) error {
	places, err := workspace.Locate(a.dir, "")
	if err != nil {
		return err
	}
	var imported *clients.Import
	if from != "" {
		data, err := limit.ReadFile(from, limit.Message)
		if err == nil {
			imported, err = clients.Parse(from, data, places.Root)
		}
		if err != nil {
			return err
		}
	}
	if err := setUpApprover(ctx, places, key); err != nil {
		return err
	}
	c, wrote, err := places.Scaffold()
	for _, file := range wrote {
		fmt.Println("wrote", file)
	}
	if err == nil && imported != nil {
		c, err = addServers(places, c, imported)
	}
	if err != nil {
		return err
	}
	printConfig(c)
	if err := places.Accept(c); err != nil {
		return err
	}
	fmt.Println("next: describe a script in " + workspace.ToolsDir + "/NAME.toml, or see the tools with `toolgrade list`")
	return nil
}

// printConfig shows all that init records.
func printConfig(c *workspace.Config) {
	fmt.Println("project", c.Project)
	printWorkspaceKeys(c)
	for _, s := range c.Servers {
		fmt.Println("server", s.Name)
		field("command", words(s.Process.Command))
		field("cwd", s.Process.Cwd)
		field("env", pairs(s.Process.Env, "=")...)
		field("env_file", s.EnvFile)
		if s.Process.Network {
			field("network", "open")
		}
		field("reads", s.Process.Reads...)
		printReach(s.Process)
		field("url", s.URL)
		field("headers", pairs(s.Headers, ": ")...)
		field("only tools", s.Tools.Include...)
		field("not tools", s.Tools.Exclude...)
	}
}

func printWorkspaceKeys(c *workspace.Config) {
	field("hide", c.Hide...)
	if c.Shell == nil {
		return
	}
	reads := "the workspace"
	if c.Shell.Reads != nil {
		reads = cmp.Or(strings.Join(c.Shell.Reads, ", "), "no file of yours")
	}
	field("read_shell", "any command, with no writes and no network; it reads "+reads)
	field("  hide", c.Shell.Hide...)
	field("  limits", c.Shell.Limits.String())
}

func pairs(m map[string]string, between string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		list = append(list, name+between+m[name])
	}
	return list
}

func addServers(places workspace.Places, c *workspace.Config, imported *clients.Import) (*workspace.Config, error) {
	path := filepath.Join(places.Root, workspace.File)
	data, err := limit.ReadFile(path, limit.File)
	if err == nil {
		data, err = text.Decode(data)
	}
	if err != nil {
		return nil, err
	}
	var notes []string
	for _, note := range imported.Notes {
		notes = append(notes, note.String())
	}
	for _, s := range imported.Servers {
		if slices.ContainsFunc(c.Servers, func(have workspace.Server) bool { return have.Name == s.Name }) {
			notes = append(notes, fmt.Sprintf("the server %s is in the config already, and is left as it is", s.Name))
			continue
		}
		data = append(append(data, '\n'), s.TOML...)
		for _, variable := range s.Variables {
			fmt.Printf("set %s in the environment: the server %s needs it, and its value was not copied\n", variable, s.Name)
		}
	}
	for _, note := range notes {
		report("warning", note, "")
	}
	if c, err = workspace.Parse(data); err != nil {
		return nil, fmt.Errorf("nothing is imported, since the result would not load: %w", err)
	}
	return c, disk.Replace(path, data, 0o644)
}

func setUpApprover(ctx context.Context, places workspace.Places, key string) error {
	_, err := os.Stat(places.State.Approvers())
	first := errors.Is(err, fs.ErrNotExist)
	if key == "" && first {
		key = places.State.Key()
		if err := generateKey(ctx, key); err != nil {
			return err
		}
	}
	if key != "" {
		if err := takeKey(ctx, places, key); err != nil {
			return err
		}
	}
	key = defaultKey(places)
	if key != "" {
		if protected, err := keys.Protected(key); err == nil && !protected {
			report("warning", "the approver's key is unprotected, with no passphrase: whatever can read it, an agent included, can enable tools", "set one with `ssh-keygen -p -f "+text.Word(key)+"`")
		}
	}
	return nil
}

func generateKey(ctx context.Context, path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil // from a run that was cut short
	}
	var passphrase []byte
	if isTerminal(os.Stdin) {
		var err error
		if passphrase, err = readSecret(ctx, "Passphrase for the new approver's key (empty for none): "); err != nil {
			return err
		}
		if len(passphrase) > 0 {
			if again, _ := readSecret(ctx, "The same again: "); !bytes.Equal(again, passphrase) {
				return hint.Wrap(errors.New("the passphrases differ"), "run `toolgrade init` again")
			}
		}
	}
	if _, err := keys.Generate(path, passphrase); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func takeKey(ctx context.Context, places workspace.Places, key string) error {
	public, err := keys.Public(key)
	if err != nil {
		return err
	}
	if err = ledger.AddRoot(places.State.Dir(), public); errors.Is(err, ledger.ErrNotApprover) && isApprover(ctx, places, public) {
		err = nil
	}
	if err != nil {
		return err
	}
	fmt.Println("approver", ssh.FingerprintSHA256(public))
	// The .pub of the key at hand would only send signing to an agent that may not hold it.
	if have, err := keys.Public(defaultKey(places)); err == nil && bytes.Equal(have.Marshal(), public.Marshal()) && filepath.Ext(key) == ".pub" {
		return nil
	}
	if key, err = filepath.Abs(key); err != nil || key == places.State.Key() {
		return err
	}
	return disk.Replace(places.State.KeyPointer(), []byte(key), 0o600)
}

func isApprover(ctx context.Context, places workspace.Places, key ssh.PublicKey) bool {
	l, err := openLedger(ctx, places.State.Dir())
	if err != nil {
		return false
	}
	defer l.Close()
	view, err := l.View()
	return err == nil && slices.ContainsFunc(view.Approvers(), func(k ssh.PublicKey) bool { return bytes.Equal(k.Marshal(), key.Marshal()) })
}
