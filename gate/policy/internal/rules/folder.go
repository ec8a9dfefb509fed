package rules

import (
	"fmt"
	"path/filepath"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
)

// WorkspaceVariable stands for the root in the folder that within() is given, as it does in a manifest.
const WorkspaceVariable = "${workspace}"

// misreadings are what an author may write in a folder and expect to be interpreted.
// Taken letter for letter, such a folder holds nothing, and a deny rule on it would stop no call.
var misreadings = []struct {
	form *lazy.Pattern
	has  string
	next string
}{
	{
		form: lazy.Regexp(`\$\{|^\$[A-Za-z_(]|^%\w+%|(^|/)\$(HOME|USER)\b|\{\{`),
		has:  "a variable",
		next: "start it with ${workspace} or ~/, or write the path out",
	},
	{
		form: lazy.Regexp(`^~[^/\\]`),
		has:  "another user's ~",
		next: "write the path out, or start a name that begins with ~ with ./",
	},
	{
		form: lazy.Regexp(`[*?]|\{.*,.*\}`),
		has:  "a wildcard",
		next: "name the folder, which covers all that is under it, or give a list of folders",
	},
	{form: lazy.Regexp(`^\s|\s$`), has: "space around it", next: "remove the space"},
}

// checkFolder refuses a folder that can't mean what it seems to.
func checkFolder(dir string) error {
	if err := checkPath(dir); err != nil {
		return hint.Wrap(err, "give within() a folder; for a URL there is host()")
	}
	rest := strings.TrimPrefix(dir, WorkspaceVariable)
	refuse := func(has, next string) error {
		err := fmt.Errorf("the folder %q has %s, which within() takes letter for letter", text.Clip(dir, 80), has)
		return hint.Wrap(err, "%s", next)
	}
	for _, m := range misreadings {
		if m.form.MatchString(rest) {
			return refuse(m.has, m.next)
		}
	}
	if filepath.Separator == '/' && strings.Contains(dir, `\`) {
		return refuse("a backslash", "write / between the names")
	}
	return nil
}

// findFolder returns the real path of a folder that a condition names.
func findFolder(root, dir string) (string, error) {
	path, err := expandFolder(root, dir)
	if err != nil {
		return "", err
	}
	return resolve(path)
}

// LocateFolder returns the real path of a folder that a condition names, and whether a link
// leads there. One on the way to the workspace does not count.
func LocateFolder(root, dir string) (path string, linked bool, err error) {
	if root, err = resolve(root); err != nil {
		return "", false, err
	}
	named, err := expandFolder(root, dir)
	if err != nil {
		return "", false, err
	}
	path, err = resolve(named)
	return path, path != filepath.Clean(named), err
}

// expandFolder returns the absolute path that a condition names, with no link followed.
func expandFolder(root, dir string) (string, error) {
	if err := checkFolder(dir); err != nil {
		return "", err
	}
	if rest, ok := strings.CutPrefix(dir, WorkspaceVariable); ok {
		return root + rest, nil
	}
	dir, err := expandHome(dir)
	return absolute(root, dir), err
}

// checkLiteral finds at load what checkFolder would find at a call, and ${workspace}
// in a place where it is not replaced.
func checkLiteral(e ast.NavigableExpr) error {
	literal, ok := e.AsLiteral().(types.String)
	if !ok {
		return nil
	}
	if isFolder(e) {
		return checkFolder(string(literal))
	}
	if strings.Contains(string(literal), WorkspaceVariable) {
		err := fmt.Errorf("%s has a value only at the start of the folder that within() is given", WorkspaceVariable)
		return hint.Wrap(err, `write it as within(args.path, "%s/src")`, WorkspaceVariable)
	}
	return nil
}

// isFolder reports whether e is the folder of a call of within(), or one in its list of folders.
func isFolder(e ast.NavigableExpr) bool {
	parent, ok := e.Parent()
	switch {
	case !ok:
		return false
	case parent.Kind() == ast.ListKind:
		return isFolder(parent)
	}
	return IsCall(parent, "within") && parent.Children()[1].ID() == e.ID()
}
