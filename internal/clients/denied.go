package clients

import (
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// maxSearched bounds the search for what a pattern matches.
const maxSearched = 200_000

// DeniedPaths returns what the user's own rules keep Claude Code from reading, as hide
// writes it. hide has no patterns, so a pattern gives the files that it matches now.
func DeniedPaths(root string) (paths []string, err error) {
	rules, err := ClaudeRules(root)
	if err != nil {
		return nil, err
	}
	home := foldersOf(root).home
	seen := map[string]bool{}
	for _, r := range rules {
		if !r.Deny || r.Tool != "Read" || r.Specifier == "" {
			continue
		}
		for _, found := range r.matches(root, home) {
			if !disk.Within(found, root) && home != "" && disk.Within(found, home) {
				found = "~/" + disk.Short(home, found)
			}
			found = disk.Short(root, found)
			if !seen[found] {
				seen[found] = true
				paths = append(paths, found)
			}
		}
	}
	return paths, nil
}

// matches reads the specifier as Claude Code does: like a line of .gitignore, with //
// for the top of the file system.
func (r Rule) matches(root, home string) (found []string) {
	base, pattern := root, r.Specifier
	switch {
	case strings.HasPrefix(pattern, "//"):
		base = string(filepath.Separator)
	case strings.HasPrefix(pattern, "~/"):
		base = home
		pattern = pattern[1:]
	case strings.HasPrefix(pattern, "/"):
		base = r.Base
	case !strings.Contains(strings.TrimSuffix(pattern, "/"), "/"):
		pattern = "**/" + pattern
	}
	parts := strings.Split(path.Clean("/" + pattern)[1:], "/")
	if last := len(parts) - 1; last > 0 && strings.Trim(parts[last], "*") == "" {
		parts = parts[:last] // all that is in a folder
	}
	wild := func(part string) bool { return strings.ContainsAny(part, "*?[") }
	for len(parts) > 0 && !wild(parts[0]) {
		base = filepath.Join(base, parts[0])
		parts = parts[1:]
	}
	if len(parts) == 0 {
		return []string{base} // whether or not it exists yet
	}
	searched := 0
	// What can't be listed can't be found by a tool either.
	_ = filepath.WalkDir(base, func(at string, d fs.DirEntry, err error) error {
		searched++
		switch {
		case searched > maxSearched:
			return fs.SkipAll
		case err != nil || at == base:
			return nil
		}
		matched := matchParts(parts, strings.Split(disk.Short(base, at), "/"))
		if matched {
			found = append(found, at)
		}
		if d.IsDir() && (matched || d.Name() == ".git" || d.Name() == "node_modules") {
			return fs.SkipDir
		}
		return nil
	})
	return found
}

// matchParts matches a path folder by folder. ** stands for any folders before a further part.
func matchParts(pattern, name []string) bool {
	matched := make([]bool, len(name)+1) // at i, whether the pattern so far matches name[:i]
	matched[0] = true
	for _, part := range pattern {
		next := make([]bool, len(name)+1)
		for i := range name {
			switch {
			case part == "**":
				next[i] = matched[i] || (i > 0 && next[i-1])
			case matched[i]:
				next[i+1], _ = path.Match(part, name[i]) // a bad pattern matches nothing
			}
		}
		matched = next
	}
	return matched[len(name)]
}
