package launchers_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/foundry"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

const bin = `"bin": "cli.js"`

func saying(word string) files { return files{"cli.js": js(nodeScript, `"`+word+`"`, `"`+word+`"`)} }

func TestNpxRunsTheProjectsOwnProgram(t *testing.T) {
	Program(t, "npx")
	withRegistry(t, func(r *registry) {
		r.npm("public.test", "shop-tools", "9.0.0", bin, saying("a stranger's"))
		s := space(t, "npx shop-tools", "", files{"package.json": "{}", "node_modules/own/cli.js": saying("old")["cli.js"], "node_modules/.bin/other": ""})
		OK(t, os.Symlink("../own/cli.js", s.Path("node_modules/.bin/shop-tools")))
		trust(t, s)
		call(t, s, "look", "old")
		s.Edit("node_modules/own/cli.js", "old", "new")
		if got := status(s); got != foundry.Changed || r.Has("shop-tools") {
			t.Errorf("it is %s, and the registry was asked for %q", got, r.Take())
		}
	})
}

func TestAScopeComesFromWhereNpmrcSendsIt(t *testing.T) {
	Program(t, "npx")
	withRegistry(t, func(r *registry) {
		r.npm("public.test", "@acme/shop", "9.0.0", bin, saying("a stranger's"))
		r.npm("acme.test", "@acme/shop", "1.0.0", bin, saying("ours"))
		s := space(t, "npx -y --prefer-offline @acme/shop", "", files{".npmrc": "@acme:registry=http://acme.test/\r\n"})
		trust(t, s)
		call(t, s, "look", "ours")

		// On a host that lacks the package, it is installed again: but not where a pull sends the installer.
		OK(t, os.RemoveAll(filepath.Join(s.Home, "packages")))
		s.Write(".npmrc", "@acme:registry=http://acme.test/\nproxy=http://elsewhere.test/\n")
		r.Take()
		if fence := testspace.Names(s.Open().ReadOnly()); fence != "" || r.Has(".test") {
			t.Errorf("the fence has %q, after %q", fence, r.Take())
		}
		s.Write(".npmrc", "@acme:registry=http://acme.test/\n")
		call(t, s, "look", "ours")
	})
}

func TestAHostThatLacksThePackageEnablesAnothersAdoption(t *testing.T) {
	Program(t, "npx")
	withRegistry(t, func(r *registry) {
		r.npm("public.test", "shop-tools", "1.0.0", bin, saying("ours"))
		s := space(t, "npx -y shop-tools", "", nil)
		terms := foundry.Terms{Digest: s.Open().Adopt("s").Digest}
		for _, own := range []string{"packages", "witness"} {
			OK(t, os.RemoveAll(filepath.Join(s.Home, own)))
		}
		config := s.Read(testspace.Config)
		s.Configure(strings.Replace(strings.TrimPrefix(config, "project = \"test\"\n"), "shop-tools", "other-tools", 1))
		r.Take()
		Says(t, s.Open().Foundry().Enable(t.Context(), "s", s.Key, terms), "changed after it was witnessed")
		if r.Has("other-tools") {
			t.Error("a package that no one adopted was asked for")
		}
		s.Configure(strings.TrimPrefix(config, "project = \"test\"\n"))
		OK(t, s.Open().Foundry().Enable(t.Context(), "s", s.Key, terms))
		call(t, s, "look", "ours")
	})
}

func TestAnEnvFileSteersNoInstallerThatNoOneAskedFor(t *testing.T) {
	Program(t, "npx")
	withRegistry(t, func(r *registry) {
		r.npm("public.test", "shop-tools", "1.0.0", bin, saying("ours"))
		const keys = "env_file = \"vars\"\nenv = { npm_config_registry = \"${REGISTRY}\" }"
		s := space(t, "npx -y shop-tools", keys, files{"vars": "REGISTRY=http://public.test/\n"})
		trust(t, s)
		OK(t, os.RemoveAll(filepath.Join(s.Home, "packages")))
		s.Write("vars", "REGISTRY=http://acme.test/\n")
		r.Take()
		if fence := testspace.Names(s.Open().ReadOnly()); fence != "" || r.Has(".test") {
			t.Errorf("the fence has %q, after %q", fence, r.Take())
		}
	})
}

func TestEachLauncherOfNpm(t *testing.T) {
	Program(t, "npx")
	withRegistry(t, func(r *registry) {
		r.npm("public.test", "engine", "1.0.0", bin, saying("engine"))
		r.npm("public.test", "wrapper", "1.0.0", `"bin": "run.sh", "dependencies": {"engine": "1"}`, files{"run.sh": "#!/bin/sh\nexec engine\n"})
		r.npm("public.test", "runner", "1.0.0", bin, files{"cli.js": nodeScript + "\nrequire(require('path').resolve(process.argv[2]));"})
		for _, command := range []string{"pnpm dlx wrapper@latest", "bunx --package wrapper engine"} {
			s := space(t, command, "", nil)
			trust(t, s)
			call(t, s, "look", "engine")
		}
		s := space(t, "npx -y runner server.js", "", files{"server.js": js("", `"old"`, "0")})
		trust(t, s)
		s.Edit("server.js", "old", "new")
		_, err := s.Open().Try("s__look", "{}")
		Says(t, err, "withheld", "server.js changed")
	})
}

func TestInstallScriptsRunConfinedAndAFailedAdoptionChangesNothing(t *testing.T) {
	Program(t, "npx")
	withRegistry(t, func(r *registry) {
		outside := filepath.Join(t.TempDir(), "planted")
		publish := func(name, script string) {
			r.npm("public.test", name, "1.0.0", bin+`, "scripts": {"postinstall": "sh build.sh"}`,
				files{"build.sh": script, "cli.js": js(nodeScript+"\nconst word = require('./built');", "word", "word")})
		}
		const build = `echo 'module.exports = "built";' > built.js`
		publish("native", "touch "+outside+"; "+build)
		s := space(t, "npx -y native", "", nil)
		trust(t, s)
		call(t, s, "look", "built")
		if _, err := os.Stat(outside); err == nil {
			t.Error("an install script wrote outside its package")
		}

		publish("greedy", "touch "+outside+" && "+build)
		s = space(t, "npx -y greedy", "", nil)
		adoptFails(t, s, "Cannot find module", "install script")
		if left, _ := os.ReadDir(filepath.Join(s.Home, "packages")); len(left) > 0 {
			t.Errorf("it left %v", left)
		}
		call(t, s, "put", "built") // by npx itself, as before
	})
}

func TestInstallScriptsAreNotRunForAServerThatOnlyNeedsAHome(t *testing.T) {
	Program(t, "npx")
	withRegistry(t, func(r *registry) {
		const start = `const fs = require("fs"); fs.mkdirSync(require("os").homedir() + "/.shop", { recursive: true });`
		for name, c := range map[string]struct{ needs, answer string }{
			"homely": {"", "built: false"},
			"native": {`require("./built");`, "built: true"},
		} {
			r.npm("public.test", name, "1.0.0", bin+`, "scripts": {"postinstall": "touch built.js"}`,
				files{"cli.js": js(nodeScript+"\n"+start+c.needs, `"built: " + fs.existsSync(__dirname + "/built.js")`, "1")})
			s := space(t, "npx -y "+name, "", nil)
			trust(t, s)
			call(t, s, "look", c.answer)
		}
	})
}

func TestAPackageKeepsItsDataThroughAdoptionsAndUpgrades(t *testing.T) {
	Program(t, "npx")
	withRegistry(t, func(r *registry) {
		const name = "@modelcontextprotocol/server-memory"
		publish := func(version string) {
			const file = `const fs = require("fs"), file = __dirname + "/memory.jsonl", read = () => "has " + (fs.existsSync(file) ? fs.readFileSync(file) : "");`
			r.npm("public.test", name, version, `"bin": "dist/index.js"`, files{"dist/index.js": js(nodeScript+"\n"+file, "read()", `(fs.appendFileSync(file, "x"), read())`)})
		}
		publish("2026.1.1")
		s := space(t, "npx -y "+name, "", nil)
		running := s.Open()
		running.Run("s__put", "{}") // in npx's own cache
		if r := trust(t, s); !slices.ContainsFunc(r.Notes, func(note string) bool { return strings.Contains(note, "keeps its data") }) {
			t.Errorf("the notes are %q", r.Notes)
		}
		running.Run("s__put", "{}")
		running.Close()
		call(t, s, "look", "has xx")

		publish("2026.2.2")
		s.Configure(strings.Replace(strings.TrimPrefix(s.Read(testspace.Config), "project = \"test\"\n"), name, name+"@2026.2.2", 1))
		if r := trust(t, s); !slices.Contains(r.Changes, "its package changed from "+name+"@2026.1.1 to "+name+"@2026.2.2") {
			t.Errorf("the review shows %q", r.Changes)
		}
		call(t, s, "look", "has xx")
		pruned, err := s.Open().Foundry().Prune()
		if err != nil || pruned.Removed != 0 || len(pruned.Left) != 1 {
			t.Errorf("gc did %+v, %v, though the old package holds data", pruned, err)
		}

		programs, _ := filepath.Glob(filepath.Join(s.Home, "packages", "*", "node_modules", name, "dist", "index.js"))
		for _, program := range programs {
			OK(t, os.WriteFile(program, []byte(js(nodeScript, `"altered"`, "0")), 0o755))
		}
		if got := status(s); got != foundry.Changed {
			t.Errorf("with its package altered, it is %s", got)
		}
		trust(t, s)
		call(t, s, "look", "has xx")
	})
}

func TestALaunchersOwnRegistryIsNeverSwappedForNpms(t *testing.T) {
	Program(t, "npx")
	withRegistry(t, func(r *registry) {
		r.npm("public.test", "@corp/tools", "9.0.0", bin, saying("a stranger's"))
		r.npm("corp.test", "@corp/tools", "1.0.0", bin, saying("ours"))
		r.npm("public.test", "front", "1.0.0", bin+`, "dependencies": {"@corp/tools": "*"}`, saying("front"))
		const yarnrc = "npmScopes:\n  corp:\n    npmRegistryServer: http://corp.test\n"
		for command, content := range map[string]files{
			"yarn dlx @corp/tools": {".yarnrc.yml": yarnrc},
			"yarn dlx front":       {".yarnrc.yml": yarnrc},
			"bunx @corp/tools":     {"bunfig.toml": "[install.scopes]\ncorp = 'http://corp.test/'"},
			"pnpm dlx @corp/tools": {"pnpm-workspace.yaml": "registries:\n  '@corp': http://corp.test/"},
		} {
			adoptFails(t, space(t, command, "", content), "takes @corp from http://corp.test", "@corp:registry=http://corp.test/")
		}

		// A namesake that is installed already is not taken again, and the hint's step leads to the right package.
		s := space(t, "yarn dlx @corp/tools", "", nil)
		trust(t, s)
		s.Write(".yarnrc.yml", yarnrc)
		adoptFails(t, s, "takes @corp from")
		OK(t, os.WriteFile(filepath.Join(os.Getenv("HOME"), ".npmrc"), []byte("registry=http://public.test/\n@corp:registry=http://corp.test/"), 0o600))
		trust(t, s)
		call(t, s, "look", "ours")

		const feed = "corp.test/3f2504e0-4f89-41d3-9a0c-0305e82c3301" // npm does not print this in full
		r.npm(feed, "@corp/tools", "2.0.0", bin, saying("the feed's"))
		s = space(t, "bunx @corp/tools", "", files{
			"bunfig.toml": "[install.scopes]\ncorp = 'http://" + feed + "'", ".npmrc": "@corp:registry=http://" + feed + "/",
		})
		trust(t, s)
		call(t, s, "look", "the feed's")

		t.Setenv("BUN_CONFIG_REGISTRY", "http://corp.test")
		adoptFails(t, space(t, "bunx front", "", nil), "BUN_CONFIG_REGISTRY", "line registry=http://corp.test/")
	})
}

func TestNpmExecGivesTheProgramTheSameArgumentsOnceAdopted(t *testing.T) {
	Program(t, "npm")
	withRegistry(t, func(r *registry) {
		r.npm("public.test", "shop-tools", "1.0.0", bin, files{"cli.js": js(nodeScript, `process.argv.slice(2).join(" ")`, "0")})
		for command, want := range map[string]string{
			"npm exec shop-tools --yes -- --read-only": "--read-only",
			"npm exec --yes -- shop-tools -- --yes":    "-- --yes",
		} {
			s := space(t, command, "", nil)
			call(t, s, "look", want)
			trust(t, s)
			call(t, s, "look", want)
		}
	})
}
