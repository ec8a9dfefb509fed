package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/disk"
)

// HideScratches keeps a process whose reads cover the temporary folder out of every other
// scratch folder there, other hosts' too, and so out of a witness's copy of a workspace.
// One that is made later is new in a folder that is granted entry by entry, and can't be read.
//
// workspace is the one that the process runs in. If that is a copy, it stays readable.
func HideScratches(profile *confine.Profile, scratch, workspace string) error {
	own := filepath.Dir(scratch)
	if !disk.WithinAny(own, profile.Reads) {
		return nil
	}
	temporary := filepath.Dir(own)
	entries, err := os.ReadDir(temporary)
	if err != nil {
		return fmt.Errorf("looking for other scratch folders to hide: %w", err)
	}
	for _, entry := range entries {
		if entry.IsDir() && proc.IsRootName(entry.Name()) {
			profile.Hide = append(profile.Hide, filepath.Join(temporary, entry.Name()))
		}
	}
	// By name, each of these would lift what was just hidden.
	isOthers := func(path string) bool { return disk.Within(path, own) && !disk.Within(path, workspace) }
	profile.Lift = slices.DeleteFunc(profile.Lift, isOthers)
	if disk.Within(workspace, own) {
		profile.Lift = append(profile.Lift, workspace)
	}
	return nil
}
