package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// setupGroup times all of setup, as a script runs it: the plan, and then its digest.
func setupGroup() {
	if lacks("node", "npm", "npx", "git") {
		return
	}
	commands := [][]string{
		npx("filesystem", "."), npx("memory"), npx("sequential-thinking"), npx("everything"),
		{"npx", "-y", "@cyanheads/git-mcp-server@2.15.3"},
	}
	type entry struct {
		Command string            `json:"command"`
		Args    []string          `json:"args"`
		Env     map[string]string `json:"env,omitempty"`
	}
	entries := map[string]entry{}
	for i, words := range commands {
		entries[fmt.Sprint("s", i)] = entry{Command: words[0], Args: words[1:]}
	}
	memory := entries["s1"] // with its data in its package, it would be left alone
	memory.Env = map[string]string{"MEMORY_FILE_PATH": filepath.Join(tmp, "memory.jsonl")}
	entries["s1"] = memory
	config := must(json.Marshal(map[string]map[string]entry{"mcpServers": entries}))
	binary() // which is not to be timed

	var starts, setups []time.Duration
	for round := range 4 {
		top := filepath.Join(tmp, fmt.Sprint("setup", round))
		dir := filepath.Join(top, "project")
		check(exec.Command("git", "init", "-q", dir).Run())
		check(os.WriteFile(filepath.Join(dir, ".mcp.json"), config, 0o644))
		command := func(program string, args ...string) *exec.Cmd {
			cmd := exec.Command(program, args...)
			cmd.Dir = dir
			cmd.Env = append(os.Environ(), "HOME="+top, "TOOLGRADE_HOME=", "XDG_STATE_HOME=", "CLAUDE_CONFIG_DIR=")
			cmd.Env = append(cmd.Env, "npm_config_cache="+npmCache(), "npm_config_userconfig="+npmConfig())
			if round > 0 {
				cmd.Env = append(cmd.Env, "npm_config_offline=true")
			}
			return cmd
		}
		var inTurn time.Duration
		for _, words := range commands {
			inTurn += untilListed(`"inputSchema"`, 1, command(words[0], words[1:]...))
		}
		start := time.Now()
		var plan struct{ Digest string }
		check(json.Unmarshal(must(command(binary(), "setup", "--json").Output()), &plan))
		check(command(binary(), "setup", "--digest", plan.Digest).Run())
		if round > 0 { // the first fills the caches
			starts = append(starts, inTurn)
			setups = append(setups, time.Since(start))
		}
	}
	report("setup / starting five npx servers in turn", median(setups), median(starts), "at most 10.2")
}

// npmCache and npmConfig are the user's own, which a fresh home folder would lose.
func npmCache() string {
	return cmp.Or(os.Getenv("npm_config_cache"), filepath.Join(must(os.UserHomeDir()), ".npm"))
}

func npmConfig() string { return filepath.Join(must(os.UserHomeDir()), ".npmrc") }
