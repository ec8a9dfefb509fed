package wiring

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// excludeMark is the line before each of ours in git's exclude file.
const excludeMark = "# added by toolgrade setup"

// exclusions returns the paths that git is to pass over, and those that it is to see again.
func (j *job) exclusions(made []string) (exclude, include []string) {
	exclude = slices.Clone(j.want.Exclude)
	include = slices.Clone(j.want.Include)
	for _, f := range j.sortedFiles() {
		isPersonal := !j.want.Share || filepath.Base(f.path) == localSettingsName
		switch {
		case isPersonal && slices.Contains(made, f.path):
			exclude = append(exclude, f.path)
		case !isPersonal && len(f.want) > 0:
			include = append(include, f.path)
		}
	}
	return exclude, include
}

// relative returns a path from the top of its checkout. ok is false if it lies in none of this repository's.
func (r repository) relative(path string) (top, relative string, ok bool) {
	real := target(filepath.Clean(path))
	for _, top := range []string{r.top, r.mainTop} {
		if top != "" && disk.Within(real, top) && !strings.ContainsAny(real, "\r\n") {
			relative = disk.Short(top, real)
			if strings.HasSuffix(path, "/") {
				relative += "/"
			}
			return top, relative, true
		}
	}
	return "", "", false
}

var (
	escapePattern   = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, ` `, `\ `)
	unescapePattern = strings.NewReplacer(`\\`, `\`, `\`, ``)
)

// editExclusions takes out our lines for include, and adds one for each of exclude that git would see.
func (j *job) editExclusions(exclude, include []string) error {
	included := j.repo.relatives(include)
	err := j.editExcludeFile(nil, func(relative string) bool { return slices.Contains(included, relative) })
	if err != nil {
		return err
	}
	return j.editExcludeFile(j.repo.seenByGit(exclude), func(string) bool { return false })
}

// seenByGit returns those of some paths that git does not ignore, from the top of their checkout.
func (r repository) seenByGit(paths []string) (seen []string) {
	for _, path := range paths {
		if top, relative, ok := r.relative(path); ok && !isIgnored(top, relative) {
			seen = append(seen, relative)
		}
	}
	return seen
}

func (r repository) relatives(paths []string) (list []string) {
	for _, path := range paths {
		if _, relative, ok := r.relative(path); ok {
			list = append(list, relative)
		}
	}
	return list
}

// dropSpentExclusions takes out our lines for what no checkout has any longer, but for those of kept.
func (j *job) dropSpentExclusions(kept []string) error {
	if j.repo.common == "" {
		return nil
	}
	tops := []string{j.repo.top}
	listed, _ := git(j.repo.top, "worktree", "list", "--porcelain") // failing that, this one counts
	for line := range strings.Lines(listed) {
		if top, ok := strings.CutPrefix(trimLineEnd(line), "worktree "); ok {
			tops = append(tops, top)
		}
	}
	kept = j.repo.relatives(kept)
	return j.editExcludeFile(nil, func(relative string) bool {
		has := func(top string) bool { return disk.Exists(filepath.Join(top, relative)) }
		return !slices.Contains(kept, relative) && !slices.ContainsFunc(tops, has)
	})
}

func (j *job) editExcludeFile(added []string, goes func(relative string) bool) error {
	if j.repo.common == "" {
		return nil
	}
	return j.writer.update(filepath.Join(j.repo.common, "info", "exclude"), func(now content) (content, error) {
		text, supplied := withLastLineEnd(now.text)
		var lines []string
		ours := map[string]bool{}
		for line := range strings.Lines(text) {
			if len(lines) > 0 && trimLineEnd(lines[len(lines)-1]) == excludeMark {
				relative := unescapePattern.Replace(strings.TrimPrefix(trimLineEnd(line), "/"))
				if goes(relative) {
					lines = lines[:len(lines)-1]
					continue
				}
				ours[relative] = true
			}
			lines = append(lines, line)
		}
		for _, relative := range added {
			if !ours[relative] {
				lines = append(lines, excludeMark+"\n", "/"+escapePattern.Replace(relative)+"\n")
			}
			ours[relative] = true
		}
		text = strings.Join(lines, "")
		if supplied {
			text = trimLineEnd(text)
		}
		return content{text: text, exists: now.exists || text != ""}, nil
	})
}
