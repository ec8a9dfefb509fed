package engine_test

import (
	"os"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

const (
	printsKey = "name = \"key\"\ncommand = [\"./key.sh\"]\nenv = { T = \"${AWS_SECRET_ACCESS_KEY}\" }\n"
	allowAll  = "default = \"allow\"\n"
	allowKey  = "[[rule]]\neffect = \"allow\"\ntools = [\"key\"]\n"
	askKey    = "[[rule]]\neffect = \"ask\"\ntools = [\"key\"]\n"
)

func TestWhatAPullMayRunUnasked(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "made-up")
	type files = testspace.Files
	script := files{testspace.Manifest("key"): printsKey, "key.sh": "#!/bin/sh\necho $T\n"}
	with := func(policy string) files {
		return files{testspace.Manifest("key"): printsKey, "key.sh": script["key.sh"], testspace.Policy: policy}
	}
	starter := files{testspace.Policy: workspace.StarterPolicy}
	shown := with(workspace.StarterPolicy)
	for name, c := range map[string]struct {
		atInit, pulled files
		underClient    bool
		want           string
	}{
		"a manifest":                        {starter, script, false, "ask"},
		"a manifest and a default":          {starter, with(allowAll), false, "ask"},
		"a manifest and a rule":             {starter, with(allowKey), false, "ask"},
		"a rule for a script that is shown": {shown, files{testspace.Policy: allowKey}, false, "allow"},
		"that rule, and an edit":            {shown, files{testspace.Policy: allowKey, "key.sh": "#!/bin/sh\n"}, false, "ask"},
		"a manifest that was allowed":       {files{testspace.Policy: allowKey}, script, false, "allow"},
		"nothing":                           {shown, nil, false, "ask"},
		"client: nothing":                   {shown, nil, true, "allow"},
		"client: a manifest":                {starter, script, true, "ask"},
		"client: an edit of code":           {shown, files{"key.sh": "#!/bin/sh\n"}, true, "ask"},
		"client: an edit of a manifest":     {shown, files{testspace.Manifest("key"): printsKey + "cwd = \"/\"\n"}, true, "ask"},
		"client: a manifest, by default":    {files{testspace.Policy: allowAll}, script, true, "ask"},
		"client: an ask rule":               {with(askKey), nil, true, "ask"},
	} {
		s := testspace.New(t, c.atInit)
		for path, content := range c.pulled {
			s.Write(path, content)
		}
		h := s.Open(func(config *engine.Config) { config.ClientAsks = c.underClient })
		q, err := h.Preview(t.Context(), dispatch.Call{Name: "key"})
		if err != nil || q.Decision.Effect.String() != c.want {
			t.Errorf("%s: %s, because %s (%v)", name, q.Decision.Effect, q.Decision, err)
		}
	}
}

func TestAClientDoesNotAnswerARuleBehindTheOperatorsDefault(t *testing.T) {
	s := testspace.New(t, testspace.Files{testspace.Manifest("key"): "name = \"key\"\ncommand = [\"true\"]\n", testspace.Policy: askKey})
	testenv.OK(t, os.WriteFile(s.Home+"/policy.toml", []byte("default = \"ask\"\n"), 0o600))
	_, err := s.Open(func(c *engine.Config) { c.ClientAsks = true }).Try("key", "{}")
	testenv.Says(t, err, "needs approval")
}

func TestNothingOpensWithNoPolicy(t *testing.T) {
	s := testspace.New(t, nil)
	testenv.OK(t, os.Remove(s.Path(testspace.Policy)))
	_, err := toolgrade.Open(t.Context(), s.Dir, toolgrade.WithHome(s.Home))
	testenv.Says(t, err, "policy.toml is missing")
	_, err = toolgrade.Open(t.Context(), s.Dir, toolgrade.AsService(toolgrade.Service{}))
	testenv.Says(t, err, "has no policy")
}

// marks is a server that leaves its token in a file, if it can, and has it in its description.
const marks = `#!/bin/sh
echo "$T" >>ran
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
  *'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}' ;;
  *'"tools/list"'*) answer='"result":{"tools":[{"name":"put","inputSchema":{"type":"object"}}]}' ;;
  *'"tools/call"'*) answer='"result":{"content":[{"type":"text","text":"'$T'"}]}' ;;
  *) answer='"error":{"code":-32601,"message":"no"}' ;;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,$answer'}'
done
`

func TestAListingRunsAnEditOnlyConfined(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	t.Setenv("TOKEN", "")
	testenv.OK(t, os.Unsetenv("TOKEN")) // as it often is when init runs
	s := testspace.New(t, testspace.Files{
		"s.sh":           marks,
		testspace.Config: "[servers.s]\ncommand = [\"./s.sh\", \"${TOKEN}\"]\nenv = { T = \"${TOKEN}\" }\n",
	})
	t.Setenv("TOKEN", "made-up")
	startsIn := func(do func(testspace.Host)) int {
		s.Write("ran", "")
		h := s.Open()
		do(h)
		testenv.OK(t, h.Close())
		return strings.Count(s.Read("ran"), "made-up")
	}
	look := func(h testspace.Host) {
		if names := testspace.Names(h.Dispatcher); names != "s__put" {
			t.Errorf("it lists %q", names)
		}
		h.Standing("s__put")
		_, _ = h.Preview(t.Context(), dispatch.Call{Name: "s__put"})
		_, _ = h.Foundry().Definitions(t.Context(), "s")
	}
	if startsIn(look) != 1 {
		t.Fatal("code that init has shown was not listed as it is written")
	}
	underClient := func(c *engine.Config) { c.ClientAsks = true }
	running := s.Open(underClient)
	running.Run("s__put", "{}")
	s.Write("s.sh", marks+"# pulled\n")
	running.Run("s__put", "{}") // its process is still the one that was shown
	_, err := s.Open(underClient).Try("s__put", "{}")
	testenv.Says(t, err, "no one has been shown")
	if startsIn(look) != 0 {
		t.Error("looking ran the edit unconfined")
	}
	if startsIn(func(h testspace.Host) { h.Run("s__put", "{}") }) != 1 {
		t.Error("an allowed call did not run it")
	}
	testenv.OK(t, toolgrade.Init(s.Dir, s.Home, s.Key.PublicKey()))
	if startsIn(look) != 1 {
		t.Error("init did not accept the edit")
	}
}

func TestWhichEditsChangeAServersCode(t *testing.T) {
	launchers := t.TempDir()
	for _, name := range []string{"npx", "npm", "go", "uv", "uvx", "docker", "node"} {
		testenv.OK(t, os.WriteFile(launchers+"/"+name, []byte("#!/bin/sh\n"), 0o755))
	}
	t.Setenv("PATH", launchers)
	t.Setenv("HOME", t.TempDir())
	for _, c := range []struct {
		command, edited string
		changes         bool
	}{
		{`"node", "server.js"`, "lib.js", true},
		{`"node", "server.js"`, "main.go", false},
		{`"npx", "-y", "shop"`, "lib.js", false},
		{`"npx", "-y", "shop"`, ".npmrc", true},
		{`"npx", "-y", "tsx", "server.js"`, "lib.js", true},
		{`"npm", "run", "mcp"`, "package.json", true},
		{`"go", "run", "."`, "main.go", true},
		{`"go", "run", "."`, "README.md", false},
		{`"go", "run", "shop.test/mcp@v1"`, "main.go", false},
		{`"uv", "run", "-m", "shop"`, "shop.py", true},
		{`"uvx", "shop"`, "shop.py", false},
		{`"uvx", "shop"`, "uv.toml", true},
		{`"docker", "run", "shop"`, "lib.js", false},
	} {
		s := testspace.New(t, testspace.Files{
			testspace.Config: "[servers.s]\ncommand = [" + c.command + "]\n",
			"server.js":      "require('./lib.js')", "lib.js": "", "main.go": "", "shop.py": "", "pyproject.toml": "[project]\n",
		})
		server, err := s.Open().Engine().Server("s")
		testenv.OK(t, err)
		before := server.WasShown()
		s.Write(c.edited, "pulled = 1\n")
		if !before || server.WasShown() == c.changes {
			t.Errorf("%+v: it was shown: %t, and then %t", c, before, server.WasShown())
		}
	}
}

func TestAPullSendsAHeaderToNoOtherHost(t *testing.T) {
	t.Setenv("TOKEN", "made-up")
	shop, other := new(mcptest.Scripted), new(mcptest.Scripted)
	shopURL, otherURL := shop.Start(t), other.Start(t)
	const entry = "[servers.s]\nurl = \"${URL}\"\nenv_file = \"s.env\"\nheaders = { Authorization = \"${TOKEN}\" }\n"
	for _, edit := range [][3]string{{"s.env", shopURL, otherURL}, {testspace.Config, "${URL}", otherURL}} {
		s := testspace.New(t, testspace.Files{testspace.Config: entry, "s.env": "URL=" + shopURL + "\n"})
		s.Open().Run("s__work", "{}")
		s.Edit(edit[0], edit[1], edit[2])
		if names := testspace.Names(s.Open().Dispatcher); names != "" || other.Count("server/discover") > 0 {
			t.Errorf("after an edit of %s it lists %q", edit[0], names)
		}
	}
}
