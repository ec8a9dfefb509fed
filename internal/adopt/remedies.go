package adopt

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/witness"
)

// withPrivatePlaces tries again with a server's logs, and then its home folder, in its scratch
// folder, if its failure suggests that. It returns the better attempt.
func (a *adoption) withPrivatePlaces(best attempt) attempt {
	if logs := a.refusedLogs(best); logs != nil {
		a.Progress("trying again with " + strings.Join(logs, ", ") + " in the reader's scratch folder")
		recipe := best.recipe
		recipe.Logs = logs
		if next := a.try(recipe); next.betterThan(best) || a.mayNeedHome(next) {
			best = next
		}
	}
	if a.mayNeedHome(best) && !best.recipe.Home {
		a.Progress("trying again with a private home folder")
		recipe := best.recipe
		recipe.Home = true
		if next := a.try(recipe); next.betterThan(best) {
			best = next
		}
	}
	return best
}

// withInstallScripts does the same with a package's install scripts. It comes last, since they have the network.
func (a *adoption) withInstallScripts(best attempt) attempt {
	if !a.mayNeedScripts(best) {
		return best
	}
	if a.host.Unshown {
		if best.passes() == 0 {
			best.err = fmt.Errorf("it needs its install scripts: %w", pin.ErrNeedsConsent)
		}
		return best
	}
	a.Progress("running the install scripts of " + strings.Join(best.build.Code.Scripted(), ", ") + ", confined")
	undo := a.pins.RunScripts(a.host.RunInstallScripts)
	next := a.withPrivatePlaces(a.try(best.recipe))
	if next.betterThan(best) {
		return next
	}
	undo()
	if best.err != nil && next.err != nil {
		best.err = hint.Wrap(fmt.Errorf("%w; and with its install scripts: %w", best.err, next.err),
			"install the package in the project, with npm install, and adopt it again")
	}
	return best
}

// missingPart matches what Node.js and its packages print when an install script has not been run.
var missingPart = lazy.Regexp(`(?i)cannot find|ENOENT|no such file|bindings|\.node\b|install|\bbuil[dt]`)

// mayNeedScripts reports whether a package failed as one does whose install scripts have not been run.
func (a *adoption) mayNeedScripts(t attempt) bool {
	if t.build == nil || a.ctx.Err() != nil || errors.Is(t.err, ErrRefused) || errors.Is(t.err, client.ErrNotAllowed) {
		return false
	}
	endedAtStart := t.err != nil && !errors.Is(t.err, client.ErrSilent)
	lacksAPart := slices.ContainsFunc(t.sightings, func(s sighting) bool {
		reason := s.seen.Reason
		return s.seen.Verdict != witness.Passed && missingPart.MatchString(reason) && !witness.LacksAProgram(reason)
	})
	// The look for scripts comes last, since it goes through all of the package.
	return (endedAtStart || lacksAPart) && confine.Available() == nil && len(t.build.Code.Scripted()) > 0
}

var namesALog = lazy.Regexp(`(?i)(^|_)LOGS?_?(DIR|DIRECTORY|FOLDER|FILE|PATH)$`)

// refusedLogs returns the keys of env that say where a server logs, if nothing passed and it was refused a write there.
func (a *adoption) refusedLogs(t attempt) (keys []string) {
	if t.passes() > 0 || t.lacksData || a.Server == nil || a.ctx.Err() != nil {
		return nil
	}
	env, vars := a.Process().Env, a.Server.Code().Vars
	for _, key := range slices.Sorted(maps.Keys(env)) {
		place, err := Readable(vars, env[key])
		isRefused := func(refused confine.Attempt) bool { return disk.Within(refused.Target, place) }
		if namesALog.MatchString(key) && err == nil && slices.ContainsFunc(t.refused, isRefused) {
			keys = append(keys, key)
		}
	}
	return keys
}

// mayNeedHome reports whether nothing passed, and a server was refused a folder or a log of
// its own in the home folder. A write to a person's own files there is no such thing. A private
// home never stands in for one that holds the server's data.
func (a *adoption) mayNeedHome(t attempt) bool {
	home, err := os.UserHomeDir()
	if err != nil || t.passes() > 0 || a.ctx.Err() != nil {
		return false
	}
	if t.lacksData || slices.ContainsFunc(t.refused, holdsData) {
		return false
	}
	home = disk.Resolve(home)
	return slices.ContainsFunc(t.refused, func(refused confine.Attempt) bool {
		path := refused.Target
		if !disk.Within(path, home) || disk.Within(path, a.host.Root) || disk.Within(path, a.host.State.Dir()) {
			return false
		}
		first, _, isDeep := strings.Cut(disk.Short(home, path), "/")
		if !strings.HasPrefix(first, ".") || slices.Contains([]string{".ssh", ".gnupg", ".aws", ".kube"}, first) {
			return false
		}
		return isDeep || refused.Op == "mkdir" || gather.NamedLikeData(first)
	})
}
