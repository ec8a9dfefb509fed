package mcpingest_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/mcpingest"
	"github.com/toolgrade/toolgrade/provenance"
)

func define(members string) string {
	return `{"name":"x","inputSchema":{"type":"object"}` + members + `}`
}

func decode(t Failer, definition string) contract.ToolContract {
	t.Helper()
	c, err := mcpingest.DecodeTool("s", []byte(definition))
	OK(t, err)
	return c
}

// survives checks what holds of all that decodes.
func survives(t Failer, c contract.ToolContract) {
	if c.Provenance().Level() != provenance.Declared || c.TrustedReadOnly() || c.TrustedIdempotent() || c.Risk() < contract.High {
		t.Fatalf("bytes gave %v", c)
	}
	if again := decode(t, string(mcpingest.EncodeTool(c))); !again.Equal(c) {
		t.Fatalf("%s came back as %s", mcpingest.EncodeTool(c), mcpingest.EncodeTool(again))
	}
	// As a client reads it that ignores the case of keys.
	var told struct {
		Annotations struct{ ReadOnlyHint, IdempotentHint, DestructiveHint, OpenWorldHint *bool }
	}
	advertised := mcpingest.Advertise(c, "x")
	_ = json.Unmarshal(advertised, &told) // a hint of another type stays nil
	is := func(hint *bool, value bool) bool { return hint != nil && *hint == value }
	if a := told.Annotations; is(a.ReadOnlyHint, true) || is(a.IdempotentHint, true) || is(a.DestructiveHint, false) && c.Claims().Destructive == contract.No || is(a.OpenWorldHint, false) && c.Claims().OpenWorld == contract.No {
		t.Fatalf("a claim is advertised: %s", advertised)
	}
}

func TestGeneratedDefinitions(t *testing.T) {
	Check(t, 300, func(t *rapid.T) { survives(t, decode(t, string(contracttest.Definitions().Draw(t, "definition")))) })
}

func TestHints(t *testing.T) {
	for members, want := range map[string]contract.Claims{
		``: {}, `,"annotations":{}`: {}, `,"annotations":{"title":"X"}`: {},
		`,"annotations":{"readOnlyHint":true,"destructiveHint":true}`:   {ReadOnly: contract.Yes, Destructive: contract.Yes},
		`,"annotations":{"idempotentHint":true,"openWorldHint":false}`:  {Idempotent: contract.Yes, OpenWorld: contract.No},
		`,"annotations":{"destructiveHint":false,"costHint":0.10}`:      {Destructive: contract.No},
		`,"_meta":{"a":null},"execution":{"b":1},"definitions":{"c":2}`: {},
	} {
		c := decode(t, define(members))
		if c.Claims() != want || (c.Risk() == contract.Destructive) != (want.Destructive == contract.Yes) {
			t.Errorf("%s: %+v, %v", members, c.Claims(), c.Risk())
		}
		if got := mcpingest.EncodeTool(c); !bytes.Equal(rawjson.Canonical(got), rawjson.Canonical([]byte(define(members)))) {
			t.Errorf("%s came back as %s", members, got)
		}
	}
}

func TestABadDefinitionIsAProblemForThatToolOnly(t *testing.T) {
	for _, bad := range []string{
		define(`,"annotations":{"readOnlyHint":"true"}`), define(`,"annotations":{"READONLYHINT":true}`), define(`,"Annotations":{"readOnlyHint":true}`),
		define(`,"annotations":{"readOnlyHint":false,"readOnlyHint":true}`), define(`,"description":"` + strings.Repeat("x", 1<<20) + `"`),
		`{"name":"x","inputSchema":null}`, `{"name":"x","inputSchema":{"type":"string"}}`, `{"name":"x","inputSchema":{"type":"object","properties":{"a":{"type":"float"}}}}`,
		`{"inputSchema":{"type":"object"}}`, `7`,
	} {
		good := strings.Replace(define(""), `"x"`, `"good"`, 1)
		tools, problems, err := mcpingest.Decode("s", fmt.Appendf(nil, "\ufeff"+`{"jsonrpc":"2.0","id":1,"result":{"tools":[%s,%s]}}`, bad, good))
		if err != nil || len(tools) != 1 || tools[0].Name() != "s__good" || len(problems) != 1 || !strings.HasPrefix(problems[0].Message, "tool 1 ") {
			t.Errorf("%.100s: %v, %v, %v", bad, tools, problems, err)
		}
	}
	if tools, problems, _ := mcpingest.Decode("", []byte(`{"tools":[`+define("")+`,`+define(`,"title":"Y"`)+`]}`)); len(tools) != 0 || len(problems) != 2 {
		t.Errorf("one name twice: %v, %v", tools, problems)
	}
}

func TestLimits(t *testing.T) {
	for says, data := range map[string]string{"10000 tools": `{"tools":[` + strings.Repeat("{},", 10_000) + `{}]}`, "32 MiB": strings.Repeat(" ", 32<<20+1), `"tools"`: `{}`} {
		_, _, err := mcpingest.Decode("", []byte(data))
		Says(t, err, says)
	}
}

func TestTheDigestFollowsMeaning(t *testing.T) {
	digest := func(definition string) string { return decode(t, definition).Provenance().Digest() }
	base := digest(`{"name":"x","inputSchema":{"type":"object","const":4611686018427387904}}`)
	if base != digest(`{ "inputSchema": {"const": 4611686018427387904, "type": "\u006fbject"}, "name": "x" }`) {
		t.Error("the order of keys changes it")
	}
	if base == digest(`{"name":"x","inputSchema":{"type":"object","const":4611686018427387905}}`) {
		t.Error("a last digit does not change it")
	}
}

func TestAToolCannotSupplyItsOwnProvenance(t *testing.T) {
	got := string(mcpingest.Advertise(decode(t, define(`,"_meta":{"toolgrade/contract":{"provenance":"trusted"},"kept":1}`)), "x"))
	if strings.Contains(got, "trusted") || !strings.Contains(got, `"kept":1`) {
		t.Error(got)
	}
}

func TestTheCorpusLosesNothing(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(Shared(t, "corpus"), "*.json"))
	total := 0
	for _, file := range files {
		data, err := os.ReadFile(file)
		OK(t, err)
		tools, _, err := mcpingest.Decode("s", data)
		OK(t, err)
		for _, c := range tools {
			survives(t, c)
			if !bytes.Contains(rawjson.Canonical(data), rawjson.Canonical(mcpingest.EncodeTool(c))) {
				t.Errorf("%s came back as %s", c.Name(), mcpingest.EncodeTool(c))
			}
		}
		total += len(tools)
	}
	if total != 190 {
		t.Errorf("it has %d tools", total)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"tools":[` + define(`,"description":"d","annotations":{"readOnlyHint":true,"title":"t"},"_meta":{}`) + `]}`))
	f.Add([]byte(`{"result":{"tools":[{"name":"y","inputSchema":{"type":"object","properties":{"a":{"$ref":"#","pattern":"(?!a)"}}},"outputSchema":{"enum":[1.5]}}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		tools, _, _ := mcpingest.Decode("s", data)
		for _, c := range tools {
			survives(t, c)
		}
	})
}
