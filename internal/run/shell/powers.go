package shell

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// powerTables returns the tables that must all give a power for a command to have it. Those that
// held when the tool was made are among them, since its contract and its questions state that reach.
func (s shell) powerTables() ([]workspace.Shell, error) {
	tables, err := s.bounds()
	return slices.Concat(tables, s.opened), err
}

// sharedEgress returns the entries that every table has, key for key.
func sharedEgress(tables []workspace.Shell) []allow.Entry {
	entries := slices.Clone(tables[0].Egress)
	for _, table := range tables[1:] {
		entries = slices.DeleteFunc(entries, func(e allow.Entry) bool { return !table.Lists(e) })
	}
	return entries
}

// sharedEnv returns the variables that every table has with the same text, less any that refers to
// one that is not set: a teammate with no token still has a shell.
func sharedEnv(tables []workspace.Shell, vars *launch.Vars) map[string]string {
	env := settable(tables[0].Env, vars)
	for _, table := range tables[1:] {
		maps.DeleteFunc(env, func(name, written string) bool { return !table.Sets(name, written) })
	}
	return env
}

func settable(env map[string]string, vars *launch.Vars) map[string]string {
	env = maps.Clone(env)
	maps.DeleteFunc(env, func(_, written string) bool {
		_, err := vars.Expand(written)
		return errors.Is(err, launch.ErrUnset)
	})
	return env
}

// sharedWrites returns the paths that every table lets the shell change.
func sharedWrites(tables []workspace.Shell, vars *launch.Vars) (writes []string, err error) {
	for i, table := range tables {
		if table.Writes == nil {
			return nil, workspace.ErrNoShellWrites
		}
		paths := make([]string, len(table.Writes))
		for k, written := range table.Writes {
			paths[k], err = vars.Name(written)
			if err != nil {
				return nil, err
			}
		}
		if i > 0 {
			paths = run.Intersect(writes, paths)
		}
		writes = paths
	}
	return writes, nil
}

// ghTokens are the variables with which gh needs no login.
var ghTokens = []string{"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}

// connect gives a job the tables' variables and hosts, for reading. It never holds a secret,
// not even as a writer, since a model chooses what it prints.
func (s shell) connect(j *job) error {
	tables, err := s.powerTables()
	if err != nil {
		return err
	}
	vars := s.host.Vars().In(j.cmd.Scratch)
	// The recorded table says what is a secret, so that an edit which drops an entry unmasks nothing.
	recorded := launch.Process{Env: settable(tables[0].Env, vars), Egress: tables[0].Egress}
	masked, secrets, err := run.MaskEnv(recorded, vars)
	if err != nil {
		return err
	}
	// A variable that the table takes a secret from holds one, however plain it looks.
	for name := range secrets {
		for _, from := range launch.References(recorded.Env[name]) {
			if value := j.env.values[from.Name]; !strings.Contains(masked[name], value) {
				j.env.withhold(from.Name)
			}
		}
	}
	entries := sharedEgress(tables)
	if len(entries) > 0 {
		j.cmd.Confine.Network = confine.NetworkEgress
		j.cmd.Confine.Egress = egress.Config{Entries: entries, Secrets: secrets}
	}

	env := sharedEnv(tables, vars)
	if slices.ContainsFunc(ghTokens, func(name string) bool { return env[name] != "" }) {
		// gh stops at its own settings, which are hidden for the login among them.
		// It would also report its use, and look for updates, at other hosts.
		j.env.set("GH_CONFIG_DIR="+filepath.Join(j.cmd.Scratch, "gh"), "GH_TELEMETRY=false", "GH_NO_UPDATE_NOTIFIER=1")
	}
	for name, written := range env {
		j.env.give(name, masked[name])
		for _, secret := range secrets[name] {
			j.env.placeholders = append(j.env.placeholders, secret.Placeholder)
		}
		// The proxy puts the value in, so a command that names such a variable acts as it would with that.
		isSent := slices.ContainsFunc(entries, func(e allow.Entry) bool { return slices.Contains(e.Secrets, name) })
		plain, _ := vars.Expand(written) // MaskEnv has expanded it
		isAsInherited := j.req.Env == nil || j.env.direct[name] == plain
		if isAsInherited && (isSent || masked[name] == plain) {
			j.env.direct[name] = masked[name]
		}
	}
	return nil
}
