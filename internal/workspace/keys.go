package workspace

import (
	"slices"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// JSONSchema returns the keys of [File] as a JSON Schema, for an editor.
func JSONSchema() []byte { return tomlfile.Schema("A toolgrade config", configKeys) }

// configKeys are those of [File]. The key project is not required, since init adds it.
var configKeys = tomlfile.Keys{
	{
		Name: "project", Type: tomlfile.String,
		Help: "Scopes the ledger, so that clones share adoptions. init writes it.",
	},
	{Name: "tool_dirs", Type: tomlfile.Strings, Help: "The folders that hold manifests."},
	{
		Name: "input_env_prefix", Type: tomlfile.String,
		Help: "What the variable of each of a script's arguments begins with.",
	},
	{Name: "hide", Type: tomlfile.Strings, Help: "Files and folders that no confined process can read."},
	{Name: "shell", Type: tomlfile.TableOf(shellKeys), Help: "Adds the tool read_shell and, with writes, shell."},
	{
		Name: "servers", Type: tomlfile.MapOf(tomlfile.TableOf(serverKeys)),
		Help: "The MCP servers, by name. Each has one of command, url and entry.",
	},
	{Name: "profiles", Type: tomlfile.MapOf(tomlfile.TableOf(profileKeys)), Help: "Subsets of the tools, by name."},
}

var localKeys = configKeys.Pick("shell", "servers")

var shellKeys = append(launch.Keys.Pick("hide", "reads", "limits", "writes", "env", "egress"), launch.TimeoutKey)

var profileKeys = tomlfile.Keys{
	{
		Name: "tools", Type: tomlfile.Strings, Need: `["fs__read_*"]`,
		Help: "Names, in which * stands for any run of characters.",
	},
}

var serverKeys = slices.Concat(launch.Keys, tomlfile.Keys{
	launch.TimeoutKey,
	{Name: "url", Type: tomlfile.String, Help: "The address of a remote server."},
	{Name: "headers", Type: tomlfile.MapOf(tomlfile.String), Help: "Headers to send to the url. ${VAR} expands."},
	{
		Name: "read_only", Type: tomlfile.Strings,
		Help: "Tools that you claim are read-only, by the server's own names.",
	},
	{
		Name: "stateless", Type: tomlfile.Bool,
		Help: "It keeps nothing in memory, so its reader need not restart after a write.",
	},
	{Name: "witness", Type: tomlfile.TablesOf(caseKeys), Help: "Calls for the witness to make."},
	{Name: "env_file", Type: tomlfile.String, Help: "A file in which each ${VAR} is looked up first."},
	{Name: "include_tools", Type: tomlfile.Strings, Help: "The only tools to offer, by the server's own names."},
	{Name: "exclude_tools", Type: tomlfile.Strings, Help: "Tools to leave out, by the server's own names."},
	{Name: "entry", Type: tomlfile.String, Help: "The entry in a client's config that says how the server starts."},
	{Name: "client", Type: tomlfile.String, Help: "The client in whose config the entry is looked for first."},
})

var caseKeys = slices.Concat(tomlfile.Keys{
	{Name: "tool", Type: tomlfile.String, Need: `"read_file"`, Help: "The tool to call, by the server's own name."},
}, launch.CaseKeys)
