// Package limit holds the documented limits on input, and reads files within them.
package limit

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/toolgrade/toolgrade/internal/hint"
)

// docs/reference.md states most of these limits.
const (
	File               = 1 << 20 // a manifest, a config, a policy or one tool definition
	Nesting            = 64
	ToolsPerServer     = 10_000
	Message            = 32 << 20
	Output             = 4 << 20
	DefaultTimeout     = 30 * time.Second
	MaxTimeout         = 10 * time.Minute
	Extension          = time.Hour      // what a server's questions and progress can add to one call
	ClientTimeout      = 48 * time.Hour // of a server's call under a client, which ends the call itself before that
	SubAgentTimeout    = time.Hour
	MaxSubAgentTimeout = 24 * time.Hour
	ListingWait        = 4 * time.Second // for one of several servers behind a proxy
	PinnedFiles        = 200_000
	PinnedBytes        = 2 << 30
)

// TooLarge is the refusal of something that is over n bytes long.
func TooLarge(what string, n int) error {
	return hint.Wrap(fmt.Errorf("%s is larger than the limit of %d MiB", what, n>>20), "make it smaller, or split it")
}

// Read returns all of r, and stops with a refusal after n bytes.
func Read(what string, r io.Reader, n int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(n)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > n {
		return nil, TooLarge(what, n)
	}
	return data, nil
}

// ReadFile returns a regular file of at most n bytes. It refuses a pipe or a
// device, which could block for ever.
func ReadFile(path string, n int) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, hint.Wrap(fmt.Errorf("%s is not a regular file", path), "name a file, not a folder, pipe or device")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(path, f, n)
}
