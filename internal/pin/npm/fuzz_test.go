package npm_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/npm"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// The same text is tried as each launcher's file of settings.
func FuzzSettings(f *testing.F) {
	f.Setenv("HOME", f.TempDir())
	dir := testenv.Folder(f, map[string]string{"package.json": "{}"})
	f.Add("registry=https://a.test\r\n@s:registry = https://b.test\r\ngit=./x\r\n//a.test/:_authToken=${T}")
	f.Add("registry=https://a.test\rgit=./x")
	f.Add("npmRegistryServer: https://a.test\nnpmScopes: {s: {npmRegistryServer: '${A:-https://b.test}'}}")
	f.Add("registries: {default: 'https://a.test', 'https://b.test': {scopes: ['@s']}}")
	f.Add("[install]\nregistry = {url = 'https://a.test'}\nscopes.s = 'https://b.test'")
	f.Add("a = " + strings.Repeat("[", 100))
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{".npmrc", ".yarnrc.yml", "bunfig.toml", "pnpm-workspace.yaml"} {
			testenv.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		// npm ends a line at either character, and a key at the first =.
		isLineEnd := func(r rune) bool { return r == '\r' || r == '\n' }
		registry := func(lines []string) (value string) {
			for _, line := range lines {
				if key, rest, found := strings.Cut(line, "="); found && strings.Trim(key, " \t") == "registry" {
					value = rest
				}
			}
			return value
		}
		taken := npm.Settings(new(gather.Set), dir)
		if want := registry(strings.FieldsFunc(strings.TrimPrefix(text, "\uFEFF"), isLineEnd)); registry(taken) != want {
			t.Errorf("it takes %q, and npm would use %q", taken, want)
		}
		for _, line := range taken {
			key, _, _ := strings.Cut(strings.TrimSpace(line), "=")
			runsCode := slices.Contains([]string{"git", "script-shell", "node-options", "ignore-scripts"}, strings.TrimSpace(key))
			if runsCode || strings.ContainsFunc(line, isLineEnd) {
				t.Errorf("it takes %q", line)
			}
		}

		for _, launcher := range []string{"yarn dlx", "bunx", "pnpm dlx"} {
			found, err := parse(t, launcher+" shop").OwnRegistries(dir, func(...string) string { return "" })
			if err != nil {
				testenv.Says(t, err, dir)
			}
			if len(slices.CompactFunc(slices.Clone(found), func(a, b npm.Registry) bool { return a.Scope == b.Scope })) < len(found) {
				t.Errorf("%s has two registries for a scope: %v", launcher, found)
			}
		}
	})
}

// The decoder recurses, so that a deep enough file would end the process.
func TestSettingsThatNestTooDeepAreRefused(t *testing.T) {
	dir := testenv.Folder(t, map[string]string{"bunfig.toml": "a = " + strings.Repeat("[", 100) + strings.Repeat("]", 100)})
	_, err := parse(t, "bunx shop").OwnRegistries(dir, func(...string) string { return "" })
	testenv.Says(t, err, "bunfig.toml")
}
