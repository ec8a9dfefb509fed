package manifest

import (
	"slices"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

var keys = slices.Concat(tomlfile.Keys{
	{Name: "name", Type: tomlfile.String, Need: `"todo_scan"`, Help: "The name that a model sees."},
	{Name: "description", Type: tomlfile.String, Help: "What a model is told of the tool."},
	{Name: "read_only", Type: tomlfile.Bool, Help: "A claim that it changes nothing. It is then confined."},
	{Name: "idempotent", Type: tomlfile.Bool, Help: "A claim that a second call changes nothing more."},
	{Name: "destructive", Type: tomlfile.Bool, Help: "A claim that it may destroy data."},
	{Name: "open_world", Type: tomlfile.Bool, Help: "A claim that it deals with the outside world."},
	{Name: "risk", Type: tomlfile.Choice("low", "medium", "high", "destructive"), Help: "The risk that it claims."},
	{
		Name: "speculation_safe", Type: tomlfile.Bool,
		Help: "Once trusted read-only, it may start before the model has ended its turn.",
	},
	{Name: "requires_approval", Type: tomlfile.Bool, Help: "Every call asks."},
	{
		Name: "input_schema", Type: tomlfile.JSON,
		Help: "The JSON Schema of its arguments, as a table or a string of JSON.",
	},
	{
		Name: "output_schema", Type: tomlfile.JSON,
		Help: "The JSON Schema of its output, as a table or a string of JSON.",
	},
	{Name: "extra", Type: tomlfile.JSON, Help: "Further members for its MCP definition, such as title."},
	{Name: "witness", Type: tomlfile.TablesOf(launch.CaseKeys), Help: "Calls for the witness to make."},
	{Name: "foundry", Type: tomlfile.JSON, Help: "Kept as data. It grants nothing."},
	launch.TimeoutKey,
}, launch.Keys.Needing("command", `["./scan.sh"]`))

// JSONSchema returns the keys of a manifest as a JSON Schema, for an editor.
func JSONSchema() []byte { return tomlfile.Schema("A toolgrade manifest", keys) }
