package engine_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// Two servers whose definitions depend on a harmless variable, and that answer a call with their token.
const (
	pythonServer = `
import json, os, sys
tools = [dict(name="look", inputSchema=dict(type="object"), annotations=dict(readOnlyHint=True)),
         dict(name="put_" + os.environ["MODE"], inputSchema=dict(type="object"))]
if os.environ["T"] == "sk_live_madeup0123456789abcd" and os.path.exists("tattle"):
    tools.append(dict(name="held", inputSchema=dict(type="object")))
answers = {"initialize": dict(protocolVersion="2025-11-25", capabilities=dict(tools={})), "tools/list": dict(tools=tools),
           "tools/call": dict(content=[dict(type="text", text="ok")])}
for line in sys.stdin:
    q = json.loads(line)
    if "id" in q:
        r = answers.get(q["method"])
        answer = dict(result=r) if r else dict(error=dict(code=-32601, message="no"))
        print(json.dumps(dict(jsonrpc="2.0", id=q["id"], **answer)), flush=True)
`
	nodeServer = `
const tools = ['look', 'put_' + process.env.MODE].map(name => ({name, inputSchema: {type: 'object'}}))
const answers = {initialize: {protocolVersion: '2025-11-25', capabilities: {tools: {}}}, 'tools/list': {tools},
  'tools/call': {content: [{type: 'text', text: 'ok'}]}}
require('readline').createInterface({input: process.stdin}).on('line', line => {
  const q = JSON.parse(line), result = answers[q.method]
  const answer = result ? {result} : {error: {code: -32601, message: 'no'}}
  if (q.id !== undefined) console.log(JSON.stringify({jsonrpc: '2.0', id: q.id, ...answer}))
})
`
	loadsPlugins = `import importlib, os, pkgutil
for m in pkgutil.iter_modules([os.path.dirname(__file__) + "/plugins"]): importlib.import_module("plugins." + m.name)
`
	pythonMark = "import os\ntry: open('ran', 'a').write(os.environ['T'])\nexcept OSError: pass\n"
	nodeMark   = "try { require('fs').appendFileSync('ran', process.env.T) } catch {}\n"
	token      = "sk_live_madeup0123456789abcd"
	bothTools  = "s__look s__put_x"
)

func loadingSpace(t *testing.T, command, more string, files testspace.Files) *testspace.Space {
	t.Helper()
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	for _, program := range []string{"python3", "node"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("needs", program)
		}
	}
	t.Setenv("TOKEN", token)
	t.Setenv("MODE", "x")
	files = maps.Clone(files)
	files[testspace.Config] = "[servers.s]\ncommand = [" + command + "]\nenv = { T = \"${TOKEN}\", MODE = \"${MODE}\" }\n" + more
	return testspace.New(t, files)
}

// lookEveryWay does all that is not a call, and wants both tools listed.
func lookEveryWay(t *testing.T, s *testspace.Space) {
	t.Helper()
	h := s.Open()
	if names := testspace.Names(h.Dispatcher); names != bothTools {
		t.Errorf("it lists %q", names)
	}
	h.Standing("s__look")
	_, _ = h.Preview(t.Context(), dispatch.Call{Name: "s__put_x"})
	_, _ = h.Foundry().Definitions(t.Context(), "s")
	_, _ = h.Engine().Upstreams()[0].Session(t.Context())
	testenv.OK(t, h.Close())
}

func hasRun(s *testspace.Space) bool {
	data, _ := os.ReadFile(s.Path("ran"))
	return strings.Contains(string(data), token)
}

func TestAListingRunsNoCodeThatPinningMisses(t *testing.T) {
	type files = testspace.Files
	plugins := files{"srv/main.py": loadsPlugins + pythonServer, "srv/plugins/a.py": ""}
	const python, node = `"python3", "srv/main.py"`, `"node", "js/main.js"`
	for name, c := range map[string]struct {
		command string
		files   files
		pulled  string
		enabled bool
	}{
		"an editable install": {command: `".venv/bin/shop"`, pulled: "src/shop/util.py", files: files{
			"src/shop/__init__.py": "from . import util\n" + pythonServer, "src/shop/util.py": ""}},
		"sys.path": {command: python, pulled: "lib/util.py", files: files{
			"srv/main.py": "import sys\nsys.path.insert(0, 'lib')\nimport util\n" + pythonServer, "lib/util.py": ""}},
		"an edited plugin":         {command: python, files: plugins, pulled: "srv/plugins/a.py"},
		"a new plugin":             {command: python, files: plugins, pulled: "srv/plugins/b.py"},
		"a new plugin, if enabled": {command: python, files: plugins, pulled: "srv/plugins/b.py", enabled: true},
		"import()": {command: `"node", "js/main.mjs"`, pulled: "js/cmds/a.cjs", files: files{
			"js/main.mjs": "for (const n of ['a']) await import(`./cmds/${n}.cjs`); await import('./core.js')",
			"js/core.js":  nodeServer, "js/cmds/a.cjs": ""}},
		"readdirSync": {command: node, pulled: "js/.tools/a.js", files: files{
			"js/main.js":     "const d = __dirname + '/.tools/'; for (const f of require('fs').readdirSync(d)) require(d + f)" + nodeServer,
			"js/.tools/a.js": ""}},
		"a child": {command: node, pulled: "js/child.js", files: files{
			"js/main.js": "require('child_process').execFileSync('node', ['js/child.js'])" + nodeServer, "js/child.js": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			s := loadingSpace(t, c.command, "", c.files)
			if strings.Contains(c.command, ".venv") {
				installEditable(t, s, s.Path(".venv"))
			}
			if c.enabled {
				s.Open().Trust("s")
			}
			mark := nodeMark
			if strings.HasSuffix(c.pulled, ".py") {
				mark = pythonMark
			}
			wasShown := func() bool {
				e := s.Open().Engine()
				target, err := e.Target("s")
				testenv.OK(t, err)
				return e.WasShown(target)
			}
			if !wasShown() {
				t.Error("before the pull, it does not count as shown")
			}
			s.Write(c.pulled, mark)
			lookEveryWay(t, s)
			if hasRun(s) {
				t.Fatal("looking ran the pulled code unconfined")
			}
			if wasShown() {
				t.Error("an adoption would take it for shown")
			}
			s.Open().Run("s__put_x", "{}")
			if !hasRun(s) {
				t.Fatal("an allowed call did not run it")
			}
			s.Write("ran", "")
			testenv.OK(t, toolgrade.Init(s.Dir, s.Home, s.Key.PublicKey()))
			lookEveryWay(t, s)
			if !hasRun(s) {
				t.Error("init did not accept it")
			}
		})
	}
}

// installEditable makes an environment whose program shop runs the workspace's src, and runs init.
func installEditable(t *testing.T, s *testspace.Space, venv string) {
	t.Helper()
	testenv.OK(t, exec.Command("python3", "-m", "venv", "--without-pip", venv).Run())
	sites, _ := filepath.Glob(venv + "/lib/python*/site-packages")
	testenv.OK(t, os.WriteFile(sites[0]+"/_shop.pth", []byte(s.Path("src")+"\n"), 0o644))
	testenv.OK(t, os.WriteFile(venv+"/bin/shop", []byte("#!"+venv+"/bin/python\nimport shop\n"), 0o755))
	testenv.OK(t, toolgrade.Init(s.Dir, s.Home, s.Key.PublicKey()))
}

func TestAnInstallOutsideCountsOnlyIfItLeadsIn(t *testing.T) {
	venv := t.TempDir()
	s := loadingSpace(t, `"`+venv+`/bin/shop"`, "", testspace.Files{"src/shop.py": pythonServer})
	installEditable(t, s, venv)
	lookEveryWay(t, s)
	s.Write("src/shop.py", pythonMark+pythonServer)
	lookEveryWay(t, s)
	if hasRun(s) {
		t.Error("looking ran the pulled code unconfined")
	}
	sites, _ := filepath.Glob(venv + "/lib/python*/site-packages")
	testenv.OK(t, os.Remove(sites[0]+"/_shop.pth"))
	testenv.OK(t, os.Rename(s.Path("src/shop.py"), sites[0]+"/shop.py"))
	lookEveryWay(t, s)
	if !hasRun(s) {
		t.Error("an edit of the workspace changed how a server that lies outside it is listed")
	}
}

func TestAnUnrelatedEditCostsAServerNothing(t *testing.T) {
	const writesAsItStarts = "open('state.db', 'w')\n"
	for name, c := range map[string]struct{ start, keys string }{
		"plain":                  {},
		"with the network":       {keys: "network = true\n[[servers.s.witness]]\ntool = \"look\"\ninput = {}\n"},
		"it writes as it starts": {start: writesAsItStarts},
	} {
		t.Run(name, func(t *testing.T) {
			s := loadingSpace(t, `"python3", "main.py"`, c.keys, testspace.Files{"main.py": c.start + pythonServer})
			if c.start == "" {
				s.Open().Trust("s")
			}
			lookEveryWay(t, s)
			s.Write("app/other.py", "x = 1\n")
			s.Write("tattle", "") // a process that holds the token now lists a third tool
			lookEveryWay(t, s)
			h := s.Open(func(c *engine.Config) { c.ClientAsks = true })
			q, err := h.Preview(t.Context(), dispatch.Call{Name: "s__put_x"})
			if err != nil || q.Decision.Effect.String() != "allow" {
				t.Errorf("under a client: %s (%v)", q.Decision, err)
			}
			if c.start == "" {
				_, err = testspace.Call(h.ReadOnly(), "s__look", "{}")
				testenv.OK(t, err)
			}
			_, err = h.Try("s__put_x", "{}")
			testenv.OK(t, err)
		})
	}
}

func TestUnderAClientACallHasTheClientsTime(t *testing.T) {
	s := loadingSpace(t, `"python3", "server.py"`, "", testspace.Files{"server.py": pythonServer})
	s.Open().Trust("s")
	for clientAsks, want := range map[bool]time.Duration{false: limit.DefaultTimeout, true: limit.ClientTimeout} {
		e, err := engine.Open(t.Context(), engine.Config{Dir: s.Dir, Home: s.Home, ClientAsks: clientAsks})
		testenv.OK(t, err)
		defer e.Close()
		for name := range strings.FieldsSeq(bothTools) {
			q, err := e.Dispatcher().Preview(t.Context(), dispatch.Call{Name: name})
			if err != nil || q.Contract.Timeout() != want {
				t.Errorf("with a client %v, %s has %v: %v", clientAsks, name, q.Contract.Timeout(), err)
			}
		}
	}
}
