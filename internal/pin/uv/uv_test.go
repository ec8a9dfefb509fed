package uv_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/uv"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestTheWordsOfALauncher(t *testing.T) {
	for command, want := range map[string]uv.Command{
		"uvx -q --python 3.12 shop[cli]@1.0 --from x": {Tool: true, Program: "shop", Words: 5},
		"uv tool run --from=a b":                      {Tool: true, Program: "b", Words: 5},
		"uv --directory d run --frozen main.py -m":    {Words: 5},
		"uv run --with mcp mcp run main.py":           {Program: "mcp", Words: 5},
	} {
		got, err := uv.Parse(strings.Fields(command))
		if err != nil || got.Tool != want.Tool || got.Program != want.Program || got.Words != want.Words || got.Module {
			t.Errorf("%s: %+v, %v", command, got, err)
		}
	}
}

func TestWhatLeavesTheCodeInDoubtIsRefused(t *testing.T) {
	for command, says := range map[string]string{"uv run --env-file .env a.py": "--env-file", "uvx -q": "nothing to run"} {
		_, err := uv.Parse(strings.Fields(command))
		Says(t, err, says)
	}
}

func TestWhereThePackagesComeFrom(t *testing.T) {
	top := Folder(t, map[string]string{
		filepath.Join(uv.Bin("tools/shop-tools"), "Shop_Tools"): "",
		"alone/pyproject.toml":      "",
		"alone/inline.py":           "# /// script\n# dependencies = []\n# ///\n",
		"all/pyproject.toml":        "[tool.uv.workspace]",
		"all/uv.lock":               "",
		"all/member/pyproject.toml": "",
	})
	type plan struct {
		Environment, Project, Source string
		Installs                     bool
	}
	for command, want := range map[string]plan{
		"uvx Shop_Tools":                            {Environment: "tools/shop-tools"},
		"uvx Shop_Tools@1.0":                        {Installs: true},
		"uvx --with more Shop_Tools":                {Installs: true},
		"uvx --from ./shop.whl shop":                {Installs: true, Source: "shop.whl"},
		"uv --directory alone run a.py":             {Environment: "alone/.venv", Project: "alone"},
		"uv --directory alone run --with more a.py": {Environment: "alone/.venv", Project: "alone", Installs: true},
		"uv --directory alone run inline.py":        {Installs: true},
		"uv run --project all/member a.py":          {Environment: "all/.venv", Project: "all/member"},
	} {
		words := strings.Fields(command)
		c, err := uv.Parse(words)
		OK(t, err)
		p := c.Plan(new(gather.Set), words[c.Words:], c.Dir(top), filepath.Join(top, "tools"))
		got := plan{
			Environment: disk.Short(top, p.Environment),
			Project:     disk.Short(top, p.Project),
			Source:      disk.Short(top, strings.Join(p.Sources, " ")),
			Installs:    p.Installs(),
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", command, diff)
		}
	}
}

func TestWhatDiffersBetweenTwoInstallations(t *testing.T) {
	for path, want := range map[string]bool{
		filepath.Join(uv.Bin("env"), "activate.fish"): true,
		"env/lib/shop-1.dist-info/RECORD":             true,
		"env/lib/shop/activate.py":                    false,
		filepath.Join(uv.Bin("env"), "shop"):          false,
	} {
		if uv.Local(path) != want {
			t.Errorf("Local(%s) is not %t", path, want)
		}
	}
}

func TestWhatUvWouldDoOtherwiseIsRefused(t *testing.T) {
	top := Folder(t, map[string]string{"svc/pyproject.toml": "", ".venv/pyvenv.cfg": ""})
	for _, c := range []struct{ variable, command, refusal, environment string }{
		{variable: "UV_ENV_FILE=.env", command: "uvx shop", refusal: "UV_ENV_FILE"},
		{variable: "UV_ENV_FILE=.env", command: "uv run --no-env-file a.py", environment: ".venv"},
		{variable: "UV_PROJECT=svc", command: "uv run a.py", refusal: "UV_PROJECT"},
		{variable: "UV_ISOLATED=1", command: "uv run a.py", refusal: "UV_ISOLATED"},
		{variable: "UV_ISOLATED=false", command: "uv run a.py", environment: ".venv"},
		{command: "uv run --project svc --isolated a.py", refusal: "--isolated"},
		{variable: "VIRTUAL_ENV=active", command: "uv run --isolated a.py"},
		{variable: "VIRTUAL_ENV=active", command: "uv run a.py", environment: "active"},
		{variable: "VIRTUAL_ENV=active", command: "uv run --project svc a.py", environment: "svc/.venv"},
	} {
		words := strings.Fields(c.command)
		command, err := uv.Parse(words)
		OK(t, err)
		p := command.Plan(new(gather.Set), words[command.Words:], top, top)
		name, value, _ := strings.Cut(c.variable, "=")
		err = p.Follow(func(asked string) string { return map[string]string{name: value}[asked] })
		if c.refusal != "" {
			Says(t, err, c.refusal)
		} else if got := disk.Short(top, p.Environment); err != nil || got != c.environment {
			t.Errorf("%s %s: %q, %v", c.variable, c.command, got, err)
		}
	}
}
