package clients

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A table is a [servers.NAME] table.
type table struct {
	Command []string          `toml:"command,omitempty"`
	Cwd     string            `toml:"cwd,omitempty"`
	URL     string            `toml:"url,omitempty"`
	EnvFile string            `toml:"env_file,omitempty"`
	Timeout int64             `toml:"timeout_ms,omitzero"`
	Include []string          `toml:"include_tools,omitempty"`
	Exclude []string          `toml:"exclude_tools,omitempty"`
	Env     map[string]string `toml:"env,omitempty"`
	Headers map[string]string `toml:"headers,omitempty"`
}

// A converter turns one entry of a file into a table.
type converter struct {
	*source
	secrets *secrets
	note    func(format string, args ...any)
}

// convert fails on a value of the wrong type, and notes each key that it does not carry over.
func (c converter) convert(s Server, data []byte) (string, error) {
	members, err := rawjson.Split(data)
	if err != nil {
		return "", err
	}
	if nested := members.Child("command"); nested != nil { // Zed's older form
		members = slices.Concat(members, nested.Without("path")).With("command", nested.Get("path"))
	}
	entry := newSection(c.inherit(s.Original, members))
	t, err := c.table(s.Original, entry)
	if err := cmp.Or(entry.err, err); err != nil { // a wrong type is the cause of whatever follows from it
		return "", err
	}
	if unread := entry.unread(); unread != nil {
		c.note("has %s, which is not imported", text.Clip(strings.Join(unread, ", "), 200))
	}
	var out strings.Builder
	e := toml.NewEncoder(&out)
	e.Indent = ""
	err = e.Encode(map[string]map[string]table{"servers": {s.Name: t}})
	return strings.TrimPrefix(out.String(), "[servers]\n"), err
}

func (c converter) table(name string, entry section) (t table, err error) {
	s := c.reached(name, entry)
	if err := c.whyOff(s, entry); err != nil {
		return t, err
	}
	t.Include, t.Exclude = c.filter(name, entry)
	switch {
	case t.Include != nil && len(t.Include) == 0:
		return t, errors.New("each of its tools is disabled")
	case s.command != nil && isOurProgram(s.command[0]):
		return t, errors.New("it is toolgrade itself")
	case s.command != nil:
		c.local(&t, s.command, entry)
	case strings.HasPrefix(strings.ToLower(s.url), "http") || strings.HasPrefix(c.spell(s.url), "${"):
		c.remote(&t, s.url, entry)
	default:
		return t, errors.New("it has no command, and no http url")
	}
	slices.Sort(t.Exclude)
	t.Exclude = slices.Compact(t.Exclude)
	t.Timeout = c.timeoutOf(entry)
	c.noteReferences(entry)
	return t, nil
}

// reached returns how the client reaches a server. Of a command and a URL, type chooses;
// with no type, the command counts.
func (c converter) reached(name string, entry section) server {
	s := server{name: name}
	kind := strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(entry.text("type")))
	switch kind {
	case "http", "streamablehttp", "sse", "remote":
	case "", "stdio", "local":
		s.command = commandWords(entry)
	default:
		entry.wrong("type", "stdio, http or sse")
	}
	for _, key := range urlKeys {
		if s.command == nil && s.url == "" {
			s.url = strings.TrimSpace(entry.text(key))
		}
	}
	if s.command == nil && s.url == "" {
		s.command = commandWords(entry)
	}
	return s
}

// commandWords returns the program and its arguments, or nil if there is no program.
func commandWords(entry section) (words []string) {
	if rawjson.Kind(entry.value("command")) == '[' {
		for _, item := range entry.list("command") {
			words = append(words, entry.scalar("command", item))
		}
	} else if program := strings.TrimSpace(entry.text("command")); program != "" {
		words = []string{program}
		// Some clients take a whole command line here. A path may hold a blank too.
		if entry.value("args") == nil && !filepath.IsAbs(program) && !strings.ContainsAny(program, `"'\`) {
			words = strings.Fields(program)
		}
	}
	if words == nil {
		return nil
	}
	for _, item := range entry.list("args") {
		words = append(words, entry.scalar("args", item))
	}
	return words
}

func (c converter) local(t *table, words []string, entry section) {
	for i, word := range words {
		word = c.secrets.translate(c.spell(fromHome(word)))
		t.Command = append(t.Command, c.named(c.secrets.word(words[max(i-1, 0)], word)))
	}
	t.Env = c.values(c.secrets.env, entry.child("env"), entry.child("environment"))
	for i, word := range t.Command {
		t.Command[i] = withOwnVariables(word, t.Env)
	}
	for _, item := range entry.list("env_vars") { // Codex passes these on, if they are set
		name := rawjson.Unquote(item)
		if rawjson.Kind(item) != '"' {
			variable := entry.inside("env_vars", item, "a list of names")
			variable.oneOf("source", "local")
			name = variable.text("name")
		}
		t.Env[name] = cmp.Or(t.Env[name], "${"+name+":-}")
	}
	if cwd := c.path(entry.text("cwd")); cwd != "." {
		t.Cwd = cwd
	}
	c.envFile(t, entry)
	if c.client == Claude && (t.Cwd != "" || t.EnvFile != "") {
		c.note("has a cwd or an envFile, which Claude Code ignores and which takes effect here")
	}
}

// withOwnVariables gives a word the values that the entry's env sets. A client passes such a reference
// on as it is, for a shell or the server to fill in. Here it would be looked up in the host's environment.
func withOwnVariables(word string, env map[string]string) string {
	return references.ReplaceAllStringFunc(word, func(ref string) string {
		name := ref[2 : len(ref)-1]
		value, isOwn := env[name]
		if !isOwn || refersTo(value, name) { // as in PATH = "bin:${PATH}"
			return ref
		}
		return value
	})
}

func (c converter) remote(t *table, url string, entry section) {
	t.URL = c.named(c.secrets.url(c.secrets.translate(c.spell(url))))
	t.Headers = c.values(c.secrets.header, entry.child("headers"), entry.child("http_headers"))
	fromVariables := entry.child("env_http_headers")
	for _, header := range fromVariables.keys() {
		if name := fromVariables.text(header); name != "" {
			t.Headers[header] = "${" + name + "}"
		}
	}
	if name := entry.text("bearer_token_env_var"); name != "" {
		t.Headers["Authorization"] = "Bearer ${" + name + "}"
	}
	if c.client == Claude {
		t.Exclude = append(t.Exclude, c.blockedTools(entry)...)
	}
}

// blockedTools reads the two keys by which Claude Code rules on a remote server's tools.
func (c converter) blockedTools(entry section) (blocked []string) {
	rule := func(tool, word string) {
		switch word {
		case "blocked", "always_deny":
			blocked = append(blocked, tool)
		case "ask", "always_ask", "allow", "always_allow":
			c.note("has %s for its tool %.80q, which is not imported; say that with a rule in the policy", word, tool)
		}
	}
	permissions := entry.child("toolPermissions")
	for _, tool := range permissions.keys() {
		rule(tool, permissions.oneOf(tool, "allow", "ask", "blocked"))
	}
	for _, item := range entry.list("tools") {
		if string(item) == `"*"` { // every tool, for other clients that read this file
			continue
		}
		tool := entry.inside("tools", item, "a list of objects")
		rule(tool.text("name"), tool.oneOf("permission_policy", "always_allow", "always_ask", "always_deny"))
	}
	return blocked
}

// envFile names each of the file's variables in env, and leaves their values in the file.
func (c converter) envFile(t *table, entry section) {
	path := c.path(entry.text("envFile"))
	if path == "" {
		return
	}
	t.EnvFile = path
	values, err := launch.ReadEnvFile(c.root, path)
	if err != nil {
		c.note("has an envFile that can't be read (%v); "+
			"once it can, name each of its variables in env, as KEY = \"${KEY}\"", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		reference := "${" + name + "}"
		switch written, set := t.Env[name]; {
		case set: // the entry's own value wins, as it does in the client
			t.Env[name] = strings.ReplaceAll(written, reference, "${env:"+name+"}")
		case launch.Refers(reference):
			t.Env[name] = reference
		default:
			c.note("has %.80q in its envFile, which no ${…} can name; write its value in env", name)
		}
	}
}

func (c converter) values(protect func(name, value string) string, sections ...section) map[string]string {
	values := map[string]string{}
	for _, s := range sections {
		for _, name := range s.keys() {
			if value := s.value(name); value != nil {
				values[name] = c.named(protect(name, c.spell(s.scalar(name, value))))
			}
		}
	}
	return values
}

// timeoutOf returns the longest time that the client allowed, in milliseconds, or 0.
// One key here covers a start and a call, so a limit on the start alone can only raise it.
func (c converter) timeoutOf(entry section) int64 {
	call := entry.number("timeout")
	start := cmp.Or(1000*entry.number("startup_timeout_sec"), entry.number("startup_timeout_ms"))
	switch small := call > 0 && call < 1000; {
	case c.client == zed:
		call = 1000 * cmp.Or(call, c.timeout)
	case c.client == opencode:
		call, start = 0, call
	case c.client == Claude && small:
		c.note("has a timeout below 1000 ms, which Claude Code ignores and which is not imported")
		call = 0
	case c.client != gemini && small:
		c.note("has a timeout of %v, which is taken for seconds", call)
		call *= 1000
	}
	call = cmp.Or(1000*entry.number("tool_timeout_sec"), call, entry.number("request_timeout_ms"))
	ms := max(call, start)
	if call == 0 && start <= float64(limit.DefaultTimeout.Milliseconds()) {
		return 0
	}
	if most := float64(limit.MaxTimeout.Milliseconds()); ms > most {
		c.note("has a timeout past the limit of %v, and gets that limit", limit.MaxTimeout)
		ms = most
	}
	return int64(max(ms, 1))
}
