package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/gitdir"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/node"
	"github.com/toolgrade/toolgrade/internal/pin/python"
	"github.com/toolgrade/toolgrade/internal/run/toolchain"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A backing is who stands behind the paths that a recipe asks to read.
type backing uint8

const (
	byNoOne   backing = iota // a pulled manifest: its word only takes from what any tool is given
	byInit                   // a person was shown the server's entry, but neither its code nor its links
	byBound                  // the host's bound, which refuses the start unless it covers every path
	byConsent                // whoever asked for the witness
	bySigner                 // an approver, who was also shown where its paths led
)

func (h *Host) backingOf(p Placement) backing {
	switch {
	case p.approved() && p.Witness != nil:
		return byConsent
	case p.approved():
		return bySigner
	case p.Admitted:
		return byInit
	case h.Bound != nil:
		return byBound
	}
	return byNoOne
}

// Toolchains returns what "@toolchains" stands for at this moment.
func (h *Host) Toolchains() *toolchain.Set { return h.toolchains.Get(homeFolder(), h.Root) }

// readsToolchains reports whether a process is given all of them.
func (h *Host) readsToolchains(p Placement) bool {
	spec := p.keysOfReading()
	namesThem := slices.Contains(spec.Reads, launch.ToolchainsName) || slices.Contains(spec.Reads, "/")
	return (spec.ReadsDefault() || namesThem) && h.boundOn(p) == nil
}

// toolchainEnv returns the variables that lead a confined process to the toolchains, if it reads those.
func (h *Host) toolchainEnv(p Placement) []string {
	if !h.readsToolchains(p) {
		return nil
	}
	_, movesHome := p.Process.Env["HOME"]
	return h.Toolchains().Env(!p.Home && !movesHome)
}

// boundOn returns the bound that holds a placement, or nil. A server is the host's own, and has none.
func (h *Host) boundOn(p Placement) *Bound {
	if p.Admitted {
		return nil
	}
	return h.Bound
}

// DefaultReads returns what any confined process may read, whoever wrote it, beside the system's files.
func (h *Host) DefaultReads() []string { return h.defaultReads(h.Toolchains().Paths) }

func (h *Host) defaultReads(toolchains []string) []string {
	checkouts := []string{h.Root}
	if h.Beside != "" {
		checkouts = append(checkouts, h.Beside)
	}
	return slices.Concat(checkouts, gitPaths(h.Root, homeFolder()), toolchains)
}

// setReads gives a profile all that its process may read, but for its code in the state folder.
func (h *Host) setReads(profile *confine.Profile, p Placement, vars *launch.Vars) error {
	spec := p.keysOfReading()
	backing := h.backingOf(p)
	bound := h.boundOn(p)
	written := spec.Reads
	switch {
	case written != nil:
	case p.ReadsAll && backing == bySigner && bound == nil:
		written = []string{"/"}
	default:
		written = []string{launch.DefaultName}
	}

	toolchains := h.Toolchains().Paths
	reads := []string{} // nil would mean everything
	var moved []string  // names that now lead where no one has seen
	for _, entry := range written {
		switch entry {
		case launch.DefaultName:
			// A writer's witness runs in a copy of the workspace, and may still name the original.
			reads = append(reads, vars.Workspace, h.Root)
			reads = append(reads, bound.narrow(h.Root, h.defaultReads(toolchains))...)
			named := h.namedReads(p, backing)
			reads = append(reads, named...)
			profile.Secrets.Folders = append(profile.Secrets.Folders, named...)
			continue
		case launch.ToolchainsName:
			reads = append(reads, bound.narrow(h.Root, toolchains)...)
			continue
		}
		name, err := vars.Name(entry)
		if err != nil {
			return err
		}
		target, steady := h.follow(name)
		switch {
		case !steady && backing == byInit:
			continue
		case !steady && backing == bySigner && !slices.Contains(h.signedReads(p), target):
			moved = append(moved, name)
			continue
		}
		reads = append(reads, target)
		profile.Secrets.Folders = append(profile.Secrets.Folders, name)
		if isTooWide(target, homeFolder()) {
			// That is not searched, but the folders in which the tool works still are.
			spec.Reads = nil
			profile.Secrets.Folders = append(profile.Secrets.Folders, h.mentionedNow(spec, p.Vars, true)...)
		}
		if p.approved() {
			profile.Lift = append(profile.Lift, name)
		}
	}
	for _, name := range moved {
		if target := disk.Resolve(name); !disk.WithinAny(target, reads) && !confine.OfTheSystem(target) {
			err := fmt.Errorf("reads names %s, which now leads by a link to %s, and that was not signed",
				disk.Short(h.Root, name), disk.Short(h.Root, target))
			return hint.Wrap(hint.Mark(err, contract.ErrWithheld), "if it should read that, adopt and enable it again")
		}
	}
	if backing == byNoOne {
		reads = Intersect(reads, h.DefaultReads())
	}
	reads = append(reads, h.codeReads(p, backing)...)
	slices.Sort(reads)
	profile.Reads = append([]string{}, slices.Compact(reads)...)
	profile.Secrets.Toolchains = toolchains
	return nil
}

// ShellReads returns what the key reads of [shell] gives. The toolchains are always among it,
// since a shell is there to run the programs on PATH. No link that a pull could move is followed.
// It adds to secrets the places that must be searched for that.
func (h *Host) ShellReads(written []string, secrets *confine.Secrets) ([]string, error) {
	if written == nil {
		written = []string{launch.DefaultName}
	}
	secrets.Toolchains = h.Toolchains().Paths
	reads := append([]string{}, secrets.Toolchains...) // nil would mean everything
	for _, entry := range written {
		if entry == launch.DefaultName {
			reads = append(reads, h.Root)
			reads = append(reads, h.Bound.narrow(h.Root, gitPaths(h.Root, homeFolder()))...)
		}
		if launch.IsListName(entry) {
			continue
		}
		name, err := h.Vars().Name(entry)
		if err != nil {
			return nil, err
		}
		if target, steady := h.follow(name); steady {
			reads = append(reads, target)
			secrets.Folders = append(secrets.Folders, target)
		}
	}
	return reads, nil
}

// keysOfReading returns the process with the keys that decide what it reads. Code that is only
// being looked at has those that init showed, whatever its entry says by now.
func (p Placement) keysOfReading() launch.Process {
	spec := p.Process
	if p.Power == Bare && p.Admitted {
		spec.Reads = p.Shown.Reads
		spec.Cwd = p.Shown.Cwd
	}
	return spec
}

// namedReads returns what a process is given because its command or its env names it.
func (h *Host) namedReads(p Placement, backing backing) (paths []string) {
	switch backing {
	case byNoOne:
	case byConsent, bySigner:
		paths = h.signedReads(p)
	case byInit, byBound:
		paths = h.mentionedNow(p.keysOfReading(), p.Vars, backing == byBound)
	}
	for _, path := range paths {
		// SQLite keeps part of a database beside it.
		if slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, filepath.Ext(path)) {
			for _, suffix := range []string{"-wal", "-shm", "-journal"} {
				if part := path + suffix; disk.Resolve(part) == part {
					paths = append(paths, part)
				}
			}
		}
	}
	return paths
}

// mentionedNow returns where the paths that a process names lead at this moment. An env_file
// is neither signed nor recorded, so its values name none.
func (h *Host) mentionedNow(spec launch.Process, vars *launch.Vars, throughAnyLink bool) (paths []string) {
	for _, m := range h.mentions(spec, vars.In(os.DevNull).OfHost()) {
		if target, steady := h.follow(m.path); steady || throughAnyLink {
			paths = append(paths, target)
		}
	}
	return paths
}

// signedReads returns the recipe's FoundReads on this machine. The record may have been made on
// another, or by anyone, so each is held again to the rules by which an adoption finds them.
func (h *Host) signedReads(p Placement) (paths []string) {
	home := homeFolder()
	for _, signed := range p.FoundReads {
		name := h.located(signed, home)
		if name == "" {
			continue
		}
		if target, steady := h.follow(name); steady && !isTooWide(target, home) {
			paths = append(paths, target)
		}
	}
	return paths
}

// follow returns where a path leads. That is steady unless a link on the way lies in the
// workspace or in another checkout, where a pull can point it anywhere.
func (h *Host) follow(path string) (target string, steady bool) {
	target = disk.Resolve(path)
	if target == path {
		return target, true
	}
	home := homeFolder()
	mayBePulled := func(link string) bool {
		checkout := gitdir.CheckoutOf(filepath.Dir(link))
		return disk.Within(link, h.Root) || (checkout != "" && !isTooWide(checkout, home))
	}
	return target, !slices.ContainsFunc(disk.LinksIn(path), mayBePulled)
}

// codeReads returns what a process reads as its code. A manifest can call any file its code, and
// a pull can add to a server's, so code that no one has approved opens little more than its program.
func (h *Host) codeReads(p Placement, backing backing) (paths []string) {
	for _, path := range p.Code.Libraries() {
		if target, steady := h.follow(path); steady || backing == byBound {
			paths = append(paths, target)
		}
	}
	needed := p.Code.Readable(p.Copy != nil)
	if backing != byNoOne && backing != byInit {
		return append(paths, needed...)
	}
	for _, program := range p.Code.Programs() { // running a file takes the right to read it
		paths = append(paths, disk.Resolve(program))
	}
	for _, path := range needed {
		if isInstalledPackage(path) && disk.Resolve(path) == path {
			paths = append(paths, path)
		}
	}
	if backing == byNoOne {
		for i, path := range needed {
			needed[i] = disk.Resolve(path)
		}
		return append(paths, Intersect(needed, h.DefaultReads())...)
	}

	// Of the places where the entry that was shown has its code, a server reads the files that are code.
	shown := p.keysOfReading()
	shown.Reads = nil
	places := h.DefaultReads()
	for _, path := range append(h.mentionedNow(shown, p.Vars, false), p.Code.Programs()[0]) {
		if project := projectOf(path); !isTooWide(project, homeFolder()) {
			places = append(places, project)
		}
	}
	for _, file := range slices.Concat(needed, p.Code.Files()) {
		isOwn := disk.WithinAny(file, places) && !isInstalledPackage(file)
		if isOwn && isRegular(file) && isCode(file) && disk.Resolve(file) == file {
			paths = append(paths, file)
		}
	}
	return paths
}

func isInstalledPackage(path string) bool {
	inside := filepath.Join(path, "package", "file")
	return node.PackageOf(inside) != "" || python.PackageOf(inside) != ""
}

var projectFiles = []string{"package.json", "pyproject.toml"}

func isCode(file string) bool {
	return slices.Contains(projectFiles, filepath.Base(file)) || gather.IsCode(file)
}

// projectOf returns the folder of the package that a file of code belongs to, or else the file's own folder.
func projectOf(file string) string {
	for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if slices.ContainsFunc(projectFiles, func(name string) bool { return isRegular(filepath.Join(dir, name)) }) {
			return dir
		}
	}
	return filepath.Dir(file)
}

// Intersect returns all that lies within one of a and within one of b. No path has a link in it.
func Intersect(a, b []string) []string {
	both := []string{}
	for _, x := range a {
		if disk.WithinAny(x, b) {
			both = append(both, x)
			continue
		}
		for _, y := range b {
			if disk.Within(y, x) {
				both = append(both, y)
			}
		}
	}
	return both
}
