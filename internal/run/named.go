package run

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/gitdir"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/run/toolchain"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// This file finds the paths that a tool's command and env name, and writes them so that one
// signature serves every clone and every home folder.

// FindReads returns the FoundReads of a recipe that is being adopted.
func (h *Host) FindReads(spec launch.Process, vars *launch.Vars) ([]string, error) {
	vars = vars.In(os.DevNull)
	hiding, err := h.Hiding(spec.Hide, vars.OfHost())
	if err != nil {
		return nil, err
	}
	home := homeFolder()
	var found []string
	for _, m := range h.mentions(spec, vars) {
		hidden, err := hiding.Hides(m.path)
		if err != nil {
			return nil, err
		}
		if !hidden { // it would stay so, and the review must not say otherwise
			found = append(found, h.portable(m, home))
		}
	}
	for _, written := range spec.Reads {
		if launch.IsListName(written) {
			continue
		}
		name, err := vars.OfHost().Name(written)
		if err != nil {
			return nil, err
		}
		target, steady := h.follow(name)
		switch {
		case steady:
		case isTooWide(target, home):
			err := fmt.Errorf("reads names %s, which is a link to %s", written, target)
			return nil, hint.Wrap(err, "if it should read all that, name that folder itself")
		default:
			found = append(found, h.portable(mention{path: name}, home))
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// ReadsBeyondDefault returns what a witness would read that no tool gets on its own word: paths
// outside [Host.DefaultReads], and hidden ones that its reads names exactly. It runs nothing.
func (h *Host) ReadsBeyondDefault(code pin.Request) (beyond []string, err error) {
	spec, vars := code.Spec, code.Vars
	hiding, err := h.Hiding(spec.Hide, vars.OfHost())
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, m := range h.mentions(spec, vars) {
		paths = append(paths, m.path)
	}
	for _, written := range slices.Concat(spec.Reads, spec.Files) {
		if launch.IsListName(written) {
			continue
		}
		name, err := vars.OfHost().Name(written)
		if err != nil {
			return nil, err
		}
		paths = append(paths, name)
		hidden, err := hiding.Hides(name)
		if err != nil {
			return nil, err
		}
		if hidden && slices.Contains(spec.Reads, written) {
			beyond = append(beyond, disk.Short(h.Root, name))
		}
	}
	given := h.DefaultReads()
	for _, path := range paths {
		if real := disk.Resolve(path); !disk.WithinAny(real, given) && !confine.OfTheSystem(real) {
			beyond = append(beyond, real)
		}
	}
	slices.Sort(beyond)
	return slices.Compact(beyond), nil
}

// A mention is a path in a word of a command or in a value of env.
type mention struct {
	path     string // absolute, with its links
	relative bool   // it is written from the workspace, so it moves with that
	literal  bool   // it is written out from /, so it is the same for every user
}

// mentions returns the paths that a process names, and would not be given otherwise. It has
// none if the process does not have the default of reads.
func (h *Host) mentions(spec launch.Process, vars *launch.Vars) (all []mention) {
	if !spec.ReadsDefault() {
		return nil
	}
	dir, err := vars.Name(spec.Cwd) // with its links, which a pull may have made
	if err != nil {
		return nil // it can't start
	}
	cwd, _ := vars.Expand(spec.Cwd) // as Name has just done
	movesWithWorkspace := func(path string) bool {
		isRelative := !filepath.IsAbs(path) && !strings.HasPrefix(path, "~")
		return isRelative || strings.HasPrefix(path+"/", vars.Workspace+"/")
	}
	home := homeFolder()
	add := func(written, value string) {
		m := mention{path: disk.From(dir, value), literal: filepath.IsAbs(spec.Cwd)}
		if filepath.IsAbs(value) {
			m.literal = strings.Contains(written, value)
		}
		if rest, ok := strings.CutPrefix(value, "~/"); ok {
			m = mention{path: filepath.Join(home, rest)}
		}
		m.relative = movesWithWorkspace(value) && (filepath.IsAbs(value) || movesWithWorkspace(cwd))
		// Any word is a path from the working folder, a token too, and must not reach the ledger as one.
		isAPath := exists(m.path) || (spelledAsAPath.MatchString(value) && mayBeMade(m.path))
		if isAPath && h.isWorthGiving(m.path, home) {
			all = append(all, m)
		}
	}
	values := slices.Clone(spec.Command)
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		if name != "PATH" {
			values = append(values, spec.Env[name])
		}
	}
	for i, written := range values {
		value, err := vars.Expand(written)
		if i == 0 || err != nil { // the program is code; and with a variable unset, nothing starts
			continue
		}
		for _, path := range pathsIn(value) {
			add(written, path)
		}
	}
	if spec.Cwd != "" {
		add(spec.Cwd, ".")
	}
	own, _ := vars.Expand(spec.Env["PATH"])
	for _, folder := range filepath.SplitList(own) {
		if !slices.Contains(filepath.SplitList(os.Getenv("PATH")), folder) {
			for _, path := range toolchain.OfFolder(folder, home, h.Root) {
				add(spec.Env["PATH"], path)
			}
		}
	}
	return all
}

var (
	// beforeAPath is an option or a scheme, as in --root=/srv, -I/srv and sqlite:////srv/app.db.
	beforeAPath    = lazy.Regexp(`^(--?[\w.-]+=)?(file://|sqlite:///)?|^-[A-Za-z]\b`)
	spelledAsAPath = lazy.Regexp(`^(~|\.\.?)?/`)
	// innerPath is a path in a list, or in the text of a script. A URL's is not one.
	innerPath = lazy.Regexp(`(?:^|^-[A-Za-z]|[\s"'=:,;(<\[])((?:~|\.\.)?/[^/\s"':,;()<>|&\]][^\s"':,;()<>|&\]]*)`)
)

// pathsIn returns what in a word may be a path.
func pathsIn(word string) (paths []string) {
	whole := beforeAPath.ReplaceAllString(word, "")
	if whole != "" && !strings.Contains(whole, "\n") {
		paths = append(paths, whole)
	}
	for _, m := range innerPath.FindAllStringSubmatch(word, -1) {
		if m[1] != whole {
			paths = append(paths, m[1])
		}
	}
	return paths
}

// isWorthGiving reports whether naming a path opens it, and it is not open already.
func (h *Host) isWorthGiving(path, home string) bool {
	real := disk.Resolve(path)
	switch {
	case disk.Within(real, h.Root) || confine.OfTheSystem(real):
		return false
	case isTooWide(real, home) || disk.Within(real, "/dev") || disk.Within(real, "/proc") || disk.Within(path, "/proc"):
		return false
	}
	return true
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// mayBeMade is for a file that a server's writer makes later. A word such as /v1/items has no folder to be in.
func mayBeMade(path string) bool {
	dir := filepath.Dir(path)
	return dir != filepath.Dir(dir) && exists(dir+"/.") && !strings.ContainsAny(filepath.Base(path), " :,;*")
}

// isTooWide reports whether a folder is the home folder, or is above it. Only reads can give one such.
func isTooWide(dir, home string) bool {
	return disk.Within(cmp.Or(home, string(filepath.Separator)), dir)
}

// portable writes a path as it is signed: from the workspace, from ~/ or from /. A link that a
// pull could move is replaced by where it leads, and any other is kept, since it is the machine's own.
func (h *Host) portable(m mention, home string) string {
	if target, steady := h.follow(m.path); !steady {
		m = mention{path: target, relative: disk.Within(target, cmp.Or(gitdir.CheckoutOf(h.Root), h.Root))}
	}
	if fromRoot, err := filepath.Rel(h.Root, m.path); err == nil && m.relative {
		if strings.HasPrefix(fromRoot, "../") {
			return fromRoot
		}
		return "./" + fromRoot
	}
	if m.literal {
		return m.path
	}
	for _, spelling := range []string{home, filepath.Clean(os.Getenv("HOME"))} {
		if filepath.IsAbs(spelling) && disk.Within(m.path, spelling) {
			return "~/" + disk.Short(spelling, m.path)
		}
	}
	return m.path
}

// located is the reverse of portable, on this machine. It is "" for a path in a home folder that there is not.
func (h *Host) located(signed, home string) string {
	rest, atHome := strings.CutPrefix(signed, "~/")
	switch {
	case !atHome:
		return disk.From(h.Root, signed)
	case home == "":
		return ""
	}
	return filepath.Join(home, rest)
}
