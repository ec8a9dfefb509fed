package confine

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/gitdir"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/secret"
)

// globalConfigs returns where git looks for the settings of the user and of the system. With them
// are those of other toolchains, whose lines are like enough to git's to be judged the same way.
func (s Secrets) globalConfigs() []string {
	if s.Home == "" {
		return nil
	}
	configs := []string{"/etc/gitconfig"}
	for _, name := range homeSettings {
		for _, at := range s.places(name) {
			configs = append(configs, filepath.Join(at.dir, at.pattern))
		}
	}
	for _, variable := range []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"} {
		if path := os.Getenv(variable); filepath.IsAbs(path) {
			configs = append(configs, filepath.Clean(path))
		}
	}
	return configs
}

// A gitConfig is what a search needs of one file of git's settings.
type gitConfig struct {
	stamp    disk.Stamp
	includes []string // as they are written
	isSecret bool
	standIn  string // the file without its credentials
}

// judgeGitConfigs hides each config that holds a credential, among these and those that they include.
func (s *search) judgeGitConfigs(pending []string, home string, earlier *search) {
	for ; len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		stamp := s.stamp(name)
		path := s.resolve(name)
		if _, judged := s.configs[path]; judged {
			continue
		}
		config, known := earlier.configs[path]
		if !known || !config.stamp.Matches(stamp) {
			config = s.readGitConfig(path)
			config.stamp = stamp
		}
		s.configs[path] = config
		if config.isSecret {
			s.hidings = append(s.hidings, hiding{name: name, target: path, standIn: config.standIn})
		}
		for _, included := range config.includes {
			if rest, found := strings.CutPrefix(included, "~/"); found {
				included = filepath.Join(home, rest)
			}
			pending = append(pending, disk.From(filepath.Dir(name), included))
		}
	}
}

var (
	gitSection  = lazy.Regexp(`^\s*\[(?:"(?:[^"\\]|\\.)*"|[^\]"])*\]`)
	gitInclude  = lazy.Regexp(`(?i)^\s*path\s*=\s*(?:"([^"]*)"|([^#;]*))`)
	userInURL   = lazy.Regexp(`://[^/\s"]*@`)
	joinedLines = strings.NewReplacer("\\\r\n", "", "\\\n", "")
)

func (s *search) readGitConfig(path string) gitConfig {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		s.note(err)
		return gitConfig{}
	}
	data, err := gitdir.ReadFile(path)
	if err != nil {
		s.note(err)
		return gitConfig{}
	}
	var config gitConfig
	var standIn strings.Builder
	standIn.WriteString("# toolgrade has left the credentials out of this copy.\n")
	section := ""
	for line := range strings.Lines(joinedLines.Replace(strings.TrimPrefix(string(data), "\uFEFF"))) {
		header := gitSection.FindString(line)
		setting := line[len(header):]
		if header != "" {
			section = strings.ToLower(strings.TrimSpace(header))
		}
		if m := gitInclude.FindStringSubmatch(setting); m != nil && strings.HasPrefix(section, "[include") {
			config.includes = append(config.includes, m[1]+strings.TrimSpace(m[2]))
		}
		if secret.InGitConfig([]byte(line)) {
			config.isSecret = true
			line = withoutCredential(header, `[hidden]`) + withoutCredential(setting, "\n")
		}
		standIn.WriteString(line)
	}
	if config.isSecret {
		config.standIn = standIn.String()
	}
	return config
}

// withoutCredential takes the user and the password out of each URL in a part of a line. If
// the part may still hold a credential, it is replaced.
func withoutCredential(part, replacement string) string {
	part = userInURL.ReplaceAllString(part, "://")
	if secret.InGitConfig([]byte(part)) {
		return replacement
	}
	return part
}
