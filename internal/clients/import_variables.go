package clients

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

var (
	bareVariable     = lazy.Regexp(`\$([A-Za-z_][A-Za-z0-9_]*)`)
	opencodeVariable = lazy.Regexp(`\$?\{(env|file):([^{}]+)\}`)
	editorVariable   = lazy.Regexp(`\$\{(config|command):[\w.-]+\}`)
)

// noteReferences says where a reference in an entry will not mean what it meant to the client.
func (c converter) noteReferences(entry section) {
	written := string(entry.members.JSON())
	if (c.client == codex || c.client == zed) && launch.Refers(written) {
		c.note("has a ${VAR}, which its client passes on as it is and which is filled in here")
	}
	if ref := editorVariable.FindString(written); ref != "" {
		c.note("has %s, which only its editor can fill in; write the value in its place", text.Clip(ref, 80))
	}
}

// spell rewrites a client's own references in the common way, and the workspace's path
// as a reference, so that the entry works in a clone too.
func (c converter) spell(value string) string {
	switch c.client {
	case gemini:
		value = bareVariable.ReplaceAllString(value, "$${$1}")
	case opencode:
		value = opencodeVariable.ReplaceAllStringFunc(value, func(ref string) string {
			m := opencodeVariable.FindStringSubmatch(ref)
			if m[1] == "file" {
				return c.secrets.stand(c.secrets.server+"_"+filepath.Base(m[2]), ref)
			}
			return "${" + m[2] + "}"
		})
	}
	if filepath.Dir(c.root) == c.root {
		return value
	}
	for range 2 { // two paths may share the character between them
		value = c.rootPath.ReplaceAllString(value, "${1}$${workspace}${2}")
	}
	return value
}

// pathPattern matches a folder's path in a value, with a group for what stands on each side of it.
func pathPattern(dir string) *regexp.Regexp {
	literal := regexp.QuoteMeta(strings.ToValidUTF8(dir, "?"))
	return regexp.MustCompile(`(^|[\s=:,"']|://)` + literal + `($|[/\\\s:,"'])`)
}

// named writes out the workspace's name. It comes last, so that the name is not taken for a secret.
func (c converter) named(value string) string {
	return strings.ReplaceAll(value, "${workspaceFolderBasename}", filepath.Base(c.root))
}

func fromHome(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return "${HOME}" + path[1:]
	}
	return path
}

// path returns the value of a key that names a file or a folder, from the workspace root if it lies there.
func (c converter) path(value string) string {
	value = c.named(c.secrets.translate(c.spell(value)))
	if rest, ok := strings.CutPrefix(value+"/", "${workspace}/"); ok {
		value = "./" + rest
	}
	if value == "" || launch.Refers(value) {
		return value
	}
	return filepath.ToSlash(filepath.Clean(value))
}
