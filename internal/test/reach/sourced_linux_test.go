package reach_test

import (
	"errors"
	"fmt"
	"os/exec"
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// sourcing has a script that loads conf/.env if it can, with some keys in place of its claim of read-only.
func sourcing(t *testing.T, keys string) *testspace.Space {
	testspace.Sandbox(t)
	t.Setenv("HOME", t.TempDir())
	files := testspace.Script("recent", "command . ./conf/.env 2>/dev/null\necho \"word: $WORD\"", "")
	files["conf/.env"] = "TOKEN=" + token + "\nWORD=first\n"
	files["out/.keep"] = ""
	files[testspace.Policy] = "default = 'allow'"
	s := testspace.New(t, files)
	s.Edit(testspace.Manifest("recent"), "read_only = true", keys)
	return s
}

func TestASecretIsCodeOnlyWhereItCanBeRead(t *testing.T) {
	for keys, isCode := range map[string]bool{
		"read_only = true":                                    false,
		"read_only = true\nfiles = ['conf']":                  false,
		"writes = ['out']":                                    false,
		"writes = ['conf']":                                   true,
		"read_only = true\nreads = ['@default', 'conf/.env']": true,
		"": true, // it is not confined
	} {
		t.Run(keys, func(t *testing.T) {
			s := sourcing(t, keys)
			h := s.Open()
			if review := h.Trust("recent"); isCode {
				says(t, fmt.Sprint(review.Files), "conf/.env")
			} else {
				lacks(t, fmt.Sprint(review.Files), "conf/.env")
			}
			s.Write("conf/.env", "TOKEN='renewed\nWORD=second\n")
			said, err := h.Try("recent", "")
			if errors.Is(err, contract.ErrWithheld) != isCode || (!isCode && err != nil) {
				t.Errorf("once the token is renewed, it says %q: %v", said, err)
			}
		})
	}
}

func TestASecretThatIsNotPinnedNeverRuns(t *testing.T) {
	s := sourcing(t, "read_only = true")
	h := s.Open()
	h.Trust("recent")

	// A file that is just as git has committed it is no secret.
	s.Write("conf/.env", "WORD=pulled\n")
	const commits = "git init -q && git add -f conf && git -c user.name=a -c user.email=a@a.test commit -qm a"
	commit := exec.Command("sh", "-c", commits)
	commit.Dir = s.Dir
	testenv.OK(t, commit.Run())
	lacks(t, s.Open().Run("recent", ""), "pulled")

	judged, err := h.Engine().Find(t.Context(), "recent", false)
	testenv.OK(t, err)
	host := h.Engine().Host()
	_, err = host.Command(run.Placement{Build: judged.Build, Power: run.Unconfined, Vars: host.Vars()})
	testenv.Says(t, err, "which is not pinned")
	writer := *judged.Build
	writer.Process.Writes = []string{"conf"}
	_, err = host.Command(run.Placement{Build: &writer, Power: run.Writer, Vars: host.Vars()})
	testenv.Says(t, err, "which is not pinned")

	unconfined := pin.Request{Spec: judged.Build.Process, Vars: host.Vars(), Writes: true}
	code, err := host.Store.Scan(unconfined, judged.Build.Summary)
	testenv.OK(t, err)
	says(t, fmt.Sprint(code.Files()), "conf/.env")
}

func TestAReadThatIsAdoptedUnconfinedHasItsSecretPinned(t *testing.T) {
	h := sourcing(t, "read_only = true").Open()
	review, err := h.Foundry().Adopt(t.Context(), "recent", foundry.AdoptOptions{Unconfined: true})
	testenv.OK(t, err)
	says(t, fmt.Sprint(review.Files), "conf/.env")
}
