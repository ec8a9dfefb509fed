package agents

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// Codex runs Codex. It reads a project's config only if the user's own says that the project is trusted.
func Codex(t testing.TB, s Session) Run {
	t.Helper()
	m := CodexModel(t, s.Steps)
	args := append([]string{"exec", "--skip-git-repo-check"}, CodexFlags(m)...)
	args = append(args, s.Flags...)
	s.output(t, "codex", append(args, "go"), nil)
	r := Run{Request: m.LastRequest()}
	r.Results = CodexResults(r.Request)
	if len(r.Results) != len(s.Steps) {
		t.Fatalf("%d steps gave the results %q", len(s.Steps), r.Results)
	}
	for _, result := range r.Results {
		r.Prompted = append(r.Prompted, strings.Contains(result, "approval"))
	}
	return r
}

// CodexFlags lead Codex to a model.
func CodexFlags(m *Model) []string {
	return []string{
		"-c", `model="scripted"`, "-c", `model_provider="scripted"`,
		"-c", fmt.Sprintf(`model_providers.scripted={name="scripted",base_url=%q,wire_api="responses"}`, m.URL),
	}
}

// CodexModel is a Responses API that makes the steps in turn.
func CodexModel(t testing.TB, steps []Step) *Model {
	return NewModel(t, func(request []byte) []string {
		n := len(CodexResults(request))
		item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"done"}]}`
		if n < len(steps) {
			steps[n].prepare()
			name := fmt.Sprintf(`"name":%q`, steps[n].Tool)
			if tool, cut := steps[n].Tool, strings.LastIndex(steps[n].Tool, "__"); cut >= 0 {
				name = fmt.Sprintf(`"namespace":%q,"name":%q`, tool[:cut], tool[cut+2:])
			}
			item = fmt.Sprintf(`{"type":"function_call","call_id":"call_%d",%s,"arguments":%q}`, n, name, steps[n].Args)
		}
		return []string{
			`{"type":"response.created","response":{"id":"r"}}`,
			`{"type":"response.output_item.done","item":` + item + `}`,
			`{"type":"response.completed","response":{"id":"r"}}`,
		}
	})
}

// CodexResults returns the tool results in a request to the Responses API.
func CodexResults(request []byte) (results []string) {
	var r struct {
		Input []struct {
			Type   string
			Output json.RawMessage
		}
	}
	_ = json.Unmarshal(request, &r)
	for _, item := range r.Input {
		if item.Type == "function_call_output" {
			results = append(results, string(item.Output))
		}
	}
	return results
}
