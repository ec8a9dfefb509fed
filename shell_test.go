package toolgrade_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func shellSpace(t *testing.T, config string) *testspace.Space {
	testspace.Sandbox(t)
	s := testspace.New(t, testspace.Files{testspace.Config: config, "src/a": "source ", "docs/b": "docs ", ".env": "secret "})
	s.Write("../outside", "outside ")
	return s
}

func readShell(h testspace.Host, command string) (string, error) {
	args, _ := json.Marshal(map[string]string{"command": command})
	return testspace.Call(h.ReadOnly(), "read_shell", string(args))
}

// printedBy returns what a command printed, without the note on what it was refused.
func printedBy(h testspace.Host, command string) (string, error) {
	text, err := readShell(h, command)
	text, _, _ = strings.Cut(text, "\n[read_shell refused: ")
	return text, err
}

const catAll = "cat src/a docs/b .env ../outside 2>/dev/null; true"

func TestAnEditOnlyNarrowsTheShell(t *testing.T) {
	for _, c := range []struct{ recorded, present, want string }{
		{"[shell]", "[shell]", "source docs "},
		{"[shell]", "[shell]\nreads = [\"..\"]", "source docs "},
		{"[shell]", "[shell]\nreads = [\"src\"]", "source "},
		{"[shell]\nhide = [\"src\"]", "[shell]", "docs "},
		{"[shell]\nreads = [\"..\"]", "[shell]\nreads = [\"..\"]", "source docs outside "},
		{"[shell]\nreads = []", "[shell]", ""},
	} {
		s := shellSpace(t, c.recorded)
		h := s.Open()
		s.Write(testspace.Config, "project = \"test\"\n"+c.present)
		if got, err := printedBy(h, catAll); got != c.want || err != nil {
			t.Errorf("%+v: %q, %v", c, got, err)
		}
	}
}

func TestALinkInTheWorkspaceDoesNotWidenTheShell(t *testing.T) {
	s := shellSpace(t, "[shell]\nreads = [\"src\", \"manual\", \"notes\"]")
	t.Setenv("PATH", os.Getenv("PATH")+string(filepath.ListSeparator)+s.Path("bin"))
	s.Write("../letters/a", "letter ")
	s.Write("../bills/a", "bill ")
	h := s.Open()
	for link, target := range map[string]string{"manual": "docs", "notes": "../letters", "bin": "../bills"} {
		testenv.OK(t, os.Symlink(target, s.Path(link)))
	}
	if got, err := printedBy(h, "cat src/a manual/b notes/a bin/a 2>/dev/null; true"); got != "source " {
		t.Errorf("%q, %v", got, err)
	}
}

func TestThereIsAShellOnlyWhereItIsAskedForAndHeld(t *testing.T) {
	s := shellSpace(t, "")
	s.Write(testspace.Config, "project = \"test\"\n[shell]\nreads = [\"..\"]\n")
	_, problems := s.Open().Foundry().Survey(t.Context(), false)
	if listed := testspace.Names(s.Open().Dispatcher); listed != "" || len(problems) != 1 {
		t.Errorf("before init it lists %q, with the problems %v", listed, problems)
	}
	if got, err := printedBy(s.Open(toolgrade.WithReadShell()), catAll); got != "source docs " {
		t.Errorf("with the option: %q, %v", got, err)
	}
	s.Configure("[shell]")
	h := s.Open()
	s.Configure("")
	_, err := readShell(h, "true")
	testenv.Says(t, err, "withheld")
	t.Setenv("TOOLGRADE_SANDBOX", "off")
	if listed := testspace.Names(s.Open(toolgrade.WithReadShell()).Dispatcher); listed != "" {
		t.Errorf("with no sandbox it lists %q", listed)
	}
}

func TestTheShellTellsOfARefusedWrite(t *testing.T) {
	h := shellSpace(t, "[shell]").Open()
	text, err := readShell(h, "echo scratch > $TMPDIR/x && cat $TMPDIR/x && echo > src/a")
	if !errors.Is(err, contract.ErrWriteRefused) || !strings.Contains(text, "scratch") || !strings.Contains(text, "refused: write src/a") || h.Read("src/a") != "source " {
		t.Errorf("%q, %v", text, err)
	}
}

func TestAnEditDoesNotRaiseTheShellsLimits(t *testing.T) {
	s := shellSpace(t, "[shell]\ntimeout_ms = 20000\nlimits = { scratch_mb = 1 }")
	s.Write(testspace.Config, "project = \"test\"\n[shell]\ntimeout_ms = 40000\nlimits = { scratch_mb = 100 }")
	h := s.Open()
	if got, err := readShell(h, "head -c 9000000 /dev/zero > $TMPDIR/big && echo stored"); err == nil || strings.Contains(got, "stored") {
		t.Errorf("past the recorded limit: %q, %v", got, err)
	}
	tools := h.Tools(t.Context())
	if len(tools) != 1 || tools[0].Timeout() != 20*time.Second {
		t.Errorf("the tools are %v", tools)
	}
}

func TestTheShellIsGivenNothingOfTheHosts(t *testing.T) {
	s := shellSpace(t, "[shell]")
	s.Write("../home/letter", "letter ")
	t.Setenv("HOME", s.Path("../home"))
	t.Setenv("SHOP_TOKEN", "hunter2")
	t.Setenv("PATH", strings.Join([]string{os.Getenv("PATH"), s.Path("../home"), s.Path(".."), "."}, string(filepath.ListSeparator)))
	s.Write("../elsewhere/bill", "bill ")
	h := s.Open()
	t.Chdir(s.Path("../elsewhere"))
	const command = `cat src/a ../home/letter ../elsewhere/bill ../outside 2>/dev/null; printf %s "$SHOP_TOKEN"`
	got, err := printedBy(h, command)
	if got != "source "+placeholder.FindString(got) || err != nil {
		t.Errorf("%q, %v", got, err)
	}
}

var placeholder = regexp.MustCompile(`\S*placeholder\S*$`)

func TestTheShellReadsNoStateAndReachesNoHost(t *testing.T) {
	testenv.Program(t, "bash")
	s := shellSpace(t, "[shell]\nreads = [\"/\"]")
	h := s.Open()
	state := filepath.Join(s.Home, "note")
	testenv.OK(t, os.WriteFile(state, []byte("state "), 0o600))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.OK(t, err)
	defer listener.Close()
	command := fmt.Sprintf("exec 2>/dev/null; cat src/a %q; (: </dev/tcp/127.0.0.1/%d) && echo connected; true", state, listener.Addr().(*net.TCPAddr).Port)
	if got, _ := readShell(h, command); !strings.HasPrefix(got, "source ") || strings.Contains(got, "state ") || strings.Contains(got, "connected") {
		t.Errorf("it printed %q", got)
	}
}
