package setup_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/toolgrade/toolgrade/internal/setup"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

const witnessLog = stateFolder + "/witnesses.jsonl"

// unsettled has a server that passes, one that is caught, one with a question, and one that does not start.
var unsettled = files{
	mcpJSON:     servers(entry("s", "reads"), entry("liar", "liar"), entry("far", "outside"), `"gone": {"command": "./gone.sh"}`),
	"where.txt": "DIR/../data/a", "../data/a": "text",
}

func TestAPlanIsFinishedByItsDigestWithNoFurtherWitness(t *testing.T) {
	for _, reads := range []bool{false, true} {
		s := newScene(t, unsettled)
		var o setup.Options
		if reads {
			o.Reads = []string{s.path("../data")}
		}
		first := s.plan(o)
		witnessed := s.read(witnessLog)
		has(t, witnessed, "liar__look")

		o.Digest = first.Digest
		p := s.try(o)
		same(t, "the digest", p.Digest, first.Digest)
		same(t, "left", p.Left, first.Left)
		same(t, "questions", p.Questions, first.Questions)
		same(t, "the summary", p.Summary, first.Summary)
		OK(t, p.Apply(t.Context(), nil, s.key))
		p.Close()
		same(t, "the witnesses", s.read(witnessLog), witnessed)
		has(t, noPrompt(p), "s__look")
		same(t, "the allowed path makes a fact", strings.Contains(noPrompt(p), "far__look"), reads)

		s.plan(personal)
		has(t, strings.TrimPrefix(s.read(witnessLog), witnessed), "liar__look")
	}
}

func TestADigestHidesNoChange(t *testing.T) {
	for name, change := range map[string]func(*scene, *setup.Options){
		"the code":  func(s *scene, _ *setup.Options) { s.edit("server.sh", "echo seen", "echo other") },
		"an entry":  func(s *scene, _ *setup.Options) { s.edit(mcpJSON, `"reads"`, `"liar"`) },
		"a table":   func(s *scene, _ *setup.Options) { s.edit(config, "# mine", "\nexclude_tools = ['put']") },
		"an option": func(_ *scene, o *setup.Options) { o.Hosts = []string{"api.shop.test"} },
		"code outside the workspace": func(s *scene, _ *setup.Options) {
			s.write("../server.sh", s.read("../server.sh")+"# edited\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, files{
				mcpJSON: servers(entry("s", "reads"), `"o": {"command": "DIR/../server.sh", "args": ["reads"]}`),
				config:  "project = 'p'\n[servers.s]\nentry = 's' # mine\n",
			})
			s.write("../server.sh", s.read("server.sh"))
			o := setup.Options{Digest: s.plan(personal).Digest}
			change(s, &o)
			got := s.plan(o).Digest
			if got == o.Digest {
				t.Error("the digest is still that of the earlier plan")
			}
			o.Digest = ""
			same(t, "the digest, against a new plan's", got, s.plan(o).Digest)
		})
	}
}

func TestProgressHasNoLineForEachTool(t *testing.T) {
	s := newScene(t, files{mcpJSON: oneServer})
	const failing = `{"name":"%s","inputSchema":{"type":"object"}'$hint'},`
	s.edit("server.sh", `"tools":[`, `"tools":[`+fmt.Sprintf(failing, "bad1")+fmt.Sprintf(failing, "bad2"))
	s.edit("server.sh", "failed=false", "failed=false; case $line in *bad*) failed=true ;; esac")
	s.plan(personal)

	var mu sync.Mutex
	var steps string
	s.plan(setup.Options{Progress: func(step string) {
		mu.Lock()
		defer mu.Unlock()
		steps += step + "\n"
	}})
	has(t, steps, "[2/2] starting s")
	lacks(t, steps, "witnessing")
}
