package toolgrade_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// A shellUser gives each question the same answer, and keeps them.
type shellUser struct {
	answer dispatch.Answer
	asked  []dispatch.Question
}

func (u *shellUser) Approve(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
	u.asked = append(u.asked, q)
	return u.answer, nil
}

// wholeShell opens a workspace whose policy asks, with a user who says yes.
func wholeShell(t *testing.T, config string, options ...toolgrade.Option) (testspace.Host, *shellUser) {
	s := shellSpace(t, config)
	s.Write(testspace.Policy, `default = "ask"`)
	user := &shellUser{answer: dispatch.Once}
	return s.Open(append(options, toolgrade.WithApprover(user))...), user
}

func shellArgs(command string, unconfined bool) string {
	args, _ := json.Marshal(map[string]any{"command": command, "unconfined": unconfined})
	return string(args)
}

func runShell(h testspace.Host, command string) (string, error) {
	return h.Try("shell", shellArgs(command, false))
}

func TestTheShellAsksOnlyAboutWhatDoesMoreThanRead(t *testing.T) {
	h, user := wholeShell(t, "", toolgrade.WithShell())
	if got, err := runShell(h, "cat src/a"); got != "source " || err != nil {
		t.Errorf("a read: %q, %v", got, err)
	}
	got, err := runShell(h, "echo none; exit 3")
	if got != "none\n" || fmt.Sprint(err) != "shell failed: exit status 3" || len(user.asked) != 0 {
		t.Errorf("a read that fails: %q, %v, after %d questions", got, err, len(user.asked))
	}

	user.answer = dispatch.No
	_, err = runShell(h, "echo x >> src/a 2>/dev/null || true")
	if !errors.Is(err, dispatch.ErrRefused) || h.Read("src/a") != "source " {
		t.Errorf("after a no: %v, and the file has %q", err, h.Read("src/a"))
	}
	user.answer = dispatch.Once
	if got, err := runShell(h, "echo x >> src/a; cat src/a"); got != "source x\n" || err != nil {
		t.Errorf("after a yes: %q, %v", got, err)
	}

	const wanted = `"wanted":{"writes":["src/a"],"reads":[],"hosts":[]}`
	question, err := json.Marshal(user.asked[1])
	testenv.OK(t, err)
	for _, words := range []string{wanted, "anything in the workspace", ".env", ".toolgrade"} {
		if !strings.Contains(string(question), words) {
			t.Errorf("the question lacks %s: %s", words, question)
		}
	}
	log, err := os.ReadFile(filepath.Join(h.Home, "audit.jsonl"))
	if err != nil || strings.Count(string(log), wanted) != 2 {
		t.Errorf("the audit log: %v\n%s", err, log)
	}
}

func TestASecretIsPrintedOnlyAfterAQuestionThatNamesIt(t *testing.T) {
	h, user := wholeShell(t, "", toolgrade.WithShell())
	user.answer = dispatch.No
	got, err := runShell(h, "cat .env 2>/dev/null || true")
	if got != "" || !errors.Is(err, dispatch.ErrRefused) || user.asked[0].Wanted.String() != "to read .env" {
		t.Errorf("%q, %v, after %+v", got, err, user.asked)
	}
}

func TestWhatTheWriterCannotDoFailsWithNoQuestion(t *testing.T) {
	h, user := wholeShell(t, "[shell]\nwrites = [\"src\"]")
	for _, command := range []string{"echo x > docs/b", "cat ../outside", "cat .env", "rm ../outside"} {
		_, err := runShell(h, command)
		if !errors.Is(err, dispatch.ErrRefused) || !strings.Contains(err.Error(), "unconfined") || len(user.asked) > 0 {
			t.Errorf("%s: %v, after %d questions", command, err, len(user.asked))
		}
	}

	// A yes allows no more than the question said, whatever the command goes on to try.
	got, err := runShell(h, "echo x > src/a; cat .env; echo x > docs/b")
	if !errors.Is(err, contract.ErrWriteRefused) || !strings.Contains(got, "unconfined") || strings.Contains(got, "secret") {
		t.Errorf("%q, %v", got, err)
	}
	if h.Read("src/a") != "x\n" || h.Read("docs/b") != "docs " {
		t.Errorf("it left %q and %q", h.Read("src/a"), h.Read("docs/b"))
	}
}

func TestEachUnconfinedCommandAsksAPerson(t *testing.T) {
	s := shellSpace(t, "[shell]\nwrites = []")
	s.Write(testspace.Policy, "default = \"allow\"\n[[rule]]\neffect = \"allow\"\ntools = [\"shell\"]\n")
	t.Setenv("SHOP_TOKEN", "hunter2")
	args := shellArgs(`cat ../outside; printf %s "$SHOP_TOKEN"`, true)
	user := &shellUser{answer: dispatch.Always}
	h := s.Open(toolgrade.WithApprover(user), toolgrade.WithGrantKey(s.Key))
	session := h.Session("")
	for range 2 {
		if got, err := testspace.Call(session, "shell", args); got != "outside hunter2" || err != nil {
			t.Errorf("%q, %v", got, err)
		}
	}
	if len(user.asked) != 2 || user.asked[0].Request.Tool.Confined || !user.asked[0].Request.Tool.Labels().Untrusted {
		t.Errorf("the questions were %+v", user.asked)
	}
	if _, err := s.Open().Try("shell", args); !errors.Is(err, dispatch.ErrRefused) {
		t.Errorf("with no one to ask: %v", err)
	}

	bound := s.Open(toolgrade.WithApprover(user), toolgrade.WithBound(toolgrade.Bound{Reads: []string{"/"}}))
	service, err := toolgrade.Open(t.Context(), s.Dir, toolgrade.WithShell(), toolgrade.WithApprover(user),
		toolgrade.AsService(toolgrade.Service{Gate: gate.Basic{Default: gate.Allow}, Folder: t.TempDir()}))
	testenv.OK(t, err)
	defer service.Close()
	for name, d := range map[string]*dispatch.Dispatcher{"under a bound": bound.Dispatcher, "in a service": service.Dispatcher} {
		_, err := testspace.Call(d, "shell", args)
		testenv.Says(t, err, "lets no command run unconfined")
		if !errors.Is(err, dispatch.ErrRefused) || len(user.asked) != 2 {
			t.Errorf("%s: %v, after %d questions", name, err, len(user.asked))
		}
	}
}

func TestAnEditOnlyNarrowsTheShellsWrites(t *testing.T) {
	if testing.Short() {
		t.Skip("it opens many workspaces")
	}
	const both, one = `writes = ["src", "docs"]`, `writes = ["src"]`
	for _, c := range []struct {
		recorded, present string
		option            bool
		want              string
		problems          int
	}{
		{both, both, false, "src docs", 0},
		{both, one, false, "src", 0},
		{one, both, false, "src", 1},
		{one, `writes = ["."]`, false, "src", 1},
		{"", both, false, "", 1},
		{both, "", false, "", 0},
		{one, "", true, "src", 0},
		{"", `writes = ["docs", "../other"]`, true, "docs", 1},
	} {
		for _, editFirst := range []bool{true, false} {
			s := shellSpace(t, "[shell]\n"+c.recorded)
			s.Write("../other/a", "")
			var options []toolgrade.Option
			if c.option {
				options = append(options, toolgrade.WithShell())
			}
			h := s.Open(options...)
			s.Write(testspace.Config, "project = \"test\"\n[shell]\n"+c.present)
			if editFirst {
				h = s.Open(options...)
			}
			var written []string
			for _, folder := range []string{"src", "docs", "../other"} {
				_, _ = runShell(h, "echo x > "+folder+"/new")
				if s.Read(folder+"/new") != "" {
					written = append(written, folder)
				}
			}
			_, problems := h.Foundry().Survey(t.Context(), false)
			if got := strings.Join(written, " "); got != c.want || len(problems) != c.problems {
				t.Errorf("%+v: it wrote %q, with the problems %v", c, got, problems)
			}
		}
	}
}

func TestAnOpenShellKeepsTheReachThatItStates(t *testing.T) {
	h, user := wholeShell(t, "[shell]\nwrites = [\"src\"]")
	h.Configure("[shell]\nwrites = [\".\"]")
	_, _ = runShell(h, "echo x > src/a; echo x > docs/b")
	if len(user.asked) != 1 || h.Read("docs/b") != "docs " {
		t.Errorf("after %d questions, it left %q", len(user.asked), h.Read("docs/b"))
	}
}

func TestAlwaysToACommandIsForThatCommand(t *testing.T) {
	s := shellSpace(t, "[shell]\nwrites = [\".\"]")
	s.Write(testspace.Policy, `default = "ask"`)
	touch := shellArgs("touch x", false)
	s.Open(toolgrade.WithApprover(&shellUser{answer: dispatch.Always}), toolgrade.WithGrantKey(s.Key)).Run("shell", touch)
	h := s.Open()
	h.Run("shell", touch)
	_, err := h.Try("shell", shellArgs("rm -r src", false))
	testenv.Says(t, err, "needs approval")
}

func TestAGrantEndsWhenTheShellIsGivenMore(t *testing.T) {
	s := shellSpace(t, "[shell]\nwrites = [\"src\"]")
	s.Write(testspace.Policy, `default = "ask"`)
	write := shellArgs("touch src/a", false)
	s.Open(toolgrade.WithApprover(&shellUser{answer: dispatch.Always}), toolgrade.WithGrantKey(s.Key)).Run("shell", write)
	s.Open().Run("shell", write)
	s.Configure("[shell]\nwrites = [\".\"]")
	_, err := s.Open().Try("shell", write)
	testenv.Says(t, err, "needs approval", "it wanted to write src/a")
}

func TestTheShellHoldsNoSecretOfItsEnv(t *testing.T) {
	const env = "[shell]\nwrites = [\"src\"]\n" +
		`env = { WORD = "${SHOP_WORD}", REGION = "north", ABSENT = "${SHOP_ABSENT}" }` + "\n"
	const entry = "[[shell.egress]]\nhost = \"api.shop.test\"\nsecrets = [\"WORD\"]\n"
	t.Setenv("SHOP_WORD", "marmalade")
	t.Setenv("SHOP_OTHER", "otherword")
	h, user := wholeShell(t, env+entry)
	if got, err := runShell(h, `test -n "$WORD" && echo "$REGION"`); got != "north\n" || len(user.asked) > 0 {
		t.Errorf("%q, %v, after %+v", got, err, user.asked)
	}
	for _, present := range []string{env + entry, env, strings.Replace(env, "north", "${SHOP_OTHER}", 1)} {
		h.Write(testspace.Config, "project = \"test\"\n"+present)
		read, _ := readShell(h, "env")
		written, _ := runShell(h, "touch src/a; env")
		for _, got := range []string{read, written} {
			if !strings.Contains(got, "WORD=") || strings.Contains(got, "marmalade") || strings.Contains(got, "REGION=other") {
				t.Errorf("with %s\nit printed %s", present, got)
			}
			if strings.Contains(got, "north") != strings.Contains(present, "north") {
				t.Errorf("with %s\nREGION is wrong in %s", present, got)
			}
		}
	}
}

func TestABatchOfCommandsGivesTheResultsOfOneByOne(t *testing.T) {
	h, user := wholeShell(t, "", toolgrade.WithShell())
	var calls []dispatch.Call
	for _, command := range []string{"cat src/a", "ls src", "mv src/a src/c", "ls src", "cat src/c", "rm src/c", "ls src"} {
		calls = append(calls, dispatch.Call{Name: "shell", Args: json.RawMessage(shellArgs(command, false))})
	}
	var got []string
	for _, o := range h.Batch(t.Context(), calls) {
		got = append(got, o.Text())
	}
	if diff := cmp.Diff([]string{"source ", "a\n", "", "c\n", "source ", "", ""}, got); diff != "" || len(user.asked) != 2 {
		t.Errorf("after %d questions: %s", len(user.asked), diff)
	}
}

func TestAWriterSharesNoCacheWithReads(t *testing.T) {
	for _, writes := range []string{`[]`, `["."]`} {
		h, _ := wholeShell(t, "[shell]\nreads = [\"/\"]\nwrites = "+writes)
		plant, _ := json.Marshal(`mkdir -p "$GOCACHE" && echo planted > "$GOCACHE/x" && printf %s "$GOCACHE/x"`)
		planted := h.Run("read_shell", fmt.Sprintf(`{"command": %s}`, plant))
		// A command that names a moved variable is not clean, so this one runs as a writer.
		if got, _ := runShell(h, `echo writer; cat "$GOCACHE/x" 2>/dev/null; true`); !strings.HasPrefix(got, "writer\n") || strings.Contains(got, "planted") {
			t.Errorf("with writes = %s, its own cache has %q", writes, got)
		}
		h.Write(testspace.Policy, "default = \"ask\"\n[[rule]]\neffect = \"deny\"\ntools = [\"read_shell\"]\n")
		got, _ := runShell(h, fmt.Sprintf("echo writer; cat %[1]q; echo changed > %[1]q", planted))
		kept, _ := os.ReadFile(planted)
		if !strings.HasPrefix(got, "writer\n") || strings.Contains(got, "planted") || string(kept) != "planted\n" {
			t.Errorf("with writes = %s, it printed %q, and left %q", writes, got, kept)
		}
	}
}
