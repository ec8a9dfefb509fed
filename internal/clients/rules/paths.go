package rules

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/unread"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// addReadRules adds the specifiers of one list of rules on Read. Claude Code reads each like a line of
// .gitignore: from the top of the file system after //, from the home folder after ~/, from the layer's
// base after /, and else from where it runs.
func (r *Rules) addReadRules(run Run, l layer, specifiers []string) {
	top := r.dirs[len(r.dirs)-1]
	var relative []unread.Pattern // only these have exceptions, and only from later rules of the same list
	for _, specifier := range specifiers {
		specifier = strings.TrimSpace(specifier)
		switch {
		case strings.HasPrefix(specifier, "!"):
			for i, p := range relative {
				relative[i].Except = append(p.Except, exception(specifier[1:], disk.Short(p.Dir, run.Dir))...)
			}
		case strings.HasPrefix(specifier, "//"):
			r.addPattern(unread.Pattern{Dir: rootOf(run.Dir), Glob: globOf(specifier)})
		case strings.HasPrefix(specifier, "~/"):
			r.addPattern(unread.Pattern{Dir: run.home(), Glob: globOf(specifier[1:])})
		case strings.HasPrefix(specifier, "/"):
			r.addPattern(unread.Pattern{Dir: l.base, Glob: globOf(specifier)})
			fromTop := unread.Pattern{Dir: top, Glob: globOf(specifier)}
			if l.base == run.Dir && top != run.Dir && !fromTop.Names(run.Dir) {
				r.addPattern(fromTop)
			}
		default:
			// The client also reads it from wherever its shell has gone by cd, which it does not tell.
			p := unread.Pattern{Dir: top, Glob: "**/" + globOf(specifier)}
			if p.Names(run.Dir) { // it would hide the very folder that the user works in
				p.Dir = run.Dir
			}
			relative = append(relative, p)
		}
	}
	for _, p := range relative {
		r.addPattern(p)
	}
}

func (r *Rules) addPattern(p unread.Pattern) {
	if !unread.Valid(p.Glob) || !filepath.IsAbs(p.Dir) {
		r.doubt(fmt.Errorf("the pattern %.80q in the client's rules is not understood", p.Glob))
		return
	}
	r.Unread = append(r.Unread, p)
}

func rootOf(dir string) string { return filepath.VolumeName(dir) + string(filepath.Separator) }

// oddClass matches a class of characters that the client and doublestar read differently.
var oddClass = lazy.Regexp(`\[[!^][^\]/]*\]`)

var plainBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

// globOf returns a glob that names all that a line of .gitignore does, and may name a little more:
// a file where the line wants a folder, and any character where it has a negated class.
func globOf(pattern string) string {
	return wholeFolders(plainBraces.Replace(oddClass.ReplaceAllString(pattern, "?")))
}

// wholeFolders cleans a glob, and makes one that names all in a folder name the folder.
func wholeFolders(glob string) string {
	glob = path.Clean("/" + glob)
	for strings.HasSuffix(glob, "/**") {
		glob = strings.TrimSuffix(glob, "/**")
	}
	if len(glob) <= len("/") {
		return "*"
	}
	return glob[1:]
}

// exception returns the glob of a negated pattern that is read from a folder. It returns none if that
// might name more than the pattern does: to leave an exception out only hides more.
func exception(pattern, from string) []string {
	isPlain := pattern == path.Clean(pattern) && !strings.HasSuffix(pattern, "**") && !strings.Contains(pattern, "[")
	isRelative := strings.IndexAny(pattern, "/~") != 0 && !strings.HasPrefix(pattern, "..") && pattern != "."
	glob := globOf(pattern)
	if !strings.Contains(pattern, "/") {
		glob = "**/" + glob
	}
	glob = path.Join(unread.Quote(from), glob)
	if !isPlain || !isRelative || !unread.Valid(glob) {
		return nil
	}
	return []string{glob}
}

// anchor splits a path of a sandbox's settings into the folder that it starts from, and the rest.
func (run Run) anchor(base, written string) (dir, rest string) {
	switch {
	case written == "~" || strings.HasPrefix(written, "~/"):
		dir, rest = run.home(), written[1:]
	case strings.HasPrefix(written, "/"):
		dir, rest = rootOf(base), written
	default:
		dir, rest = base, written
	}
	// The parts with no wildcard belong to the folder.
	parts := strings.Split(strings.TrimSuffix(rest, "/**"), "/")
	for len(parts) > 0 && !strings.ContainsAny(parts[0], "*?[{") {
		dir = filepath.Join(dir, parts[0])
		parts = parts[1:]
	}
	return dir, strings.Join(parts, "/")
}

var plainBrackets = strings.NewReplacer("[", `\[`, "{", `\{`, "}", `\}`)

// programFolders are left to a process where a sandbox denies the whole file system, as the sandbox does.
var programFolders = strings.Fields("/bin /sbin /usr /lib /lib32 /lib64 /etc /dev /proc /sys /nix")

// addDeniedPath adds a path or a glob that a client's sandbox denies, less the opened paths inside it.
func (r *Rules) addDeniedPath(run Run, base, written string, opened []string) {
	if written == "" {
		return
	}
	dir, glob := run.anchor(base, written)
	if glob != "" {
		r.addPattern(unread.Pattern{Dir: dir, Glob: wholeFolders(glob)})
		if strings.ContainsAny(glob, "[{") { // which may also be a file's own name
			r.addPattern(unread.Pattern{Dir: dir, Glob: wholeFolders(plainBrackets.Replace(glob))})
		}
		return
	}
	dir = disk.Resolve(dir)
	var inside []string
	for _, path := range opened {
		if path = disk.Resolve(path); path != dir && disk.Within(path, dir) {
			inside = append(inside, path)
		}
	}
	if dir == rootOf(dir) {
		inside = append(inside, programFolders...)
	}
	if len(inside) == 0 {
		r.addPattern(unread.Pattern{Dir: filepath.Dir(dir), Glob: unread.Quote(filepath.Base(dir))})
		return
	}
	r.addAllBut(dir, inside)
}

// addAllBut adds all that is in a folder, but for some paths below it and the way to them.
func (r *Rules) addAllBut(dir string, opened []string) {
	all := unread.Pattern{Dir: dir, Glob: "*"}
	for _, path := range opened {
		if !disk.Within(path, dir) {
			continue
		}
		name, _, _ := strings.Cut(disk.Short(dir, path), "/")
		if slices.Contains(all.Except, unread.Quote(name)) {
			continue
		}
		all.Except = append(all.Except, unread.Quote(name))
		if next := filepath.Join(dir, name); !slices.Contains(opened, next) {
			r.addAllBut(next, opened)
		}
	}
	r.addPattern(all)
}
