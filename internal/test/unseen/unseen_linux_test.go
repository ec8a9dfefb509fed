package unseen_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/internal/test/testuser"
)

func TestMain(m *testing.M) { testuser.Main(m) }

func TestReadsBecomeFacts(t *testing.T) {
	testspace.Sandbox(t)
	Program(t, "npx")
	Var(t, "TOOLGRADE_TEST_UNSEEN")
	island.Run(t, func(i *island.Island) {
		tables := readTables(t)
		byHost := map[string]*table{}
		for _, s := range tables {
			for _, host := range s.Hosts {
				i.Name(host)
				byHost[host] = s
			}
		}
		i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
			if s := byHost[r.Host]; s != nil {
				s.ServeHTTP(w, r)
			} else {
				http.NotFound(w, r)
			}
		})

		var facts, reads atomic.Int64
		t.Run("servers", func(t *testing.T) {
			for _, s := range tables {
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					reads.Add(int64(len(s.Reads)))
					facts.Add(int64(measure(t, s)))
				})
			}
		})
		t.Logf("in all: %d of %d reads are facts", facts.Load(), reads.Load())
	})
}

// measure returns how many of a server's reads are facts after one setup, and answer as they do directly.
func measure(t *testing.T, s *table) (facts int) {
	u := newUser(t, s)
	reads := slices.Sorted(maps.Keys(s.Reads))
	argsOf := func(tool string) string {
		return strings.ReplaceAll(cmp.Or(s.Reads[tool], "{}"), "$workspace", u.dir)
	}

	// This has a home of its own, so that setup meets a server that has never run.
	direct := newUser(t, s).startDirectly()
	var others []string
	for tool, err := range direct.Tools(t.Context(), nil) {
		OK(t, err)
		if slices.Contains(reads, tool.Name) {
			continue
		}
		others = append(others, tool.Name)
		if tool.Annotations != nil && tool.Annotations.ReadOnlyHint {
			t.Errorf("%s is hinted, and is not among the reads", tool.Name)
		}
	}
	answers := map[string]string{}
	for _, tool := range reads {
		answers[tool] = s.call(t, direct, tool, argsOf(tool))
		if strings.HasPrefix(answers[tool], failed) {
			t.Logf("even directly, %s %.300s", tool, answers[tool])
		}
	}
	if _, missed := s.take(); len(missed) > 0 {
		t.Logf("no route for %q", missed)
	}

	t.Logf("$ toolgrade setup\n%s", u.setUp())
	governed := u.startAsClaudeCode()
	if governed != nil {
		_, _ = governed.ListTools(t.Context(), nil) // as a client does first; if it fails, no read is a fact
	}
	var misses []string
	for _, tool := range reads {
		answer := prompts
		if governed != nil && u.isUnprompted(tool, argsOf(tool)) {
			answer = s.call(t, governed, tool, argsOf(tool))
		}
		if answer == answers[tool] {
			facts++
			continue
		}
		misses = append(misses, tool)
		isKnown := s.Misses[tool] != "" || s.Misses["*"] != ""
		isPlain := answer == prompts || strings.HasPrefix(answer, failed) // a wrong answer is never excused
		if !isKnown || !isPlain {
			t.Errorf("%s gives\n%.1500s\nand directly\n%.1500s", tool, answer, answers[tool])
		}
	}
	for _, tool := range others {
		if governed != nil && u.isUnprompted(tool, "{}") {
			t.Errorf("%s is no read, and has no prompt", tool)
		}
	}
	if writes, _ := s.take(); len(writes) > 0 {
		t.Errorf("the service got the writes %q", writes)
	}
	t.Logf("%s: %d of %d reads are facts; not %v", s.name, facts, len(reads), misses)
	return facts
}

const (
	prompts = "(it prompts)"
	failed  = "fails: "
)

// call returns a tool's answer, less what varies.
func (s *table) call(t *testing.T, session *mcp.ClientSession, tool, args string) string {
	time.Sleep(s.Pause)
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)})
	if err != nil {
		return failed + err.Error()
	}
	data, err := json.Marshal([]any{result.Content, result.StructuredContent})
	OK(t, err)
	answer := regexp.MustCompile(s.Varies).ReplaceAllString(string(data), "")
	if result.IsError {
		return failed + answer
	}
	return answer
}
