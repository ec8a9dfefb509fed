package confine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// Whatever else one of git's files holds, a password in a URL hides it, and is not in the copy that stands in.
func FuzzGitsFiles(f *testing.F) {
	const password = "hushHush42"
	path := filepath.Join(f.TempDir(), "config")
	f.Add("[include]\npath = \"a b\" # c\n[remote \"o\"]\n\turl = ", "\n")
	f.Add("[url \"", "\"] insteadOf = a:\r\n")
	f.Add("0 1 A <a@a.test> 1 +0000\tpull ", ": Fast-forward")
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, "hush") {
			return
		}
		text := before + " https://bob:" + password + "@git.test/a " + after
		testenv.OK(t, os.WriteFile(path, []byte(text), 0o600))
		if config := new(search).readGitConfig(path); !config.isSecret || strings.Contains(config.standIn, password) {
			t.Errorf("as a config, %q gives %+v", text, config)
		}
		if log := readGitLog(path); !log.isSecret || strings.Contains(log.standIn, password) {
			t.Errorf("as a log, %q gives %+v", text, log)
		}
	})
}
