// Package lint finds what is doubtful in a tool's definition. It reads names, not
// code, so a finding is a reason to look and its absence proves nothing.
package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/offer"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/mcpingest"
	"github.com/toolgrade/toolgrade/provenance"
)

// Check returns the findings on one contract.
func Check(source string, c contract.ToolContract) (findings []contract.Problem) {
	add := func(severity contract.Severity, hint, format string, args ...any) {
		findings = append(findings, contract.Problem{
			Severity: severity, Source: source, Tool: c.Name(), Message: fmt.Sprintf(format, args...), Hint: hint,
		})
	}
	readOnly, destructive := "readOnlyHint", "destructiveHint"
	ifItWrites := "if it can write, take the read-only claim away"
	if c.Provenance().Origin() == provenance.Manifest {
		readOnly, destructive = "read_only", "destructive"
		// The claim is what confines a script, so advice must not just take it away.
		ifItWrites = "if it must write, put writes = [the paths] in place of read_only: with neither, it runs unconfined"
	}
	switch claims := c.Claims(); {
	case claims.ReadOnly == contract.Absent:
		add(contract.SeverityWarning, "state it: true only if it changes nothing",
			"%s is missing, so clients must assume that it writes", readOnly)
	case claims.ReadOnly == contract.Yes && (claims.Destructive == contract.Yes || claims.Risk == contract.Destructive):
		add(contract.SeverityError, ifItWrites+"; only if it changes nothing, take away the other claim",
			"its claims contradict each other: %s is true, and so is %s", readOnly, destructive)
	case claims.ReadOnly == contract.Yes:
		if sign := writeSign(c); sign != "" {
			add(contract.SeverityWarning, ifItWrites,
				"it claims read-only, but %s suggests a write", sign)
		}
	}
	if _, changes := offer.PlainNames(c.Spec().Input); len(changes) > 0 {
		add(contract.SeverityWarning,
			"the library adapts it for a model, but an MCP client may not; write a plainer schema that admits no more",
			"its input schema has %s, over which a model's API may refuse the whole request", strings.Join(changes, " and "))
	}
	definition, _ := rawjson.Decode(mcpingest.EncodeTool(c)) // the contract has checked it
	if where, r := hidden("", definition); where != "" {
		add(contract.SeverityError, "remove it: a model reads what a person does not see",
			"%s has the hidden control character %U", where[1:], r)
	}
	return findings
}

// maxChatTools is how many tools OpenAI's Chat Completions takes in one request.
const maxChatTools = 128

// Count returns a finding if there are more tools than a model's API takes at once.
func Count(source string, tools int) []contract.Problem {
	if tools <= maxChatTools {
		return nil
	}
	return []contract.Problem{{
		Severity: contract.SeverityWarning, Source: source, Hint: "offer a model a profile",
		Message: fmt.Sprintf("there are %d tools, and OpenAI's Chat Completions takes %d at most", tools, maxChatTools),
	}}
}

func hidden(path string, v any) (string, rune) {
	switch v := v.(type) {
	case string:
		runes := []rune(strings.ReplaceAll(v, "\r\n", "\n"))
		for i, r := range runes {
			joins := (r == 0x200d || r == 0x200c) && i > 0 && runes[i-1] > 0x5ff // emoji, and the scripts that need joiners
			if text.Hidden(r) && !joins {
				return path, r
			}
		}
	case []any:
		for _, item := range v {
			if where, r := hidden(path, item); where != "" {
				return where, r
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if where, r := hidden(path+"."+key, []any{key, v[key]}); where != "" {
				return where, r
			}
		}
	}
	return "", 0
}

var (
	word       = lazy.Regexp(`[A-Z]?[a-z]+|[A-Z]+`)
	writeVerbs = []string{
		"add", "append", "apply", "clear", "create", "delete", "deploy", "destroy", "drop", "edit", "erase", "exec",
		"execute", "insert", "install", "kill", "merge", "modify", "move", "overwrite", "patch", "publish", "purge",
		"push", "put", "remove", "rename", "replace", "reset", "restart", "save", "send", "set", "truncate",
		"uninstall", "update", "upload", "upsert", "wipe", "write",
	}
	readVerbs = []string{
		"check", "count", "describe", "diff", "explain", "fetch", "find", "get", "inspect", "list", "lookup",
		"preview", "query", "read", "search", "show", "validate", "view",
	}
	actionParams = []string{"action", "mode", "method", "op", "operation", "command"}
	writeParam   = lazy.Regexp(`^(overwrite|force|dry run|append|delete|in place|save( .*)?|write( .*)?|` +
		`destination|(out|output|dest) (file|path|dir|directory)( name)?)$`)
	savesTo = lazy.Regexp(`(?i)\b(save|saves|saved|write|writes|written)\b[^.]*\bto\b`)
)

func split(name string) []string {
	words := word.FindAllString(name, -1)
	for i, w := range words {
		words[i] = strings.ToLower(w)
	}
	return words
}

// writeSign goes by the first verb of a name, so that get_merge_status passes.
func writeSign(c contract.ToolContract) string {
	verb := func(name string) string {
		words := split(name)
		isVerb := func(w string) bool { return slices.Contains(writeVerbs, w) || slices.Contains(readVerbs, w) }
		if i := slices.IndexFunc(words, isVerb); i >= 0 && slices.Contains(writeVerbs, words[i]) {
			return words[i]
		}
		return ""
	}
	if v := verb(c.LocalName()); v != "" {
		return fmt.Sprintf("the word %q in its name", v)
	}
	schema, _ := rawjson.Split(c.Spec().Input)
	for _, m := range schema.Child("properties") {
		name := strings.Join(split(m.Key), " ")
		property, _ := rawjson.Split(m.Value)
		about, _ := property.Text("description")
		namesFile := strings.Contains(name, "file") || strings.Contains(name, "path")
		savedTo := namesFile && savesTo.MatchString(about)
		if writeParam.MatchString(name) || savedTo {
			return fmt.Sprintf("its parameter %q", m.Key)
		}
		values, _ := rawjson.Elements(property.Get("enum"))
		for _, value := range values {
			if slices.Contains(actionParams, name) && verb(string(value)) != "" {
				return fmt.Sprintf("the value %s of its parameter %q", value, m.Key)
			}
		}
	}
	return ""
}
