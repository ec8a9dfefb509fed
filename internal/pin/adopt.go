package pin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/known"
	"github.com/toolgrade/toolgrade/internal/pin/node"
	"github.com/toolgrade/toolgrade/internal/pin/npm"
	"github.com/toolgrade/toolgrade/internal/pin/python"
)

// An Adoption finds code by the present rules, and installs what that takes. Nothing that
// it installs is used by any other call until [Adoption.Keep].
type Adoption struct {
	store    *Store
	request  Request
	ctx      context.Context
	progress func(step string)

	build  Builder    // not nil once install scripts are to run
	record *installed // what the last scan was supplied
	made   []string   // the installations that are this adoption's own
	synced bool
}

// Adopt begins an adoption. progress is told of each step that takes time. Call Close at its end.
func (s *Store) Adopt(ctx context.Context, r Request, progress func(step string)) *Adoption {
	return &Adoption{store: s, request: r, ctx: ctx, progress: progress}
}

// Find returns the code, less what only a witness can show.
func (a *Adoption) Find() (*Code, error) {
	code, err := a.store.scan(a.request, nil, a)
	if err != nil {
		return nil, err
	}
	if in := code.installation; in != nil && in.record.Registry {
		code.Known = known.Lookup(in.registry, code.Package.Name, code.Package.Version)
	}
	if a.request.Shared {
		if err := code.keepsData(nil); err != nil {
			return nil, err
		}
	} else if err := a.carryData(code); err != nil {
		return nil, fmt.Errorf("carrying its data over: %w", err)
	}
	return code, nil
}

// Copy is [Store.Copy], but that an altered copy is set aside and made anew.
func (a *Adoption) Copy(code *Code) (*Tree, error) {
	copy, err := a.store.Copy(code)
	if !errors.Is(err, ErrAltered) || code.Package != nil {
		return copy, err
	}
	dir := a.store.Path(code.Tree.Sum)
	a.progress("keeping the altered copy beside " + dir)
	if err := setAside(dir); err != nil {
		return nil, err
	}
	return a.store.Copy(code)
}

func (a *Adoption) supply(o order) (installed, error) {
	if a.request.NoInstall {
		return installed{}, errNoInstall
	}
	if a.record != nil {
		return *a.record, nil
	}
	origin, err := o.readOrigin()
	if err != nil {
		return installed{}, a.request.redact(err)
	}
	if origin != "" {
		o.origin = sumOfTexts([]string{origin})
	}
	record, ok := readInstalled(o.index)
	var wanted *gather.Like
	if ok && a.request.Version != "" {
		wanted = &gather.Like{Name: record.Package.Name, Version: a.request.Version}
	}
	isWanted := func() bool { return wanted == nil || record.Package.Version == wanted.Version }
	if !ok || !isWanted() {
		record, ok = readInstalled(o.spareIndex())
	}
	// One that was made under other settings may be a namesake from another registry.
	isSame := ok && isWanted() && a.build == nil && record.Origin == o.origin
	reusable := isSame && a.store.isHere(record.Package) && !a.store.isAltered(record)
	if !reusable {
		if a.request.Unshown && o.isSteered() {
			return installed{}, ErrNeedsConsent
		}
		a.progress("installing " + a.request.Vars.Redact(o.label))
		var isNew bool
		record, isNew, err = a.store.install(a.ctx, a.request, o, wanted, a.build)
		if err != nil && a.request.Unshown { // it may only have needed to build something
			err = hint.Mark(err, ErrNeedsConsent)
		}
		if err != nil {
			return record, a.request.redact(err)
		}
		switch {
		case a.request.Unshown: // the adoption that follows a person's answers takes it up
			if err := record.write(o.spareIndex()); err != nil {
				return record, err
			}
		case isNew:
			a.made = append(a.made, a.store.packagePath(record.Package))
		}
	}
	a.record = &record
	return record, nil
}

// ErrNeedsConsent is for a package that is not installed until a person has seen its command.
var ErrNeedsConsent = errors.New("to install it could run code with your rights")

var errNoInstall = hint.Wrap(
	errors.New("it needs an installer, which this host's bound on reach lets no manifest run"),
	"run a program that is already installed")

// redacted is an error whose message holds no value from the environment.
type redacted struct {
	error
	message string
}

func (r Request) redact(err error) error {
	return redacted{error: err, message: r.Vars.Redact(err.Error())}
}

func (r redacted) Error() string { return r.message }
func (r redacted) Unwrap() error { return r.error }

func (a *Adoption) sync(run func(context.Context) error) error {
	if a.request.NoInstall {
		return errNoInstall
	}
	if a.synced || a.request.Unshown { // to bring it up to date builds the project
		return nil
	}
	a.synced = true
	a.progress("bringing the project's environment up to date")
	if err := run(a.ctx); err != nil {
		return a.request.redact(err)
	}
	return nil
}

// Scripted returns the packages of the code whose install scripts have not been run.
func (c *Code) Scripted() []string {
	if c.installation == nil || c.installation.manager != "npm" || c.Package.Scripts {
		return nil
	}
	return npm.Scripted(c.installation.dir)
}

// RunScripts has the next Find install the package again, and run its install scripts with build.
// After undo, Find goes back to the installation that it had.
func (a *Adoption) RunScripts(build Builder) (undo func()) {
	before := a.record
	a.build = build
	a.record = nil
	return func() {
		a.build = nil
		a.record = before
	}
}

// carryData gives a new installation the newest data that the server kept inside its package
// wherever it ran before. The files there stay as they are.
func (a *Adoption) carryData(code *Code) error {
	if code.Known == nil {
		return nil
	}
	in := code.installation
	var places []string
	if in.cached != "" {
		places = append(places, in.cached)
	}
	for _, parent := range []string{a.store.folder.Packages(), a.store.folder.Code()} {
		for _, name := range new(gather.Set).Names(parent) {
			places = append(places, filepath.Join(parent, name))
		}
	}
	var from, to string
	var newest time.Time
	for _, data := range code.Known.Data {
		within := filepath.Join("node_modules", code.Package.Name, data)
		if _, err := os.Stat(filepath.Join(in.dir, within)); err == nil {
			return nil
		}
		for _, place := range places {
			if info, err := os.Stat(filepath.Join(place, within)); err == nil && info.ModTime().After(newest) {
				from = filepath.Join(place, within)
				to = filepath.Join(in.dir, within)
				newest = info.ModTime()
			}
		}
	}
	if from == "" {
		return nil
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	a.progress("copying its data from " + from)
	return disk.Replace(to, content, 0o600)
}

// Learn returns the code with what a trace saw it load, or code itself if all of that is pinned.
func (a *Adoption) Learn(code *Code, trace *Trace) (*Code, error) {
	if code.installation != nil {
		a.record = &code.installation.record
	}
	if sought := trace.sought(); a.request.Shared && sought != nil {
		if err := code.keepsData(sought); err != nil {
			return nil, err
		}
	}
	files, traced := trace.loaded()
	if code.unfound != "" && !traced && a.request.Spec.Files == nil {
		const unknown = "the module %s is not in the folder that it runs in, and Python did not say what it loaded"
		return nil, unpinnable(fmt.Errorf(unknown, code.unfound), listInFiles)
	}
	learned := code.Summary
	for _, file := range files {
		if code.has(file) || disk.Within(file, a.store.folder.Dir()) {
			continue
		}
		for _, pkg := range []string{python.PackageOf(file), node.PackageOf(file)} {
			if pkg != "" {
				file = pkg
			}
		}
		learned.Loaded = append(slices.Clip(learned.Loaded), code.portable(file))
		// What is installed with Python is found from a copy as well. Anything else was found where it lies.
		learned.InPlace = learned.InPlace || python.PackageOf(file) == "" || disk.Within(file, code.root)
	}
	if len(learned.Loaded) == len(code.Loaded) {
		return code, nil
	}
	slices.Sort(learned.Loaded)
	learned.Loaded = slices.Compact(learned.Loaded)
	more, err := a.store.scan(a.request, &learned, a)
	if err != nil {
		return nil, err
	}
	// What is signed is this second reading, so each of its files must be as the witness found it.
	changed := code.Edited()
	for _, t := range more.trees() {
		for _, file := range t.Hashed {
			if !code.has(file.Path) && disk.ChangedSince(file.Path, trace.began) {
				changed = disk.Short(code.root, file.Path)
			}
		}
	}
	if changed != "" {
		return nil, fmt.Errorf("%s changed while it was being witnessed", changed)
	}
	return more, nil
}

// Keep makes the code's installation the one that its command runs from.
func (a *Adoption) Keep(code *Code) error {
	if code.InPlace && code.Tree != nil {
		if err := a.store.list(code.Tree); err != nil {
			return err
		}
	}
	in := code.installation
	if in == nil || in.record.Version == 0 { // it was looked up, so it has a record already
		return nil
	}
	a.made = slices.DeleteFunc(a.made, func(dir string) bool { return dir == in.dir })
	return in.record.write(in.index)
}

// Close removes what was installed and not kept.
func (a *Adoption) Close() {
	for _, dir := range a.made {
		_ = remove(dir) // gc takes what is left
	}
}
