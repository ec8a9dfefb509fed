package npm

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
)

// agree refuses unless npm, when it runs in into, takes each of some scopes from where the
// launcher's own settings do. Otherwise a stranger's package of the same name could be installed.
// npm is asked, since only it knows all of its settings. It is not told of the launcher's
// registries, since it would lack the tokens that go with them.
func (c *Command) agree(ctx context.Context, npm gather.Installer, dir, into string, scopes []string) error {
	ask := sync.OnceValues(func() (string, error) {
		args := []string{"config", "list", "--long", "--json=false", "--prefix", into}
		return npm.Output(ctx, into, append(args, c.settingsFrom(dir)...)...)
	})
	for _, scope := range scopes {
		own, ok := c.ownFor(scope)
		if !ok {
			continue
		}
		settings, err := ask()
		if err != nil {
			return fmt.Errorf("npm did not say which registry it uses: %w", err)
		}
		npms := cmp.Or(valueIn(settings, keyOf(scope)), valueIn(settings, keyOf("")))
		// npm prints stars for a part that looks like a secret, as the id of a feed does.
		if same, _ := path.Match(strings.ReplaceAll(address(npms), "[", `\[`), address(own.URL)); same {
			continue
		}
		what := "packages"
		if scope != "" {
			what = scope
		}
		err = fmt.Errorf("%s takes %s from %s, as %s says, but npm would install from %s",
			c.launcher, what, address(own.URL), own.Source, address(npms))
		return hint.Wrap(err, "put the line %s=%s/, and any token that it needs, in ~/.npmrc or the project's .npmrc",
			keyOf(scope), address(own.URL))
	}
	return nil
}

// ownFor returns the registry that the launcher's own settings give a scope. All but yarn also
// follow the scopes in npm's settings, so that their default says nothing of a scope.
func (c *Command) ownFor(scope string) (Registry, bool) {
	i := slices.IndexFunc(c.Own, func(r Registry) bool { return r.Scope == scope })
	switch {
	case i >= 0:
		return c.Own[i], true
	case scope != "" && c.launcher == "yarn":
		return c.ownFor("")
	}
	return Registry{}, false
}

func keyOf(scope string) string { return strings.TrimPrefix(scope+":registry", ":") }

// valueIn returns a setting from npm's list of them, or "".
func valueIn(settings, key string) string {
	for line := range strings.Lines(settings) {
		if value, ok := strings.CutPrefix(line, key+" = "); ok {
			return strings.Trim(value, "\" \r\n")
		}
	}
	return ""
}

// address returns what two spellings of one registry share. It has no password.
func address(registry string) string {
	u, err := url.Parse(registry)
	if err != nil {
		return "an address that is not valid"
	}
	host := strings.ToLower(u.Host)
	if host == "registry.yarnpkg.com" { // yarn's name for npm's registry
		host = "registry.npmjs.org"
	}
	return u.Scheme + "://" + host + strings.TrimRight(u.Path, "/")
}

// askedScopes returns "" for the default registry, and the scope of each package that the command names.
func (c *Command) askedScopes() []string {
	scopes := []string{""}
	for _, spec := range c.Packages {
		if scope, _, _ := strings.Cut(spec, "/"); strings.HasPrefix(scope, "@") {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

// otherScopes returns those of an installation's dependencies.
func (c *Command) otherScopes(into string) (scopes []string, err error) {
	asked := c.askedScopes()
	err = filepath.WalkDir(into, func(entry string, _ fs.DirEntry, err error) error {
		name := filepath.Base(entry)
		isScope := strings.HasPrefix(name, "@") && filepath.Base(filepath.Dir(entry)) == "node_modules"
		if isScope && !slices.Contains(scopes, name) && !slices.Contains(asked, name) {
			scopes = append(scopes, name)
		}
		return err
	})
	return scopes, err
}
