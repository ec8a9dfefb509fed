package diff

import (
	"path/filepath"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"

	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// A folder is one that within() is given as a constant.
//
// within() follows links, so a folder that lies inside another by its name may lead elsewhere.
// One that passes through a link now is compared with no folder but itself. The proof is for
// this moment, as within() is: it does not hold once a folder has been made a link.
type folder struct {
	path   string // with a separator at its end; as it is written, if it is linked
	linked bool
}

func (f folder) isIn(outer folder) bool {
	if f.linked || outer.linked {
		return f == outer
	}
	return strings.HasPrefix(f.path, outer.path)
}

// readFolders returns the folders of a call of within(), or nil if e is none or they are not known.
func readFolders(e ast.NavigableExpr, root string) (folders []folder) {
	if !rules.IsCall(e, "within") {
		return nil
	}
	names, ok := constantsOf(e.Children()[1])
	if name, isOne := constantOf(e.Children()[1]); isOne {
		names = []sample{name}
	} else if !ok {
		return nil
	}
	const separator = string(filepath.Separator)
	for _, name := range names {
		path, linked, err := rules.LocateFolder(root, name.text)
		switch {
		case name.kind != aString || err != nil:
			return nil
		case linked:
			folders = append(folders, folder{path: name.text, linked: true})
		default:
			folders = append(folders, folder{path: strings.TrimSuffix(path, separator) + separator})
		}
	}
	return folders
}

// mayBeServers reports whether a tool of this kind can be a server's.
func (k *callKind) mayBeServers() bool {
	_, local := toolname.Split(k.tool)
	return local != k.tool || strings.Contains(k.tool, "*")
}

// possibleOfFolders returns what each within() of one value can give, by the others.
//
// A path fails for every folder or for none. A server's path can be in doubt for data/private,
// as private/x is, and yet be outside data.
func possibleOfFolders(kin []*atom, mayBeServers bool) []truths {
	var (
		holding [][]folder // each is a list that every path is in
		missed  []folder   // no path is in any of these
	)
	shared := anyTruth
	for _, a := range kin {
		switch a.open() {
		case only(rules.True):
			holding = append(holding, a.folders)
		case only(rules.False):
			missed = append(missed, a.folders...)
		case only(rules.Failure):
			shared &= only(rules.Failure)
		}
		if !a.open().has(rules.Failure) {
			shared &^= only(rules.Failure)
		}
	}
	isMissed := func(f folder) bool { return slices.Contains(missed, f) }
	isInMissed := func(f folder) bool { return slices.ContainsFunc(missed, f.isIn) }
	possible := make([]truths, len(kin))
	for i, a := range kin {
		possible[i] = shared
		isInThis := func(f folder) bool { return slices.ContainsFunc(a.folders, f.isIn) }
		if slices.ContainsFunc(holding, func(list []folder) bool { return every(list, isInThis) }) {
			possible[i] &= only(rules.True)
		}
		if every(a.folders, isInMissed) {
			possible[i] &^= only(rules.True)
			if !mayBeServers || every(a.folders, isMissed) {
				possible[i] &^= only(rules.Maybe)
			}
		}
	}
	return possible
}

func every[T any](list []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(list, func(each T) bool { return !holds(each) })
}
