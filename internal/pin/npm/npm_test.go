package npm_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/npm"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestTheWordsOfALauncher(t *testing.T) {
	for command, want := range map[string]npm.Command{
		"npx -y --prefer-offline shop -y":           {Packages: []string{"shop"}, Settings: []string{"--prefer-offline"}, Words: 4},
		"npx --registry http://r.test -- shop@1":    {Packages: []string{"shop@1"}, Settings: []string{"--registry=http://r.test"}, Words: 5},
		"/opt/npx.cmd -p a --package=b run --p x":   {Packages: []string{"a", "b"}, Program: "run", Words: 5},
		"npm exec --loglevel silent shop -- --port": {Packages: []string{"shop"}, Words: 6},
		"npm exec shop --yes -- --read-only":        {Packages: []string{"shop"}, Words: 5},
		"npm x run --package=a --offline data":      {Packages: []string{"a"}, Program: "run", Settings: []string{"--offline"}, Words: 5},
		"npm exec -- shop -- --yes":                 {Packages: []string{"shop"}, Words: 4},
	} {
		got, err := npm.Parse(strings.Fields(command))
		if err != nil || !slices.Equal(got.Packages, want.Packages) || !slices.Equal(got.Settings, want.Settings) || got.Program != want.Program || got.Words != want.Words {
			t.Errorf("%s: %+v, %v", command, got, err)
		}
	}
}

func parse(t *testing.T, command string) *npm.Command {
	t.Helper()
	c, err := npm.Parse(strings.Fields(command))
	OK(t, err)
	return c
}

func TestWhatLeavesTheCodeInDoubtIsRefused(t *testing.T) {
	for command, says := range map[string]string{
		"npx --call ls": "--call", "npx -y": "no package", "npx --": "no package",
		"npm exec shop --read-only": "--read-only", "npm exec shop data -- --read-only": "unless -- comes before",
	} {
		_, err := npm.Parse(strings.Fields(command))
		Says(t, err, says)
	}
	if c := parse(t, "npm start"); c != nil {
		t.Errorf("npm start is read as %+v", c)
	}
}

func TestWhatALauncherFindsWithoutInstalling(t *testing.T) {
	top := Folder(t, map[string]string{
		"work/package.json":                   `{"name": "work", "bin": {"own": "own.js"}}`,
		"work/node_modules/.bin/linked":       "",
		"work/node_modules/shop/package.json": `{"name": "shop", "version": "1.2.0", "bin": "cli.js"}`,
		"work/node_modules/out/package.json":  `{"name": "out", "version": "1.0.0", "bin": "../../own.js"}`,
		"global/bin/everywhere":               "",
	})
	local := func(command string) (string, error) {
		return parse(t, command).Local(new(gather.Set), filepath.Join(top, "work"), filepath.Join(top, "global"))
	}
	for command, want := range map[string]string{
		"npx own":         "work/own.js",
		"npx linked":      "work/node_modules/.bin/linked",
		"npx shop@1.2.0":  "work/node_modules/shop/cli.js",
		"npx everywhere":  "global/bin/everywhere",
		"bunx everywhere": "",
		"npx shop@2.0.0":  "",
		"pnpm dlx shop":   "",
	} {
		got, err := local(command)
		if err != nil || disk.Short(top, got) != want {
			t.Errorf("%s runs %q, %v; want %q", command, got, err, want)
		}
	}
	for command, says := range map[string]string{
		"npx shop@^1":     "or another version",
		"npx --no absent": "may not install",
		"npx out":         "which of its programs",
	} {
		_, err := local(command)
		Says(t, err, says)
	}
}

func TestNoLineOfNpmrcThatNamesAProgramIsTaken(t *testing.T) {
	dir := Folder(t, map[string]string{
		"package.json": "{}",
		".npmrc":       "git=./git\r\noffline=true\r\nscript-shell=./sh\r\n@shop:registry=https://npm.shop.test\r\n",
	})
	want := []string{"@shop:registry=https://npm.shop.test", "offline=true"}
	if diff := cmp.Diff(want, npm.Settings(new(gather.Set), dir)); diff != "" {
		t.Error(diff)
	}
}

func TestWhichPackagesHaveInstallScripts(t *testing.T) {
	dir := Folder(t, map[string]string{
		"node_modules/@s/a/package.json": `{"name": "@s/a", "scripts": {"postinstall": "make"}}`,
		"node_modules/b/package.json":    `{"name": "b"}`,
		"node_modules/b/binding.gyp":     "",
		"node_modules/c/package.json":    `{"name": "c", "scripts": {"test": "make"}}`,
	})
	if diff := cmp.Diff([]string{"@s/a", "b"}, npm.Scripted(dir)); diff != "" {
		t.Error(diff)
	}
}

func TestWhereALaunchersOwnSettingsSendAScope(t *testing.T) {
	for _, c := range []struct{ command, file, text, want string }{
		{"yarn dlx a", "work/.yarnrc.yml", "npmScopes: {corp: {npmRegistryServer: '${NONE:-http://c.test}'}}", "@corp=http://c.test"},
		{"yarn dlx a", "home/.yarnrc.yml", "npmRegistryServer: http://c.test", "=http://c.test"},
		{"npx a", "home/.yarnrc.yml", "npmRegistryServer: http://c.test", ""},
		{"bunx a", "home/.bunfig.toml", "install.registry = {url = 'http://c.test', token = 't'}", "=http://c.test"},
		{"bun x a", "work/bunfig.toml", "[install.scopes]\n'@corp' = 'http://c.test'", "@corp=http://c.test"},
		{"pnpm dlx a", "home/.config/pnpm/rc", "@corp:registry=http://c.test\r\n", "@corp=http://c.test"},
		{"pnpm dlx a", "home/.config/pnpm/config.yaml", "registries: {default: 'http://c.test'}", "=http://c.test"},
		{"pnpx a", "work/pnpm-workspace.yaml", "registries: {'http://c.test': {scopes: ['@corp']}}", "@corp=http://c.test"},
		{"npx a", "work/.npmrc", "@corp:registry=http://c.test", "@corp=http://c.test"},
		{"bunx --registry http://d.test a", "work/bunfig.toml", "install.registry = 'http://c.test'", ""},
		{"yarn dlx a", "work/.yarnrc.yml", "npmScopes: [", "unreadable"},
	} {
		top := Folder(t, map[string]string{c.file: c.text, "work/package.json": `{"workspaces": ["app"]}`, "work/app/package.json": "{}"})
		t.Setenv("HOME", filepath.Join(top, "home"))
		t.Setenv("USERPROFILE", filepath.Join(top, "home"))
		command := parse(t, c.command)
		registries, err := command.OwnRegistries(filepath.Join(top, "work", "app"), func(...string) string { return "" })
		got := ""
		for _, r := range registries {
			got += r.Scope + "=" + r.URL
		}
		if err != nil {
			got = "unreadable"
		}
		if got != c.want {
			t.Errorf("%s with %s: %q; want %q", c.command, c.file, got, c.want)
		}
	}
}
