package launch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Limits bound what a confined process and its descendants use together. Zero is no bound.
type Limits struct {
	MemoryMB  int `json:"memory_mb,omitzero" toml:"memory_mb,omitzero"`
	Processes int `json:"processes,omitzero" toml:"processes,omitzero"`
	ScratchMB int `json:"scratch_mb,omitzero" toml:"scratch_mb,omitzero"`
}

// Stricter returns the lower of each pair of limits, of which zero is none.
func Stricter(one, other Limits) Limits {
	lower := func(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }
	return Limits{
		MemoryMB:  lower(one.MemoryMB, other.MemoryMB),
		Processes: lower(one.Processes, other.Processes),
		ScratchMB: lower(one.ScratchMB, other.ScratchMB),
	}
}

// String returns the limits as they are written, or "" for none.
func (l Limits) String() string {
	var parts []string
	for i, value := range []int{l.MemoryMB, l.Processes, l.ScratchMB} {
		if value != 0 {
			parts = append(parts, fmt.Sprintf("%s = %d", limitKeys[i].Name, value))
		}
	}
	return strings.Join(parts, ", ")
}

// The names of lists of paths.
const (
	// SecretsName is the usual places of keys and credentials. They are always hidden, so in hide it adds nothing.
	SecretsName = "@secrets"
	// DefaultName is, in reads, all that a process with no such key reads.
	DefaultName = "@default"
	// ToolchainsName is, in reads, what the programs on PATH need.
	ToolchainsName = "@toolchains"
)

// IsListName reports whether an entry of reads is the name of a list, and not a path.
func IsListName(entry string) bool { return entry == DefaultName || entry == ToolchainsName }

// ReadsDefault reports whether s reads all that a process with no reads does.
func (s Process) ReadsDefault() bool { return s.Reads == nil || slices.Contains(s.Reads, DefaultName) }

// readReads returns the key reads of t, and records its faults in t.
func readReads(t tomlfile.Table) []string {
	reads := t.Strings("reads")
	for _, path := range reads {
		if strings.HasPrefix(path, "@") && !IsListName(path) && !strings.Contains(path, "/") {
			err := fmt.Errorf("reads has no list named %q", text.Clip(path, 80))
			t.Fail("reads", hint.Wrap(err, "write %q or %q, or ./ before a file's name", DefaultName, ToolchainsName))
		}
	}
	return reads
}

// ReachKeys returns those of egress, hide, holds, limits and writes that s has.
func (s Process) ReachKeys() (keys []string) {
	if len(s.Egress) > 0 {
		keys = append(keys, "egress")
	}
	if len(s.Hide) > 0 {
		keys = append(keys, "hide")
	}
	if len(s.Holds) > 0 {
		keys = append(keys, "holds")
	}
	if s.Limits != (Limits{}) {
		keys = append(keys, "limits")
	}
	if s.Writes != nil {
		keys = append(keys, "writes")
	}
	return keys
}

// Clone returns a copy that shares nothing with s.
func (s Process) Clone() Process {
	s.Env = maps.Clone(s.Env)
	s.Egress = slices.Clone(s.Egress)
	lists := []*[]string{&s.Command, &s.Files, &s.Reads, &s.Tolerate, &s.Hide, &s.Writes, &s.Holds}
	for i := range s.Egress {
		e := &s.Egress[i]
		lists = append(lists, &e.Paths, &e.ReadRequests, &e.GraphQL, &e.Secrets, &e.SecretsIn)
	}
	for _, list := range lists {
		*list = slices.Clone(*list)
	}
	return s
}

func (s *Process) readReach(t tomlfile.Table) {
	s.Hide = ReadHide(t)
	s.Writes = readPaths(t, "writes")
	s.Limits = readLimits(t.Table("limits"))
	for _, entry := range t.Tables("egress") {
		s.Egress = append(s.Egress, readEgress(entry))
	}
	s.Holds = t.Strings("holds")
	for _, key := range s.Holds {
		if slices.ContainsFunc(s.Egress, func(e allow.Entry) bool { return slices.Contains(e.Secrets, key) }) {
			err := fmt.Errorf("%s is in both holds and secrets", text.Clip(key, 80))
			t.Fail("holds", hint.Wrap(err, "leave it in secrets if the tool only sends it, and in holds if it computes with it"))
		}
	}
	if s.Network && len(s.Egress) > 0 {
		err := errors.New("egress and network = true exclude each other")
		t.Fail("network", hint.Wrap(err, "remove network, so that the tool reaches only the hosts listed"))
	}
}

// bareVariable matches a shell's spelling of a variable, which is not expanded here.
var bareVariable = lazy.Regexp(`^\$[A-Za-z_]\w*`)

func readPaths(t tomlfile.Table, key string) []string {
	paths := t.Strings(key)
	for _, path := range paths {
		t.Fail(key, Check(path))
		t.Fail(key, checkPath(key, path))
	}
	return paths
}

// checkPath refuses a pattern, a stray space and $NAME, each of which would silently name nothing.
func checkPath(key, path string) error {
	trimmed := strings.TrimSpace(path)
	variable := bareVariable.FindString(path)
	switch {
	case trimmed == "" || strings.ContainsAny(path, "*?"):
		err := fmt.Errorf("%s can't have %q", key, text.Clip(path, 80))
		return hint.Wrap(err, "name a file or a folder, with no pattern")
	case trimmed != path && !strings.EqualFold(trimmed, SecretsName):
		err := fmt.Errorf("%s has %q, with a space at one end", key, text.Clip(path, 80))
		return hint.Wrap(err, "remove the space")
	case variable != "":
		err := fmt.Errorf("%s has %q, which is not expanded", key, text.Clip(variable, 80))
		return hint.Wrap(err, "write it in braces, as in ${HOME}, or ./ before a file's name")
	}
	return nil
}

// ReadHide returns the key hide of t, and records its faults in t.
func ReadHide(t tomlfile.Table) []string {
	hide := readPaths(t, "hide")
	for i, path := range hide {
		if strings.EqualFold(strings.TrimSpace(path), SecretsName) {
			hide[i] = SecretsName
		} else if strings.HasPrefix(path, "@") {
			err := fmt.Errorf("hide has no list named %q", text.Clip(path, 80))
			t.Fail("hide", hint.Wrap(err, "write ./ before a file's name; %s is hidden with no key", SecretsName))
		}
	}
	return hide
}

func readLimits(t tomlfile.Table) Limits {
	return Limits{
		MemoryMB:  int(t.Int("memory_mb")),
		Processes: int(t.Int("processes")),
		ScratchMB: int(t.Int("scratch_mb")),
	}
}

// CommandKey names, in secrets and holds, the secrets that are written out in the command.
const CommandKey = "command"

// checkSecretKeys checks a list that names secrets: by a key of env, a variable in the command, or [CommandKey].
func (s Process) checkSecretKeys(t tomlfile.Table, list string) {
	known := append(Process{Command: s.Command}.Variables(), CommandKey)
	for _, key := range t.Strings(list) {
		if _, inEnv := s.Env[key]; !inEnv && !slices.Contains(known, key) {
			err := fmt.Errorf("%s names %q, which is not a key of env, nor a variable in command", list, text.Clip(key, 80))
			t.Fail(list, hint.Wrap(err, `give it a value in env, as in TOKEN = "${TOKEN}"`))
		}
	}
}

func readEgress(t tomlfile.Table) allow.Entry {
	e := allow.Entry{
		Host:           t.String("host"),
		Paths:          t.Strings("paths"),
		ReadRequests:   t.Strings("read_requests"),
		GraphQL:        t.Strings("graphql"),
		Secrets:        t.Strings("secrets"),
		SecretsIn:      t.Strings("secrets_in"),
		PrivateNetwork: t.Bool("private_network"),
	}
	host, err := allow.ParseHost(e.Host)
	t.Fail("host", err)
	for _, key := range []string{"paths", "graphql"} {
		for _, pattern := range t.Strings(key) {
			t.Fail(key, allow.CheckPath(pattern))
		}
	}
	for _, request := range e.ReadRequests {
		_, _, err := allow.ParseRequest(request)
		t.Fail("read_requests", err)
	}
	for _, place := range e.SecretsIn {
		t.Fail("secrets_in", allow.CheckPlace(place))
	}
	if len(e.SecretsIn) > 0 && len(e.Secrets) == 0 {
		t.Fail("secrets_in", hint.Wrap(errors.New("secrets_in has no effect without secrets"), "add secrets, or remove it"))
	}
	if host.Wildcard && len(e.Secrets) > 0 {
		err := fmt.Errorf("a secret can't be for %s: anyone may come to own a name there", e.Host)
		t.Fail("secrets", hint.Wrap(err, "give the one host that needs it an entry of its own"))
	}
	return e
}

// Name returns the absolute path that an entry of hide, reads or writes spells: from the
// workspace root, or with ~/ from the home folder. Links below those are left as they are.
func (v *Vars) Name(written string) (string, error) {
	path, err := v.Expand(written)
	if err != nil {
		return "", err
	}
	home, err := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		return filepath.Join(disk.Resolve(home), rest), err
	}
	path = filepath.Clean(disk.From(v.Workspace, path))
	if err == nil && disk.Within(path, filepath.Clean(home)) { // as ${HOME} spells it
		path = filepath.Join(disk.Resolve(home), strings.TrimPrefix(path, filepath.Clean(home)))
	}
	return path, nil
}

// A Reference is a mention of a variable of the environment.
type Reference struct {
	Name string
	Text string // as written, with any default
}

// References returns those in a value, less ${workspace} and ${scratch}.
func References(value string) (references []Reference) {
	for _, m := range reference.FindAllStringSubmatch(value, -1) {
		if own := m[1] == "" && (m[2] == "workspace" || m[2] == "scratch"); !own {
			references = append(references, Reference{Name: m[2], Text: m[0]})
		}
	}
	return references
}

// Variables returns the names of the variables whose values the program is given.
func (s Process) Variables() (names []string) {
	for _, value := range slices.AppendSeq(slices.Clone(s.Command), maps.Values(s.Env)) {
		for _, r := range References(value) {
			names = append(names, r.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
