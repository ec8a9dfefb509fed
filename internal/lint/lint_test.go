package lint_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/lint"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/manifest"
	"github.com/toolgrade/toolgrade/mcpingest"
)

// A script with neither read_only nor writes runs with the user's rights.
func TestAdviceKeepsAScriptConfined(t *testing.T) {
	for _, keys := range []string{"name = 'delete_note'", "name = 'note'\ndestructive = true"} {
		m, err := manifest.Decode("f", []byte(keys+"\ncommand = ['a']\nread_only = true"))
		testenv.OK(t, err)
		findings := lint.Check("f", m.Contract)
		if len(findings) != 1 || !strings.Contains(findings[0].Hint, "put writes = ") {
			t.Errorf("%s: got %+v", keys, findings)
		}
	}
}

func TestCheck(t *testing.T) {
	const reads = `"annotations":{"readOnlyHint":true}`
	const noInput = `"inputSchema":{"type":"object"},`
	input := func(properties string) string {
		return `"inputSchema":{"type":"object","properties":{` + properties + `}},`
	}
	for _, c := range []struct{ name, members, want string }{
		{"get_note", noInput + reads, ""},
		{"list_updates_to_apply", noInput + reads, ""},
		{"get_note", noInput + `"annotations":{}`, "readOnlyHint is missing"},
		{"get_note", noInput + `"annotations":{"readOnlyHint":true,"destructiveHint":true}`, "contradict"},
		{"deleteNote", noInput + reads, "suggests a write"},
		{"get_note", input(`"overwrite":{"type":"boolean"}`) + reads, `parameter "overwrite"`},
		{"get_note", input(`"path":{"description":"Saves it to this file."}`) + reads, `parameter "path"`},
		{"get_note", input(`"action":{"enum":["list","delete"]}`) + reads, `the value "delete"`},
		{"get_note", noInput + `"description":"a\u202eb",` + reads, "U+202E"},
	} {
		tool, err := mcpingest.DecodeTool("", fmt.Appendf(nil, `{"name":%q,%s}`, c.name, c.members))
		testenv.OK(t, err)
		var got string
		for _, finding := range lint.Check("tools.json", tool) {
			got += finding.Message
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s with %s: got %q, want %q", c.name, c.members, got, c.want)
		}
	}
}
