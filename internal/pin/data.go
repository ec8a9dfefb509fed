package pin

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/known"
	"github.com/toolgrade/toolgrade/internal/pin/uv"
)

// This file tells whether a package keeps data inside itself. A client also starts such a package by
// its launcher: in other projects, and wherever toolgrade is gone. A second installation would split the data.

// A DataError says that a package keeps data inside itself.
type DataError struct {
	File     string // in the launcher's own installation if it is there, or else from the package's folder
	Variable string // that moves it, if one is known
	Sought   bool   // the file is not there yet
}

func (e *DataError) Error() string {
	if e.Sought {
		return fmt.Sprintf("it looks for %s as if it keeps data in its own package, which a pinned copy would split. "+
			"Name another place for that in the entry", e.File)
	}
	return fmt.Sprintf("it keeps data in its own package, which a pinned copy would split: %s. Move that out, "+
		"and name its new place in the entry%s", e.File, e.how())
}

func (e *DataError) how() string {
	if e.Variable == "" {
		return ""
	}
	return ", as an absolute path in " + e.Variable
}

// Is makes it a case of [ErrUnpinnable].
func (*DataError) Is(target error) bool { return target == ErrUnpinnable }

// KeepsData returns why a client had better start a command by itself than from the installation
// that an adoption has made, or nil. It is nil too where data there could not be handed back.
func (s *Store) KeepsData(r Request) *DataError {
	code := s.installedFor(r)
	if code == nil {
		return nil
	}
	ours := s.unreturnedData(code.installation)
	if len(ours) > 0 && !code.installation.canHandBack() {
		return nil
	}
	if err := code.keepsData(nil); err != nil || len(ours) == 0 {
		return err
	}
	return &DataError{File: filepath.Join(code.installation.launchersOwn(), ours[0])}
}

// installedFor returns code of which only the installation is found. It is nil if
// there is none, or if the entry has the package keep its data elsewhere.
func (s *Store) installedFor(r Request) *Code {
	sc, err := s.newScan(r, &lookup{store: s})
	if err != nil || sc.resolveLauncher() != nil || sc.installation == nil || sc.hasMovedData() {
		return nil
	}
	return sc.Code
}

func (in *installation) facts() known.Facts {
	if !in.record.Registry {
		return known.Facts{}
	}
	return *cmp.Or(known.Lookup(in.registry, in.record.Package.Name, in.record.Package.Version), &known.Facts{})
}

// hasMovedData wants an absolute path, since a package may take any other from its own folder.
func (c *Code) hasMovedData() bool {
	variable := c.installation.facts().DataVariable
	return variable != "" && filepath.IsAbs(c.getenv(variable))
}

// keepsData goes by what lies in the launcher's own installation, by the table of well-known servers, and by the
// missing files that a witness saw it look for. It misses data that is yet to be written, and that no read looks for.
func (c *Code) keepsData(sought []string) *DataError {
	in := c.installation
	if in == nil || c.hasMovedData() {
		return nil
	}
	facts := in.facts()
	theirs := in.launchersOwn()
	if files := dataIn(theirs); len(files) > 0 {
		return &DataError{File: filepath.Join(theirs, files[0]), Variable: facts.DataVariable}
	}
	if facts.Data != nil {
		return &DataError{File: facts.Data[0], Variable: facts.DataVariable}
	}
	for _, path := range sought {
		if file, ok := in.inPackage(path); ok && mayBeData(file) {
			return &DataError{File: file, Sought: true}
		}
	}
	return nil
}

// inPackage returns a path from the package's folder. Python's are told apart only by their metadata, so any counts.
func (in *installation) inPackage(path string) (file string, ok bool) {
	dir := disk.Resolve(in.dir)
	if in.manager == "npm" {
		dir = filepath.Join(dir, "node_modules", in.record.Package.Name)
		return disk.Short(dir, path), disk.Within(path, dir)
	}
	_, file, ok = strings.Cut(path, "site-packages"+string(filepath.Separator))
	return file, ok && disk.Within(path, dir)
}

// What loaders and loggers look for in any package.
var (
	toolingNames   = strings.Fields("package.json tsconfig.json pyproject.toml node_modules __pycache__ logs")
	toolingEndings = strings.Fields(".dist-info .egg-info .map .pyc .pyi .mo .log .pid")
)

func mayBeData(file string) bool {
	isTooling := func(name string) bool {
		isHidden := strings.HasPrefix(name, ".")
		return isHidden || slices.Contains(toolingNames, name) || slices.Contains(toolingEndings, filepath.Ext(name))
	}
	return !gather.NamedLikeCode(file) && !slices.ContainsFunc(strings.Split(file, string(filepath.Separator)), isTooling)
}

// launchersOwn returns the folder from which the launcher itself runs the package, or "" if that is not known.
// npx's may be yet to be made.
func (in *installation) launchersOwn() string {
	if in.manager == "npm" {
		return in.cached
	}
	return uv.Cached(in.cached, in.dir)
}

// installedAt returns when a package manager last wrote in an installation.
func installedAt(dir string) (last time.Time) {
	marks := append(uv.Records(dir), filepath.Join(dir, "node_modules", ".package-lock.json"))
	if !slices.ContainsFunc(marks, disk.Exists) { // the last step of one of ours by npm is to remove a file there
		marks = []string{dir}
	}
	for _, mark := range marks {
		if info, err := os.Stat(mark); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}

// dataIn returns the files that were written among an installation's packages since it was made, from
// its folder. Code, caches and logs do not count.
func dataIn(dir string) (files []string) {
	if dir == "" {
		return nil
	}
	since := installedAt(dir)
	for _, packages := range []string{"node_modules", "lib"} {
		_ = filepath.WalkDir(filepath.Join(dir, packages), func(path string, d fs.DirEntry, err error) error {
			switch {
			case err != nil: // the package could not read it either
				return nil
			case d.IsDir() && (d.Name() == "logs" || notOfAnInstallation(path, true)):
				return fs.SkipDir
			case !d.Type().IsRegular() || slices.Contains(toolingEndings, filepath.Ext(path)):
				return nil
			}
			info, err := d.Info()
			if err == nil && info.ModTime().After(since) && !uv.Local(path) && notInstalledCode(path, false) {
				files = append(files, disk.Short(dir, path))
			}
			return nil
		})
	}
	return files
}
