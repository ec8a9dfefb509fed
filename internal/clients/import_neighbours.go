package clients

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// A neighbour is another file in which a client switches off what is in the imported one.
type neighbour struct {
	path string
	read func(path string, settings section)
}

// readNeighbours fails on one that can't be read. To pass over it would turn on what may be off.
func (f *file) readNeighbours(imported string) error {
	for _, n := range f.neighbours() {
		data, err := limit.ReadFile(n.path, limit.Message)
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(data)) == 0 {
			continue
		}
		var top rawjson.Object
		if err == nil {
			top, err = decodeNeighbour(n.path, data)
		}
		if err == nil {
			settings := newSection(top)
			n.read(n.path, settings)
			err = settings.err
		}
		if err != nil {
			return hint.Wrap(fmt.Errorf("%s, which may switch off servers of %s: %w", n.path, imported, err), "correct that file; nothing has been changed")
		}
	}
	return nil
}

// cursorsList is the one neighbour that holds a list, and no object.
const cursorsList = "mcp-disabled.json"

func decodeNeighbour(path string, data []byte) (rawjson.Object, error) {
	if filepath.Base(path) != cursorsList {
		return decode(path, data)
	}
	list, err := standardJSON(data)
	return rawjson.Object{{Key: "disabled", Value: bytes.TrimSpace(list)}}, err
}

var notInCursorsFolder = regexp.MustCompile(`[^A-Za-z0-9]+`)

func (f *file) neighbours() (list []neighbour) {
	add := func(read func(string, section), parts ...string) {
		if path := filepath.Join(parts...); filepath.IsAbs(path) { // and otherwise the user has no home folder
			list = append(list, neighbour{path, read})
		}
	}
	home, _ := os.UserHomeDir()
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	switch f.client {
	case claudeCode:
		own := os.Getenv("CLAUDE_CONFIG_DIR")
		managed := bySystem("/etc/claude-code", "/Library/Application Support/ClaudeCode", `C:\Program Files\ClaudeCode`)
		add(f.readClaudeProject, cmp.Or(own, home), ".claude.json")
		add(f.readClaudeCode, cmp.Or(own, filepath.Join(home, ".claude")), "settings.json")
		add(f.readClaudeCode, f.root, ".claude", "settings.json")
		add(f.readClaudeCode, f.root, ".claude", "settings.local.json")
		add(f.readClaudeCode, managed, "managed-settings.json")
		dropIns, _ := filepath.Glob(filepath.Join(managed, "managed-settings.d", "*.json")) // the pattern is valid
		for _, path := range dropIns {
			add(f.readClaudeCode, path)
		}
	case codex:
		add(f.readLayerAbove, f.root, ".codex", "config.toml")
		add(f.readLayerBelow, cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml")
	case cursor:
		project := strings.Trim(notInCursorsFolder.ReplaceAllString(f.root, "-"), "-")
		add(f.readCursor, cmp.Or(os.Getenv("CURSOR_CONFIG_DIR"), filepath.Join(home, ".cursor")), "cli-config.json")
		add(f.readCursor, f.root, ".cursor", "cli.json")
		add(f.readCursorsList, home, ".cursor", "projects", project, cursorsList)
	case gemini:
		own := filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini")
		system := filepath.Join(bySystem("/etc/gemini-cli", "/Library/Application Support/GeminiCli", `C:\ProgramData\gemini-cli`), "settings.json")
		system = cmp.Or(os.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), system)
		add(f.readGemini, system)
		add(f.readGemini, cmp.Or(os.Getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(system), "system-defaults.json")))
		add(f.readGemini, own, "settings.json")
		add(f.readGemini, f.root, ".gemini", "settings.json")
		add(f.readGeminiEnablement, own, "mcp-server-enablement.json")
		if policies, _ := os.ReadDir(filepath.Join(own, "policies")); len(policies) > 0 {
			f.unread = "Gemini CLI's rules in " + filepath.Join(own, "policies") + " are not read, so a tool that only they deny counts as on"
		}
	case opencode:
		for _, name := range []string{"opencode.json", "opencode.jsonc"} {
			add(f.readLayerAbove, f.root, name)
			add(f.readLayerBelow, config, "opencode", name)
		}
	case vscode:
		user, _ := os.UserConfigDir()
		add(f.readVSCode, user, "Code", "User", "settings.json")
		add(f.readVSCode, f.root, ".vscode", "settings.json")
	case zed:
		add(f.readZed, config, "zed", "settings.json")
	}
	return list
}

func bySystem(linux, mac, windows string) string {
	return cmp.Or(map[string]string{"darwin": mac, "windows": windows}[runtime.GOOS], linux)
}
