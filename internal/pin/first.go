package pin

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/filetree"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/known"
	"github.com/toolgrade/toolgrade/internal/pin/npm"
	v1 "github.com/toolgrade/toolgrade/internal/pin/v1"
)

// This file is how code that was signed under the first rules is installed, started and advised
// on. What those rules hash is in package v1, and nothing here bears on it.

// firstRules is the Rules of a Summary that package v1 made.
const firstRules = 0

// scanLikeFirst is [Store.Scan] for a summary of the first rules. The package comes from this
// host's own record, so a summary can't choose the program that runs.
func (s *Store) scanLikeFirst(r Request, like *Summary) (*Code, error) {
	if like.Package == nil {
		return s.scanFirst(r, nil)
	}
	index := s.firstIndex(r)
	stamp := disk.StampOf(index)
	var pkg *Package
	if record, ok := readInstalled(index); ok {
		if _, err := os.Stat(s.Path(record.Package.Tree)); err == nil {
			pkg = &record.Package
		}
	}
	code, err := s.scanFirst(r, pkg)
	if err != nil {
		return nil, err
	}
	code.found.Saw(disk.Sighting{Path: index, Stamp: stamp})
	return code, nil
}

// ScanFormer reads the code of a tool that was never adopted as the first rules' grants cover it:
// by those rules, unless it is a launcher whose package an adoption has installed. It is only for
// judging such grants.
func (s *Store) ScanFormer(r Request) (*Code, error) {
	if words, err := r.Vars.All(r.Spec.Command); err == nil && isLauncher(words) {
		if code, err := s.scan(r, &Summary{Rules: secondRules}, &lookup{store: s}); err == nil && code.Package != nil {
			return code, nil
		}
	}
	return s.scanFirst(r, nil)
}

// scanFirst reads the code of a command by the first rules. pkg is what its npx runs, or nil.
func (s *Store) scanFirst(r Request, pkg *Package) (*Code, error) {
	code, _, err := newCode(r)
	if err != nil {
		return nil, err
	}
	request := v1.Request{Spec: r.Spec, Vars: r.Vars}
	if pkg != nil {
		request.Package = s.Path(pkg.Tree)
		code.Package = pkg
		code.head = []string{"node", filepath.Join(request.Package, pkg.Bin)}
		code.replaced = v1.ParseNpx(r.Spec.Command).Words
	}
	read, err := v1.Scan(&s.hasher, request)
	if err != nil {
		return nil, err
	}
	code.Uses = read.Uses
	code.Summary.Outside = read.OutsideSums
	code.Tree = read.Tree
	code.Outside = read.Outside
	code.argv0 = read.Argv0
	code.program = read.Program
	if read.Tree != nil {
		code.Summary.Tree = read.Tree.Sum
	}
	for i, a := range read.Arguments {
		// These rules take data for code too.
		code.uses[i] = use{flag: a.Flag, path: a.Path, maybeData: i != 1 && !gather.IsCode(a.Path)}
	}
	for _, t := range code.trees() {
		code.needed = append(code.needed, t.Roots...)
	}
	for _, seen := range read.Seen {
		code.found.Saw(seen)
	}
	return code, nil
}

func (s *Store) firstIndex(r Request) string {
	npx := v1.ParseNpx(r.Spec.Command)
	return s.index("npm", r.Project, npx.Package, npx.Program)
}

// restoreFirst installs a package that another host pinned by the first rules.
func (s *Store) restoreFirst(ctx context.Context, r Request, like gather.Like) error {
	npx := v1.ParseNpx(r.Spec.Command)
	code, _, err := newCode(r)
	if err != nil {
		return err
	}
	installer, err := code.installer("npm", "")
	if err != nil {
		return err
	}
	command := &npm.Command{Packages: []string{npx.Package}, Program: npx.Program}
	var pkg Package
	err = s.build(s.folder.Code(), func(into string) (string, error) {
		// From that folder and not the workspace, whose .npmrc those rules do not cover.
		got, err := command.Install(ctx, installer, into, into, &like)
		if err != nil {
			return "", err
		}
		t, err := new(filetree.Hasher).Folder(into, nil)
		if err != nil {
			return "", fmt.Errorf("the package %q: %w", npx.Package, err)
		}
		pkg = Package{Name: got.Name, Version: got.Version, Bin: got.Bin, Tree: t.Sum}
		return t.Sum, nil
	})
	if err != nil {
		return err
	}
	return installed{Version: 1, Package: pkg}.write(s.firstIndex(r))
}

// PinsData says why a process that may write must not run from the copy: the first rules
// put its data there, so that a write would be lost. It is nil for all other code.
func (c *Code) PinsData() error {
	if c.Rules != firstRules || c.Tree == nil {
		return nil
	}
	if c.Package != nil {
		facts := known.Lookup("npm", c.Package.Name, c.Package.Version)
		if facts != nil && facts.Data != nil && !filepath.IsAbs(c.getenv(facts.DataVariable)) {
			return fmt.Errorf("%s keeps its data inside its package, which an earlier release pinned as code", c.Package.Name)
		}
		return nil
	}
	named := slices.Collect(maps.Values(c.Uses))
	for _, f := range c.Tree.Files {
		isData := gather.NamedLikeData(f.Path) && !strings.Contains(f.Path, "node_modules/")
		isDatabase := slices.Contains(named, f.Path) &&
			strings.HasPrefix(gather.Head(filepath.Join(c.root, f.Path)), "SQLite format")
		if isData || isDatabase {
			return fmt.Errorf("an earlier release pinned its data file %s as code", f.Path)
		}
	}
	return nil
}

// stricterThanFirst is [Store.Stricter] for code of the first rules.
func (s *Store) stricterThanFirst(first *Code) string {
	if err := first.PinsData(); err != nil {
		return err.Error()
	}
	l := &lookup{store: s}
	code, err := s.scan(first.request, nil, l)
	switch {
	case l.missed != nil && first.Package == nil:
		return "only its launcher is pinned, and not the package that it runs"
	case l.missed != nil:
		return "its package runs from the store, where a write would withhold it"
	case err != nil:
		return "only a part of its code is pinned: " + err.Error()
	case code.head != nil || code.unfound != "":
		return "the code that its command would run is not what is pinned"
	}
	for _, path := range slices.Concat(code.found.Files, code.found.Packages) {
		if !first.needs(path) {
			return "it loads " + disk.Short(code.root, path) + ", which is not pinned"
		}
	}
	for _, name := range code.Data {
		if first.has(disk.From(code.root, name)) {
			return "its data file " + name + " is pinned as code"
		}
	}
	return ""
}
