package confine

import (
	"path/filepath"
	"slices"
	"strings"
)

// IsEnvName reports whether a file's name is that of an env file.
func IsEnvName(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(envFiles, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name) // the patterns are well formed
		return matches
	})
}
