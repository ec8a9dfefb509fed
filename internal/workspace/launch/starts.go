package launch

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// ScriptStarts returns the folder at which a script starts a relative path: the one that it runs in.
// It is nil where that is the workspace.
func (s Process) ScriptStarts(v *Vars) []string {
	dir, err := s.Dir(v)
	if err != nil || s.Cwd == "" { // with an error it does not run
		return nil
	}
	return []string{dir}
}

// ServerStarts returns each folder at which a server may start a relative path: the workspace, which
// a client may give it as a root, the folder that it runs in, and each that its command or its env names.
// It is nil, for not known, where the command names none: the server then has its folder from elsewhere.
func (s Process) ServerStarts(v *Vars) []string {
	dir, err := s.Dir(v)
	if err != nil {
		return nil
	}
	words, err := v.All(s.Command)
	if err != nil || len(words) == 0 {
		return nil
	}
	var starts []string
	for _, word := range words[1:] {
		starts = append(starts, foldersIn(word, dir)...)
	}
	if starts == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if value, err := v.Expand(s.Env[name]); err == nil && name != "PATH" {
			starts = append(starts, foldersIn(value, dir)...)
		}
	}
	starts = append(starts, v.Workspace, dir)
	slices.Sort(starts)
	return slices.Compact(starts)
}

// foldersIn returns the folders that a word names: as a whole, after an option's =, or in a list.
func foldersIn(word, dir string) (folders []string) {
	separates := func(r rune) bool { return r == '=' || r == ',' || r == filepath.ListSeparator }
	for _, path := range append(strings.FieldsFunc(word, separates), word) {
		if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
			home, _ := os.UserHomeDir() // with none, the server can't find that folder either
			path = filepath.Join(home, rest)
		}
		if info, err := os.Stat(disk.From(dir, path)); path != "" && err == nil && info.IsDir() {
			folders = append(folders, disk.Resolve(disk.From(dir, path)))
		}
	}
	return folders
}
