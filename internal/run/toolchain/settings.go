package toolchain

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/secret"
)

// holdsCredential reports whether a file of settings may hold one, under a key or in a URL.
func holdsCredential(text string) bool {
	for line := range strings.Lines(text) {
		key, value, assigns := strings.Cut(line, "=")
		if !assigns {
			key, value = "", line
		}
		if len(secret.Find(strings.Trim(key, "#\"' \t"), strings.Trim(value, "\"' \t\r\n"))) > 0 {
			return true
		}
	}
	return false
}

// readSettings returns the text of a file that may be given.
func (s *search) readSettings(file string) (text string, ok bool) {
	real, ok := s.locate(file)
	if !ok {
		return "", false
	}
	s.watch(file)
	data, err := limit.ReadFile(real, limit.File)
	return string(data), err == nil
}

// addSettings gives a file of settings, and reports whether a process can then read it.
func (s *search) addSettings(file string) bool {
	if isFolder(file) || !s.add(file) {
		return false
	}
	name := disk.Short(s.home, file)
	if s.home != "" && disk.Within(file, s.home) && !slices.Contains(s.settings, name) {
		s.settings = append(s.settings, name)
	}
	return true
}

// gitFileKey matches the keys of git's config that name a further file which git reads.
var gitFileKey = lazy.Regexp(`(?im)^(?:[ \t]*\[.*\])?[ \t]*(path|excludesfile|attributesfile)[ \t]*=[ \t]*` +
	`(?:"([^"\n]*)"|([^#;\n]*))`)

// addGitSettings gives the user's config of git, with the files that it names. Git stops at one that
// it can't read, so one with a credential is given too: the sandbox hides that, and hands git a copy without it.
func (s *search) addGitSettings() {
	folder := s.expand("XDG_CONFIG_HOME/git")
	s.addSettings(filepath.Join(folder, "ignore"))
	s.addSettings(filepath.Join(folder, "attributes"))

	configs := []string{s.expand("~/.gitconfig"), filepath.Join(folder, "config")}
	if moved := s.getenv("GIT_CONFIG_GLOBAL"); moved != "" {
		configs = []string{moved}
	}
	main := "" // git can be led to one file only
	for i := 0; i < len(configs); i++ {
		text, ok := s.readSettings(configs[i])
		if !ok {
			continue
		}
		main = cmp.Or(main, configs[i])
		s.addSettings(configs[i])
		for _, m := range gitFileKey.FindAllStringSubmatch(text, -1) {
			file := m[2] + strings.TrimSpace(m[3])
			if strings.HasPrefix(file, "~/") {
				file = s.expand(file)
			}
			file = disk.From(filepath.Dir(configs[i]), file)
			if !isFolder(file) && !slices.Contains(configs, file) {
				configs = append(configs, file)
			}
		}
	}
	isUsual := main == filepath.Join(s.home, ".gitconfig") || main == filepath.Join(s.home, ".config/git/config")
	if main != "" && !isUsual {
		s.env = append(s.env, "GIT_CONFIG_GLOBAL="+main)
	}
}
