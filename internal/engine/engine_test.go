package engine_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func script(name string) string { return "name = '" + name + "'\ncommand = ['echo', 'done']\n" }

// shop has servers whose names overlap each other's, and a script's.
var shop = testspace.Files{
	testspace.Config: "[shell]\n[servers.shop]\ncommand = ['x']\n[servers.shop__eu]\ncommand = ['x']\n[servers.both]\ncommand = ['x']\n",

	testspace.Manifest("scan"):   script("scan"),
	testspace.Manifest("dotted"): script("cart.add"),
	testspace.Manifest("both"):   script("both"),
}

func TestWhatANameMeans(t *testing.T) {
	h := testspace.New(t, shop).Open()
	for name, want := range map[string]string{
		"scan":             "script scan",
		"cart.add":         "script cart.add",
		"shop":             "server shop ",
		"shop__eu":         "server shop__eu ",
		"shop__list":       "server shop shop__list",
		"shop__eu__list":   "server shop__eu shop__eu__list",
		"both":             "taken more than once, by .toolgrade/tools/both.toml and .toolgrade/config.toml",
		"shopping":         "unknown tool",
		"scan__everything": "unknown tool",
		h.Standing("cart.add").Tool.Contract().Alias(): "script cart.add",
	} {
		var got string
		switch target, err := h.Engine().Target(name); {
		case err != nil:
			got = err.Error()
		case target.Script != nil:
			got = "script " + target.Script.Contract.Name()
		default:
			got = "server " + target.Server.Entry.Name + " " + target.Tool
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s means %q, and not %q", name, got, want)
		}
	}
}

func TestAnUnknownNameGetsAHintThatIsNear(t *testing.T) {
	h := testspace.New(t, shop).Open()
	for name, want := range map[string]string{
		"shopp":      `the nearest is "shop"`,
		"scna":       `the nearest is "scan"`,
		"shop":       "that is a server; name one of its tools, as in shop__TOOL",
		"shop__nope": "",
		"weather":    "",
		"read_shell": "a [shell] table in the config adds it, where there is a sandbox",
		"shell":      `writes = ["${workspace}"] in the config's [shell] table adds it, where there is a sandbox`,
	} {
		if got := hint.Host.Next(h.Engine().Sources().Unknown(name)); got != want {
			t.Errorf("for %s, the hint is %q, and not %q", name, got, want)
		}
	}
}

func TestABuiltInIsNoTarget(t *testing.T) {
	clock := func(context.Context, struct{}) (string, error) { return "noon", nil }
	h := testspace.New(t, shop).Open(toolgrade.WithTools(contract.Must(contract.Func("clock", contract.Spec{}, clock))))
	_, err := h.Engine().Target("clock")
	testenv.Says(t, err, "clock is built in")
	_, err = h.Foundry().Standing(t.Context(), "clock")
	testenv.Says(t, err, "it is built in")
}

func TestRevokingANameWithTwoMeaningsEndsBoth(t *testing.T) {
	h := testspace.New(t, shop).Open()
	_, err := h.Foundry().Revoke(t.Context(), "both")
	testenv.OK(t, err)
	if status := h.Standing("both").Status; status != foundry.Revoked {
		t.Errorf("the script is %v", status)
	}
}

func TestASelectionHasNothingElse(t *testing.T) {
	testspace.Sandbox(t)
	s := testspace.New(t, shop)
	for only, want := range map[engine.Selection]struct {
		scripts, servers int
		shell            bool
	}{
		{}:                {3, 3, true},
		{NoServers: true}: {3, 0, true},
		{Server: "shop"}:  {0, 1, false},
	} {
		e := s.Open(func(c *engine.Config) { c.Only = only }).Engine()
		src := e.Sources()
		if len(src.Scripts) != want.scripts || len(src.Servers) != want.servers || e.IsReserved("read_shell") != want.shell {
			t.Errorf("%+v has %d scripts and %d servers; read_shell: %t", only, len(src.Scripts), len(src.Servers), e.IsReserved("read_shell"))
		}
	}
}

// The files are first left to settle, since until then every call reads all of them anyway.
func TestAnEditThatTakesAnothersNameIsSeenAtOnce(t *testing.T) {
	s := testspace.New(t, testspace.Files{testspace.Manifest("a"): script("a"), testspace.Manifest("b"): script("b")})
	h := s.Open()
	testenv.Eventually(t, "the files are not read again", func() bool {
		first := h.Engine().Sources()
		return first == h.Engine().Sources() && disk.StampOf(s.Path(testspace.Manifest("b"))).Text() != ""
	})
	h.Run("a", "")
	s.Write(testspace.Manifest("b"), script("a"))
	if _, err := h.Try("a", ""); !errors.Is(err, contract.ErrWithheld) {
		t.Errorf("a name that two tools have gave %v", err)
	}
	testenv.OK(t, os.Remove(s.Path(testspace.Manifest("b"))))
	h.Run("a", "")
}

func TestAConfigThatDoesNotLoadStopsCallsAndKeepsServers(t *testing.T) {
	s := testspace.New(t, shop)
	h := s.Open()
	before, good := h.Engine().Sources().Servers[0], s.Read(testspace.Config)
	s.Write(testspace.Config, good+"[")
	_, err := h.Try("scan", "")
	testenv.Says(t, err, "withheld", "config.toml")
	s.Write(testspace.Config, good)
	h.Run("scan", "")
	if h.Engine().Sources().Servers[0] != before {
		t.Error("the server was replaced")
	}
}
