package uv

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// Records returns the file that an installer writes last for each package of an environment.
func Records(environment string) []string {
	records, _ := filepath.Glob(filepath.Join(environment, "lib", "*", "site-packages", "*.dist-info", "RECORD"))
	return records // the pattern is sound
}

// Cached returns the newest environment in uv's cache that has the very packages of another, or "".
func Cached(cache, like string) (found string) {
	packagesOf := func(environment string) (names []string) {
		for _, record := range Records(environment) {
			names = append(names, disk.Short(environment, record))
		}
		return names
	}
	wanted := packagesOf(like)
	var newest time.Time
	links, _ := filepath.Glob(filepath.Join(cache, "environments-v*", "*", "*")) // the pattern is sound
	for _, link := range links {
		info, err := os.Lstat(link)
		if err == nil && info.ModTime().After(newest) && wanted != nil && slices.Equal(packagesOf(link), wanted) {
			found = disk.Resolve(link)
			newest = info.ModTime()
		}
	}
	return found
}
