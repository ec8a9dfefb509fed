package hook

import (
	"cmp"
	"io/fs"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// A search is a call of Grep or Glob. Both run ripgrep, which looks at hidden files, follows no
// link, and passes over what git ignores unless a glob matches it.
type search struct {
	cwd      string
	dir      string   // or the one file
	globs    []string // a file must match one, if there are any
	excluded []string // and none of these
	fileType string
	prints   bool           // lines, and not only names or counts
	pattern  *regexp.Regexp // nil if it has a syntax that Go lacks, so that any line may match
}

func searchOf(args rawjson.Object, cwd string, kind touch) search {
	s := search{cwd: cwd, dir: pathFrom(cwd, args.TextOf("path"))}
	if kind == byNames {
		glob := args.TextOf("pattern")
		if filepath.IsAbs(glob) {
			s.dir, glob = doublestar.SplitPattern(glob)
		}
		s.globs = []string{glob}
		return s
	}
	for _, field := range strings.Fields(args.TextOf("glob")) {
		globs := []string{field}
		if !strings.Contains(field, "{") {
			globs = strings.Split(field, ",")
		}
		for _, glob := range globs {
			if rest, isExcluded := strings.CutPrefix(glob, "!"); isExcluded {
				s.excluded = append(s.excluded, rest)
			} else {
				s.globs = append(s.globs, glob)
			}
		}
	}
	s.fileType = args.TextOf("type")
	s.prints = args.TextOf("output_mode") == "content"
	flags := "m"
	for key, flag := range map[string]string{"-i": "i", "multiline": "s"} {
		if value := args.Get(key); value != nil && string(value) != "false" {
			flags += flag
		}
	}
	s.pattern, _ = regexp.Compile("(?" + flags + ")" + args.TextOf("pattern"))
	return s
}

// mentions returns the search's folder, and the part of each glob that comes before any wildcard.
func (s search) mentions() []mention {
	mentions := []mention{{path: s.dir}}
	for _, glob := range s.globs {
		if base, _ := doublestar.SplitPattern(glob); base != "." {
			mentions = append(mentions, mention{path: disk.From(s.dir, base)})
		}
		if whole := disk.From(s.dir, glob); disk.Exists(whole) {
			mentions = append(mentions, mention{path: whole})
		}
	}
	return mentions
}

// trees returns the search's folder, if what lies below it matters.
func (s search) trees() []string {
	if s.prints || slices.ContainsFunc(s.globs, namesSecret) {
		return []string{s.dir}
	}
	return nil
}

// reaches returns the hidden files and folders that a glob names, or of which lines would be printed.
func (s search) reaches(found *confine.Findings) (reached []mention) {
	if s.trees() == nil {
		return nil
	}
	s.dir = disk.Resolve(s.dir)
	naming := slices.DeleteFunc(slices.Clone(s.globs), func(glob string) bool { return !namesSecret(glob) })
	for _, hidden := range found.In(s.dir) {
		if s.matches(naming, hidden) || (s.prints && s.printsFrom(hidden)) {
			reached = append(reached, mention{path: hidden})
		}
	}
	return reached
}

var (
	alternatives = lazy.Regexp(`\{[^{}]*\}`)
	wildcards    = lazy.Regexp(`\*+|\?`)
)

// namesSecret reports whether a glob is after secrets, as .env* and **/*.pem are, and *.json is not.
func namesSecret(glob string) bool {
	if at := alternatives.FindStringIndex(glob); at != nil && strings.Count(glob, "{") <= 3 {
		names := func(choice string) bool { return namesSecret(glob[:at[0]] + choice + glob[at[1]:]) }
		return slices.ContainsFunc(strings.Split(glob[at[0]+1:at[1]-1], ","), names)
	}
	withAny := func(filling string) string { return filepath.FromSlash(wildcards.ReplaceAllString(glob, filling)) }
	return confine.HasSecretsName(withAny("")) || confine.HasSecretsName(withAny("x"))
}

// matches reports whether a glob matches a path. One with no slash is about a name at any depth.
func (s search) matches(globs []string, file string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		glob = path.Clean(strings.TrimPrefix(glob, "/"))
		if !strings.Contains(glob, "/") {
			return doublestar.MatchUnvalidated(glob, filepath.Base(file))
		}
		return doublestar.MatchUnvalidated(glob, disk.Short(s.dir, file)) ||
			doublestar.MatchUnvalidated(glob, disk.Short(disk.Resolve(s.cwd), file))
	})
}

// filesTried bounds the look into one hidden folder. Beyond it, any line may match.
const filesTried = 1000

// printsFrom reports whether the search would print a line of a file, or of one in a folder.
func (s search) printsFrom(hidden string) (prints bool) {
	tried := 0
	// What can't be listed can't be searched either.
	_ = filepath.WalkDir(hidden, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil
		case s.matches(s.excluded, file) && entry.IsDir():
			return fs.SkipDir
		case !entry.Type().IsRegular() || !s.selects(file):
			return nil
		}
		tried++
		if tried <= filesTried && !s.hasMatch(file) {
			return nil
		}
		prints = s.globs != nil || !s.isIgnored(file)
		if prints || s.isIgnored(hidden) {
			return fs.SkipAll
		}
		return nil
	})
	return prints
}

// mixedTypes are those of ripgrep's types that may take in a secret whose extension is not the type's name.
var mixedTypes = strings.Fields("all config ini java json ruby sh tf toml txt xml yaml zsh")

func (s search) selects(file string) bool {
	switch {
	case s.matches(s.excluded, file):
		return false
	case s.globs != nil:
		return s.matches(s.globs, file)
	case s.fileType == "" || slices.Contains(mixedTypes, s.fileType):
		return true
	}
	extension := cmp.Or(strings.TrimPrefix(filepath.Ext(file), "."), "none")
	return extension[0] == s.fileType[0] && extension != "env" // py for python, rs for rust
}

func (s search) hasMatch(file string) bool {
	data, err := limit.ReadFile(file, limit.Message)
	return err != nil || s.pattern == nil || s.pattern.Match(data)
}

// isIgnored reports whether the search surely passes over a path because git ignores it.
func (s search) isIgnored(file string) bool {
	for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if disk.Exists(filepath.Join(dir, ".ignore")) || disk.Exists(filepath.Join(dir, ".rgignore")) {
			return false // ripgrep lets those take a pattern back
		}
		if dir != s.dir && disk.Within(dir, s.dir) && disk.Exists(filepath.Join(dir, ".git")) {
			return false // the patterns of one repository end at another
		}
	}
	ignores := func(path string) bool {
		return exec.Command("git", "-C", s.dir, "check-ignore", "--quiet", "--no-index", "--", path).Run() == nil
	}
	return ignores(file) && !ignores(s.dir) // a folder that it is given is searched all the same
}
