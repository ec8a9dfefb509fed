package shell

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/running"
	"github.com/toolgrade/toolgrade/internal/state"
)

// A command can put anything in its cache, and a later build would run that. So a cache is shared only by
// commands of one workspace that have the same reach and the same kind of caller, and the host opens nothing in it.

// A cacheStore is a folder of caches. Each has a lock beside it, which a command holds shared while it runs.
type cacheStore string

const (
	lockSuffix  = ".lock"
	trimmedFile = "trimmed" // its time is that of the last trim

	maxCacheBytes = 5 << 30 // of all the caches in a store
	maxCacheAge   = 14 * 24 * time.Hour
	trimEvery     = 5 * time.Minute

	verifierPrefix = "verifier-" // of a cache that is of no use once its host has ended
	maxVerifierAge = time.Hour
)

// A cache is one that a command is using.
type cache struct {
	store cacheStore
	dir   string
	lock  *flock.Flock
}

// openCache returns the cache of a command that a profile holds.
func openCache(ctx context.Context, host *run.Host, p *confine.Profile) (*cache, error) {
	verifier := running.Verifier(ctx)
	// What is hidden is in the key, since a cache keeps what was made of a file while it could be read.
	key := fmt.Sprintf("%q %q %d %t %q %q %q",
		host.Root, verifier, p.Network, p.Egress.AnyMethod, p.Writes, p.Hide, p.Secrets.Folders)
	if p.Unread != nil {
		key += fmt.Sprintf("%q", p.Unread())
	}
	prefix := ""
	// A verifier runs the code that it checks, which could leave a forged result for a later host's check.
	if verifier != "" {
		hostsOwn, err := host.Runner.Folder("caches") // a path that no other host has
		if err != nil {
			return nil, err
		}
		key += hostsOwn
		prefix = verifierPrefix
	}
	sum := sha256.Sum256([]byte(key))
	// No writer can be given the state folder, as one can the temporary folder.
	return cacheStore(host.State.Caches()).open(prefix + hex.EncodeToString(sum[:12]))
}

func (s cacheStore) open(name string) (*cache, error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return nil, err
	}
	c := &cache{store: s, dir: filepath.Join(string(s), name)}
	c.lock = flock.New(c.dir + lockSuffix)
	if err := c.lock.RLock(); err != nil {
		return nil, err
	}
	now := time.Now()
	err := errors.Join(os.MkdirAll(c.dir, 0o700), os.Chtimes(c.lock.Path(), now, now))
	if err != nil {
		c.lock.Close()
		return nil, err
	}
	return c, nil
}

// release ends a command's use of the cache.
func (c *cache) release() { c.lock.Close() }

// trimIfDue keeps the store within its bounds. Measuring takes a walk of it, so few commands do.
// Between two trims, a command can write any amount.
func (s cacheStore) trimIfDue() {
	mark := filepath.Join(string(s), trimmedFile)
	if info, err := os.Stat(mark); err == nil && time.Since(info.ModTime()).Abs() < trimEvery {
		return
	}
	// It is made anew, so that a link in its place is not followed.
	_ = os.Remove(mark) // there may be none
	if file, err := os.OpenFile(mark, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
		s.trim(maxCacheBytes)
	}
}

// trim removes the caches that are old, and from the rest those least lately used, until most bytes are left.
// It removes each whole, since few programs survive the loss of a part.
func (s cacheStore) trim(most int64) (cleared Cleared) {
	type entry struct {
		dir  string
		used time.Time
	}
	var entries []entry
	listed, _ := os.ReadDir(string(s)) // there may be none yet
	for _, file := range listed {
		path := filepath.Join(string(s), file.Name())
		info, err := os.Stat(path + lockSuffix)
		switch {
		case strings.HasPrefix(file.Name(), doomedPrefix): // a crash has left it
			proc.Remove(path)
		case file.IsDir() && err == nil:
			entries = append(entries, entry{dir: path, used: info.ModTime()})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return b.used.Compare(a.used) })
	var kept int64
	for _, e := range entries {
		size := sizeOf(e.dir)
		maxAge := maxCacheAge
		if strings.HasPrefix(filepath.Base(e.dir), verifierPrefix) {
			maxAge = maxVerifierAge
		}
		isWanted := kept+size <= most && time.Since(e.used) < maxAge
		switch {
		case isWanted:
			kept += size
		case removeUnlessUsed(e.dir):
			cleared.Removed++
			cleared.Bytes += size
		default:
			kept += size
		}
	}
	return cleared
}

const doomedPrefix = "doomed-"

// removeUnlessUsed renames a cache first, so that a command that starts meanwhile gets an empty one. The lock stays:
// another process may have it open, and would lock a file that no one else sees.
func removeUnlessUsed(dir string) bool {
	lock := flock.New(dir + lockSuffix)
	locked, _ := lock.TryLock() // one that can't be locked is left
	doomed := filepath.Join(filepath.Dir(dir), doomedPrefix+filepath.Base(dir))
	moved := locked && os.Rename(dir, doomed) == nil
	lock.Close()
	if moved {
		proc.Remove(doomed)
	}
	return moved
}

// sizeOf counts a block for each entry too. A folder that can't be listed may hold any amount.
func sizeOf(dir string) (bytes int64) {
	const block = 4096
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrPermission) {
			bytes += maxCacheBytes
		}
		if err != nil {
			return nil
		}
		if info, err := d.Info(); err == nil {
			bytes += max(info.Size(), block)
		}
		return nil
	})
	return bytes
}

// Cleared says what [ClearCaches] did.
type Cleared struct {
	Removed int
	Bytes   int64
}

// ClearCaches removes the shell's caches of every workspace, but for those that a command is using.
func ClearCaches(folder state.Folder) Cleared { return cacheStore(folder.Caches()).trim(0) }

// cacheVariables move a program's cache, and so change no answer. Each has a folder in a command's cache.
// A variable that moves a program's output, such as CARGO_TARGET_DIR, must not be here.
var cacheVariables = map[string]string{
	"XDG_CACHE_HOME":        "xdg",
	"GOCACHE":               "go",
	"GOLANGCI_LINT_CACHE":   "golangci-lint",
	"STATICCHECK_CACHE":     "staticcheck",
	"GOPLSCACHE":            "gopls",
	"PYTHONPYCACHEPREFIX":   "python",
	"RUFF_CACHE_DIR":        "ruff",
	"MYPY_CACHE_DIR":        "mypy",
	"BLACK_CACHE_DIR":       "black",
	"PYLINTHOME":            "pylint",
	"PIP_CACHE_DIR":         "pip",
	"UV_CACHE_DIR":          "uv",
	"npm_config_cache":      "npm",
	"npm_config_logs_dir":   "npm/_logs",
	"CARGO_BUILD_BUILD_DIR": "cargo/{workspace-path-hash}",
	"CCACHE_DIR":            "ccache",
	"MISE_CACHE_DIR":        "mise",
	"KUBECACHEDIR":          "kube",
}

// expireGoTests makes go test forget its results, as `go clean -testcache` does. A test may have passed
// because it was refused something, and would then be reported as passed with no refusal on record.
func expireGoTests(cacheDir string) {
	root, err := os.OpenRoot(cacheDir) // which follows no link out of it
	if err != nil {
		return
	}
	defer root.Close()
	name := cacheVariables["GOCACHE"] + "/testexpire.txt"
	_ = root.Remove(name) // there may be none
	if file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		fmt.Fprintf(file, "%d\n", time.Now().UnixNano())
		file.Close()
	}
}
