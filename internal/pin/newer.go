package pin

import (
	"context"
	"os"
	"time"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// lookTime bounds all of a look at a registry, which may answer a byte at a time.
const lookTime = 20 * time.Second

var versionShape = lazy.Regexp(`^[0-9][\w.!+-]{0,63}$`)

// Newer returns the version that the command would now run without toolgrade, as for pkg@latest, if
// that is not the one that is installed. It is "" where the registry gives no answer, as offline.
//
// No one has asked for an installer to run, and it runs unconfined. So it runs only where a pull can't
// steer it: with the project's settings as they were at the installation, and none of the entry's variables.
func (c *Code) Newer(ctx context.Context) string {
	in := c.installation
	if in == nil || c.request.NoInstall || !in.plain || in.attended || len(in.sources) > 0 {
		return ""
	}
	if sumOfTexts(in.settings) != c.Package.Settings {
		return ""
	}
	unshown := *c
	unshown.request.Unshown = true
	installer, err := unshown.installer(in.manager, in.launcher)
	if err != nil {
		return ""
	}
	empty, err := os.MkdirTemp("", "toolgrade-")
	if err != nil {
		return ""
	}
	defer os.RemoveAll(empty)
	ctx, cancel := context.WithTimeout(ctx, lookTime)
	defer cancel()
	version := in.latest(ctx, installer, empty)
	if version == c.Package.Version || !versionShape.MatchString(version) {
		return ""
	}
	return version
}
