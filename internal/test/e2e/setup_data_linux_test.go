package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

const memoryServer = "@modelcontextprotocol/server-memory@2026.8.31"

// npxUser has one entry, s, which runs a package with npx.
func npxUser(t *testing.T, spec string) *user {
	u := newUser(t, map[string]string{".mcp.json": fmt.Sprintf(`{"mcpServers": {"s": {"command": "npx", "args": ["-y", %q]}}}`, spec)})
	u.Env = append(u.Env, "npm_config_offline=true", "npm_config_cache="+os.Getenv("npm_config_cache"))
	return u
}

// once makes a call in a session of its own: by the entry, or with a spec as another project would.
func (u *user) once(spec, tool, args string) string {
	u.T.Helper()
	cmd, _ := u.claudeEntry("s")
	if spec != "" {
		cmd = u.Command("npx", "-y", spec)
	}
	return callOnce(u.T, cmd, tool, args)
}

// callOnce has no deadline, since a launcher may first have to install.
func callOnce(t *testing.T, cmd *exec.Cmd, tool, args string) string {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "t"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	OK(t, err)
	defer session.Close()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)})
	OK(t, err)
	return result.Content[0].(*mcp.TextContent).Text
}

func entity(name string) string {
	return fmt.Sprintf(`{"entities":[{"name":%q,"entityType":"t","observations":[]}]}`, name)
}

func TestSetupLeavesTheMemoryServerItsOneGraph(t *testing.T) {
	testspace.Sandbox(t)
	island.RunReal(t, func() {
		island.CachePackages(t)
		u := npxUser(t, memoryServer)
		has(t, u.Setup(), "keeps data in its own package", "MEMORY_FILE_PATH") // it has none yet
		u.once("", "create_entities", entity("before"))
		has(t, u.Setup(), "_npx", "MEMORY_FILE_PATH")
		u.once("", "create_entities", entity("in-shop"))
		u.once(memoryServer, "create_entities", entity("in-other"))
		has(t, u.once(memoryServer, "read_graph", "{}"), "before", "in-shop", "in-other")
		has(t, u.once("", "read_graph", "{}"), "before", "in-shop", "in-other")
		u.Toolgrade("setup", "--undo")
		has(t, u.once("", "read_graph", "{}"), "before", "in-shop", "in-other")

		u.Edit(".mcp.json", "]", fmt.Sprintf(`], "env": {"MEMORY_FILE_PATH": %q}`, filepath.Join(u.Dir, "memory.jsonl")))
		has(t, u.Setup(), "Review of s")
	})
}

// The last release left the same behind: an adopted table with the command, and the data in its installation.
func TestDataInOurInstallationGoesBackToNpx(t *testing.T) {
	testspace.Sandbox(t)
	island.RunReal(t, func() {
		island.CachePackages(t)
		for _, way := range []string{"undo", "setup"} {
			OK(t, os.RemoveAll(filepath.Join(os.Getenv("npm_config_cache"), "_npx")))
			u := npxUser(t, memoryServer)
			if way == "undo" { // in the other way, npx has never run it
				u.once(memoryServer, "create_entities", entity("before"))
			}
			u.Edit(".mcp.json", "]", `], "env": {"MEMORY_FILE_PATH": "/nowhere/memory.jsonl"}`)
			u.Setup()
			u.Edit(".mcp.json", `, "env": {"MEMORY_FILE_PATH": "/nowhere/memory.jsonl"}`, "")
			programs, _ := filepath.Glob(filepath.Join(u.Home, ".local/state/toolgrade/packages/*/node_modules/.bin/mcp-server-memory"))
			callOnce(t, u.Command(programs[0]), "create_entities", entity("meanwhile"))

			if way == "undo" {
				u.Toolgrade("setup", "--undo")
				older, _ := filepath.Glob(filepath.Join(os.Getenv("npm_config_cache"), "_npx/*/node_modules/*/*/dist/memory.jsonl.*"))
				has(t, output(t, u.Command("cat", older...)), "before")
			} else {
				has(t, u.Setup(), "keeps data in its own package")
			}
			has(t, u.once("", "read_graph", "{}"), "meanwhile")
			has(t, u.once(memoryServer, "read_graph", "{}"), "meanwhile")
		}
	})
}

// notesServer is in no table. Its read looks for its data only if LOOKS is replaced by true.
const notesServer = `#!/usr/bin/env node
const fs = require("fs"), file = __dirname + "/notes.txt", inputSchema = {type: "object"};
const tools = [{name: "look", inputSchema, annotations: {readOnlyHint: true}}, {name: "put", inputSchema}];
require("readline").createInterface({input: process.stdin}).on("line", (line) => {
  const {id, method, params} = JSON.parse(line), answer = (member) => console.log(JSON.stringify({jsonrpc: "2.0", id, ...member}));
  if (method == "initialize") answer({result: {protocolVersion: params.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "n", version: "1"}}});
  else if (method == "tools/list") answer({result: {tools}});
  else if (method == "tools/call") {
    if (params.name == "put") fs.appendFileSync(file, "x");
    const text = "has " + ((LOOKS || params.name == "put") && fs.existsSync(file) ? fs.readFileSync(file) : "") + ".";
    answer({result: {content: [{type: "text", text}]}});
  } else if (id !== undefined) answer({error: {code: -32601, message: "no"}});
});
`

// notesWheel makes the same for Python, in the working folder.
const notesWheel = `import zipfile
z, info = zipfile.ZipFile("notes-1.0-py3-none-any.whl", "w"), "notes-1.0.dist-info/"
z.writestr(info + "METADATA", "Metadata-Version: 2.1\nName: notes\nVersion: 1.0\n")
z.writestr(info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
z.writestr(info + "entry_points.txt", "[console_scripts]\nnotes = notes:main\n")
z.writestr(info + "RECORD", "notes/__init__.py,,\n")
z.writestr("notes/__init__.py", """import json, pathlib, sys
file, true, false = pathlib.Path(__file__).parent / "notes.txt", True, False
tools = [{"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": name == "look"}} for name in ("look", "put")]
def main():
    for line in sys.stdin:
        m = json.loads(line)
        answer = {"error": {"code": -32601, "message": "no"}}
        if m["method"] == "initialize":
            answer = {"result": {"protocolVersion": m["params"]["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": {"name": "n", "version": "1"}}}
        elif m["method"] == "tools/list":
            answer = {"result": {"tools": tools}}
        elif m["method"] == "tools/call":
            puts = m["params"]["name"] == "put"
            if puts:
                with file.open("a") as f: f.write("x")
            answer = {"result": {"content": [{"type": "text", "text": "has %s." % (file.read_text() if (LOOKS or puts) and file.exists() else "")}]}}
        if "id" in m:
            print(json.dumps({"jsonrpc": "2.0", "id": m["id"], **answer}), flush=True)
""")
z.close()
`

// notesUser has one entry, s, which has a launcher run the package notes.
func notesUser(t *testing.T, launcher, looks string) *user {
	maker := newUser(t, map[string]string{
		"package/package.json": `{"name": "notes", "version": "1.0.0", "bin": {"notes": "index.js"}}`,
		"package/index.js":     strings.Replace(notesServer, "LOOKS", looks, 1),
	})
	output(t, maker.Command("tar", "czf", "notes.tgz", "package"))
	output(t, maker.Command("python3", "-c", strings.Replace(notesWheel, "LOOKS", looks, 1)))
	registry := httptest.NewServer(http.FileServer(http.Dir(maker.Dir)))
	t.Cleanup(registry.Close)
	maker.Write("notes", `{"name": "notes", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "notes",
		"version": "1.0.0", "bin": {"notes": "index.js"}, "dist": {"tarball": "`+registry.URL+`/notes.tgz"}}}}`)
	u := newUser(t, map[string]string{".mcp.json": `{"mcpServers": {"s": {"command": "` + launcher + `", "args": ["notes"]}}}`})
	u.Write("../home/.npmrc", "registry="+registry.URL+"\nyes=true\naudit=false\nupdate-notifier=false\n")
	u.Env = append(u.Env, "UV_NO_INDEX=1", "UV_OFFLINE=1", "UV_FIND_LINKS="+maker.Dir, "UV_PYTHON_DOWNLOADS=never")
	return u
}

func TestSetupFindsTheDataOfAPackageThatIsInNoTable(t *testing.T) {
	testspace.Sandbox(t)
	Program(t, "npx")
	Program(t, "uvx")
	island.Run(t, func(*island.Island) {
		for _, launcher := range []string{"npx", "uvx"} {
			has(t, notesUser(t, launcher, "true").Setup(), "keeps data in its own package", "notes.txt")

			u := notesUser(t, launcher, "false") // so nothing shows it, until there is data
			if launcher == "uvx" {               // only npx's folder can be made for it
				u.once("", "look", "{}")
			}
			has(t, u.Setup(), "Review of s")
			has(t, u.once("", "put", "{}"), "has x.")
			u.Toolgrade("setup", "--undo")
			has(t, u.once("", "put", "{}"), "has xx.")
			has(t, u.Setup(), "keeps data in its own package", u.Home)
			has(t, u.once("", "put", "{}"), "has xxx.")
		}
	})
}
