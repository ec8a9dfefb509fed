package pin

import (
	"os"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/python"
)

// This file tells what code that was signed under earlier rules lacks. None of it bears on a digest.

// ByEarlierRules reports whether the code was found by rules under which nothing new is signed.
func (s Summary) ByEarlierRules() bool { return s.Rules < presentRules }

// Stricter says what adopting some code again would enforce that its rules do not, or returns "".
func (s *Store) Stricter(code *Code) string {
	switch {
	case code.Rules == firstRules:
		return s.stricterThanFirst(code)
	case code.Rules != secondRules:
		return ""
	case len(code.overlooked) > 0:
		return "it runs " + disk.Short(code.root, code.overlooked[0]) + ", which is not pinned"
	}
	sc, err := s.newScan(code.request, &lookup{store: s, signed: code.Package})
	if err == nil {
		err = sc.run(nil)
	}
	if err != nil {
		return "only a part of its code is pinned: " + err.Error()
	}
	return ""
}

// withOverlooked completes a scan by earlier rules with the helpers that only the present ones
// find. The code is then stale once one of them is written.
func (s *Store) withOverlooked(code *Code, err error) (*Code, error) {
	if err != nil {
		return nil, err
	}
	sc, err := s.newScan(code.request, nil)
	if err != nil {
		return nil, err
	}
	if python.IsInterpreter(sc.name) || isNode(sc.name) || isLauncher(sc.words) {
		return code, nil
	}
	_ = sc.resolveProgram() // where the present rules would refuse it, what they found until then still counts
	for _, file := range sc.found.Files {
		if !code.has(file) {
			look := disk.Sighting{Path: file, Stamp: disk.StampOf(file)}
			code.overlooked = append(code.overlooked, file)
			code.own = append(code.own, look)
			code.found.Saw(look)
		}
	}
	return code, nil
}

// OverlookedEdit returns a helper that the code's rules do not pin, and that was written after
// the adoption, or "". No sum of it was signed, so its time is all that there is to go by. That
// says nothing in a checkout that was made later: one in which the pinned files and the tool's
// definition are all younger than the adoption too.
func (c *Code) OverlookedEdit(adopted time.Time, definition string) string {
	if len(c.overlooked) == 0 {
		return ""
	}
	isOlder := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.ModTime().Before(adopted)
	}
	signed := []string{disk.From(c.root, definition)}
	if c.Tree != nil {
		for _, file := range c.Tree.Hashed {
			signed = append(signed, file.Path)
		}
	}
	if !slices.ContainsFunc(signed, isOlder) {
		return ""
	}
	for _, helper := range c.overlooked {
		if !isOlder(helper) {
			return disk.Short(c.root, helper)
		}
	}
	return ""
}
