package engine

import (
	"slices"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/secret"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// secretFiles returns the workspace's own files that have a secret in them: the config, manifests
// and env files. They are hidden from every confined process, since a placeholder is worth nothing
// if the tool, or the one beside it, can read the value. selected is the engine's part of the config.
func (r *reading) secretFiles(selected *workspace.Config) (files []string) {
	root := r.engine.host.Root
	add := func(path string) {
		if name := disk.Short(root, path); !launch.Refers(name) && !slices.Contains(files, name) {
			files = append(files, name)
		}
	}
	for _, entry := range r.whole.Servers {
		// A remote server's address and headers are judged as a command's variables are.
		remote := launch.Process{Command: []string{entry.URL}, Env: entry.Headers}
		if run.WritesOutSecret(entry.Process) || run.WritesOutSecret(remote) || looksSecret(entry) {
			add(r.engine.host.Path(entry.File()))
		}
		if path, hasSecret := r.readEnvFile(entry.EnvFile); hasSecret {
			add(path)
		}
	}
	judged := map[string]bool{}
	for _, s := range r.src.Scripts {
		judged[s.Path] = true
		if s.Path != "" && run.WritesOutSecret(s.Process) {
			add(s.Path)
		}
	}
	// These are the manifests that have a fault, or that this engine does not serve.
	for _, written := range r.whole.ToolDirs {
		dir := r.engine.host.Path(written)
		isWatched := slices.Contains(selected.ToolDirs, written)
		if !isWatched {
			r.see(dir)
		}
		paths, _ := workspace.Manifests(dir) // a folder that can't be listed has a problem of its own
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return judged[path] }) {
			if !isWatched {
				r.see(path)
			}
			if data, err := limit.ReadFile(path, limit.File); err == nil && secret.InText(data) {
				add(path)
			}
		}
	}
	return files
}

// looksSecret reports whether a remote server's address or headers have what looks like a secret.
// No confined process needs these, so here a look is enough.
func looksSecret(entry workspace.Server) bool {
	for name, value := range entry.Headers {
		if len(secret.Find(name, value)) > 0 {
			return true
		}
	}
	return len(secret.Find("", entry.URL)) > 0
}

// readEnvFile watches a server's env_file, on which its admission depends too. written may be "".
func (r *reading) readEnvFile(written string) (path string, hasSecret bool) {
	root := r.engine.host.Root
	path, err := launch.EnvFilePath(root, written)
	if written == "" || err != nil {
		return "", false
	}
	r.see(path)
	values, _ := launch.ReadEnvFile(root, written) // the server's start reports a failure
	for name, value := range values {
		if len(secret.Find(name, value)) > 0 {
			return path, true
		}
	}
	return path, false
}
