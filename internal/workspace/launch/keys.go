package launch

import (
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// Keys are the keys that [Read] reads. The table must have been checked against them.
var Keys = tomlfile.Keys{
	{Name: "command", Type: tomlfile.Strings, Help: "The program and its arguments. No shell reads them."},
	{Name: "env", Type: tomlfile.MapOf(tomlfile.String), Help: "Variables to add. ${VAR} expands."},
	{Name: "network", Type: tomlfile.Bool, Help: "A confined run may use TCP and UDP, to any address."},
	{Name: "files", Type: tomlfile.Strings, Help: "Code to pin that is not found from the command."},
	{
		Name: "reads", Type: tomlfile.Strings,
		Help: "All that a confined run may read, beside its code and the system's folders.",
	},
	{
		Name: "tolerate", Type: tomlfile.Strings,
		Help: "Paths, patterns or hosts whose refusal does not fail the witness. They are still refused.",
	},
	{Name: "cwd", Type: tomlfile.String, Help: "The folder that it runs in; the workspace root by default."},
	{Name: "hide", Type: tomlfile.Strings, Help: "Files and folders that a confined run can't read."},
	{
		Name: "writes", Type: tomlfile.Strings,
		Help: "All that it may change. This confines a tool that is not read-only.",
	},
	{Name: "limits", Type: tomlfile.TableOf(limitKeys), Help: "What a confined run may use up."},
	{Name: "egress", Type: tomlfile.TablesOf(egressKeys), Help: "The hosts that a confined run may reach."},
	{
		Name: "holds", Type: tomlfile.Strings,
		Help: "The secrets that a reader is given itself, and not placeholders for.",
	},
}

const mostOfLimit = 1 << 30

var limitKeys = tomlfile.Keys{
	{Name: "memory_mb", Type: tomlfile.Int(1, mostOfLimit), Help: "The memory of all its processes, in MB."},
	{Name: "processes", Type: tomlfile.Int(1, mostOfLimit), Help: "How many processes it may have at once."},
	{Name: "scratch_mb", Type: tomlfile.Int(1, mostOfLimit), Help: "The size of its scratch folder, in MB."},
}

var egressKeys = tomlfile.Keys{
	{Name: "host", Type: tomlfile.String, Need: `"api.example.com"`, Help: "A host that it may reach."},
	{
		Name: "paths", Type: tomlfile.Strings.NotEmpty("list some, or leave it out to allow them all"),
		Help: "Patterns of the paths that it may request; all by default.",
	},
	{
		Name: "read_requests", Type: tomlfile.Strings,
		Help: "Requests that only read although their method may write, each as a method and a path.",
	},
	{Name: "graphql", Type: tomlfile.Strings, Help: "Paths of GraphQL endpoints, at which a query counts as a read."},
	{Name: "secrets", Type: tomlfile.Strings, Help: "The keys of env whose values are sent to this host alone."},
	{Name: "secrets_in", Type: tomlfile.Strings, Help: "Where in a request a secret may be put."},
	{Name: "private_network", Type: tomlfile.Bool, Help: "The host may have a private or a loopback address."},
}

// TimeoutKey is the key timeout_ms, wherever it stands.
var TimeoutKey = tomlfile.Key{
	Name: "timeout_ms", Type: tomlfile.Int(0, limit.MaxTimeout.Milliseconds()),
	Help: "How long a call may take, in milliseconds.",
}

// CaseKeys are those of a [[witness]].
var CaseKeys = tomlfile.Keys{
	{Name: "input", Type: tomlfile.JSON, Help: "The arguments, as a table or a string of JSON."},
	{Name: "expect", Type: tomlfile.String, Help: "Text that the output must contain."},
}
