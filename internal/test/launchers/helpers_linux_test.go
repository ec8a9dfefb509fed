package launchers_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

type files = testspace.Files

const tools = `[{"name": "put", "inputSchema": {"type": "object"}}, {"name": "look", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}}]`

// js returns a server whose tools look and put answer with the values of two expressions.
func js(prelude, look, put string) string {
	return prelude + `
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const m = JSON.parse(line), answer = (member) => console.log(JSON.stringify({ jsonrpc: "2.0", id: m.id, ...member }));
  if (m.method === "initialize") answer({ result: { protocolVersion: "2025-11-25", capabilities: {} } });
  else if (m.method === "tools/list") answer({ result: { tools: ` + tools + ` } });
  else if (m.method === "tools/call") answer({ result: { content: [{ type: "text", text: String(m.params.name === "look" ? ` + look + ` : ` + put + `) }] } });
  else if (m.id !== undefined) answer({ error: { code: -32601, message: "no" } });
});
`
}

// py is js for Python. It defines main, and runs it if it is the program.
func py(prelude, look, put string) string {
	return "import json, os, sys\n" + prelude + `
def main():
    for line in sys.stdin:
        m = json.loads(line)
        if m["method"] == "initialize": answer = {"result": {"protocolVersion": "2025-11-25", "capabilities": {}}}
        elif m["method"] == "tools/list": answer = {"result": {"tools": json.loads('''` + tools + `''')}}
        elif m["method"] == "tools/call": answer = {"result": {"content": [{"type": "text", "text": str(` + look + ` if m["params"]["name"] == "look" else ` + put + `)}]}}
        else: answer = {"error": {"code": -32601, "message": "no"}}
        if "id" in m: print(json.dumps({"jsonrpc": "2.0", "id": m["id"], **answer}), flush=True)
if __name__ == "__main__": main()
`
}

const nodeScript = "#!/usr/bin/env node"

// space returns a workspace with a server s. more is the rest of its entry.
func space(t *testing.T, command, more string, content files) *testspace.Space {
	t.Helper()
	skipIfShort(t)
	testspace.Sandbox(t)
	words, _ := json.Marshal(strings.Split(command, "  "))
	if !strings.Contains(command, "  ") {
		words, _ = json.Marshal(strings.Fields(command))
	}
	all := files{testspace.Config: "[servers.s]\ncommand = " + string(words) + "\ntimeout_ms = 120000\n" + more + "\n"}
	maps.Copy(all, content)
	return testspace.New(t, all)
}

// call makes one call as a new process would, and fails the test if its answer is not want.
func call(t *testing.T, s *testspace.Space, tool, want string) {
	t.Helper()
	h := s.Open()
	defer h.Close()
	d := h.Dispatcher
	if tool == "look" && h.Standing("s__look").Status == foundry.Enabled {
		d = h.ReadOnly()
	}
	if got, err := testspace.Call(d, "s__"+tool, "{}"); err != nil || got != want {
		t.Fatalf("%s gave %q, %v; want %q", tool, got, err, want)
	}
}

func trust(t *testing.T, s *testspace.Space) foundry.Review {
	t.Helper()
	h := s.Open()
	defer h.Close()
	return h.Trust("s")
}

func status(s *testspace.Space) foundry.Status {
	h := s.Open()
	defer h.Close()
	return h.Standing("s__look").Status
}

func adoptFails(t *testing.T, s *testspace.Space, says ...string) {
	t.Helper()
	h := s.Open()
	defer h.Close()
	_, err := h.Foundry().Adopt(t.Context(), "s", foundry.AdoptOptions{})
	Says(t, err, says...)
}

// watchStore fails the test, at its end, if a file of the store has changed since.
func watchStore(t *testing.T, s *testspace.Space) {
	read := func() map[string]string {
		found := map[string]string{}
		_ = filepath.WalkDir(filepath.Join(s.Home, "code"), func(path string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path)
			found[path] = string(data)
			return nil
		})
		return found
	}
	before := read()
	t.Cleanup(func() {
		if diff := cmp.Diff(before, read()); diff != "" {
			t.Errorf("something wrote in the store:\n%s", diff)
		}
	})
}

// A registry serves packages of npm and wheels, from any host of an island.
type registry struct {
	*island.Island
	mu    sync.Mutex
	pages map[string][]byte // by host and path
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it runs real interpreters and package managers")
	}
}

// withRegistry runs body with a fresh home, in which npm and uv take packages from public.test.
func withRegistry(t *testing.T, body func(*registry)) {
	skipIfShort(t)
	island.Run(t, func(i *island.Island) {
		home := t.TempDir()
		t.Setenv("HOME", home)
		for _, name := range []string{"XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "npm_config_cache", "npm_config_registry", "NPM_CONFIG_REGISTRY"} {
			t.Setenv(name, "")
			OK(t, os.Unsetenv(name))
		}
		t.Setenv("UV_DEFAULT_INDEX", "http://public.test/simple")
		t.Setenv("UV_PYTHON_DOWNLOADS", "never")
		OK(t, os.WriteFile(filepath.Join(home, ".npmrc"), []byte("registry=http://public.test/\nupdate-notifier=false\naudit=false\n"), 0o600))
		r := &registry{Island: i, pages: map[string][]byte{}}
		i.ServeHTTP(func(w http.ResponseWriter, req *http.Request) {
			r.mu.Lock()
			defer r.mu.Unlock()
			page, ok := r.pages[req.Host+req.URL.Path]
			if !ok {
				http.NotFound(w, req)
				return
			}
			w.Header().Set("Cache-Control", "no-store")
			_, _ = w.Write(page)
		})
		body(r)
	})
}

func tarball(content files) []byte {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	w := tar.NewWriter(z)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		_ = w.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(content[name]))}) // a buffer takes all
		_, _ = w.Write([]byte(content[name]))
	}
	w.Close()
	z.Close()
	return b.Bytes()
}

// npm publishes the one version of a package. members are more of its package.json.
func (r *registry) npm(host, name, version, members string, content files) {
	r.mu.Lock()
	defer r.mu.Unlock()
	manifest := fmt.Sprintf(`"name": %q, "version": %q, %s`, name, version, members)
	content["package.json"] = "{" + manifest + "}"
	archive := fmt.Sprintf("%s/files/%s-%s.tgz", host, name, version)
	r.pages[archive] = tarball(content)
	r.pages[host+"/"+name] = fmt.Appendf(nil, `{"name": %q, "dist-tags": {"latest": %q}, "time": {%[2]q: "2020-01-01T00:00:00Z"},
		"versions": {%[2]q: {%s, "dist": {"tarball": "http://%s"}}}}`, name, version, manifest, archive)
}

// wheel publishes the one version of a module, which is also a program.
func (r *registry) wheel(name, version, module string) {
	r.wheelAt("public.test", name, version, module)
}

func (r *registry) wheelAt(host, name, version, module string) {
	r.wheelWith(host, name, version, module, nil)
}

func (r *registry) wheelWith(host, name, version, module string, more files) {
	r.mu.Lock()
	defer r.mu.Unlock()
	info := name + "-" + version + ".dist-info/"
	content := files{
		name + ".py":              module,
		info + "METADATA":         "Metadata-Version: 2.1\nName: " + name + "\nVersion: " + version + "\n",
		info + "WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "entry_points.txt": "[console_scripts]\n" + name + " = " + name + ":main\n",
		info + "RECORD":           "",
	}
	maps.Copy(content, more)
	names := slices.Sorted(maps.Keys(content))
	content[info+"RECORD"] = strings.Join(names, ",,\n") + ",,\n"
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for _, path := range names {
		w, _ := z.Create(path) // a buffer takes all
		_, _ = w.Write([]byte(content[path]))
	}
	z.Close()
	file := name + "-" + version + "-py3-none-any.whl"
	r.pages[host+"/files/"+file] = b.Bytes()
	r.pages[host+"/simple/"+name+"/"] = fmt.Appendf(nil, `<!DOCTYPE html><html><a href="/files/%s">%[1]s</a></html>`, file)
}
