package rules

import (
	"slices"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
)

var (
	effectType = tomlfile.Choice("allow", "ask", "deny")
	riskType   = tomlfile.Choice(riskNames...)
	levelType  = tomlfile.Choice(levelNames...)
	namesType  = tomlfile.Strings.NotEmpty(listOne)
)

const listOne = "list at least one, or remove the table"

// Keys are those of a policy file.
var Keys = tomlfile.Keys{
	{Name: "ceiling", Type: riskType, Help: "The highest risk that may run. Nothing lifts it."},
	{Name: "default", Type: effectType, Help: "The answer when no rule matches; ask if absent."},
	{
		Name: "principals", Type: tomlfile.MapOf(tomlfile.TableOf(principalKeys)),
		Help: "The callers, by name or pattern, each with its own limits. An unknown one is denied.",
	},
	{
		Name: "rule", Type: tomlfile.TablesOf(ruleKeys),
		Help: "A rule matches when all of its keys do. Deny outranks ask, and ask outranks allow.",
	},
	{
		Name: "label", Type: tomlfile.TablesOf(labelKeys),
		Help: "What you know of some tools, for conditions on a session.",
	},
	{Name: "test", Type: tomlfile.TablesOf(testKeys), Help: "A supposed call, and the answer that it is to get."},
}

var principalKeys = tomlfile.Keys{
	{Name: "ceiling", Type: riskType, Help: "The highest risk that this caller may run."},
	{Name: "read_only", Type: tomlfile.Bool, Help: "It may call only tools that are trusted read-only."},
}

var ruleKeys = tomlfile.Keys{
	{Name: "effect", Type: effectType, Need: `"allow"`, Help: "The answer for a call that matches."},
	{
		Name: "tools", Type: namesType, Need: `["*"]`,
		Help: "Names, in which * stands for any run of characters.",
	},
	{Name: "principals", Type: namesType, Help: "Matches these callers, by name or pattern."},
	{Name: "modes", Type: tomlfile.Choices(modeNames...).NotEmpty(listOne), Help: "Matches in these modes."},
	{Name: "min_risk", Type: riskType, Help: "Matches a tool of this risk or a higher one."},
	{Name: "max_risk", Type: riskType, Help: "Matches a tool of this risk or a lower one."},
	{Name: "provenance", Type: levelType, Help: "Matches a tool of this provenance."},
	{Name: "trusted_read_only", Type: tomlfile.Bool, Help: "Matches by the fact, not the claim."},
	{
		Name: "commands", Type: namesType,
		Help: "Patterns for the argument command, parsed as bash. A last * is any further words, or none.",
	},
	{Name: "when", Type: tomlfile.String, Help: "A condition in CEL. If it fails, the call is denied."},
	{Name: "always", Type: tomlfile.Bool, Help: "On an ask rule: each call asks, and no grant answers."},
	{Name: "reason", Type: tomlfile.String, Help: "Is added to the decision's reason."},
}

var labelKeys = tomlfile.Keys{
	{
		Name: "tools", Type: namesType, Need: `["docs__*"]`,
		Help: "Names, in which * stands for any run of characters.",
	},
	{Name: "private", Type: tomlfile.Bool, Help: "Whether they may return private data."},
	{Name: "untrusted", Type: tomlfile.Bool, Help: "Whether they may return text that others wrote."},
	{Name: "sends", Type: tomlfile.Bool, Help: "Whether they may send data out."},
}

// suppositionKeys describe a tool, in a [[test]] and in each earlier call of its session.
var suppositionKeys = tomlfile.Keys{
	{Name: "tool", Type: tomlfile.String, Need: `"todo_scan"`, Help: "The name of the tool that is called."},
	{Name: "provenance", Type: levelType, Help: "Supposes that it has this provenance."},
	{Name: "risk", Type: riskType, Help: "Supposes this risk. A declared tool is high at least."},
	{Name: "trusted_read_only", Type: tomlfile.Bool, Help: "Supposes that it is read-only, as a fact."},
	{Name: "confined", Type: tomlfile.Bool, Help: "Supposes that the kernel holds it."},
	{Name: "reach", Type: tomlfile.TableOf(reachKeys), Help: "Supposes that this reach is enforced."},
	{Name: "builtin", Type: tomlfile.Bool, Help: "Supposes that a Go host supplies it."},
	{Name: "server", Type: tomlfile.String, Help: "Supposes that it is this server's."},
	{Name: "claims", Type: tomlfile.TableOf(claimKeys), Help: "Supposes that it says this of itself."},
}

var reachKeys = tomlfile.Keys{
	{Name: "network", Type: tomlfile.Choice(networkNames...), Help: "How far it reaches into the network."},
	{Name: "writes", Type: tomlfile.Choice(writesNames...), Help: "What it may change."},
	{Name: "reads_nothing", Type: tomlfile.Bool, Help: "It can read no file of yours."},
}

var claimKeys = tomlfile.Keys{
	{Name: "read_only", Type: tomlfile.Bool, Help: "It changes nothing."},
	{Name: "idempotent", Type: tomlfile.Bool, Help: "A second call changes nothing more."},
	{Name: "destructive", Type: tomlfile.Bool, Help: "It may destroy data."},
	{Name: "open_world", Type: tomlfile.Bool, Help: "It deals with the outside world."},
	{Name: "risk", Type: riskType, Help: "The risk that it claims."},
	{Name: "speculation_safe", Type: tomlfile.Bool, Help: "It may start before the model has ended its turn."},
	{Name: "requires_approval", Type: tomlfile.Bool, Help: "Every call asks."},
}

var testKeys = slices.Concat(suppositionKeys, tomlfile.Keys{
	{Name: "expect", Type: effectType, Need: `"allow"`, Help: "The answer that the call is to get."},
	{Name: "always", Type: tomlfile.Bool, Help: "Whether that is to be a question that no grant answers."},
	{Name: "args", Type: tomlfile.JSON, Help: "The arguments, as a table or a string of JSON."},
	{Name: "mode", Type: tomlfile.Choice(modeNames...), Help: "The mode of the call."},
	{Name: "principal", Type: tomlfile.String, Help: "The caller."},
	{Name: "principals", Type: tomlfile.Strings, Help: "A chain of callers, from the outermost agent in."},
	{Name: "now", Type: tomlfile.Time, Help: "The time of the call, with an offset."},
	{Name: "session", Type: tomlfile.TablesOf(earlierKeys), Help: "The earlier calls; none by default."},
	{Name: "typed", Type: tomlfile.Strings, Help: "The user's own messages, for typed()."},
	{Name: "session_unknown", Type: tomlfile.Bool, Help: "The earlier calls are not known."},
})

var earlierKeys = slices.Concat(suppositionKeys, tomlfile.Keys{
	{Name: "private", Type: tomlfile.Bool, Help: "Supposes that it had this label, unless a [[label]] differs."},
	{Name: "untrusted", Type: tomlfile.Bool, Help: "Supposes that it had this label, unless a [[label]] differs."},
	{Name: "sends", Type: tomlfile.Bool, Help: "Supposes that it had this label, unless a [[label]] differs."},
	{Name: "times", Type: tomlfile.Int(1, MaxSupposedCalls), Help: "How often it was called; once by default."},
	{Name: "ago", Type: tomlfile.String, Help: `How long ago, such as "90s", "15m" or "24h".`},
})
