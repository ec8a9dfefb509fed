package e2e_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestFiveRealServersFitAScreenAndAreInstalledOnce(t *testing.T) {
	testspace.Sandbox(t)
	island.RunReal(t, func() {
		packages := []string{
			"@modelcontextprotocol/server-filesystem@2026.8.31", "@modelcontextprotocol/server-memory@2026.8.31",
			"@modelcontextprotocol/server-sequential-thinking@2026.8.31", "@modelcontextprotocol/server-everything@2026.8.31",
			"@cyanheads/git-mcp-server@2.15.3",
		}
		island.CachePackages(t)
		var entries []string
		for i, spec := range packages {
			entries = append(entries, fmt.Sprintf(`"s%d": {"command": "npx", "args": ["-y", %q]}`, i, spec))
		}
		entries[0] = strings.Replace(entries[0], "]", `, "."]`, 1)
		// With its data in its package, it would be left alone.
		entries[1] = strings.Replace(entries[1], "]", fmt.Sprintf(`], "env": {"MEMORY_FILE_PATH": %q}`, t.TempDir()+"/memory.jsonl"), 1)
		u := newUser(t, map[string]string{".mcp.json": `{"mcpServers": {` + strings.Join(entries, ", ") + "}}"})
		u.Env = append(u.Env, "npm_config_offline=true", "npm_config_cache="+os.Getenv("npm_config_cache"))
		output(t, u.Command("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@t.test commit -qm first"))

		var progress strings.Builder
		run := func(args ...string) string {
			cmd := u.Command("toolgrade", args...)
			cmd.Stderr = &progress
			out, err := cmd.Output()
			if err != nil {
				t.Fatalf("%v\n%s", err, &progress)
			}
			return string(out)
		}
		out := run("setup", "--digest", strings.Trim(member(run("setup", "--json"), "digest"), `"`))
		review, _, _ := strings.Cut(out, "\ndigest ")
		has(t, review, "Review of s0", "Review of s1", "Review of s2", "Review of s3", "Review of s4")
		if lines := strings.Count(review, "\n") + 2; lines > 60 {
			t.Errorf("the review has %d lines:\n%s", lines, review)
		}
		for _, spec := range packages {
			if n := strings.Count(progress.String(), "installing "+spec); n != 1 {
				t.Errorf("%s was installed %d times:\n%s", spec, n, &progress)
			}
		}
	})
}
