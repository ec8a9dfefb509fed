package shell_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func call(d *dispatch.Dispatcher, tool, command string) (string, error) {
	args, _ := json.Marshal(map[string]string{"command": command})
	return testspace.Call(d, tool, string(args))
}

func TestARunThatMayDifferIsNotClean(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs many commands")
	}
	p := newProject(t, testspace.Files{"src/a": "a\n", ".env": "KEY=hush-0123456789\n", "../other/tool": "#!/bin/sh\n"})
	env := append(os.Environ(), "SHOP_TOKEN=hush-0123456789", "REGION=north")
	const unseen = " >/dev/null 2>&1 || true"
	for command, reason := range map[string]string{
		"cat src/a; echo $REGION; cat ~/missing":    "",
		"cat .env" + unseen:                         "read .env",
		"grep -r KEY ." + unseen:                    "read .env",
		"cat ~/letter" + unseen:                     "home/letter",
		"echo ~/*":                                  "/home",
		"../other/tool" + unseen:                    "other/tool",
		"ln -s $PWD/.env $(mktemp -u -t)x" + unseen: "it left",
		"(echo >src/a)" + unseen:                    "write src/a",
		"(echo >/tmp/toolgrade-test-note)" + unseen: "write /tmp/toolgrade-test-note",
		"mkdir src/__pycache__" + unseen:            "mkdir src/__pycache__",
		"(echo >a.tsbuildinfo)" + unseen:            "write a.tsbuildinfo",
		"rm src/a" + unseen:                         "remove src/a",
		"(: </dev/udp/127.0.0.1/9)" + unseen:        "the network",
		"kill -0 $PPID" + unseen:                    "signal another process",
		"cat /proc/$PPID/environ" + unseen:          "read /proc/*/environ",
		"ipcrm -M 0x7e57" + unseen:                  "the system call",
		"test -n \"$SHOP_TOKEN\"":                   "SHOP_TOKEN",
		"printenv SHOP_TOKEN | wc -c":               "SHOP_TOKEN",
		"env | grep ^SHOP_":                         "placeholder",
		"cat $TMPDIR/earlier" + unseen:              "TMPDIR",
		"mktemp -u":                                 "scratch folder",
		"env | grep ^GOCACH":                        "its cache",
		"true go clean":                             "about a cache",
		"head -c 5000000 /dev/zero":                 "cut",
	} {
		out := p.try(shell.Request{Command: command, Env: env})
		if out.Clean != (reason == "") || !strings.Contains(out.Reason, reason) || strings.Contains(out.Stdout, "hush") {
			t.Errorf("%s: the reason is %q, and should have %q. It printed %.200q", command, out.Reason, reason, out.Stdout)
		}
	}
}

func TestAProcessThatIsLeftRunningIsNotClean(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits")
	}
	out := newProject(t, testspace.Files{}).try(shell.Request{Command: "sleep 1000 & echo $!"})
	if !strings.Contains(out.Reason, "a process running") {
		t.Errorf("%+v", out)
	}
}

func TestItStopsAtTheFirstRefusal(t *testing.T) {
	p := newProject(t, testspace.Files{})
	out := p.try(shell.Request{Command: "echo before; touch new; sleep 1000", StopAtRefusal: true})
	if out.Clean || !strings.HasPrefix(out.Stdout, "before\n") || !slices.Equal(out.Wanted.Writes, []string{p.Path("new")}) {
		t.Errorf("%+v", out)
	}
}

func TestASessionKeepsItsAliasesAndItsFolder(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs many commands")
	}
	for _, name := range []string{"bash", "zsh"} {
		t.Run(name, func(t *testing.T) {
			if name == "zsh" {
				useDevelopersPrograms(t)
			}
			p := newProject(t, testspace.Files{"src/sub/a": "a", "../home/.zshenv": "echo hush\n"})
			out := p.try(shell.Request{
				Command: "greet; cd sub; echo 'it'\\''s' >&2; false",
				Dir:     p.Path("src"), Env: os.Environ(), Shell: testenv.Program(t, name),
				Before: "shopt -s expand_aliases\nalias greet='say hello'\nsay() { echo $1; }\n" + strings.Repeat("#\n", 100_000),
			})
			want := printout{Stdout: "hello\nit's\n", Status: 1}
			if diff := cmp.Diff(want, printoutOf(out)); diff != "" || !out.Clean || out.Dir != p.Path("src/sub") {
				t.Errorf("in %s: %s\n%s", out.Dir, out.Reason, diff)
			}
		})
	}
}

func TestASecretInAnAliasIsNotPrinted(t *testing.T) {
	p := newProject(t, testspace.Files{})
	const aliases = "alias deploy='API_TOKEN=hush-0123456789 ship'\nalias get='curl -H \"Authorization: Bearer hush-9876543210\"'\n"
	out := p.try(shell.Request{Command: "alias", Shell: testenv.Program(t, "bash"), Before: aliases})
	if out.Clean || !strings.Contains(out.Stdout, " ship'") || strings.Contains(out.Stdout, "hush") {
		t.Errorf("%+v", out)
	}
}

func TestWhatOnlyRootCouldReadIsReported(t *testing.T) {
	p := newProject(t, testspace.Files{"a": "a"})
	if os.Chown(p.Path("a"), 4321, 4321) != nil {
		t.Skip("it needs root")
	}
	testenv.OK(t, errors.Join(os.Chmod(p.Path("a"), 0o600), os.Chown(p.Dir, 4321, 4321)))
	if out := p.try(shell.Request{Command: "cat a 2>/dev/null; true"}); !slices.Equal(out.Refused, []string{"read a"}) {
		t.Errorf("%+v", out)
	}
}

func TestAnotherProcesssCommandLineIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs many commands")
	}
	p := newProject(t, testspace.Files{})
	server := exec.Command("sh", "-c", "read line", "--password=hush")
	input, err := server.StdinPipe()
	testenv.OK(t, err)
	testenv.OK(t, server.Start())
	defer server.Wait() //nolint:errcheck // it fails at the end of its input
	defer input.Close()
	folder := fmt.Sprintf("/proc/%d", server.Process.Pid)
	for _, command := range []string{
		"cat " + folder + "/cmdline", "cd " + folder + "/task/*/ && cat cmdline", "ps -ww -o args -p " + folder[len("/proc/"):],
	} {
		if strings.HasPrefix(command, "ps") {
			testenv.Program(t, "ps")
		}
		testenv.Eventually(t, "a direct run shows it", func() bool { return strings.Contains(p.direct(command).Stdout, "hush") })
		out := p.try(shell.Request{Command: command})
		if strings.Contains(out.Stdout, "hush") || !slices.Contains(out.Refused, "read /proc/*/cmdline") {
			t.Errorf("%s: %+v", command, out)
		}
	}
	if out := p.try(shell.Request{Command: "cat /proc/$$/cmdline; true"}); !out.Clean || !strings.Contains(out.Stdout, "bash") {
		t.Errorf("its own: %+v", out)
	}
}

func TestGitSaysWhatItWasRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs many commands")
	}
	p := newProject(t, testspace.Files{"a": "one\n", "z": "one\n", ".env": "MODE=test\n"})
	p.commit()
	p.must("git remote add origin https://me:hush-0123456789@git.test/shop")
	p.Write(".env", "MODE=test\nAPI_TOKEN=hush-0123456789\n"+strings.Repeat("# more\n", 1000))
	p.Write("a", "two\n")
	p.Write("z", "three\n")
	for command, wanted := range map[string][]string{
		"git diff":       {"+two", "+three", "hidden by toolgrade", "refused: read .env"},
		"git checkout a": {"refused: write .git/index.lock"},
		"git remote -v":  {"https://git.test/shop", "refused: read the credentials in .git/config"},
		"cat .env":       {"Permission denied", "refused: read .env"},
	} {
		text, _ := call(p.Dispatcher, "read_shell", command)
		for _, words := range wanted {
			if !strings.Contains(text, words) || strings.Contains(text, "hush") {
				t.Errorf("%s should say %q: %.2000s", command, words, text)
			}
		}
	}
}

func TestAWriterNeverStoresTheNoticeForAHiddenFile(t *testing.T) {
	p := newProject(t, testspace.Files{testspace.Config: "writes = [\".git\"]\n", "a": "a"})
	p.commit()
	p.Write(".env", "API_TOKEN=hush-0123456789\n")
	text, _ := call(p.Dispatcher, "shell", "touch .git/note; git add .env")
	if staged := p.must("git diff --cached --name-only"); staged != "" || !strings.Contains(text, "read .env") {
		t.Errorf("it staged %q, and printed %s", staged, text)
	}
}

func TestADatabaseIsReportedOnlyIfItMayHaveBeenWritten(t *testing.T) {
	useDevelopersPrograms(t)
	p := newProject(t, testspace.Files{})
	p.must(`sqlite3 shop.db "create table t(a)"`)
	for command, reported := range map[string]bool{
		"echo 'select 1 from t' | sqlite3 shop.db":                      false,
		"sqlite3 shop.db 'select 1; delete from t' 2>/dev/null || true": false,
		"sqlite3 shop.db 'delete from t' || true":                       true,
	} {
		if out := p.try(shell.Request{Command: command}); out.Clean || (len(out.Refused) > 0) != reported {
			t.Errorf("%s: %+v", command, out)
		}
	}
}

func TestOutputBeforeTheEndOfItsTimeIsKept(t *testing.T) {
	p := newProject(t, testspace.Files{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cache, err := call(p.Dispatcher, "read_shell", `mkdir -p $GOCACHE; printf %s $GOCACHE`)
	testenv.OK(t, err)
	done := make(chan string)
	go func() {
		args := json.RawMessage(`{"command": "echo so far; touch $GOCACHE/started; sleep 1000"}`)
		result, _ := p.Call(ctx, dispatch.Call{Name: "read_shell", Args: args})
		done <- result.Text
	}()
	testenv.Eventually(t, "it starts", func() bool {
		_, err := os.Stat(cache + "/started")
		return err == nil
	})
	pruned, err := p.Foundry().Prune()
	if pruned.Removed != 0 || err != nil {
		t.Errorf("a cache in use: %+v, %v", pruned, err)
	}
	cancel()
	if text := <-done; text != "so far\n" {
		t.Errorf("%q", text)
	}
}

func TestWithNoShellNothingRuns(t *testing.T) {
	p := newProject(t, testspace.Files{})
	none := func() ([]workspace.Shell, error) { return nil, workspace.ErrNoShell }
	out, err := shell.Try(t.Context(), p.Engine().Host(), none, shell.Request{Command: "echo ran"})
	if out.Clean || out.Stdout != "" || !errors.Is(err, workspace.ErrNoShell) {
		t.Errorf("%+v, %v", out, err)
	}
}

func TestACacheLastsAndIsSharedWithNoOneElse(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs many commands")
	}
	p := newProject(t, testspace.Files{"out/a": ""})
	p.Write(testspace.Policy, "default = \"allow\"\n[principals.worker]\n[principals.verifier]\nread_only = true\n")
	p.Configure("[shell]\nreads = [\"/\"]\nwrites = [\"out\"]\n")
	p.Host = p.Open()
	const plant = `mkdir -p $GOCACHE && echo planted >$GOCACHE/a && printf %s $GOCACHE/a`
	planted, err := call(p.Dispatcher, "read_shell", plant)
	testenv.OK(t, err)
	finds := func(d *dispatch.Dispatcher, tool, file string) bool {
		text, _ := call(d, tool, "touch out/a; echo ran; cat $GOCACHE/a "+file)
		if !strings.Contains(text, "ran\n") {
			t.Fatalf("%s did not run: %s", tool, text)
		}
		return strings.Contains(text, "planted")
	}
	if !finds(p.Open().Dispatcher, "read_shell", "") {
		t.Error("the next host's read has no cache")
	}
	if finds(p.ReadOnly(), "read_shell", planted) || finds(p.Dispatcher, "shell", planted) {
		t.Error("a verifier or a writer can read the cache of the agent's reads")
	}

	verifier := p.As("verifier")
	verifiers, err := call(verifier, "read_shell", plant)
	testenv.OK(t, err)
	if !finds(verifier, "read_shell", "") {
		t.Error("a verifier has no cache")
	}
	if finds(p.As("worker").ReadOnly(), "read_shell", verifiers) || finds(p.Open().As("verifier").ReadOnly(), "read_shell", "") {
		t.Error("a verifier's cache is shared with another principal, or outlasts its host")
	}
	if _, err := call(p.Dispatcher, "read_shell", "echo forged >"+verifiers); err == nil {
		t.Error("the agent can write the verifier's cache")
	}

	pruned, err := p.Foundry().Prune()
	if err != nil || pruned.Removed != 6 || finds(p.Dispatcher, "read_shell", "") {
		t.Errorf("after gc: %+v, %v", pruned, err)
	}
	if _, err := call(p.Dispatcher, "read_shell", plant); err != nil {
		t.Errorf("after gc there is no new cache: %v", err)
	}
}

// The managers are laid out as their installers do it. A shim finds its program through the
// home folder, and through a variable or a file that chooses the version.
func TestAVersionManagerPicksTheSameVersion(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs many commands")
	}
	files := testspace.Files{
		"../home/.tool-versions":                             "2",
		"../home/.config/mise/config.toml":                   "2",
		"../home/.local/state/mise/trusted-configs/work":     "",
		"../home/.rustup/settings.toml":                      "2",
		"../home/.nvm/versions/node/v2/lib/node_modules/a/a": "of nvm\n",
		"../home/.nvm/versions/node/v2/bin/by-nvm":           "#!/bin/sh\ncat ${0%/*}/../lib/node_modules/a/a\n",
	}
	path := ""
	for _, m := range []struct{ name, shims, version, versions string }{
		{"by-pyenv", ".pyenv/shims", "$PYENV_VERSION", ".pyenv/versions"},
		{"by-asdf", ".asdf/shims", "$(cat ~/.tool-versions)", ".asdf/installs/a"},
		{"by-rustup", ".cargo/bin", "$(cat ~/.rustup/settings.toml)", ".rustup/toolchains"},
		{
			"by-mise", ".local/share/mise/shims",
			"$(cat ~/.config/mise/config.toml ~/.local/state/mise/trusted-configs/*)", ".local/share/mise/installs/a",
		},
	} {
		files["../home/"+m.shims+"/"+m.name] = "#!/bin/sh\nexec ~/" + m.versions + "/" + m.version + "/bin/a\n"
		files["../home/"+m.versions+"/2/bin/a"] = "#!/bin/sh\necho " + m.name + "\n"
		path += "HOME/" + m.shims + ":"
	}
	p := newProject(t, files)
	for _, name := range []string{"PYENV_ROOT", "RUSTUP_HOME", "CARGO_HOME", "NVM_DIR", "ASDF_DATA_DIR", "XDG_STATE_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("PYENV_VERSION", "2")
	t.Setenv("PATH", strings.ReplaceAll(path+"HOME/.nvm/versions/node/v2/bin:", "HOME", p.Path("../home"))+"/usr/bin:/bin")
	p.sameAsDirect("by-pyenv && by-asdf && by-rustup && by-mise && by-nvm")
}

func TestAWriterOfTheTemporaryFolderReachesNoVerifiersCache(t *testing.T) {
	p := newProject(t, testspace.Files{"temp/a": ""})
	t.Setenv("TMPDIR", p.Path("temp"))
	p.Configure("[shell]\nwrites = [\"temp\"]\n")
	p.Host = p.Open()
	cache, err := call(p.ReadOnly(), "read_shell", "mkdir $GOCACHE && printf %s $GOCACHE")
	testenv.OK(t, err)
	text, _ := call(p.Dispatcher, "shell", "touch temp/a && echo ran && echo forged >"+cache+"/a")
	if _, err := os.Stat(cache + "/a"); err == nil || !strings.Contains(text, "ran\n") {
		t.Errorf("the writer has planted a file, or did not run: %s", text)
	}
}

func TestACommandLineIsRefusedByWayOfThreadSelf(t *testing.T) {
	out := newProject(t, testspace.Files{}).try(shell.Request{Command: "cat /proc/thread-self/../../../$PPID/cmdline"})
	if out.Status == 0 || !slices.Contains(out.Refused, "read /proc/*/cmdline") {
		t.Errorf("%+v", out)
	}
}

func TestALinkInPlaceOfACacheGrantsNothing(t *testing.T) {
	p := newProject(t, testspace.Files{})
	cache := filepath.Dir(p.try(shell.Request{Command: "printf %s $GOCACHE"}).Stdout)
	testenv.OK(t, os.Remove(cache))
	testenv.OK(t, os.Symlink(p.Path("../home"), cache))
	out := p.try(shell.Request{Command: "echo ran; echo changed >~/letter"})
	if p.Read("../home/letter") != "a letter\n" || !strings.HasPrefix(out.Stdout, "ran\n") {
		t.Errorf("a read has written through the link, or did not run: %+v", out)
	}
}
