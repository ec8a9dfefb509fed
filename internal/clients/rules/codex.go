package rules

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/cmdline"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// codexConfig has the keys of Codex's config, and of an administrator's requirements, that bear on
// what may run unasked.
type codexConfig struct {
	Permissions map[string]codexProfile `toml:"permissions"`
	Features    struct {
		ShellTool *bool `toml:"shell_tool"`
	} `toml:"features"`
	Rules struct {
		Prefixes []struct {
			Pattern []struct {
				Token string   `toml:"token"`
				AnyOf []string `toml:"any_of"`
			} `toml:"pattern"`
			Decision string `toml:"decision"`
		} `toml:"prefix_rules"`
	} `toml:"rules"`
}

type codexProfile struct {
	// Filesystem has, by path, an access or a table of accesses by the paths below.
	Filesystem map[string]any  `toml:"filesystem"`
	Roots      map[string]bool `toml:"workspace_roots"`
	DenyRead   []string        `toml:"deny_read"` // in the requirements
}

// codexManaged is the folder of an administrator's settings.
var codexManaged = "/etc/codex"

// readCodex takes the denials of every profile, since a user can change profiles while Codex runs, and of
// the project's layers, whether or not Codex trusts them.
func (r *Rules) readCodex(run Run) {
	for _, dir := range flagValues(run.Args, "-C", "--cd") {
		run.Dir = disk.Resolve(disk.From(run.Dir, dir))
	}
	top, _ := checkouts(run.Dir)
	r.dirs = slices.Compact([]string{run.Dir, top})

	own := run.ownFolder("CODEX_HOME", ".codex")
	folders := []string{codexManaged, own}
	for dir := run.Dir; ; dir = filepath.Dir(dir) {
		folders = slices.Insert(folders, 2, filepath.Join(dir, ".codex"))
		if dir == top {
			break
		}
	}
	hasShell := true
	add := func(source, base, config string) {
		var c codexConfig
		if err := decodeTOML(config, &c); err != nil {
			r.doubt(fmt.Errorf("%s can't be read as Codex's config", source))
			return
		}
		r.addCodexConfig(run, base, c)
		if c.Features.ShellTool != nil {
			hasShell = *c.Features.ShellTool
		}
	}
	addFile := func(dir, name string) {
		add(filepath.Join(dir, name), dir, string(r.readFile(filepath.Join(dir, name))))
	}
	for _, dir := range folders {
		addFile(dir, "config.toml")
		if dir == own {
			for _, profile := range flagValues(run.Args, "-p", "--profile") {
				addFile(own, profile+".config.toml")
			}
		}
		for _, path := range r.filesIn(filepath.Join(dir, "rules"), ".rules") {
			r.addExecPolicy(path)
		}
	}
	for _, setting := range flagValues(run.Args, "-c", "--config") {
		if config, matters := overrideAsTOML(setting); matters {
			add("a -c on its command line", run.Dir, config)
		}
	}
	if slices.Contains(flagValues(run.Args, "--disable"), "shell_tool") {
		hasShell = false
	}
	addFile(codexManaged, "managed_config.toml")
	addFile(codexManaged, "requirements.toml")
	if !hasShell {
		r.shell = Deny
	}
}

func decodeTOML[T any](source string, into *T) error {
	if err := tomlfile.CheckLimits(source); err != nil {
		return err
	}
	_, err := toml.Decode(source, into)
	return err
}

// overrideAsTOML returns the KEY=VALUE of a -c as a line of config, and whether it is about a key that is read here.
// Codex splits the key at each dot, and takes a value that is not TOML for a string.
func overrideAsTOML(setting string) (config string, matters bool) {
	key, value, _ := strings.Cut(setting, "=")
	keys := strings.Split(strings.TrimSpace(key), ".")
	matters = keys[0] == "permissions" || keys[0] == "features"
	for i := range keys {
		keys[i] = fmt.Sprintf("%q", strings.Trim(keys[i], `"`))
	}
	if decodeTOML("value = "+value, &struct{}{}) != nil {
		value = fmt.Sprintf("%q", strings.Trim(strings.TrimSpace(value), `"'`))
	}
	return strings.Join(keys, ".") + " = " + value, matters
}

func (r *Rules) addCodexConfig(run Run, base string, c codexConfig) {
	for _, name := range slices.Sorted(maps.Keys(c.Permissions)) {
		r.addCodexProfile(run, base, c.Permissions[name])
	}
	for _, rule := range c.Rules.Prefixes {
		var words [][]string
		for _, w := range rule.Pattern {
			if w.AnyOf == nil {
				w.AnyOf = []string{w.Token}
			}
			words = append(words, w.AnyOf)
		}
		r.addPrefixRule(words, rule.Decision)
	}
}

func (r *Rules) addCodexProfile(run Run, base string, p codexProfile) {
	roots := slices.Concat(r.dirs, flagValues(run.Args, "--add-dir"), slices.Sorted(maps.Keys(p.Roots)))
	type entry struct{ base, path string }
	var denied []entry
	opened := slices.Clone(r.dirs) // Codex could not work where it can't read its own folder
	add := func(key, below string, access any) {
		var entries []entry
		switch key {
		case ":workspace_roots", ":project_roots", ":cwd":
			for _, root := range roots {
				entries = append(entries, entry{base: filepath.Join(run.anchor(run.Dir, root)), path: below})
			}
		case ":root":
			entries = []entry{{base: rootOf(run.Dir), path: below}}
		case ":slash_tmp":
			entries = []entry{{base: "/tmp", path: below}}
		case ":tmpdir":
			if dir := run.getenv("TMPDIR"); dir != "" {
				entries = []entry{{base: dir, path: below}}
			}
		default:
			entries = []entry{{base: base, path: key + "/" + below}}
		}
		isKnown := !strings.HasPrefix(key, ":") || len(entries) == 0 || entries[0].path == below
		switch {
		case access == "read" || access == "write":
			for _, e := range entries {
				opened = append(opened, filepath.Join(run.anchor(e.base, e.path)))
			}
		case isKnown && (access == "deny" || access == "none"):
			denied = append(denied, entries...)
		default:
			r.doubt(fmt.Errorf("the access to %.80q in Codex's config is not understood", key))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.Filesystem)) {
		switch value := p.Filesystem[key].(type) {
		case int64: // a setting, and no path
		case map[string]any:
			for _, below := range slices.Sorted(maps.Keys(value)) {
				add(key, below, value[below])
			}
		default:
			add(key, ".", value)
		}
	}
	for _, e := range denied {
		r.addDeniedPath(run, e.base, e.path, opened)
	}
	for _, path := range p.DenyRead {
		r.addDeniedPath(run, base, path, nil)
	}
}

// starlarkToken matches a string, a comment, the start of a call, or its end.
var starlarkToken = lazy.Regexp(`(?s)""".*?"""|'''.*?'''|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*|\w+\s*\(|\)`)

// addExecPolicy reads a file of Codex's rules on commands. That is a program in Starlark, of which only calls
// with plain values are understood: each has the form of a TOML table, but for its brackets.
func (r *Rules) addExecPolicy(path string) {
	tables := starlarkToken.ReplaceAllStringFunc(string(r.readFile(path)), func(token string) string {
		switch {
		case token == ")":
			return "},"
		case strings.HasSuffix(token, "(") && token[0] != '#':
			return fmt.Sprintf("{call = %q,", strings.TrimSpace(strings.TrimSuffix(token, "(")))
		}
		return token
	})
	var policy struct {
		Calls []struct {
			Call     string `toml:"call"`
			Pattern  []any  `toml:"pattern"` // each is a word, or a list of the words that may stand there
			Decision string `toml:"decision"`
		} `toml:"calls"`
	}
	if decodeTOML("calls = [\n"+tables+"\n]", &policy) != nil {
		r.shell = max(r.shell, Ask) // it may be about any command, and about nothing else
		return
	}
	for _, call := range policy.Calls {
		if call.Call != "prefix_rule" {
			continue
		}
		var words [][]string
		for _, item := range call.Pattern {
			choices, isList := item.([]any)
			if !isList {
				choices = []any{item}
			}
			var texts []string
			for _, choice := range choices {
				texts = append(texts, fmt.Sprint(choice))
			}
			words = append(words, texts)
		}
		r.addPrefixRule(words, call.Decision)
	}
}

// addPrefixRule adds a rule on the commands that begin with some words, each of which has its choices.
// One that allows is left out: to Codex it means outside the sandbox, and a project may have written it.
func (r *Rules) addPrefixRule(words [][]string, decision string) {
	rule := commandRule{verdict: Ask}
	switch decision {
	case "", "allow":
		return
	case "forbidden":
		rule.verdict = Deny
	}
	const maxPrefixes = 4096
	prefixes := []string{""}
	for _, choices := range words {
		if len(prefixes)*len(choices) > maxPrefixes {
			rule.verdict = Ask // about all that begins so
			break
		}
		var longer []string
		for _, prefix := range prefixes {
			for _, choice := range choices {
				longer = append(longer, prefix+strings.ReplaceAll(choice, "*", cmdline.PlainStar)+" ")
			}
		}
		prefixes = longer
	}
	for _, prefix := range prefixes {
		rule.patterns = append(rule.patterns, strings.TrimSuffix(prefix, " "), prefix+"*")
	}
	r.commands = append(r.commands, rule)
}
