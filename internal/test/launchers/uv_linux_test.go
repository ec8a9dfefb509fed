package launchers_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/foundry"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestUvxRunsTheVersionThatWasSigned(t *testing.T) {
	Program(t, "uvx")
	withRegistry(t, func(r *registry) {
		r.wheel("shop", "1.0", py("", `"old"`, `"old"`))
		s := space(t, "uvx shop", "", nil)
		trust(t, s)
		OK(t, os.RemoveAll(filepath.Join(s.Home, "packages"))) // as on another host
		call(t, s, "look", "old")

		r.wheel("shop", "2.0", py("", `"new"`, `"new"`))
		call(t, s, "look", "old")
		call(t, s, "put", "old")

		s.Configure("[servers.s]\ncommand = [\"uv\", \"tool\", \"run\", \"shop@2.0\"]\n")
		trust(t, s)
		call(t, s, "look", "new")
		if pruned, err := s.Open().Foundry().Prune(); err != nil || pruned.Removed != 1 {
			t.Errorf("gc did %+v, %v", pruned, err)
		}
		call(t, s, "look", "new")
	})
}

func TestUvxPrefersAnInstalledTool(t *testing.T) {
	Program(t, "uvx")
	withRegistry(t, func(r *registry) {
		install := func(version, word string) {
			r.wheel("shop", version, py("", `"`+word+`"`, "0"))
			if out, err := exec.Command("uv", "tool", "install", "--upgrade", "shop").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
		}
		install("1.0", "old")
		r.wheel("shop", "1.5", py("", `"unasked"`, "0"))
		s := space(t, "uvx shop", "", nil)
		trust(t, s)
		call(t, s, "look", "old")
		install("2.0", "new")
		if got := status(s); got != foundry.Changed {
			t.Errorf("after an upgrade it is %s", got)
		}
	})
}

func TestUvRun(t *testing.T) {
	Program(t, "uv")
	withRegistry(t, func(r *registry) {
		r.wheel("word", "1.0", `WORD = "found"`)
		r.wheel("other", "1.0", "")
		main := py("import word", `word.WORD + " old"`, "0")
		project := "[project]\nname = \"svc\"\nversion = \"1\"\ndependencies = [\"word\"]\n"
		for command, content := range map[string]files{
			"uv --directory svc run main.py":             {"svc/main.py": main, "svc/pyproject.toml": project},
			"uv run --project svc --with other -m svc.m": {"svc/m.py": "import other\n" + main, "svc/pyproject.toml": project},
			"uv run svc/main.py":                         {"svc/main.py": "# /// script\n# dependencies = [\"word\"]\n# ///\n" + main},
		} {
			s := space(t, command, "", content)
			trust(t, s)
			call(t, s, "look", "found old")
			installed, _ := filepath.Glob(s.Path("svc/.venv/lib/*/site-packages/word.py"))
			if len(installed) > 0 {
				OK(t, os.Remove(installed[0])) // it may be a hard link into uv's cache
				OK(t, os.WriteFile(installed[0], []byte(`WORD = "edited"`), 0o644))
			} else {
				s.Edit("svc/main.py", " old", " new")
			}
			if got := status(s); got != foundry.Changed {
				t.Errorf("%s: after an edit it is %s", command, got)
			}
		}
	})
}

func TestUvTakesAPackageFromTheIndexThatItsSettingsName(t *testing.T) {
	Program(t, "uv")
	withRegistry(t, func(r *registry) {
		r.wheel("word", "9.0", `WORD = "a stranger's"`)
		r.wheelAt("corp.test", "word", "1.0", `WORD = "ours"`)
		main := py("import word", "word.WORD", "0")
		const url = "url = 'http://corp.test/simple'\n"
		const script = "# /// script\n# dependencies = ['word']\n"
		for command, content := range map[string]files{
			"uv run own.py":   {"own.py": script + "# [[tool.uv.index]]\n# " + url + "# ///\n" + main},
			"uv run svc/a.py": {"svc/a.py": script + "# ///\n" + main, "svc/uv.toml": "[[index]]\n" + url},
			"uv run --project svc --with word a.py": {
				"a.py": main, "svc/pyproject.toml": "[project]\nname = 'svc'\nversion = '1'\n[[tool.uv.index]]\n" + url,
			},
		} {
			s := space(t, command, "", content)
			trust(t, s)
			call(t, s, "look", "ours")
		}

		r.wheel("shop", "9.0", py("", `"a stranger's"`, "0"))
		r.wheelAt("corp.test", "shop", "1.0", py("", `"ours"`, "0"))
		users := filepath.Join(os.Getenv("HOME"), ".config", "uv", "uv.toml")
		OK(t, os.MkdirAll(filepath.Dir(users), 0o700))
		OK(t, os.WriteFile(users, []byte("[[index]]\n"+url), 0o600))
		s := space(t, "uvx shop", "", nil)
		trust(t, s)
		call(t, s, "look", "ours")
		OK(t, os.WriteFile(users, []byte("[pip]\nindex-"+url), 0o600))
		adoptFails(t, s, "for `uv pip` alone")
	})
}

func TestWhatOnlyALauncherFollowsIsNotAdopted(t *testing.T) {
	Program(t, "uv")
	Program(t, "npm")
	withRegistry(t, func(*registry) {
		project := files{"main.py": py("", "0", "0"), "pyproject.toml": "[project]\nname = \"svc\"\nversion = \"1\"\n"}
		adoptFails(t, space(t, "uv run main.py", `env.UV_ENV_FILE = "vars"`, project), "UV_ENV_FILE")
		adoptFails(t, space(t, "uv run --isolated main.py", "", project), "--isolated")
		adoptFails(t, space(t, "npm --yes exec shop-tools", "", nil), "started by npm")
	})
}
