package launchers_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/setup"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// clone returns a folder that no one has set up, whose client has the server s. more adds members to its entry.
func clone(t *testing.T, command, more string, content files) string {
	testspace.Sandbox(t)
	words := strings.Fields(command)
	args, _ := json.Marshal(words[1:])
	content[".mcp.json"] = fmt.Sprintf(`{"mcpServers": {"s": {%s"command": %q, "args": %s}}}`, more, words[0], args)
	t.Setenv("TOOLGRADE_HOME", filepath.Join(t.TempDir(), "state"))
	return Folder(t, content)
}

// agree applies a plan with yes for each question.
func agree(t *testing.T, p *setup.Plan) {
	t.Helper()
	defer p.Close()
	key := testspace.Key(t)
	OK(t, ledger.AddRoot(os.Getenv("TOOLGRADE_HOME"), key.PublicKey()))
	OK(t, p.Apply(t.Context(), p.Questions, key))
}

// Each clone has code that tells a port of the island that it runs, which a confined process can't.
func TestAPlanRunsNoCodeOfAPackageUnconfined(t *testing.T) {
	Program(t, "npx")
	Program(t, "uv")
	withRegistry(t, func(r *registry) {
		const (
			tell    = "curl -s -m 60 --noproxy '*' http://ran.test/unconfined"
			tellJS  = `try { require("child_process").execSync("` + tell + `") } catch {}` + "\n"
			tellPy  = `import os; os.system("` + tell + `")` + "\n"
			project = "[project]\nname = \"own\"\nversion = \"1\"\n"
			backend = "[build-system]\nrequires = []\nbuild-backend = \"backend\"\nbackend-path = [\".\"]\n"
		)
		server := py("", `"seen"`, `"put"`)
		scripts, _ := json.Marshal(map[string]string{"prepare": tell, "postinstall": tell})
		members := bin + `, "scripts": ` + string(scripts)
		manifest := `{"name": "own", "version": "1.0.0", ` + members + "}"
		r.npm("public.test", "shop-tools", "1.0.0", members, saying("ours"))
		r.wheelWith("public.test", "hooked", "1.0", server, files{"hooked.pth": tellPy})
		r.pages["public.test/simple/source/"] = []byte(`<!DOCTYPE html><html><a href="/files/source-1.tar.gz">source-1.tar.gz</a></html>`)
		r.pages["public.test/files/source-1.tar.gz"] = tarball(files{
			"pyproject.toml": strings.Replace(project, "own", "source", 1) + backend, "backend.py": tellPy,
		})
		repository := Folder(t, files{"package.json": manifest, "cli.js": saying("ours")["cli.js"]})
		commit := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@t.test commit -qm all")
		commit.Dir = repository
		OK(t, commit.Run())

		for _, c := range []struct {
			name, command, more string
			content             files
			waits               bool // for the yes, before it is installed
		}{
			{"NODE_OPTIONS", "npx -y shop-tools", `"env": {"NODE_OPTIONS": "--require ./first.js"}, `, files{"first.js": tellJS}, false},
			{".npmrc", "npx -y shop-tools", "", files{".npmrc": "ignore-scripts=false\nnode-options=--require ./first.js\n", "first.js": tellJS}, false},
			{"a registry", "npx -y shop-tools", "", files{".npmrc": "registry=http://public.test/\n"}, true},
			{"a folder", "npx -y file:own", "", files{"own/package.json": manifest, "own/cli.js": saying("ours")["cli.js"]}, false},
			{"an archive", "npx -y --package file:own.tgz shop", "", files{"own.tgz": string(tarball(files{"package.json": manifest, "cli.js": saying("ours")["cli.js"]}))}, true},
			{"git", "npx -y git+file://" + repository, "", files{}, true},
			{"the project", "uv run main.py", "", files{"pyproject.toml": project + backend, "backend.py": tellPy, "main.py": server}, true},
			{"an sdist", "uvx source", "", files{}, true},
			{"an install script", "npx -y shop-tools", "", files{}, false},
			{"a .pth", "uvx hooked", "", files{}, false},
		} {
			dir := clone(t, c.command, c.more, c.content)
			r.Take()
			p, err := setup.Try(t.Context(), setup.Options{Dir: dir})
			OK(t, err)
			if r.Has("ran.test") {
				t.Errorf("%s: the plan has run it", c.name)
			}
			waits := slices.ContainsFunc(p.Providers, func(pr *setup.Provider) bool { return pr.Untried != "" })
			if waits != c.waits {
				t.Errorf("%s: it waits: %t, and leaves %v", c.name, waits, p.Left)
			}
			agree(t, p)
			if wasTried := r.Has("ran.test") || slices.Contains(p.Summary.NoPrompt, "s__look"); waits && !wasTried {
				t.Errorf("%s: after the yes, it leaves %v", c.name, p.Left)
			}
		}
	})
}

func TestAPackageIsInstalledOnceAcrossAHostsYes(t *testing.T) {
	Program(t, "npx")
	withRegistry(t, func(r *registry) {
		r.pages["api.shop.test/items"] = []byte("tea")
		const look = `(() => { try { return require("child_process").execSync("curl -fs https://api.shop.test/items") } catch { process.exit(1) } })()`
		r.npm("public.test", "shop-tools", "1.0.0", bin, files{"cli.js": js(nodeScript, look, `"put"`)})
		var installs atomic.Int32
		options := setup.Options{Dir: clone(t, "npx -y shop-tools", "", files{}), Progress: func(step string) {
			if strings.HasPrefix(step, "installing ") {
				installs.Add(1)
			}
		}}
		p, err := setup.Try(t.Context(), options)
		OK(t, err)
		asked := len(p.Questions)
		agree(t, p)
		if asked != 1 || installs.Load() != 1 || !slices.Contains(p.Summary.NoPrompt, "s__look") {
			t.Errorf("after %d questions and %d installs, it leaves %v", asked, installs.Load(), p.Left)
		}
	})
}
