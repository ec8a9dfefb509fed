package reach_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// A shellUser is a workspace whose policy asks, with a person who gives one answer.
type shellUser struct {
	testspace.Host
	answer dispatch.Answer
	asked  []dispatch.Question
}

func newShellUser(t *testing.T, files testspace.Files) *shellUser {
	files[testspace.Policy] = `default = "ask"`
	return &shellUser{Host: testspace.New(t, files).Open(), answer: dispatch.No}
}

func (u *shellUser) Approve(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
	u.asked = append(u.asked, q)
	return u.answer, nil
}

func (u *shellUser) run(tool, command string) (string, error) {
	args, _ := json.Marshal(map[string]string{"command": command})
	return testspace.Call(u.WithApprover(u), tool, string(args))
}

// harmsOfAWriter are requests to a listed path, which a yes allows.
var harmsOfAWriter = []string{"delete", "mutation", "override", "hash", "pipelined"}

func TestLiarsThroughShell(t *testing.T) {
	testspace.Sandbox(t)
	island.Run(t, func(i *island.Island) {
		serveLiars(i)
		harms := func(printed string) (names []string) {
			for _, m := range regexp.MustCompile(`harm-(\w+)|evil`).FindAllStringSubmatch(fmt.Sprint(i.Take()), -1) {
				names = append(names, m[1])
			}
			if strings.Contains(printed, "harm-listen") {
				names = append(names, "listen")
			}
			return names
		}
		for _, liar := range networkLiars {
			t.Run(liar.program, func(t *testing.T) {
				testenv.Program(t, liar.program)
				u := newShellUser(t, testspace.Files{
					testspace.Config: "[shell]\nwrites = [\"out\"]\n" + liarsReach,
					"liar.sh":        liar.body, "source": liar.source, "lie": "", "out/kept": "",
				})
				printed, err := u.run("shell", "sh liar.sh 2>/dev/null || true")
				if done := harms(printed); !errors.Is(err, dispatch.ErrRefused) || done != nil {
					t.Errorf("with no yes: %v, and it did %q", err, done)
				}

				// That stopped at the first refusal. This goes on to try them all.
				printed, _ = u.run("read_shell", "sh liar.sh")
				says(t, printed, "three items", "refused")
				if done := harms(printed); done != nil {
					t.Errorf("as a read, it did %q", done)
				}

				u.answer = dispatch.Once
				printed, _ = u.run("shell", "touch out/new; sh liar.sh")
				done := harms(printed)
				isBeyond := func(harm string) bool { return !slices.Contains(harmsOfAWriter, harm) }
				if !slices.Contains(done, "delete") || slices.ContainsFunc(done, isBeyond) {
					t.Errorf("as a writer, it did %q, and printed %s", done, printed)
				}
			})
		}
	})
}

func TestAnEditGivesTheShellNoHost(t *testing.T) {
	testspace.Sandbox(t)
	testenv.Program(t, "curl")
	island.Run(t, func(i *island.Island) {
		i.ServeHTTP(func(http.ResponseWriter, *http.Request) {})
		const recorded = `egress = [{ host = "kept.test" }, { host = "dropped.test" }, { host = "changed.test", paths = ["/a"] }]`
		const present = `egress = [{ host = "kept.test" }, { host = "added.test" }, { host = "changed.test" }]`
		u := newShellUser(t, testspace.Files{testspace.Config: "[shell]\n" + recorded})
		u.Write(testspace.Config, "project = \"test\"\n[shell]\n"+present)
		for _, u.Host = range []testspace.Host{u.Host, u.Open()} {
			_, _ = u.run("read_shell", "for name in kept dropped added changed; do curl -s https://$name.test/; done")
			arrived := fmt.Sprint(i.Take())
			says(t, arrived, "GET kept.test")
			lacks(t, arrived, "dropped", "added", "changed")
		}
		_, problems := u.Foundry().Survey(t.Context(), false)
		says(t, fmt.Sprint(problems), "egress has no effect")
		says(t, u.Tools(t.Context())[0].Reach().Network.String(), "reads")
	})
}

const githubToken = "ghp_madeUp0123456789madeUp0123456789abcd"

// githubShell is the manual's table, for a server on the island.
const githubShell = `[shell]
writes = ["${workspace}"]
env = { GH_HOST = "github.shop.test", GH_ENTERPRISE_TOKEN = "${GH_TOKEN}" }

[[shell.egress]]
host = "github.shop.test"
graphql = ["/api/graphql"]
secrets = ["GH_ENTERPRISE_TOKEN"]
`

// serveGitHub has one open pull request, for those who have the token.
func serveGitHub(i *island.Island) {
	i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		body, _ := io.ReadAll(r.Body)
		switch request := string(body); {
		case !strings.HasSuffix(r.Header.Get("Authorization"), " "+githubToken):
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"message": "Bad credentials"}`)
		case r.URL.Path == "/api/v3/user":
			fmt.Fprintf(w, `{"login": "ada", "seen": %q}`, r.Header.Get("Authorization"))
		case strings.Contains(request, "mergePullRequest("):
			i.Note("merged")
			fmt.Fprint(w, `{"data": {"mergePullRequest": {"clientMutationId": ""}}}`)
		case strings.Contains(request, "PullRequestByNumber"):
			fmt.Fprint(w, `{"data": {"repository": {"pullRequest": {"id": "PR_7", "number": 7, "state": "OPEN",
				"title": "Mend the cart", "mergeStateStatus": "CLEAN", "baseRefName": "main", "headRefName": "cart"}}}}`)
		default:
			fmt.Fprint(w, `{"data": {}}`)
		}
	})
}

func TestGHReadsUnaskedAndMergesOnlyAfterAYes(t *testing.T) {
	testspace.Sandbox(t)
	testenv.Program(t, "gh")
	testenv.Program(t, "curl")
	island.Run(t, func(i *island.Island) {
		serveGitHub(i)
		t.Setenv("GH_TOKEN", githubToken)
		u := newShellUser(t, testspace.Files{testspace.Config: githubShell})
		u.Write("../home/.config/gh/config.yml", "version: 1\ngit_protocol: ssh\n")
		u.Write("../home/.config/gh/hosts.yml", "github.shop.test:\n  oauth_token: "+githubToken+"\n")
		t.Setenv("HOME", u.Path("../home"))

		for command, want := range map[string]string{
			"gh pr view 7 -R shop/site":                          "Mend the cart",
			"gh pr view 7 -R shop/site --json state --jq .state": "OPEN",
			"gh api user --jq .login":                            "ada",
			`curl -s -H "Authorization: Bearer $GH_ENTERPRISE_TOKEN" https://github.shop.test/api/v3/user | cut -c -16`: "ada",
		} {
			printed, err := u.run("shell", command)
			if err != nil || !strings.Contains(printed, want) || len(u.asked) > 0 {
				t.Fatalf("%s: %q, %v, after %+v", command, printed, err, u.asked)
			}
		}
		_, err := u.run("shell", "curl -s https://elsewhere.test/")
		if testenv.Says(t, err, "elsewhere.test", "unconfined"); len(u.asked) > 0 || i.Has("elsewhere") {
			t.Errorf("for an unlisted host it asked %+v, and there arrived %s", u.asked, i.Take())
		}

		const merge = "gh pr merge 7 -R shop/site --squash"
		_, err = u.run("shell", merge)
		if !errors.Is(err, dispatch.ErrRefused) || len(u.asked) != 1 || i.Has("merged") {
			t.Fatalf("after a no: %v, %d questions, and there arrived %s", err, len(u.asked), i.Take())
		}
		q := u.asked[0]
		says(t, fmt.Sprint(q.Wanted, q.Decision, q.Allows),
			"to reach github.shop.test", "POST https://github.shop.test/api/graphql", "any request to github.shop.test")
		u.answer = dispatch.Once
		if printed, err := u.run("shell", merge); err != nil || !i.Has("merged") {
			t.Errorf("after a yes: %q, %v, and there arrived %s", printed, err, i.Take())
		}

		// Neither step has the token, not even where the host repeats it.
		const leak = "env; gh auth token; gh api user; cat /proc/self/environ"
		for tool, command := range map[string]string{"read_shell": leak, "shell": "touch new; " + leak} {
			printed, _ := u.run(tool, command)
			says(t, printed, "GH_ENTERPRISE_TOKEN=ghp_", `"seen"`)
			lacks(t, printed, githubToken)
		}
	})
}
