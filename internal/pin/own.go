package pin

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/filetree"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/uv"
)

// Own is the workspace's part in what a command runs as it is written: all that a pull could
// edit. It leaves out installed programs and packages, so that neither an update of node nor
// an adoption moves it.
type Own struct {
	Sum string // "" if the workspace has no part in it
	// Exposed says that it can load code from the workspace, and so perhaps more than Sum covers.
	Exposed bool

	scans   []*Code
	sources *Tree // nil if the code was found without them
}

// Fresh reports whether no stat has changed since the files were read. o may be nil.
func (o *Own) Fresh() bool {
	if o == nil || slices.ContainsFunc(o.scans, func(c *Code) bool { return !c.Fresh() }) {
		return false
	}
	return o.sources == nil || o.sources.Fresh()
}

// launcherFiles are a project's settings that can have a launcher run other code.
var launcherFiles = []string{".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "uv.toml"}

// ScanOwn reads the workspace's part in a command. It installs and runs nothing. Where a launcher
// such as `go run` chooses the code as it starts, every source file of the workspace counts.
func (s *Store) ScanOwn(r Request) (*Own, error) {
	missing := &noSupplier{}
	sc, err := s.newScan(r, missing)
	if err != nil {
		return nil, err
	}
	words := slices.Clone(sc.words)
	own := &Own{scans: []*Code{sc.Code}}
	unfound := sc.run(nil)
	if disk.Passing(unfound) {
		return nil, unfound
	}
	sums := []string{sc.Summary.Tree, missing.source}
	if unfound != nil {
		named, err := s.scanAsWritten(r)
		if err != nil {
			return nil, err
		}
		own.scans = append(own.scans, named)
		sums = append(sums, named.Summary.Tree)
		// A file that is named may import any other.
		if named.Tree != nil || !fetchesItsCode(words, missing.ordered) {
			own.sources, err = s.hasher.Read(sc.root, filetree.Root{Path: sc.root, Skip: notOfAnyBuild})
			if err != nil {
				return nil, err
			}
			sums = append(sums, own.sources.Sum)
		}
	}
	hasCodeHere := strings.Join(sums, "") != ""
	own.Exposed = hasCodeHere || sc.searchesWorkspace() || (unfound == nil && sc.looksInWorkspace())
	if isLauncher(words) {
		for dir := sc.dir; disk.Within(dir, sc.root) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			for _, name := range launcherFiles {
				sums = append(sums, sc.found.Read(filepath.Join(dir, name)))
			}
		}
	}
	if strings.Join(sums, "") != "" {
		own.Sum = sumOfTexts(sums)
	}
	return own, nil
}

// fetchesItsCode reports whether a launcher runs a package or an image, and not the project that it is in.
func fetchesItsCode(words []string, orderedPackage bool) bool {
	if c, _ := uv.Parse(words); c != nil {
		return c.Tool
	}
	switch gather.ProgramName(words[0]) {
	case "go":
		return slices.ContainsFunc(words[1:], func(word string) bool { return strings.Contains(word, "@") })
	case "pipx":
		return true
	}
	return orderedPackage || isContainer(words)
}

// The files that a compiler or a build tool reads, beside those that [notSource] keeps.
var (
	compiledEndings = strings.Fields(".go .rs .c .h .cc .cpp .cs .csproj .fs .kt .kts .scala .gradle .nix .lock")
	buildFiles      = strings.Fields(`go.mod go.work Cargo.toml Gemfile Makefile Pipfile deno.json deno.jsonc
		mise.toml pixi.toml pom.xml`)
)

func notOfAnyBuild(path string, isDir bool) bool {
	name := filepath.Base(path)
	if isDir {
		return name == "target" || notSourceOrBuilt(path, isDir) // a start writes there
	}
	compiled := slices.Contains(compiledEndings, filepath.Ext(name))
	return !compiled && !slices.Contains(buildFiles, name) && notSource(path, isDir)
}

// A noSupplier has no package and no environment, whatever is installed.
type noSupplier struct {
	ordered bool   // a package was asked for
	source  string // the sum of the files on this machine that it is made from
}

var errNotSupplied = errors.New("nothing is supplied")

func (n *noSupplier) supply(o order) (installed, error) {
	n.ordered = true
	n.source = o.source
	return installed{}, errNotSupplied
}

func (*noSupplier) sync(func(context.Context) error) error { return errNotSupplied }
