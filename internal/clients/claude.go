package clients

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"github.com/tailscale/hujson"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
)

// The events at which Claude Code runs the hook. The first can remove a prompt in default
// mode; in plan mode it takes the second, for a tool that has no readOnlyHint.
const (
	PreToolUse        = "PreToolUse"
	PermissionRequest = "PermissionRequest"
)

var events = []string{PreToolUse, PermissionRequest}

func hookEntry(command string) []byte {
	return []byte(`{"matcher": "*", "hooks": [{"type": "command", "command": ` + string(rawjson.Quote(command)) + `}]}`)
}

func hasHook(f *File, event, command string) bool {
	entries, _ := rawjson.Elements(f.Object("hooks").Get(event)) // there may be none
	return slices.ContainsFunc(entries, func(entry []byte) bool { return SameJSON(entry, hookEntry(command)) })
}

// Hook has Claude Code run a command at each tool call. It goes in the user's own settings
// for the workspace, which are not committed: each teammate's setup is their own.
func (e *Edit) Hook(root, command string) error {
	f, w, err := e.open(filepath.Join(root, ".claude", "settings.local.json"))
	if err == nil && w.Hook != command {
		err = removeHook(f, w.Hook)
	}
	if err != nil {
		return err
	}
	for _, event := range events {
		if hasHook(f, event, command) {
			continue
		}
		err := editHooks(f, event, func(list *hujson.Array, before hujson.Extra) {
			entry, _ := hujson.Parse(hookEntry(command)) // it is valid
			list.Elements = append(list.Elements, hujson.Value{BeforeExtra: before, Value: entry.Value})
		})
		if err != nil {
			return err
		}
	}
	w.Hook, w.After = command, sum(f.Data)
	return nil
}

func removeHook(f *File, command string) error {
	for _, event := range events {
		if !hasHook(f, event, command) {
			continue
		}
		err := editHooks(f, event, func(list *hujson.Array, _ hujson.Extra) {
			list.Elements = slices.DeleteFunc(list.Elements, func(v hujson.Value) bool { return sameValue(v, hookEntry(command)) })
			if n := len(list.Elements); n > 0 && len(bytes.TrimSpace(list.Elements[n-1].AfterExtra)) == 0 {
				list.Elements[n-1].AfterExtra = nil // or hujson would write a comma after it
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// editHooks changes an event's list. change is given the white space that goes before a
// new element. What it leaves empty is removed.
func editHooks(f *File, event string, change func(list *hujson.Array, before hujson.Extra)) error {
	return f.edit(func(text []byte) ([]byte, error) {
		return editObject(text, nil, func(top object) error {
			hooks, err := top.child("hooks")
			if err != nil {
				return err
			}
			if hooks.get(event) == nil {
				hooks.add(event, &hujson.Array{})
			}
			list, ok := hooks.get(event).Value.(*hujson.Array)
			if !ok {
				return fmt.Errorf("hooks.%s is not an array", event)
			}
			var before hujson.Extra
			if n := len(list.Elements); n > 0 && len(bytes.TrimSpace(list.Elements[n-1].BeforeExtra)) == 0 {
				before = list.Elements[n-1].BeforeExtra
			}
			change(list, before)
			if len(list.Elements) == 0 {
				hooks.remove(event)
			}
			if len(hooks.Members) == 0 {
				top.remove("hooks")
			}
			return nil
		})
	})
}

// A Rule is one of the user's own permission rules in Claude Code, such as Read(./.env).
type Rule struct {
	Deny      bool // and otherwise it asks
	Tool      string
	Specifier string
	Base      string // the folder that a specifier with one leading slash starts from
}

// ClaudeRules returns the ask and deny rules of every settings file that binds a project.
func ClaudeRules(project string) (rules []Rule, err error) {
	home, _ := os.UserHomeDir() // with none, there is no file there
	user := cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude"))
	managed := cmp.Or(map[string]string{"darwin": "/Library/Application Support/ClaudeCode", "windows": `C:\Program Files\ClaudeCode`}[runtime.GOOS], "/etc/claude-code")
	dropIns, _ := filepath.Glob(filepath.Join(managed, "managed-settings.d", "*.json")) // the pattern is valid
	for _, path := range append(dropIns,
		filepath.Join(managed, "managed-settings.json"), filepath.Join(user, "settings.json"),
		filepath.Join(project, ".claude", "settings.json"), filepath.Join(project, ".claude", "settings.local.json"),
	) {
		f, err := ReadFile(path)
		if err != nil {
			return nil, err
		}
		base := project
		if filepath.Dir(path) == user {
			base = user
		}
		for _, kind := range []string{"ask", "deny"} {
			for _, written := range rawjson.Strings(f.Object("permissions").Get(kind)) {
				tool, specifier, _ := strings.Cut(strings.TrimSpace(written), "(")
				rules = append(rules, Rule{kind == "deny", tool, strings.TrimSuffix(specifier, ")"), base})
			}
		}
	}
	return rules, nil
}

// Covers reports whether the rule may be about an MCP tool, whatever its arguments.
func (r Rule) Covers(tool string) bool {
	return text.Match(r.Tool, tool) || strings.HasPrefix(r.Tool, "mcp__") && text.Match(r.Tool+"__*", tool)
}

// ClaudeName returns what Claude Code calls a tool of one of its entries.
func ClaudeName(entry, tool string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '_'
	}, "mcp__"+entry+"__"+tool)
}

// ClaudeEntry returns the entry that Claude Code uses for a name when it is started in
// project, which is root or a folder inside it.
func ClaudeEntry(root, project, name string) (rawjson.Object, error) {
	places := Claude.Places(root)
	own, err := ReadFile(places[0].Path)
	if err != nil {
		return nil, err
	}
	var folders []string
	for dir := project; !slices.Contains(folders, dir); dir = filepath.Dir(dir) {
		folders = append(folders, dir)
	}
	for _, dir := range folders {
		if entry := own.Object("projects", dir, "mcpServers", name); entry != nil {
			return entry, nil
		}
	}
	for _, dir := range folders {
		f, err := ReadFile(filepath.Join(dir, ".mcp.json"))
		if err != nil {
			return nil, err
		}
		if entry := f.Object("mcpServers", name); entry != nil {
			return entry, nil
		}
	}
	return own.Object("mcpServers", name), nil
}
