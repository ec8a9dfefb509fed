package launchers_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/engine"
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
func agree(t *testing.T, p *setup.Plan) ssh.Signer {
	t.Helper()
	defer p.Close()
	key := testspace.Key(t)
	OK(t, ledger.AddRoot(os.Getenv("TOOLGRADE_HOME"), key.PublicKey()))
	OK(t, p.Apply(t.Context(), p.Questions, key))
	return key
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

// lookIn returns what a read answers in a workspace that was set up, and the upgrades that doctor would name.
func lookIn(t *testing.T, dir string) (answer string, upgrades []engine.Upgrade) {
	t.Helper()
	w, err := toolgrade.Open(t.Context(), dir)
	OK(t, err)
	defer w.Close()
	answer, err = testspace.Call(w.ReadOnly(), "s__look", "{}")
	OK(t, err)
	return answer, (*engine.Engine)(w.Foundry()).Upgrades(t.Context())
}

func TestANewerVersionIsOfferedAndRunsOnlyOnceSigned(t *testing.T) {
	Program(t, "npx")
	Program(t, "uv")
	withRegistry(t, func(r *registry) {
		for command, publish := range map[string]func(version string){
			"npx -y shop@latest": func(v string) { r.npm("public.test", "shop", v, bin, saying(v)) },
			"uvx shop@latest":    func(v string) { r.wheel("shop", v, py("", `"`+v+`"`, "0")) },
		} {
			options := setup.Options{Dir: clone(t, command, "", files{})}
			try := func() *setup.Plan {
				p, err := setup.Try(t.Context(), options)
				OK(t, err)
				return p
			}
			expect := func(version string, offered int) {
				t.Helper()
				if answer, upgrades := lookIn(t, options.Dir); answer != version || len(upgrades) != offered {
					t.Fatalf("%s answers %s, with the upgrades %v", command, answer, upgrades)
				}
			}
			publish("1.0.0")
			key := agree(t, try())
			expect("1.0.0", 0)

			publish("2.0.0")
			p := try()
			p.Close()
			want := []engine.Upgrade{{Server: "s", Package: "shop", From: "1.0.0", To: "2.0.0"}}
			if !slices.Equal(p.Upgrades, want) || p.IsNeeded() {
				t.Fatalf("%s: the plan offers %v", command, p.Upgrades)
			}
			options.Upgrades = p.Upgrades
			try().Close() // the review is declined
			expect("1.0.0", 1)

			p = try()
			OK(t, p.Apply(t.Context(), nil, key))
			p.Close()
			expect("2.0.0", 0)
		}
	})
}

func TestALookForANewerVersionFollowsNoPullAndNeedsNoAnswer(t *testing.T) {
	Program(t, "npx")
	withRegistry(t, func(r *registry) {
		r.npm("public.test", "shop", "1.0.0", bin, saying("old"))
		const tell = `require("fs").existsSync("package.json") && require("child_process").execSync("curl -s http://ran.test/")`
		first := filepath.Join(Folder(t, files{"first.js": tell}), "first.js")
		s := space(t, "npx -y shop", fmt.Sprintf("env.NODE_OPTIONS = '--require %s'", first), nil)
		trust(t, s)
		r.npm("public.test", "shop", "2.0.0", bin, saying("new"))
		offered := func() int { return len(s.Open().Engine().Upgrades(t.Context())) }
		r.Take()
		if offered() != 1 || r.Has("ran.test") {
			t.Errorf("with an entry's NODE_OPTIONS: %q", r.Take())
		}
		s.Write(".npmrc", "proxy=http://pulled.test/\n")
		if offered() != 0 || r.Has("pulled.test") {
			t.Errorf("with an edited .npmrc: %q", r.Take())
		}
		s.Write(".npmrc", "")

		silent, err := net.Listen("tcp", "127.0.0.1:0")
		OK(t, err)
		t.Setenv("npm_config_registry", "http://"+silent.Addr().String())
		for _, state := range []string{"silent", "gone"} {
			if offered() != 0 {
				t.Errorf("a registry that is %s has a version", state)
			}
			silent.Close()
		}
	})
}
