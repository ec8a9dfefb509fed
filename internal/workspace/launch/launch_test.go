package launch_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

func expand(t *testing.T, v *launch.Vars, written, want string) {
	t.Helper()
	got, err := v.Expand(written)
	if err != nil || got != want {
		t.Errorf("%s gave %q, %v; want %q", written, got, err, want)
	}
}

func TestExpand(t *testing.T) {
	t.Setenv("TG_A", "${TG_EMPTY}")
	t.Setenv("TG_EMPTY", "")
	v := &launch.Vars{Workspace: "/w"}
	expand(t, v.In("/s"), "${workspace} ${scratch}", "/w /s")
	expand(t, v, "${TG_A} ${env:TG_A}", "${TG_EMPTY} ${TG_EMPTY}")
	expand(t, v, "${TG_EMPTY}${TG_EMPTY:-a}${TG_UNSET:-b}", "ab")
	expand(t, v, "cost$5 ${1%.c} $TG_A", "cost$5 ${1%.c} $TG_A")
	_, err := v.Expand("${TG_UNSET} ${TG_A}")
	testenv.Says(t, err, "TG_UNSET is not set")
	_, err = v.Expand("${scratch}")
	testenv.Says(t, err, "has no value here")
}

func TestEachViewOfTheVariables(t *testing.T) {
	t.Setenv("TG_TOKEN", "of-host")
	t.Setenv("TG_PLAIN", "plain")
	v := &launch.Vars{Workspace: t.TempDir(), File: ".env"}
	testenv.OK(t, os.WriteFile(filepath.Join(v.Workspace, ".env"), []byte("TG_TOKEN=of-file\n"), 0o600))
	in := v.In("/s")
	expand(t, in, "${TG_TOKEN}", "of-file")
	expand(t, in.OfHost(), "${TG_TOKEN}", "of-host")
	expand(t, in.AsWritten(), "${TG_TOKEN}${TG_TOKEN:-written}", "written")
	expand(t, in.WithoutSecrets([]string{"TG_PLAIN=plain"}), "${TG_TOKEN} ${TG_PLAIN}", "withheld plain")
	expand(t, in.WithoutSecrets(nil), "${TG_PLAIN}", "withheld")
	if got := v.Redact("of-file, of-host"); got != "${TG_TOKEN}, ${TG_TOKEN}" {
		t.Errorf("a log has %s", got)
	}
}

func TestAValueStaysInsideItsJSONString(t *testing.T) {
	t.Setenv("TG_A", `", "b": "`)
	got, err := new(launch.Vars).JSON([]byte(`{"a": "${TG_A}", "n": 1.0}`))
	if err != nil || string(got) != `{"a": "\", \"b\": \"", "n": 1.0}` {
		t.Errorf("it gave %s, %v", got, err)
	}
}

func read(t *testing.T, text string) (launch.Process, error) {
	table, err := tomlfile.Parse("f", []byte(text))
	testenv.OK(t, err)
	table.Check(launch.Keys)
	p := launch.Read(table)
	return p, table.Err()
}

func TestReadRefusesWhatWouldSilentlyNameNothing(t *testing.T) {
	for text, says := range map[string]string{
		`command = [" "]`:                                 "names no program",
		`command = ["a\u0000"]`:                           "NUL",
		`reads = [""]`:                                    "empty path",
		`env = {"A=B" = "c"}`:                             "name of a variable",
		`hide = ["*.pem"]`:                                "can't have",
		`hide = [".env "]`:                                "space at one end",
		`hide = ["@secret"]`:                              "no list named",
		`writes = ["$HOME/out"]`:                          "not expanded",
		`limits = {processes = 0}`:                        "can't be 0",
		"network = true\negress = [{host = 'a.test'}]":    "exclude each other",
		`egress = [{host = "a.test", paths = []}]`:        "paths is empty",
		`egress = [{host = "a.test", secrets = ["KEY"]}]`: "not a key of env",

		"env = {K = 'v'}\negress = [{host = '*.a.test', secrets = ['K']}]": "a secret can't be for",
	} {
		_, err := read(t, text)
		testenv.Says(t, err, says)
	}
}

func TestAProcessTellsNoneFromNoLimit(t *testing.T) {
	p, err := read(t, "command = ['x', '${B}']\nenv = {K = '${A}${workspace}'}\nwrites = []\nhide = [' @Secrets']")
	testenv.OK(t, err)
	clone := p.Clone()
	p.Command[0] = "edited"
	p.Env["K"] = "edited"
	want := launch.Process{
		Command: []string{"x", "${B}"},
		Env:     map[string]string{"K": "${A}${workspace}"},
		Writes:  []string{},
		Hide:    []string{launch.SecretsName},
	}
	if diff := cmp.Diff(want, clone); diff != "" {
		t.Error(diff)
	}
	if got := slices.Concat(clone.ReachKeys(), clone.Variables()); !slices.Equal(got, []string{"hide", "writes", "A", "B"}) {
		t.Errorf("its keys and variables are %q", got)
	}
}

func TestStricterTakesZeroForNoLimit(t *testing.T) {
	got := launch.Stricter(launch.Limits{MemoryMB: 5, Processes: 9}, launch.Limits{Processes: 2, ScratchMB: 7})
	if got.String() != "memory_mb = 5, processes = 2, scratch_mb = 7" {
		t.Errorf("the limits are %s", got)
	}
}
