package pin

import (
	"maps"
	"slices"

	"github.com/toolgrade/toolgrade/internal/pin/filetree"
)

// This file keeps out of a script's code what the sandbox hides from it, such as a .env that it would
// source. Such a file can't run, and to pin it would withhold the tool each time that a token is renewed.
//
// Whether a file is hidden can change, as when git commits it. So an adoption decides once, the summary
// records that, and whoever starts the code hides those files whatever they have become.

// HiddenFiles returns the files that are left out of the code. No process of it may be able to read one.
func (c *Code) HiddenFiles() []string { return slices.Clone(c.hidden) }

// locateHidden finds the paths of Summary.Hidden. It needs the program, from which one may begin.
func (c *Code) locateHidden() {
	for _, written := range c.Hidden {
		c.hidden = append(c.hidden, c.located(written))
	}
}

// asksForSandbox reports whether the request is for a script that says it only reads, or what it
// writes. A server has an ordinary process too, which reads every file.
func (r Request) asksForSandbox() bool { return !r.Server && (!r.Writes || r.Spec.Writes != nil) }

// WithoutHidden returns the code less some of its files, or code itself if none can be left out.
// What the command itself runs always stays.
func (a *Adoption) WithoutHidden(code *Code, files []string) (*Code, error) {
	less := code.Summary
	for _, file := range files {
		isNamed := slices.ContainsFunc(slices.Collect(maps.Values(code.uses)), func(u use) bool { return u.path == file })
		if file != code.program && !isNamed {
			less.Hidden = append(less.Hidden, code.portable(file))
		}
	}
	if less.Hidden == nil {
		return code, nil
	}
	slices.Sort(less.Hidden)
	return a.store.scan(a.request, &less, a)
}

// isHidden reports whether a path with no links is left out of the code.
func (c *Code) isHidden(path string) bool { return slices.Contains(c.hidden, path) }

// lessHidden returns a root that skips the hidden files in its folder.
func (c *Code) lessHidden(root filetree.Root) filetree.Root {
	if c.hidden == nil {
		return root
	}
	skip := func(path string, isDir bool) bool {
		return (!isDir && c.isHidden(path)) || (root.Skip != nil && root.Skip(path, isDir))
	}
	return filetree.Root{Path: root.Path, Skip: skip}
}
