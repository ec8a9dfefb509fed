package toolgrade_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

var bound = toolgrade.WithBound(toolgrade.Bound{
	Reads: []string{"bin", "data"}, Writes: []string{"out"}, Hosts: []string{"*.shop.test", "db.test:8443"}, Env: []string{"REGION"},
})

const (
	reader = "read_only = true\nreads = ['data']\n"
	show   = "command = ['./bin/show.sh']\n"
)

// bounded returns a workspace with one manifest, "tool", beside a folder that is another tenant's.
func bounded(t *testing.T, manifest string) *testspace.Space {
	testspace.Sandbox(t)
	t.Setenv("REGION", "north")
	t.Setenv("HOST_KEY", "made-up")
	s := testspace.New(t, testspace.Files{
		"bin/show.sh": "#!/bin/sh\ncat data/in/a\n", "data/in/a": "mine\n", "out/keep": "", "private.txt": "the host's\n",
		"../other/a": "theirs\n", "../other/run.sh": "#!/bin/sh\necho theirs\n",
		testspace.Manifest("tool"): "name = 'tool'\n" + manifest + "\n[[witness]]\ninput = {}\n",
	})
	testenv.OK(t, os.Symlink(s.Path("../other"), s.Path("data/link")))
	return s
}

func TestAManifestBeyondTheBoundNeverRuns(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	for _, c := range []struct{ manifest, says string }{
		{show, "would run unconfined"},
		{show + "read_only = true", "it reads ."},
		{show + reader + "network = true", "network = true"},
		{show + "read_only = true\nreads = ['.']", "it reads ."},
		{show + "read_only = true\nreads = ['data/../../other']", "other"},
		{show + "read_only = true\nreads = ['data/link']", "other"},
		{show + "reads = []\nwrites = ['data']", "it writes data"},
		{show + reader + "files = ['bin/show.sh', 'private.txt']", "it reads private.txt"},
		{"command = ['cat', 'private.txt']\n" + reader, "it reads private.txt"},
		{"command = ['../other/run.sh']\n" + reader, "run.sh"},
		{show + reader + "env = { A = '${HOST_KEY}' }", "takes HOST_KEY"},
		{"command = ['echo', '${REGION:-', \"\\u0024{env:HOST_KEY}\"]\n" + reader, "takes HOST_KEY"},
		{show + reader + "[[witness]]\ninput = { a = '${HOST_KEY}' }", "takes HOST_KEY"},
		{show + reader + `input_schema = '{"type":"object","properties":{"a":{"default":"\u0024{HOST_KEY}"}}}'`, "takes HOST_KEY"},
		{show + reader + "[[egress]]\nhost = 'shop.test'", "contacts shop.test"},
		{show + reader + "[[egress]]\nhost = '*.test'", "contacts *.test"},
		{show + reader + "[[egress]]\nhost = 'db.test'", "contacts db.test"},
		{show + reader + "[[egress]]\nhost = 'a.shop.test:22'", "contacts a.shop.test:22"},
		{show + reader + "[[egress]]\nhost = 'a.shop.test'\nprivate_network = true", "private_network"},
	} {
		h := bounded(t, c.manifest).Open(bound)
		tools, problems := h.Foundry().Survey(t.Context(), false)
		if len(tools) > 0 || len(problems) != 1 || !strings.Contains(problems[0].Message, c.says) || problems[0].Hint == "" {
			t.Errorf("%s\ngives %d tools, and the problems %+v", c.manifest, len(tools), problems)
			continue
		}
		_, err := h.Try("tool", "")
		testenv.Says(t, err, c.says)
		_, err = h.Foundry().Adopt(t.Context(), "tool", foundry.AdoptOptions{})
		testenv.Says(t, err, c.says)
	}
}

func TestAManifestWithinTheBoundRuns(t *testing.T) {
	h := bounded(t, show+reader+"env = { A = '${REGION}' }\n[[egress]]\nhost = '*.eu.shop.test:443'\n[[egress]]\nhost = 'db.test:8443'").Open(bound)
	h.Write("bin/save.sh", "#!/bin/sh\ncat data/in/a > out/b && echo saved\n")
	h.Write(testspace.Manifest("save"), "name = 'save'\ncommand = ['sh', 'bin/save.sh']\nreads = ['data']\nwrites = ['out']\n[[witness]]\ninput = {}\n")
	for _, name := range []string{"tool", "save"} {
		h.Run(name, "")
		h.Trust(name)
	}
	if got := h.Run("tool", "") + h.Run("save", "") + h.Read("out/b"); got != "mine\nsaved\nmine\n" {
		t.Errorf("got %q", got)
	}
}

func TestTheBoundHoldsAtEachStart(t *testing.T) {
	s := bounded(t, show+"read_only = true\nreads = ['data/in']")
	h := s.Open(bound)
	h.Trust("tool")
	lookedUp := h.Standing("tool").Tool
	testenv.OK(t, os.RemoveAll(s.Path("data/in")))
	testenv.OK(t, os.Symlink(s.Path("../other"), s.Path("data/in")))
	// One workspace read the manifest before the link was made, and the other after it.
	later := s.Open(bound)
	for _, host := range []testspace.Host{h, later} {
		if text, err := host.Try("tool", ""); !errors.Is(err, dispatch.ErrRefused) {
			t.Errorf("through a link that was made since: %q, %v", text, err)
		}
	}
	if result, err := lookedUp.Run(t.Context(), []byte("{}")); !errors.Is(err, contract.ErrWithheld) {
		t.Errorf("a tool that was looked up before the link was made gave %q, %v", result.Text, err)
	}

	testenv.OK(t, os.Remove(s.Path("data/in")))
	s.Write("data/in/a", "mine again\n")
	for _, host := range []testspace.Host{h, later} {
		if got := host.Run("tool", ""); got != "mine again\n" {
			t.Errorf("once the link is gone: %q", got)
		}
	}
}

func TestNothingRunsUnconfinedUnderABound(t *testing.T) {
	s := bounded(t, "command = ['./bin/mark.sh']\n"+reader)
	mark := filepath.Join(t.TempDir(), "ran")
	s.Write("bin/mark.sh", "#!/bin/sh\necho > "+mark+"; echo done\n")
	review, _ := s.Open(bound).Foundry().Adopt(t.Context(), "tool", foundry.AdoptOptions{Unconfined: true})
	if _, err := os.Stat(mark); err == nil || review.Digest != "" {
		t.Fatal("a witness ran it unconfined")
	}

	free := s.Open()
	review, err := free.Foundry().Adopt(t.Context(), "tool", foundry.AdoptOptions{Unconfined: true})
	testenv.OK(t, err)
	testenv.OK(t, free.Foundry().Enable(t.Context(), "tool", s.Key, foundry.Terms{Digest: review.Digest}))
	_, err = s.Open(bound).Try("tool", "")
	testenv.Says(t, err, "would run unconfined")
}

func TestNoInstallerRunsUnderABound(t *testing.T) {
	s := bounded(t, "command = ['npx', '-y', 'shop-tools']\n"+reader)
	programs := t.TempDir()
	mark := filepath.Join(programs, "ran")
	for _, name := range []string{"npx", "npm", "node"} {
		testenv.OK(t, os.WriteFile(filepath.Join(programs, name), []byte("#!/bin/sh\necho > "+mark+"\n"), 0o755))
	}
	t.Setenv("PATH", programs+":/bin:/usr/bin")
	_, err := s.Open(toolgrade.WithBound(toolgrade.Bound{Reads: []string{".", programs}})).Foundry().Adopt(t.Context(), "tool", foundry.AdoptOptions{})
	if _, absent := os.Stat(mark); absent == nil {
		t.Error("an installer ran")
	}
	testenv.Says(t, err, "installer")
}

func TestALinkShowsNoManifestFromElsewhere(t *testing.T) {
	s := bounded(t, show+reader)
	testenv.OK(t, os.Rename(s.Path(testspace.Manifest("tool")), s.Path("../other/tool.toml")))
	testenv.OK(t, os.Symlink(s.Path("../other/tool.toml"), s.Path(testspace.Manifest("tool"))))
	_, err := s.Open(bound).Try("tool", "")
	testenv.Says(t, err, "leads out of the workspace")
}
