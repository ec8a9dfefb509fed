package toolgrade_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/manifest"
	"github.com/toolgrade/toolgrade/mcpingest"
)

func TestTheSameWordsAreAClaimOrAFact(t *testing.T) {
	m, err := manifest.Decode("scan.toml", []byte("name = \"scan\"\ncommand = [\"x\"]\nread_only = true\nrisk = \"low\"\n"))
	testenv.OK(t, err)
	served, err := mcpingest.DecodeTool("", []byte(`{"name":"scan","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`))
	testenv.OK(t, err)
	builtin := contract.Must(contract.Func("scan", contract.Spec{Claims: m.Contract.Claims()}, func(context.Context, struct{}) (string, error) { return "", nil }))

	for _, c := range []struct {
		tool  contract.Tool
		shown string
		fact  bool
	}{
		{contract.Bind(m.Contract, builtin.Run), "scan: claims read-only, declared, risk high", false},
		{contract.Bind(served, builtin.Run), "scan: claims read-only, declared, risk high", false},
		{contract.Bind(builtin.Contract(), builtin.Run), "scan: claims read-only, declared, risk high", false},
		{builtin, "scan: trusted read-only, risk low", true},
	} {
		d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.Destructive), Tools: []contract.Tool{c.tool}})
		testenv.OK(t, err)
		if got := c.tool.Contract().String(); got != c.shown {
			t.Errorf("it is shown as %q, want %q", got, c.shown)
		}
		for name, view := range map[string]*dispatch.Dispatcher{"a Medium ceiling": d.Within(gate.Limits{Ceiling: contract.Medium}), "the fence": d.ReadOnly()} {
			_, err := view.Call(t.Context(), dispatch.Call{Name: "scan"})
			if listed := len(view.Tools(t.Context())) == 1; listed != c.fact || errors.Is(err, dispatch.ErrRefused) == c.fact {
				t.Errorf("%s under %s: listed %t, error %v", c.shown, name, listed, err)
			}
		}
	}
}

func TestOpenWiresTheApproverAndTheAuditLog(t *testing.T) {
	s := testspace.New(t, testspace.Script("scan", "echo found", "requires_approval = true"))
	var asked []string
	h := s.Open(toolgrade.WithAuditedArgs(), toolgrade.WithApprover(dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
		asked = append(asked, string(q.Request.Args))
		return dispatch.Once, nil
	})))
	h.Run("scan", `{"a":1}`)
	for e, err := range audit.Read(filepath.Join(s.Home, "audit.jsonl")) {
		testenv.OK(t, err)
		asked = append(asked, e.Project, string(e.Args))
	}
	if got := strings.Join(asked, " "); got != `{"a":1} test {"a":1}` {
		t.Errorf("asked and logged: %s", got)
	}
}

const module = "github.com/toolgrade/toolgrade/"

func goList(t *testing.T, args ...string) string {
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	testenv.OK(t, err)
	return string(out)
}

func TestImportGraph(t *testing.T) {
	// Beside provenance and internal packages.
	may := map[string]string{
		"provenance": "", "contract": "", "contract/contracttest": "contract gate dispatch",
		"manifest": "contract", "mcpingest": "contract", "gate": "contract",
		"gate/policy":                "contract gate gate/policy/internal/rules gate/policy/internal/diff gate/policy/internal/lint",
		"gate/policy/internal/rules": "contract gate",
		"gate/policy/internal/diff":  "contract gate gate/policy/internal/rules",
		"gate/policy/internal/lint":  "contract gate gate/policy/internal/rules",
		"foundry":                    "contract manifest foundry/ledger", "foundry/ledger": "", "foundry/ledger/postgres": "foundry/ledger", "foundry/ledger/ledgertest": "foundry/ledger",
		"dispatch": "contract gate", "dispatch/audit": "dispatch gate", "dispatch/otelhook": "dispatch", "mcpsdk": "contract dispatch mcpingest",
	}
	var constructors []string
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}}/ {{join .Imports " "}}`, "./...")) {
		words := strings.Fields(line)
		pkg := strings.TrimSuffix(strings.TrimPrefix(words[0], module), "/")
		allowed, pinned := may[pkg]
		if !pinned && pkg != "" && !strings.HasPrefix(pkg, "internal/") && !strings.HasPrefix(pkg, "examples/") && pkg != "cmd/toolgrade" {
			t.Errorf("the public package %s is not in this test", pkg)
		}
		for _, path := range words[1:] {
			switch imported, ours := strings.CutPrefix(path, module); {
			case imported == "internal/trust":
				constructors = append(constructors, pkg)
			case pinned && ours && imported != "provenance" && !strings.HasPrefix(imported, "internal/") && !slices.Contains(strings.Fields(allowed), imported):
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
	}
	if got := strings.Join(constructors, " "); got != "contract internal/source provenance" {
		t.Errorf("the trust constructor is reached by %s", got)
	}
}

// Each folder under internal may import those after it, and no other.
var layers = strings.Fields(`test cli hook lint clients clientrun source standing mcp witness pin workspace confine state trust running spool format limit disk buildinfo toolname text hint`)

func TestInternalLayers(t *testing.T) {
	page, err := os.ReadFile("docs/architecture.md")
	testenv.OK(t, err)
	named := strings.FieldsFunc(string(page), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	layerOf := func(path string) int {
		folder, _, _ := strings.Cut(strings.TrimPrefix(path, module+"internal/"), "/")
		return slices.Index(layers, folder)
	}
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/...")) {
		pkg, imports := strings.Fields(line)[0], strings.Fields(line)[1:]
		if layerOf(pkg) < 0 || !slices.Contains(named, filepath.Base(pkg)) {
			t.Errorf("%s is not in this test, or not in docs/architecture.md", pkg)
		}
		for _, imported := range imports {
			if strings.HasPrefix(imported, module+"internal/") && layerOf(imported) < layerOf(pkg) {
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
	}
}

func TestWhatIsNotLinked(t *testing.T) {
	for packages, heavy := range map[string]string{
		"./contract ./manifest ./mcpingest ./gate ./dispatch": "go-sdk cel-go pgx cobra opentelemetry toolgrade/foundry",
		"./foundry": "toolgrade/dispatch",
		".":         "pgx cobra opentelemetry",
	} {
		linked := goList(t, append([]string{"-deps"}, strings.Fields(packages)...)...)
		for _, name := range strings.Fields(heavy) {
			if strings.Contains(linked, name) {
				t.Errorf("%s links %s", packages, name)
			}
		}
	}
}
