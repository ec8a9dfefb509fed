package e2e_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
	"github.com/toolgrade/toolgrade/internal/test/pgtest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/internal/test/testuser"
)

// thirdRelease returns a user who has state-v3. The command made it by setup for Claude Code, grant --when and
// three calls. A Go host then left the batch of pending.json waiting in the session "monday". The approver's key
// and the empty locks are left out, and what depends on the folder's place is filled in here.
func thirdRelease(t *testing.T) *user {
	t.Parallel()
	testspace.Sandbox(t)
	top := Folder(t, nil)
	u := &user{&testuser.User{T: t, Home: top + "/home", Dir: top + "/work", Program: "toolgrade"}}
	OK(t, os.Mkdir(u.Path("../bin"), 0o755))
	OK(t, os.Symlink(Program(t, "toolgrade"), u.Path("../bin/toolgrade")))
	OK(t, os.Mkdir(u.Dir, 0o755))
	info, err := os.Stat(u.Dir)
	OK(t, err)
	place := strings.NewReplacer(
		"@TOP@", top,
		"@INODE@", fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino),
		"@HASH@", fmt.Sprintf("%x", sha256.Sum256([]byte(u.Dir))),
		"@SERVER@", fmt.Sprintf("%x", sha256.Sum256([]byte(u.Dir+"\x00files"))),
	)
	fixture := os.DirFS(testdata(t, "state-v3"))
	OK(t, fs.WalkDir(fixture, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(fixture, name)
		u.Write(filepath.Join(top, place.Replace(name)), place.Replace(string(data)))
		return err
	}))
	return u
}

func TestTheThirdReleasesStateOpensWhole(t *testing.T) {
	t.Run("digests and standings", func(t *testing.T) {
		u := thirdRelease(t)
		u.says("list", 0,
			"read_shell read-only trusted (confined) medium concurrent no",
			"files__read read-only trusted (confined) medium concurrent no", "files__put - declared high serial yes",
			"scan read-only trusted (confined) low concurrent no", "mail - declared high serial")
		for name, digest := range map[string]string{
			"scan":        "5be611bba6ef58fabf958dce35f2baf0e357e0714ca307e1ea7d39e9e68f5647",
			"files__read": "d1332712bcf13d6e62e1bf18b8eaba2b6a1f51fc2f795431e4d1a95a2d7a9d9c",
			"scoped":      "4ac100851db76469e909f369ec0444f3e58a56de0b29e82da14fa5d215dd4d49",
		} {
			u.says("show --json "+name, 0, "sha256:"+digest)
		}
		u.says("ledger verify", 0, "entries: 5")
		u.says("audit --json", 0, `"tool":"scoped"`, `"outcome":"pending"`)
		u.says("audit --witness", 0, "files__read")
		review, _ := u.Command("toolgrade", "enable", "scan", "files").Output() // no one is there to sign
		has(t, string(review), "gave scanned", "gave hello")
		u.says("call scan --read-only", 0, "scanned")
		u.Edit("scan.sh", "scanned", "edited")
		u.says("call scan", 3, "withheld")
	})
	t.Run("a scoped grant", func(t *testing.T) {
		u := thirdRelease(t)
		u.says(`call scoped {"verb":"status"}`, 0, "ran status")
		u.says(`call scoped {"verb":"push"}`, 3, "needs approval")
	})
	t.Run("a wired client", func(t *testing.T) {
		u := thirdRelease(t)
		u.clientWorks("as it was wired")
		files := u.connect("files")
		has(t, files.tools()["read"], `"readOnlyHint":true`)
		for tool, want := range map[string]string{"mcp__files__read": "allow", "mcp__files__put": ""} {
			if got := u.decision("PreToolUse", "default", tool, `{"path":"README.md"}`, ""); got != want {
				t.Errorf("for %s the hook answers %q, not %q", tool, got, want)
			}
		}
		has(t, u.connect("toolgrade").call("read_shell", `{"command":"cat README.md"}`), "hello")
	})
	t.Run("a server's last listing", func(t *testing.T) {
		u := thirdRelease(t)
		u.Edit("shop.sh", `"wipe"`, `"erase"`)
		if tools := u.connect("files").tools(); tools["wipe"] == "" || tools["erase"] != "" {
			t.Errorf("changed code is offered as %v", tools)
		}
	})
	t.Run("setup again, and undoing it", func(t *testing.T) {
		u := thirdRelease(t)
		u.says("setup", 0, "nothing has changed")
		u.says("setup --undo", 0)
		const original = `{"permissions": {"allow": ["Bash(ls *)"]}}` + "\n"
		if got := u.Read(".claude/settings.local.json"); got != original || u.Has("../home/.claude.json") {
			t.Errorf("the client has %s and %s", got, u.Read("../home/.claude.json"))
		}
		u.clientWorks("after undoing")
	})
}

// The policy allows two scans, no call of scoped once a session is private, and mail only to what the user typed.
func TestTheThirdReleasesSessionGoesOn(t *testing.T) {
	u := thirdRelease(t)
	url := pgtest.Database(t)
	pgtest.Exec(t, url, u.Read("../sessions.sql"))
	store, err := postgres.Open(t.Context(), url)
	OK(t, err)
	defer store.Close()
	w, err := toolgrade.Open(t.Context(), u.Dir, toolgrade.WithHome(filepath.Dir(u.Key())), toolgrade.WithSessions(store.Sessions()))
	OK(t, err)
	defer w.Close()
	monday := w.Session("monday")

	_, err = testspace.Call(w.Session("new"), "scoped", `{"verb":"status"}`)
	OK(t, err)
	_, err = testspace.Call(monday, "scoped", `{"verb":"status"}`)
	Says(t, err, "a deny rule", "private")

	var waiting dispatch.Pending
	OK(t, json.Unmarshal([]byte(u.Read("../pending.json")), &waiting))
	outcomes, err := monday.Resume(t.Context(), &waiting, dispatch.Once, "ann")
	OK(t, err)
	OK(t, outcomes[1].Err)
	has(t, outcomes[0].Text(), "scanned")
	has(t, outcomes[1].Text(), "sent to ada@shop.test")
	if _, err := monday.Resume(t.Context(), &waiting, dispatch.Once, "ann"); err == nil {
		t.Error("the question was answered twice")
	}

	_, err = testspace.Call(monday, "scan", "{}")
	OK(t, err)
	_, err = testspace.Call(monday, "scan", "{}")
	Says(t, err, "a deny rule", "2 × scan")

	u.Env = []string{"TOOLGRADE_LEDGER=" + url} // which has the sessions, and none of the entries
	out, _ := u.Command("toolgrade", "ledger", "verify").CombinedOutput()
	has(t, string(out), "has used the ledger "+u.Home)
}
