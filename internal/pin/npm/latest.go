package npm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
)

// tag matches latest, next and their like. A range such as v2 or x is none.
var tag = lazy.Regexp(`^[a-z]{2}[\w.-]*$`)

var freshly = []string{"--prefer-online", "--no-prefer-offline"}

// Latest returns the version that the launcher would now take of a package that it is asked for by a
// tag, or by its name alone. It is "" for any other, and where the registry gives no answer. empty is a
// folder to work in.
func (c *Command) Latest(ctx context.Context, npm gather.Installer, dir, empty string) string {
	name, asked := split(c.Packages[0])
	asked = cmp.Or(asked, "latest")
	if !tag.MatchString(asked) || slices.Contains(c.Settings, "--offline") {
		return ""
	}
	manifest := fmt.Sprintf(`{"dependencies": {%q: %q}}`, name, asked)
	if makeProject(empty, manifest, Settings(&gather.Set{}, dir)) != nil {
		return ""
	}
	// Unlike npm view, this chooses as an installation does, so it keeps to a setting such as min-release-age.
	args := slices.Concat([]string{"outdated"}, c.Settings, freshly, []string{
		"--json", "--no-update-notifier", "--fetch-retries=0", fmt.Sprint("--fetch-timeout=", gather.Patience.Milliseconds()),
	})
	printed, _ := npm.Output(ctx, empty, args...) // it fails whenever it has something to say
	var packages map[string]struct{ Wanted string }
	_ = json.Unmarshal([]byte(printed), &packages) // anything else names no version
	return packages[name].Wanted
}
