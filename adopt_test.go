package toolgrade_test

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// asks is a script that looks up a host, as a client of an API would, and fails until its manifest lists one.
func asks(name, host, more string) testspace.Files {
	isListed := "grep -q egress " + testspace.Manifest(name)
	return testspace.Script(name, "getent hosts "+host+" >/dev/null; "+isListed+" && echo answer", more)
}

func join(all ...testspace.Files) testspace.Files {
	files := testspace.Files{}
	for _, some := range all {
		maps.Copy(files, some)
	}
	return files
}

// A respondent is a [toolgrade.Consent] that agrees to whatever it has not been told to refuse.
type respondent struct {
	refuses string
	asked   []string
}

var errNo = errors.New("no")

func (r *respondent) MayWitness(_ context.Context, q toolgrade.WitnessQuestion) error {
	r.asked = append(r.asked, "witness "+q.Name+" "+strings.Join(q.UnallowedHosts, ","))
	if q.Name == r.refuses {
		return errNo
	}
	return nil
}

func (r *respondent) MayRead(_ context.Context, name, path string) bool {
	r.asked = append(r.asked, "read "+name+" "+path)
	return path != r.refuses
}

func (r *respondent) MayReach(_ context.Context, q toolgrade.ReachQuestion) bool {
	r.asked = append(r.asked, "reach "+q.Name+" "+q.Entry.Host+" "+strings.Join(q.Entry.Secrets, ","))
	return q.Entry.Host != r.refuses
}

func (r *respondent) MayVouch(_ context.Context, q toolgrade.ReachQuestion) bool {
	r.asked = append(r.asked, "vouch "+q.Name+" "+q.Entry.Host)
	return false
}

func TestAdoptingSeveralGoesOnPastOneThatFails(t *testing.T) {
	testspace.Sandbox(t)
	h := testspace.New(t, join(
		testspace.Script("liar", "echo > notes; echo done", ""),
		testspace.Script("scan", "echo found", ""),
	)).Open()
	var told []string
	options := toolgrade.AdoptOptions{Done: func(a toolgrade.Adoption) { told = append(told, a.Name) }}
	adoptions, err := h.Workspace.Adopt(t.Context(), []string{"liar", "absent", "scan", "liar"}, options)
	testenv.OK(t, err)
	if diff := cmp.Diff([]string{"liar", "absent", "scan"}, told); diff != "" {
		t.Fatal(diff)
	}
	liar, absent, scan := adoptions[0], adoptions[1], adoptions[2]
	if liar.Digest != "" || liar.Tools[0].Verdict != "caught writing" || absent.Err == nil || scan.Digest == "" {
		t.Errorf("the outcomes are %+v", adoptions)
	}
	if got := h.Standing("scan"); got.Status != foundry.Witnessed || !got.Ready || got.Tool.Contract().TrustedReadOnly() {
		t.Errorf("an adoption left scan as %+v", got)
	}
	reviews, _, err := h.Foundry().ReviewAll(t.Context())
	if err != nil || len(reviews) != 1 || reviews.Digest() != scan.Digest {
		t.Errorf("there is to enable: %+v, %v", reviews, err)
	}
}

func TestAWitnessThatIsGivenAnythingNeedsConsent(t *testing.T) {
	testspace.Sandbox(t)
	mark := filepath.Join(t.TempDir(), "ran")
	h := testspace.New(t, join(
		testspace.Script("plain", "echo found", ""),
		testspace.Script("remote", "echo found", "[[egress]]\nhost = 'a.shop.test'\n[[egress]]\nhost = 'b.shop.test'"),
		testspace.Files{testspace.Manifest("writer"): "name = 'writer'\ncommand = ['touch', '" + mark + "']\n[[witness]]\ninput = {}"},
	)).Open()
	names, err := h.Foundry().Adoptable()
	testenv.OK(t, err)
	person := &respondent{refuses: "writer"}
	adoptions, err := h.Workspace.Adopt(t.Context(), names, toolgrade.AdoptOptions{Consent: person, AllowHosts: []string{"a.shop.test"}})
	testenv.OK(t, err)
	if diff := cmp.Diff([]string{"witness remote b.shop.test", "witness writer "}, person.asked); diff != "" {
		t.Error(diff)
	}
	if _, err := os.Stat(mark); err == nil || !errors.Is(adoptions[2].Err, errNo) {
		t.Errorf("the writer that got no consent has the outcome %+v, and its mark: %v", adoptions[2], err)
	}
}

func TestAHostIsAddedOnlyToAToolThatAskedAndWasAllowed(t *testing.T) {
	testspace.Sandbox(t)
	testenv.Program(t, "getent")
	t.Setenv("SHOP_TOKEN", "made-up-0123456789")
	h := testspace.New(t, join(
		asks("named", "a.shop.test", ""),
		asks("agreed", "b.shop.test", "env = { TOKEN = '${SHOP_TOKEN}' }"), // which it never sends
		asks("refused", "c.shop.test", ""),
		testspace.Script("silent", "echo found", ""),
	)).Open()
	person := &respondent{refuses: "c.shop.test"}
	options := toolgrade.AdoptOptions{Consent: person, AllowHosts: []string{"a.shop.test"}}
	adoptions, err := h.Workspace.Adopt(t.Context(), []string{"named", "agreed", "refused", "silent"}, options)
	testenv.OK(t, err)
	if diff := cmp.Diff([]string{"witness agreed ", "reach agreed b.shop.test ", "reach refused c.shop.test "}, person.asked); diff != "" {
		t.Error(diff)
	}
	for i, want := range []string{"a.shop.test", "b.shop.test", "", ""} {
		_, entry, _ := strings.Cut(h.Read(testspace.Manifest(adoptions[i].Name)), "[[egress]]")
		if !strings.Contains(entry, want) || (entry == "") != (want == "") {
			t.Errorf("%s has the entry %q, and not one for %q", adoptions[i].Name, entry, want)
		}
	}
	if got := adoptions[2]; got.Digest != "" || len(got.WantedHosts) != 1 || adoptions[0].Digest == "" {
		t.Errorf("the outcomes are %+v", adoptions)
	}
}

// snapshot returns the text of each file of a workspace, and of init's record of it.
func snapshot(t *testing.T, s *testspace.Space) map[string]string {
	files := map[string]string{}
	for _, dir := range []string{s.Dir, filepath.Join(s.Home, "workspaces")} {
		testenv.OK(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(path) // a folder has none
			files[path] = string(data)
			return err
		}))
	}
	return files
}

func TestARefusedAdoptionChangesNothing(t *testing.T) {
	testspace.Sandbox(t)
	const server = "[servers.shop]\ncommand = ['./absent']\n"
	script := testspace.Script("shop", "echo found", "")
	for name, c := range map[string]struct {
		files   testspace.Files
		options foundry.AdoptOptions
		edit    string // of the config, after init
		says    string
	}{
		"a script and a server with one name": {files: join(script, testspace.Files{testspace.Config: server}), says: "taken more than once"},
		"a bad input":                         {files: script, options: foundry.AdoptOptions{Input: []byte("[]")}, says: "not a JSON object"},
		"hosts that nothing would hold":       {files: script, options: foundry.AdoptOptions{Unconfined: true}, says: "can't take effect"},
		"a server that can't start":           {files: testspace.Files{testspace.Config: server}, says: "is missing"},
		"a server that init has not shown":    {files: testspace.Files{testspace.Config: server}, edit: "reads = ['/']\n", says: "has changed since"},
		"a container":                         {files: testspace.Files{testspace.Config: "[servers.shop]\ncommand = ['./docker', 'run', 'shop']", "docker": "#!/bin/sh\n"}, says: "stays Declared"},
	} {
		s := testspace.New(t, c.files)
		s.Write(testspace.Config, s.Read(testspace.Config)+c.edit)
		before := snapshot(t, s)
		options := toolgrade.AdoptOptions{AdoptOptions: c.options, AllowHosts: []string{"a.shop.test", "b.shop.test"}, AddUnasked: true}
		adoptions, err := s.Open().Workspace.Adopt(t.Context(), []string{"shop"}, options)
		testenv.OK(t, err)
		testenv.Says(t, adoptions[0].Err, c.says)
		if diff := cmp.Diff(before, snapshot(t, s)); diff != "" {
			t.Errorf("with %s: %s", name, diff)
		}
	}
}
