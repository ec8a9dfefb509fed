package uv

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
)

// This file keeps an installation, which `uv pip` makes, to the indexes that the launcher would use.

// settingsFolder returns the folder from which the launcher looks upward for a project's settings.
func (p Plan) settingsFolder() string {
	switch {
	case p.Tool: // uvx reads those of no project
		return filepath.VolumeName(p.dir) + string(filepath.Separator)
	case p.Script != "" && !p.has("--project"):
		return filepath.Dir(p.Script)
	}
	return disk.From(p.dir, p.value("--project"))
}

// scriptHasSettings reports whether a script has settings of uv's beside its list of dependencies.
// `uv pip` ignores them.
func (p Plan) scriptHasSettings() bool {
	return strings.Contains(p.Metadata, "tool.uv") || strings.Contains(p.Metadata, "[tool]")
}

// indexKeys are the settings that say where packages come from, and that [pip] may have too.
var indexKeys = []string{"index", "index-url", "extra-index-url", "no-index", "find-links", "index-strategy"}

// Origin returns the text of the project's settings that the launcher would follow. It refuses
// where an installation would take packages from another index than the launcher does.
func (p Plan) Origin(getenv func(names ...string) string) (string, error) {
	if p.scriptHasSettings() && (p.has("--with") || p.has("--with-requirements")) {
		err := errors.New("what --with names can't be taken from the indexes that the script names")
		return "", hint.Wrap(err, "list it among the script's own dependencies")
	}
	if p.has("--no-config") {
		return "", nil
	}
	set := &gather.Set{}
	home, _ := os.UserHomeDir() // with none, there is no such file
	config := cmp.Or(getenv("XDG_CONFIG_HOME"), getenv("APPDATA"), filepath.Join(home, ".config"))
	files := []string{filepath.Join(config, "uv", "uv.toml"), "/etc/uv/uv.toml"}
	origin := p.Metadata
	if named := cmp.Or(p.value("--config-file"), getenv("UV_CONFIG_FILE")); named != "" {
		files = []string{disk.From(p.dir, named)}
	} else if !p.Tool {
		for _, name := range []string{"uv.toml", "pyproject.toml"} {
			file := set.Upward(p.settingsFolder(), name)
			files = append(files, file)
			origin += set.Read(file)
		}
	}
	for _, file := range files {
		var settings map[string]any
		text := set.Read(file)
		if err := tomlfile.CheckLimits(text); err != nil {
			return "", hint.Wrap(fmt.Errorf("%s: %w", file, err), "flatten it")
		}
		_ = toml.Unmarshal([]byte(text), &settings) // uv says what is wrong with it
		if filepath.Base(file) == "pyproject.toml" {
			settings = table(table(settings, "tool"), "uv")
		}
		for _, key := range indexKeys {
			if value, ok := table(settings, "pip")[key]; ok && !reflect.DeepEqual(value, settings[key]) {
				err := fmt.Errorf("%s sets %s for `uv pip` alone, which would install from another index than it runs from",
					file, key)
				return "", hint.Wrap(err, "move %s out of the table pip, so that it holds for all of uv", key)
			}
		}
	}
	return origin, nil
}

func table(parent map[string]any, key string) map[string]any {
	child, _ := parent[key].(map[string]any) // nil is an empty table
	return child
}
