package state

import (
	"path/filepath"
	"strings"
)

// Setup is the record of what setup has shown for the workspace at root.
func (f Folder) Setup(root string) string {
	return filepath.Join(f.dir, "setup", filepath.Base(f.Workspace(root)))
}

// SetupProgress holds what undoes setup in that workspace.
func (f Folder) SetupProgress(root string) string {
	return strings.TrimSuffix(f.Setup(root), ".json") + ".undo.json"
}

// SetupTrial is the folder in which setup tries a config for that workspace, before anyone has agreed to it.
func (f Folder) SetupTrial(root string) string {
	return strings.TrimSuffix(f.Setup(root), ".json") + ".trial"
}
