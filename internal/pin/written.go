package pin

import (
	"slices"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/filetree"
	"github.com/toolgrade/toolgrade/internal/pin/node"
)

// This file is the code of a Declared tool that no adoption accounts for. It is hashed, since a
// grant signs its digest. But no witness has seen it run in any other way, so it starts as its
// command is written.

// scanUnadopted reads the code of a tool that has no adoption. It installs and runs nothing.
func (s *Store) scanUnadopted(r Request) (*Code, error) {
	sc, err := s.newScan(r, &lookup{store: s})
	if err != nil {
		return nil, err
	}
	err = sc.run(nil)
	switch {
	case disk.Passing(err): // the next scan would give another digest for the same files
		return nil, err
	case err != nil:
		return s.scanInsteadOf(sc)
	case sc.Package != nil: // it was adopted once, and its installation may hold its data
		return sc.Code, nil
	}
	replacedLauncher := sc.head != nil
	if err := sc.startAsWritten(); err != nil {
		return nil, err
	}
	if replacedLauncher { // the launcher runs after all
		sc.addInstalledProgram(r.Spec.Command[0], sc.argv0)
		if err := sc.hashPrograms(); err != nil {
			return nil, err
		}
	}
	return sc.Code, nil
}

// scanInsteadOf hashes the command of a scan that failed. The code is fresh while all that both
// scans looked at stays as it is, so an installation that appears is noticed. A folder that has
// shrunk to within the limits is not, since the walk that gave up leaves no stamps.
func (s *Store) scanInsteadOf(failed *scan) (*Code, error) {
	code, err := s.scanAsWritten(failed.request)
	if err != nil {
		return nil, err
	}
	for path, stamp := range failed.found.Seen {
		code.found.Saw(disk.Sighting{Path: path, Stamp: stamp})
	}
	code.origins = failed.origins
	return code, nil
}

// scanAsWritten hashes only what a command names: the program, each argument that is code, and
// files. It follows no import and no launcher.
func (s *Store) scanAsWritten(r Request) (*Code, error) {
	sc, err := s.newScan(r, nil)
	if err != nil {
		return nil, err
	}
	// The mark keeps this summary from ever matching one that was signed for all of the code.
	sc.AsWritten = true
	if err := sc.startAsWritten(); err != nil {
		return nil, err
	}
	if disk.Within(sc.program, sc.root) {
		sc.found.AddFile(sc.program)
	} else {
		sc.addInstalledProgram(r.Spec.Command[0], sc.argv0)
	}
	for i := 1; i < len(sc.words); i++ {
		if u, isCode := sc.codeArgument(i); isCode {
			sc.found.AddFile(u.path)
		}
	}
	listed, err := sc.listed()
	if err != nil {
		return nil, err
	}
	if err := sc.hash(listed); err != nil {
		return nil, err
	}
	return sc.Code, nil
}

// startAsWritten undoes all that a scan has decided about how the code starts.
//
// Narrowed reads are widened by what the command names, and by nothing that the code imports.
// Otherwise an edit of a script that no one has approved could make any file readable to it.
func (sc *scan) startAsWritten() error {
	written, words, err := newCode(sc.request)
	if err != nil {
		return err
	}
	spec := sc.request.Spec
	sc.startsAsWritten = true
	sc.words = words
	sc.dir = written.dir
	sc.head = nil
	sc.path = nil
	sc.env = nil
	sc.interpreters = nil
	sc.argv0, err = sc.find(spec.Command[0], words[0])
	if err != nil {
		return err
	}
	sc.found.See(sc.argv0)
	sc.program = disk.Resolve(sc.argv0)

	sc.needed = []string{sc.program}
	if spec.Files == nil {
		for _, word := range words[1:] {
			if u, ok := sc.asPath(word); ok && sc.found.IsFile(u.path) {
				sc.needed = append(sc.needed, disk.Resolve(u.path))
			}
		}
	} else if _, err := sc.listed(); err != nil { // which adds them to needed
		return err
	}
	for i, path := range sc.needed {
		if node.PackageOf(path) != "" { // it needs the packages that are installed beside it
			sc.needed[i] = baseOf(path)
		}
	}
	return nil
}

// importsListed reports whether files lists Python sources for a command that names none, as with
// -m. Such a command is the only one that starts as written and is kept from cached bytecode,
// since that has Python compile all that it loads at each start.
func (c *Code) importsListed(words []string) bool {
	if c.Tree == nil || slices.ContainsFunc(words, isPython) {
		return false
	}
	return slices.ContainsFunc(c.Tree.Files, func(f filetree.File) bool {
		return isPython(f.Path) && c.needs(disk.From(c.root, f.Path))
	})
}
