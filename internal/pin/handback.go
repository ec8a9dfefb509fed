package pin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/npm"
)

// returned is the time of a file of data that has been handed back, and not written since. The
// file stays, since another workspace may run the same installation.
var returned = time.Unix(1, 0)

// unreturnedData returns the data in one of our installations that has not been handed back.
func (s *Store) unreturnedData(in *installation) []string {
	files := dataIn(in.dir)
	if len(files) == 0 || s.isIntact(in.dir, notOfAnInstallation) { // as after install scripts
		return nil
	}
	return files
}

// HandBack copies the data that a command's package has kept in our installation to the launcher's own,
// for when the launcher is to start it again. It overwrites nothing that it does not keep. The notes are for a person.
func (s *Store) HandBack(ctx context.Context, r Request) (notes []string, err error) {
	code := s.installedFor(r)
	if code == nil {
		return nil, nil
	}
	in := code.installation
	files := s.unreturnedData(in)
	if len(files) == 0 {
		return nil, nil
	}
	stays := "its data stays in " + filepath.Join(in.dir, files[0])
	if !in.canHandBack() {
		return []string{"its launcher has no folder for it, so " + stays}, nil
	}
	theirs := in.launchersOwn()
	if !in.isIn(theirs) { // npx would wipe a folder that had only the data
		if err := in.fillCache(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", stays, r.redact(err))
		}
	}
	if !in.isIn(theirs) {
		return []string{"npx has put it in another folder than " + theirs + ", so " + stays}, nil
	}
	for _, file := range files {
		from, to := filepath.Join(in.dir, file), filepath.Join(theirs, file)
		older, err := keepNewer(from, to)
		if err != nil {
			return notes, err
		}
		note := "its data is back in " + to
		if older != "" {
			note = fmt.Sprintf("its data had two versions: the newer is %s, and the older is beside it as %s", to, older)
		}
		notes = append(notes, note)
		if err := os.Chtimes(from, returned, returned); err != nil {
			return notes, err
		}
	}
	return notes, nil
}

// canHandBack reports whether the launcher has its own installation, or npx can make one with no code run.
func (in *installation) canHandBack() bool {
	theirs := in.launchersOwn()
	if theirs == "" {
		return false
	}
	return in.isIn(theirs) || (!in.isSteered() && len(npm.Scripted(in.dir)) == 0)
}

// isIn reports whether the launcher's folder has the package. One of uv's is found only by having it.
func (in *installation) isIn(theirs string) bool {
	return in.manager != "npm" || disk.Exists(filepath.Join(theirs, "node_modules", in.record.Package.Name))
}

// keepNewer leaves the newer of two files at to. If the older differs, it returns the name that this has beside it.
func keepNewer(from, to string) (older string, err error) {
	ours, err := readVersion(from)
	if err != nil {
		return "", err
	}
	theirs, err := readVersion(to)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", ours.write(to)
	case err != nil || bytes.Equal(ours.content, theirs.content):
		return "", err
	}
	beside := func(v version) string { return fmt.Sprintf("%s.%d", to, v.written.UnixNano()) }
	if theirs.written.After(ours.written) {
		return filepath.Base(beside(ours)), ours.write(beside(ours))
	}
	if err := theirs.write(beside(theirs)); err != nil {
		return "", err
	}
	return filepath.Base(beside(theirs)), ours.write(to)
}

// A version is what a file of data held at some time.
type version struct {
	content []byte
	written time.Time
}

func readVersion(path string) (version, error) {
	info, err := os.Stat(path)
	if err != nil {
		return version{}, err
	}
	content, err := os.ReadFile(path)
	return version{content: content, written: info.ModTime()}, err
}

func (v version) write(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return disk.Replace(path, v.content, 0o600)
}
