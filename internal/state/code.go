package state

import "path/filepath"

// Code is the store: the copies of pinned code, in which nothing ever writes.
func (f Folder) Code() string { return filepath.Join(f.dir, "code") }

// CodeLock keeps the store and the packages from being pruned while they are filled.
func (f Folder) CodeLock() string { return filepath.Join(f.dir, "code.lock") }

// Packages holds what launchers such as npx would have installed in their own caches.
func (f Folder) Packages() string { return filepath.Join(f.dir, "packages") }

// Installs is the folder of the records of what a package manager, "npm" or "uv", installed for each command.
func (f Folder) Installs(manager string) string { return filepath.Join(f.dir, manager) }

// Caches holds what the shell's commands keep between runs. No program reads it unconfined.
func (f Folder) Caches() string { return filepath.Join(f.dir, "caches") }
