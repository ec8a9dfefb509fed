package toolgrade

import (
	"context"
	"slices"

	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// resolveReads returns each of [AdoptOptions.AllowReads] as a witness would name it.
func (w *Workspace) resolveReads(given []string) (written []string, err error) {
	vars := w.engine.Host().Vars()
	for _, path := range given {
		real, err := adopt.Readable(vars, path)
		if err != nil {
			return nil, err
		}
		written = append(written, witness.Written(vars, real))
	}
	return written, nil
}

// existingReads returns those of the options' paths that exist. Another is added only if it is asked for.
func (a adopter) existingReads() []string {
	isMissing := func(path string) bool { return adopt.CheckExists(a.w.engine.Host().Vars(), path) != nil }
	return slices.DeleteFunc(slices.Clone(a.options.AllowReads), isMissing)
}

// checkReadsWereUsed refuses a path that was allowed, does not exist, and is in the reads of none of some names.
func (w *Workspace) checkReadsWereUsed(paths, names []string) error {
	var used []string
	for _, name := range names {
		if target, err := w.engine.Target(name); err == nil { // its adoption reports any other
			used = append(used, target.Process().Reads...)
		}
	}
	return adopt.CheckUsed(w.engine.Host().Vars(), paths, used)
}

// pathsToAdd returns the paths that are allowed after one round: those of the options that
// cover what was refused, and those that Consent agrees to. It adds to asked, so that none comes twice.
func (a adopter) pathsToAdd(ctx context.Context, adoption Adoption, asked *[]string) (paths []string) {
	for _, allowed := range a.options.AllowReads {
		isCovered := func(u witness.Unread) bool { return a.covers(allowed, u) }
		if !slices.Contains(*asked, allowed) && slices.ContainsFunc(adoption.unread, isCovered) {
			paths = append(paths, allowed)
			*asked = append(*asked, allowed)
		}
	}
	if len(paths) > 0 || a.options.Consent == nil {
		return paths // which may be all that it needs, so no one is asked yet
	}
	for _, path := range adoption.WantedReads {
		isSettled := func(earlier string) bool { return a.covers(earlier, witness.Unread{Path: path}) }
		if slices.ContainsFunc(*asked, isSettled) {
			continue
		}
		*asked = append(*asked, path)
		if a.options.Consent.MayRead(ctx, a.name, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// unallowed returns those of the paths in a tool's own keys that the options do not cover.
func (a adopter) unallowed(paths []string) (written []string) {
	host := a.w.engine.Host()
	for _, path := range paths {
		path = disk.From(host.Root, path)
		wanted := witness.Unread{Path: witness.Written(host.Vars(), disk.Resolve(path)), Hidden: host.MayHide(path)}
		if !slices.ContainsFunc(a.options.AllowReads, func(allowed string) bool { return a.covers(allowed, wanted) }) {
			written = append(written, wanted.Path)
		}
	}
	return written
}

// covers reports whether an entry of reads would let a tool read what it was refused.
func (a adopter) covers(entry string, refused witness.Unread) bool {
	vars := a.w.engine.Host().Vars()
	folder, err := vars.Name(entry)
	if err != nil {
		return false
	}
	path, err := vars.Name(refused.Path)
	switch {
	case err != nil:
		return false
	case refused.Hidden:
		return path == folder
	}
	return disk.Within(path, folder)
}

// addPaths adds to the name's reads each path that they lack.
func (a adopter) addPaths(edits *workspace.Edits, paths []string) error {
	for _, path := range paths {
		target, err := a.w.engine.Target(a.name) // as the last edit has left it
		if err != nil {
			return err
		}
		if slices.Contains(target.Process().Reads, path) {
			continue
		}
		if err := adopt.AllowRead(a.w.engine, edits, target, path); err != nil {
			return err
		}
		a.options.Progress(a.name + " may now read " + path)
	}
	return nil
}

func notHidden(unread []witness.Unread) (paths []string) {
	for _, u := range unread {
		if !u.Hidden {
			paths = append(paths, u.Path)
		}
	}
	return paths
}
