package clients

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// known is the table of clients: all that can be imported from.
var known = []*Client{Claude, claudeDesktop, codex, gemini, cursor, vscode, opencode, zed}

// All are the clients that setup wires.
var All = slices.DeleteFunc(slices.Clone(known), func(c *Client) bool { return c.signs == nil })

// usualKey is the key of the servers in the files of most clients.
const usualKey = "mcpServers"

const inDatabase = " keeps the servers and tools that you switch off in a database of its own, " +
	"which is not read, so they count as on"

// Claude is Claude Code, the client that has a hook.
var Claude = &Client{
	Name:       "claude",
	Title:      "Claude Code",
	Skips:      ByHook,
	serversKey: usualKey,
	settings:   (*source).readClaudeConfig,
	files: func(at folders) files {
		paths := claudeFilesAt(at)
		switches := []neighbour{{path: paths.own, read: (*source).readClaudeProject}}
		for _, path := range append([]string{paths.user, paths.shared, paths.local, paths.managed}, paths.dropIns...) {
			switches = append(switches, neighbour{path: path, read: (*source).readClaudeCode})
		}
		return files{
			project:    filepath.Join(at.root, claudeServers),
			user:       paths.own,
			perProject: claudeProjects,
			switches:   switches,
		}
	},
	signs: []string{claudeServers, claudeFolder, "CLAUDE.md"},
}

// claudeDesktop also stands for the many clients that follow its format, and so has no files of its own.
var claudeDesktop = &Client{
	Name:       "claude-desktop",
	Title:      "Claude Desktop",
	serversKey: usualKey,
	settings:   (*source).readClaudeConfig,
	files:      func(folders) files { return files{} },
}

var codex = &Client{
	Name:       "codex",
	Title:      "Codex",
	Skips:      ByHint,
	serversKey: "mcp_servers",
	files: func(at folders) files {
		const config = "config.toml"
		project := filepath.Join(at.root, codexFolder, config)
		user := filepath.Join(envOr("CODEX_HOME", at.home, codexFolder), config)
		return files{project: project, user: user, switches: layers(project, user)}
	},
	signs: []string{codexFolder},
}

var gemini = &Client{
	Name:       "gemini",
	Title:      "Gemini CLI",
	Skips:      Never,
	serversKey: usualKey,
	settings:   (*source).readGemini,
	files: func(at folders) files {
		own := filepath.Join(envOr("GEMINI_CLI_HOME", at.home), geminiFolder)
		project := filepath.Join(at.root, geminiFolder, settingsFile)
		user := filepath.Join(own, settingsFile)
		managed := bySystem("/etc/gemini-cli", "/Library/Application Support/GeminiCli", `C:\ProgramData\gemini-cli`)
		system := envOr("GEMINI_CLI_SYSTEM_SETTINGS_PATH", managed, settingsFile)
		defaults := envOr("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", filepath.Dir(system), "system-defaults.json")
		return files{
			project: project,
			user:    user,
			switches: []neighbour{
				{path: system, read: (*source).readGemini},
				{path: defaults, read: (*source).readGemini},
				{path: user, read: (*source).readGemini},
				{path: project, read: (*source).readGemini},
				{path: filepath.Join(own, "mcp-server-enablement.json"), read: (*source).readGeminiEnablement},
			},
			unreadRules: filepath.Join(own, "policies"),
		}
	},
	signs: []string{geminiFolder},
}

var cursor = &Client{
	Name:       "cursor",
	Title:      "Cursor",
	Skips:      Never,
	serversKey: usualKey,
	unread:     "Cursor's editor" + inDatabase,
	files: func(at folders) files {
		project := filepath.Join(at.root, cursorFolder)
		own := filepath.Join(at.home, cursorFolder)
		slug := strings.Trim(notInCursorsSlug.ReplaceAllString(at.root, "-"), "-")
		return files{
			project: filepath.Join(project, editorServers),
			user:    filepath.Join(own, editorServers),
			switches: []neighbour{
				{path: filepath.Join(envOr("CURSOR_CONFIG_DIR", own), "cli-config.json"), read: (*source).readCursor},
				{path: filepath.Join(project, "cli.json"), read: (*source).readCursor},
				{path: filepath.Join(own, "projects", slug, cursorsList), read: (*source).readCursorsList},
			},
		}
	},
	signs: []string{filepath.Join(cursorFolder, editorServers)},
}

var notInCursorsSlug = lazy.Regexp(`[^A-Za-z0-9]+`)

var vscode = &Client{
	Name:       "vscode",
	Title:      "VS Code",
	Skips:      ByHint,
	serversKey: "servers",
	settings:   (*source).readVSCode,
	unread:     "VS Code" + inDatabase,
	files: func(at folders) files {
		config, _ := os.UserConfigDir() // with none, there is no file there
		own := filepath.Join(config, "Code", "User")
		project := filepath.Join(at.root, vscodeFolder)
		return files{
			project: filepath.Join(project, editorServers),
			user:    filepath.Join(own, editorServers),
			switches: []neighbour{
				{path: filepath.Join(own, settingsFile), read: (*source).readVSCode},
				{path: filepath.Join(project, settingsFile), read: (*source).readVSCode},
			},
		}
	},
	signs: []string{filepath.Join(vscodeFolder, editorServers)},
}

var opencode = &Client{
	Name:       "opencode",
	Title:      "opencode",
	serversKey: "mcp",
	settings:   (*source).readOpencode,
	files: func(at folders) files {
		var switches []neighbour
		for _, name := range []string{"opencode.json", "opencode.jsonc"} {
			project := filepath.Join(at.root, name)
			user := filepath.Join(at.xdgConfig(), "opencode", name)
			switches = append(switches, layers(project, user)...)
		}
		return files{switches: switches}
	},
}

var zed = &Client{
	Name:       "zed",
	Title:      "Zed",
	serversKey: "context_servers",
	settings:   (*source).readZed,
	files: func(at folders) files {
		user := filepath.Join(at.xdgConfig(), "zed", settingsFile)
		return files{switches: []neighbour{{path: user, read: (*source).readZed}}}
	},
}

// The names by which a file or a workspace is also recognised as a client's.
const (
	claudeFolder = ".claude"
	codexFolder  = ".codex"
	cursorFolder = ".cursor"
	geminiFolder = ".gemini"
	vscodeFolder = ".vscode"

	claudeServers = ".mcp.json"
	claudeOwn     = ".claude.json"
	cursorsList   = "mcp-disabled.json" // it holds a list, and no object
	editorServers = "mcp.json"
	settingsFile  = "settings.json"
)

// claudeProjects is the key under which Claude Code's own file has an object for each project, by its path.
const claudeProjects = "projects"

// claudeFiles are the paths of Claude Code's files. All but the first hold settings.
type claudeFiles struct {
	own     string   // the user's servers, and what it keeps for each project
	user    string   // for all projects
	shared  string   // the project's, which is committed
	local   string   // the project's, which is not
	managed string   // an administrator's
	dropIns []string // an administrator's too
}

func claudeFilesAt(at folders) claudeFiles {
	moved := os.Getenv("CLAUDE_CONFIG_DIR")
	managed := bySystem("/etc/claude-code", "/Library/Application Support/ClaudeCode", `C:\Program Files\ClaudeCode`)
	dropIns, _ := filepath.Glob(filepath.Join(managed, "managed-settings.d", "*.json")) // the pattern is valid
	return claudeFiles{
		own:     filepath.Join(cmp.Or(moved, at.home), claudeOwn),
		user:    filepath.Join(cmp.Or(moved, filepath.Join(at.home, claudeFolder)), settingsFile),
		shared:  filepath.Join(at.root, claudeFolder, settingsFile),
		local:   filepath.Join(at.root, claudeFolder, "settings.local.json"),
		managed: filepath.Join(managed, "managed-settings.json"),
		dropIns: dropIns,
	}
}

// folders are what the paths of a client's files start from.
type folders struct {
	root string // the workspace
	home string
}

func foldersOf(root string) folders {
	home, _ := os.UserHomeDir() // with none, there is no file there
	return folders{root: root, home: home}
}

func (at folders) xdgConfig() string { return envOr("XDG_CONFIG_HOME", at.home, ".config") }

// envOr returns the path that a variable holds, or else the usual one, whose parts it joins.
func envOr(variable string, usual ...string) string {
	return cmp.Or(os.Getenv(variable), filepath.Join(usual...))
}

func bySystem(linux, mac, windows string) string {
	switch runtime.GOOS {
	case "darwin":
		return mac
	case "windows":
		return windows
	}
	return linux
}

// layers returns the two files of a client that merges their entries key by key.
func layers(project, user string) []neighbour {
	return []neighbour{
		{path: project, read: (*source).readLayerAbove},
		{path: user, read: (*source).readLayerBelow},
	}
}
