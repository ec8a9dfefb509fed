package witness

import (
	"path/filepath"
	"runtime"
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

func TestWhatIsAProgramsOwnLog(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only there is an attempt seen")
	}
	const home = "/nowhere/me"
	t.Setenv("HOME", home)
	vars := &launch.Vars{Workspace: home + "/.work/shop"}
	for _, c := range []struct{ op, path, want string }{
		{"write", ".shop/server.log", "~/.shop/server.log"},
		{"write", ".config/shop/logs/2026-01-02.txt", "~/.config/shop/logs/*-*-*.txt"},
		{"remove", ".local/state/shop/run.pid", "~/.local/state/shop/run.pid"},
		{"mkdir", ".shop/logs", "~/.shop"},
		{"write", ".shop.log", "~/.shop.log"},
		{"write", "/tmp/shop.lock", "/tmp/shop.lock"},

		{"write", ".shop/notes.json", ""},
		{"write", ".shop/catalog.json", ""},
		{"write", ".shop/debug.sh", ""},
		{"write", ".bashrc", ""},
		{"write", ".bash_logout", ""},
		{"write", ".gitconfig.lock", ""},
		{"write", ".config/git/config.lock", ""},
		{"write", ".config/fish/conf.d/log.fish", ""},
		{"mkdir", ".config/autostart", ""},
		{"mkdir", ".ssh", ""},
		{"mkdir", "Documents", ""},
		{"write", "Documents/work.log", ""},
		{"write", ".work/shop/server.log", ""},
		{"mkdir", ".work/other", ""},
		{"mkdir", ".*", ""},
		{"write", ".state/audit.jsonl", ""},
		{"write", "/tmp/project/server.log", ""},
		{"connect", ".shop/log", ""},
	} {
		a := confine.Attempt{Op: c.op, Target: c.path}
		if !filepath.IsAbs(c.path) {
			a.Target = filepath.Join(home, c.path)
		}
		got := ownLogPattern(a, vars, home+"/.state")
		if got != c.want || (got != "" && !Tolerates([]string{got}, vars, a)) {
			t.Errorf("%s: the pattern is %q, want %q, and one that matches", a, got, c.want)
		}
	}
}
