package pin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/pin/filetree"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/npm"
	"github.com/toolgrade/toolgrade/internal/pin/uv"
)

// An order is what a launcher would install.
type order struct {
	manager  string   // "npm" or "uv"
	registry string   // as the table of well-known servers names it
	label    string   // for a person
	words    int      // how many words of the command say what it is
	inputs   []string // what else decides that
	settings []string // all the text in the workspace that steers the installer
	attended bool     // more than that steers it, so it runs only in an adoption
	plain    bool     // it asks a registry for packages by name, with the user's own installer and settings
	sources  []string // the files and folders on this machine that it is made from
	cached   string   // where npx itself would keep it, or uv's cache, or ""
	install  func(ctx context.Context, into string, like *gather.Like) (gather.Installed, error)

	// fillCache has npx install it in cached. It is nil for uv.
	fillCache func(context.Context) error

	// latest returns the version that the launcher would now take, if its command lets that move, or "".
	latest   func(ctx context.Context, installer gather.Installer, empty string) string
	launcher string // as the command names it

	// readOrigin reads the launcher's own settings, before an adoption installs. It returns them as text.
	readOrigin func() (string, error)

	origin string // the sum of that text
	index  string // the file of its record
	source string // the sum of sources
}

// isSteered reports whether a pull could have the installer run code of its choice.
func (o order) isSteered() bool {
	return !o.plain || o.attended || len(o.sources) > 0 || len(o.settings) > 0
}

// spareIndex is the file of a record that only a later adoption looks at.
func (o order) spareIndex() string { return strings.TrimSuffix(o.index, ".json") + ".spare.json" }

// installed is the stored record of one installation.
type installed struct {
	Version  int     `json:"version"`
	Package  Package `json:"package"`
	Code     string  `json:"code,omitzero"`     // the sum of its code at installation
	Registry bool    `json:"registry,omitzero"` // it was asked of a registry by its name
	Origin   string  `json:"origin,omitzero"`   // the sum of the launcher's own settings, with which it agreed
}

func (s *Store) index(manager string, key ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(key, "\x00")))
	return filepath.Join(s.folder.Installs(manager), fmt.Sprintf("%x.json", sum))
}

func readInstalled(path string) (record installed, ok bool) {
	data, err := limit.ReadFile(path, limit.File)
	ok = err == nil && json.Unmarshal(data, &record) == nil && record.Version == 1
	return record, ok
}

func (record installed) write(path string) error {
	data, _ := json.Marshal(record) // strings always encode
	return disk.Replace(path, data, 0o600)
}

func (s *Store) packagePath(p Package) string {
	return filepath.Join(s.folder.Packages(), filepath.Base(p.Tree))
}

func (s *Store) isHere(p Package) bool {
	_, err := os.Stat(s.packagePath(p))
	return p.Tree != "" && err == nil
}

// An installation is a package in the state folder, as it now is.
type installation struct {
	order
	record installed
	dir    string
	tree   *Tree // its code
}

// A supplier is what a scan asks for whatever would take running a program.
type supplier interface {
	supply(o order) (installed, error)
	sync(run func(context.Context) error) error
}

// obtain finds the installation for an order, and hashes its code.
func (sc *scan) obtain(o order) error {
	var sums []string
	for _, path := range o.sources {
		sc.found.See(path)
		path = disk.Resolve(path)
		t, err := sc.store.hasher.Read(filepath.Dir(path), filetree.Root{Path: path, Skip: notSourceOrBuilt})
		if err != nil {
			return unpinnable(err, "correct the package's path in command")
		}
		for i := range t.Files { // a clone may have another name
			t.Files[i].Path = strings.TrimPrefix(t.Files[i].Path, filepath.Base(path))
		}
		sums = append(sums, filetree.Sum(t.Files))
		sc.origins = append(sc.origins, t)
	}
	o.source = sumOfTexts(sums)
	// All that decides what is installed is in the key, so an edit of any of it finds no record.
	key := slices.Concat([]string{sc.request.Project, "rules 2", o.source}, sc.request.Spec.Command[:o.words], o.inputs)
	o.index = sc.store.index(o.manager, key...)
	sc.found.See(o.index)
	record, err := sc.supplier.supply(o)
	if err != nil {
		return err
	}
	in := &installation{order: o, record: record, dir: sc.store.packagePath(record.Package)}
	in.tree, err = sc.store.hasher.Folder(in.dir, notInstalledCode)
	if err != nil {
		return err
	}
	sc.installation = in
	sc.Package = &in.record.Package
	sc.Installed = in.tree.Sum
	return nil
}

// sumOfTexts is "" for none.
func sumOfTexts(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(texts, "\n"))))
}

// notSourceOrBuilt also leaves out what building a Python package leaves in its folder.
func notSourceOrBuilt(path string, isDir bool) bool {
	if isDir && filepath.Base(path) == "build" {
		return true
	}
	return notSource(path, isDir)
}

// notInstalledCode leaves out all of an installation that is not code, since a package may keep its data there.
func notInstalledCode(path string, isDir bool) bool {
	if isDir || uv.Local(path) {
		return notOfAnInstallation(path, isDir)
	}
	name := filepath.Base(path)
	if gather.NamedLikeCode(path) || name == "package.json" {
		return false
	}
	// Only a file with no extension is opened, to see whether it is a program.
	return strings.Contains(name, ".") || !gather.IsCode(path)
}

// notOfAnInstallation leaves out what differs between two installations of the same packages.
func notOfAnInstallation(path string, isDir bool) bool {
	switch {
	case isBytecode(path, isDir):
		return true
	case isDir:
		return filepath.Base(path) == ".cache"
	default:
		return uv.Local(path)
	}
}

// A lookup supplies what is installed already.
type lookup struct {
	store  *Store
	signed *Package // of the summary that is being matched, or nil
	wanted string   // the only version that will do, or ""
	missed *order   // what it could not supply
}

// supply prefers the installation that was signed, since this host's record may be of a later adoption.
// Either is hashed anew, so neither is taken on trust.
func (l *lookup) supply(o order) (installed, error) {
	record, ok := readInstalled(o.index)
	switch {
	case l.wanted != "":
		if ok && l.store.isHere(record.Package) && record.Package.Version == l.wanted {
			return record, nil
		}
	case ok && l.signed != nil && l.signed.Source == o.source && l.store.isHere(*l.signed):
		return installed{Package: *l.signed}, nil
	case ok && l.store.isHere(record.Package) && (l.signed == nil || record.Package.Version == l.signed.Version):
		return record, nil
	}
	l.missed = &o
	if l.signed != nil && l.signed.Source != o.source {
		return installed{}, hint.Mark(errors.New("the files that its package is made from changed"), ErrUnpinnable)
	}
	return installed{}, hint.Mark(errors.New("its package is not installed on this host"), ErrUnpinnable)
}

func (*lookup) sync(func(context.Context) error) error { return nil }

// A Builder runs a package manager's command confined, able to write only in dir.
type Builder func(ctx context.Context, dir string, installer gather.Installer, args []string) error

// Restore installs the package of a summary that an approver signed at some time, if the scan
// by that summary lacked it, and reports whether it did. The caller has seen that the entry
// is the one that was signed. What arrives is trusted only if it hashes to the same sums.
func (s *Store) Restore(
	ctx context.Context, scanned *Code, signed *Summary, at time.Time, build Builder,
) (bool, error) {
	if signed.Package == nil || scanned.request.Version != "" {
		return false, nil
	}
	if scanned.Package != nil && scanned.Package.Version == signed.Package.Version {
		return false, nil
	}
	like := gather.Like{Name: signed.Package.Name, Version: signed.Package.Version, Before: at}
	r := scanned.request
	if scanned.installerIsOwn() {
		return false, nil
	}
	if signed.Rules == firstRules {
		return true, s.restoreFirst(ctx, r, like)
	}
	// No person has asked for this installer to run, and it runs unconfined. A pull must not be able to steer it.
	missed := scanned.missed
	if missed == nil || missed.attended {
		return false, nil
	}
	if missed.source != signed.Package.Source || sumOfTexts(missed.settings) != signed.Package.Settings {
		return false, nil
	}
	if !signed.Package.Scripts {
		build = nil
	}
	record, _, err := s.install(ctx, r, *missed, &like, build)
	if err != nil {
		return false, r.redact(err)
	}
	return true, record.write(missed.index)
}

// install fills an order, and reports whether the folder is new. With build, it runs the install scripts.
func (s *Store) install(
	ctx context.Context, r Request, o order, like *gather.Like, build Builder,
) (record installed, isNew bool, err error) {
	err = s.build(s.folder.Packages(), func(into string) (string, error) {
		got, err := o.install(ctx, into, like)
		if err != nil {
			return "", err
		}
		if build != nil {
			if err := runScripts(ctx, r, into, build); err != nil {
				return "", err
			}
		}
		h := new(filetree.Hasher) // the folder is about to be renamed
		whole, err := h.Folder(into, notOfAnInstallation)
		if err != nil {
			return "", err
		}
		code, err := h.Folder(into, notInstalledCode)
		if err != nil {
			return "", err
		}
		record = installed{Version: 1, Code: code.Sum, Registry: got.Registry, Origin: o.origin}
		record.Package = Package{
			Name:     got.Name,
			Version:  got.Version,
			Bin:      got.Bin,
			Tree:     whole.Sum,
			Source:   o.source,
			Settings: sumOfTexts(o.settings),
			Scripts:  build != nil,
		}
		if s.isAltered(record) {
			err = setAside(s.packagePath(record.Package))
		}
		isNew = !s.isHere(record.Package)
		return whole.Sum, err
	})
	return record, isNew, err
}

// isAltered reports whether the code of an installation is here, and is not what was installed.
func (s *Store) isAltered(record installed) bool {
	dir := s.packagePath(record.Package)
	t, err := s.hasher.Folder(dir, notInstalledCode)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return t.Sum != record.Code
}

func runScripts(ctx context.Context, r Request, into string, build Builder) error {
	code, words, err := newCode(r)
	if err != nil {
		return err
	}
	installer, err := code.installer("npm", words[0])
	if err != nil {
		return err
	}
	return build(ctx, into, installer, npm.Rebuild)
}
