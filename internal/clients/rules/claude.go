package rules

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/cmdline"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
)

// claudeSettings are the keys of Claude Code's settings that bear on what may run unasked.
type claudeSettings struct {
	Permissions struct {
		Allow        []string `json:"allow"`
		Ask          []string `json:"ask"`
		Deny         []string `json:"deny"`
		BlockOutside bool     `json:"blockReadsOutsideWorkingDirectories"`
	} `json:"permissions"`
	OnlyManagedRules bool                      `json:"allowManagedPermissionRulesOnly"`
	Agent            string                    `json:"agent"`
	Env              map[string]jsontext.Value `json:"env"`
	Sandbox          struct {
		Enabled    *bool `json:"enabled"`
		Filesystem struct {
			DenyRead         []string `json:"denyRead"`
			AllowRead        []string `json:"allowRead"`
			OnlyManagedPaths bool     `json:"allowManagedReadPathsOnly"`
		} `json:"filesystem"`
		Credentials struct {
			Files []struct {
				Path string `json:"path"`
			} `json:"files"`
		} `json:"credentials"`
	} `json:"sandbox"`
}

// A layer is one source of settings.
type layer struct {
	claudeSettings
	base    string // where a rule's path with one leading slash starts
	managed bool
	shared  bool // it comes with the project, and the client takes its allow rules only once that is trusted
}

const (
	prefixVariable = "CLAUDE_CODE_SHELL_PREFIX"
	mcpPrefix      = "mcp__"
	mcpSeparator   = "__"
)

// claudeManaged is the folder of an administrator's settings.
var claudeManaged = map[string]string{
	"linux":   "/etc/claude-code",
	"darwin":  "/Library/Application Support/ClaudeCode",
	"windows": `C:\Program Files\ClaudeCode`,
}[runtime.GOOS]

func (r *Rules) readClaude(run Run) {
	top, main := checkouts(run.Dir)
	// The client reads a pattern from the folder that it was started in, and asks about any file
	// outside that. A tool reads the whole checkout, so the pattern holds from its top too.
	r.dirs = slices.Compact([]string{run.Dir, top})
	layers := r.claudeLayers(run, top, main)
	onlyManagedRules := slices.ContainsFunc(layers, func(l layer) bool { return l.managed && l.OnlyManagedRules })
	r.prefixes = []string{run.getenv(prefixVariable)}
	for _, l := range layers {
		r.addClaudeRules(run, l, Deny, l.Permissions.Deny)
		r.addClaudeRules(run, l, Ask, l.Permissions.Ask)
		if l.managed || !onlyManagedRules {
			r.addClaudeRules(run, l, Allow, l.Permissions.Allow)
		}
		if prefix, isSet := l.Env[prefixVariable]; isSet {
			r.prefixes = append(r.prefixes, rawjson.Unquote([]byte(prefix)))
		}
		if l.Sandbox.Enabled != nil {
			r.Sandboxed = *l.Sandbox.Enabled
		}
		if l.Agent != "" {
			r.doubt(errors.New("the client runs as an agent, which may have rules of its own"))
		}
		if l.Permissions.BlockOutside {
			r.doubt(errors.New("the client is set to read nothing outside its working folders, which it does not tell"))
		}
	}
	r.addSandboxPaths(run, layers)

	if slices.Contains(flagValues(run.Args, "--input-format"), "stream-json") {
		r.doubt(errors.New("a program drives the client, and can give it rules that no file shows"))
	}
	if !offersBash(run.Args) {
		r.shell = Deny
	}
}

// HasPermissionTool reports whether Claude Code puts its prompts to a program, as it does under the Agent SDK.
func (run Run) HasPermissionTool() bool {
	return len(flagUses(run.Args, "--permission-prompt-tool")) > 0
}

func isRestricted(args []string) bool { return len(flagUses(args, "--restricted")) > 0 }

// offersBash reports whether a command line leaves the client its shell.
func offersBash(args []string) bool {
	uses := flagUses(args, "--tools")
	tools := splitRules(slices.Concat(uses...))
	switch {
	case slices.Contains(tools, "Bash"):
		return true
	case isRestricted(args):
		return false
	}
	return len(uses) == 0 || slices.Contains(tools, "default")
}

// claudeLayers returns the layers of a run, from the weakest to the strongest.
func (r *Rules) claudeLayers(run Run, top, main string) (layers []layer) {
	// With --worktree the client moves to a new one, and keeps the settings of the folder that it came from.
	origin := run.Dir
	if len(flagUses(run.Args, "-w", "--worktree")) > 0 {
		origin = main
		if before := disk.Resolve(run.getenv("PWD")); disk.Within(before, main) {
			origin = before
		}
	}
	add := func(l layer, source string, data []byte) {
		data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF")))
		if len(data) == 0 {
			return
		}
		// JavaScript takes both a repeated key and half of a surrogate pair.
		err := json.Unmarshal(data, &l.claudeSettings, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		if err != nil {
			// The error itself may quote the file, which can hold secrets.
			cause := "a value has the wrong type"
			if _, isSyntax := errors.AsType[*jsontext.SyntacticError](err); isSyntax {
				cause = "it is not plain JSON in UTF-8, with no comment or trailing comma"
			}
			r.doubt(fmt.Errorf("%s can't be read as Claude Code's settings: %s", source, cause))
			l.Permissions.Allow = nil
		}
		layers = append(layers, l)
	}
	addFile := func(l layer, path ...string) { add(l, filepath.Join(path...), r.readFile(filepath.Join(path...))) }
	addFlag := func(l layer, flag string) {
		for _, value := range flagValues(run.Args, flag) {
			if strings.HasPrefix(strings.TrimSpace(value), "{") {
				add(l, flag, []byte(value))
				continue
			}
			path := disk.From(origin, value)
			if !canReadAgain(path) {
				r.doubt(fmt.Errorf("%s names %s, which can't be read again", flag, text.Line(value)))
				continue
			}
			addFile(layer{base: filepath.Dir(path), managed: l.managed}, path)
		}
	}

	sources := []string{"user", "project", "local"}
	if given := flagValues(run.Args, "--setting-sources"); len(given) > 0 {
		sources = splitRules(given[len(given)-1:])
	}
	if isRestricted(run.Args) {
		sources = nil
	}
	own := run.ownFolder("CLAUDE_CONFIG_DIR", ".claude")
	if slices.Contains(sources, "user") {
		addFile(layer{base: own}, own, "settings.json")
	}
	if slices.Contains(sources, "project") {
		addFile(layer{base: run.Dir, shared: true}, origin, ".claude", "settings.json")
		// Started in a subfolder, the client passes over the repository's rules, but prompts for all
		// that lies outside that folder. So no prompt may go where they would have refused or asked.
		if own := len(layers); top != origin && disk.Within(origin, top) {
			addFile(layer{base: top}, top, ".claude", "settings.json")
			layers = append(layers[:own], askingOnly(layers[own:])...)
		}
	}
	if slices.Contains(sources, "local") {
		for _, dir := range text.Distinct([]string{run.Dir, origin, main}) {
			addFile(layer{base: run.Dir}, dir, ".claude", "settings.local.json")
		}
	}
	addFlag(layer{base: run.Dir}, "--settings")

	flags := layer{base: run.Dir}
	flags.Permissions.Allow = splitRules(slices.Concat(flagUses(run.Args, "--allowedTools", "--allowed-tools")...))
	flags.Permissions.Deny = splitRules(slices.Concat(flagUses(run.Args, "--disallowedTools", "--disallowed-tools")...))
	flags.Permissions.BlockOutside = isRestricted(run.Args)
	flags.Agent = strings.Join(flagValues(run.Args, "--agent"), "")
	layers = append(layers, flags)

	managed := layer{base: run.Dir, managed: true}
	addFlag(managed, "--managed-settings")
	addFile(managed, claudeManaged, "managed-settings.json")
	for _, path := range r.filesIn(filepath.Join(claudeManaged, "managed-settings.d"), ".json") {
		addFile(managed, path)
	}
	addFile(managed, own, "remote-settings.json") // the client's copy of what an organisation sets
	return layers
}

// askingOnly returns layers that ask about what some layers deny or ask about, and say nothing else.
func askingOnly(layers []layer) (asking []layer) {
	for _, l := range layers {
		only := layer{base: l.base}
		only.Permissions.Ask = slices.Concat(l.Permissions.Deny, l.Permissions.Ask)
		asking = append(asking, only)
	}
	return asking
}

// canReadAgain reports whether a path is a file that means the same here as it did to the client.
func canReadAgain(path string) bool {
	info, err := os.Stat(path)
	ofProcess := disk.WithinAny(path, []string{"/dev/fd", "/dev/stdin", "/proc"})
	return err == nil && info.Mode().IsRegular() && !ofProcess
}

// splitRules splits a flag's values at the commas and spaces that are outside brackets.
func splitRules(values []string) (rules []string) {
	for _, value := range values {
		inside := false
		start := 0
		for i, c := range value + " " {
			switch {
			case c == '(' || c == ')':
				inside = c == '('
			case i == len(value) || (!inside && (c == ',' || c == ' ')):
				if i > start {
					rules = append(rules, value[start:i])
				}
				start = i + 1
			}
		}
	}
	return rules
}

var unescapeRule = strings.NewReplacer(`\(`, "(", `\)`, ")", `\\`, `\`)

// addClaudeRules adds one list of a layer. A rule is TOOL or TOOL(SPECIFIER).
func (r *Rules) addClaudeRules(run Run, l layer, verdict Verdict, list []string) {
	var reads []string
	for _, written := range list {
		tool, specifier, hasSpecifier := strings.Cut(strings.TrimSpace(written), "(")
		specifier, isClosed := strings.CutSuffix(specifier, ")")
		if hasSpecifier && !isClosed {
			if verdict != Allow {
				r.doubt(fmt.Errorf("the rule %.80q is not understood", written))
			}
			continue
		}
		specifier = unescapeRule.Replace(specifier)
		isWhole := specifier == "" || specifier == "*"
		// Only a rule that restricts may have a wildcard for the name of one of the client's own tools.
		isAbout := func(name string) bool { return tool == name || (verdict != Allow && text.Match(tool, name)) }

		r.addToolRule(tool, isWhole, verdict)
		if isAbout("Bash") && verdict == Allow {
			r.unasked = append(r.unasked, claudeCommandRule(cmp.Or(specifier, "*"), Allow).patterns...)
		}
		switch {
		case !isAbout("Bash") || (verdict == Allow && l.shared):
		case isWhole:
			r.shell = max(r.shell, verdict)
		default:
			r.commands = append(r.commands, claudeCommandRule(specifier, verdict))
		}
		// A path in a rule on Grep or Glob binds nothing in the client: those tools go by the rules on Read.
		switch {
		case !isAbout("Read") || verdict == Allow:
		case isWhole:
			// No program runs with nothing to read, so this is kept by asking, and not by hiding.
			r.doubt(errors.New("a rule of the client's covers every read"))
			r.shell = max(r.shell, Ask)
		default:
			reads = append(reads, specifier)
		}
	}
	r.addReadRules(run, l, reads)
}

func (r *Rules) addToolRule(pattern string, isWhole bool, verdict Verdict) {
	rest, isMCP := strings.CutPrefix(pattern, mcpPrefix)
	entry, _, namesTool := strings.Cut(rest, mcpSeparator)
	if verdict == Allow && (!isMCP || !isWhole || strings.Contains(entry, "*")) {
		return
	}
	if !isWhole {
		verdict = Ask
	}
	r.tools = append(r.tools, toolRule{pattern: pattern, isWhole: isWhole, verdict: verdict})
	// An entry's name may itself hold the separator, so a rule that restricts may always be about an entry.
	if isMCP && (!namesTool || verdict != Allow) {
		r.tools = append(r.tools, toolRule{pattern: pattern + mcpSeparator + "*", isWhole: isWhole, verdict: verdict})
	}
}

// claudeCommandRule reads a specifier of Bash. One that ends in ":*" or " *" also matches with no more words.
func claudeCommandRule(specifier string, verdict Verdict) commandRule {
	specifier = strings.Join(strings.Fields(specifier), " ")
	specifier = strings.ReplaceAll(specifier, `\*`, cmdline.PlainStar)
	for _, ending := range []string{":*", " *"} {
		if prefix, found := strings.CutSuffix(specifier, ending); found {
			return commandRule{patterns: []string{prefix, prefix + " *"}, verdict: verdict}
		}
	}
	return commandRule{patterns: []string{specifier}, verdict: verdict}
}

// addSandboxPaths adds what the client's sandbox keeps from its shell, whether or not that is on now.
func (r *Rules) addSandboxPaths(run Run, layers []layer) {
	onlyManaged := slices.ContainsFunc(layers, func(l layer) bool {
		return l.managed && l.Sandbox.Filesystem.OnlyManagedPaths
	})
	var opened []string
	for _, l := range layers {
		for _, path := range l.Sandbox.Filesystem.AllowRead {
			if l.managed || !onlyManaged {
				opened = append(opened, filepath.Join(run.anchor(l.base, path)))
			}
		}
	}
	for _, l := range layers {
		for _, path := range l.Sandbox.Filesystem.DenyRead {
			r.addDeniedPath(run, l.base, path, opened)
		}
		for _, file := range l.Sandbox.Credentials.Files {
			r.addDeniedPath(run, l.base, file.Path, nil)
		}
	}
}
