package shell_test

import (
	"os"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestAVariableThatBecomesASecretIsWithheld(t *testing.T) {
	p := newProject(t, testspace.Files{})
	for _, c := range []struct {
		value    string
		isShared bool
	}{{"dev", true}, {"postgres://ann:hush-0123456789@db.test/shop", false}, {"dev", true}} {
		t.Setenv("SHOP_BASE", c.value)
		if got, err := call(p.Dispatcher, "read_shell", `printf %s "$SHOP_BASE"`); (got == c.value) != c.isShared || err != nil {
			t.Errorf("with %s it printed %q, %v", c.value, got, err)
		}
	}
}

func TestEachCommandHasItsShareOfTheVariables(t *testing.T) {
	t.Setenv("APP_ENV", "test")
	t.Setenv("GIT_AUTHOR_EMAIL", "bot@shop.test")
	t.Setenv("SHOP_TOKEN", "hush-0123456789")
	t.Setenv("DOOR", "sesame")
	p := newProject(t, testspace.Files{testspace.Config: `writes = ["${workspace}"]
env = { KEY = "${DOOR}" }
egress = [{ host = "api.shop.test", secrets = ["KEY"] }]
`})
	service, err := toolgrade.Open(t.Context(), p.Dir, toolgrade.WithShell(), toolgrade.AsService(toolgrade.Service{
		Project: "shop", Gate: gate.Basic{Default: gate.Allow}, Folder: t.TempDir(),
	}))
	testenv.OK(t, err)
	defer service.Close()

	read, _ := call(p.Dispatcher, "read_shell", "env")
	written, _ := call(p.Dispatcher, "shell", "env >kept; cat kept")
	served, _ := call(service.Dispatcher, "shell", "env >kept; cat kept")
	for _, c := range []struct{ who, text, has, lacks string }{
		{"a read", read, "APP_ENV=test SHOP_TOKEN=", "bot@ hush sesame"},
		{"a writer", written, "APP_ENV=test =bot@shop.test SHOP_TOKEN=", "hush sesame"},
		{"a service's writer", served, "PATH=", "APP_ENV bot@ SHOP_TOKEN sesame"},
	} {
		for word := range strings.FieldsSeq(c.has + " " + c.lacks) {
			if wanted := strings.Contains(c.has, word); strings.Contains(c.text, word) != wanted {
				t.Errorf("whether %s has %s should be %t", c.who, word, wanted)
			}
		}
	}
}

func TestAWriterSaysWhyItMayDiffer(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "hush-0123456789")
	p := newProject(t, testspace.Files{testspace.Config: "writes = [\"${workspace}\"]\n"})
	for command, note := range map[string]string{
		"touch a":                        "",
		"touch a; echo $SHOP_TOKEN >a":   "it names the variable SHOP_TOKEN",
		"touch a; mktemp >/dev/null":     "in its temporary folder, which does not last",
		"touch a; true go clean":         "it is about a cache",
		"echo >/tmp/toolgrade-test-note": "use mktemp",
	} {
		text, err := call(p.Dispatcher, "shell", command)
		if err != nil {
			text += err.Error()
		}
		if !strings.Contains(text, note) || (note == "") != (text == "") {
			t.Errorf("%s: %q should have %q", command, text, note)
		}
	}
	if _, err := os.Stat(p.Path("a")); err != nil {
		t.Error(err)
	}
}
