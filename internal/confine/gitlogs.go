package confine

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/toolgrade/toolgrade/internal/confine/gitdir"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/secret"
)

// A gitLog is what a search needs of a file in which git notes what it did. A reflog has the
// words of each pull and fetch as they were typed, with any token in a URL.
type gitLog struct {
	stamp    disk.Stamp
	isSecret bool
	standIn  string // the file without its credentials
}

// judgeGitLogs hides each log in a git folder that holds a credential.
func (s *search) judgeGitLogs(gitFolder string, earlier *search) {
	files := []string{filepath.Join(gitFolder, "FETCH_HEAD")}
	for pending := []string{filepath.Join(gitFolder, "logs")}; len(pending) > 0; pending = pending[1:] {
		for _, entry := range s.list(pending[0]) {
			path := filepath.Join(pending[0], entry.Name())
			if entry.IsDir() {
				pending = append(pending, path)
			} else {
				files = append(files, path)
			}
		}
	}
	for _, name := range files {
		stamp := s.stamp(name)
		log, known := earlier.logs[name]
		if !known || !log.stamp.Matches(stamp) {
			log = readGitLog(name)
			log.stamp = stamp
		}
		s.logs[name] = log
		if log.isSecret {
			s.hidings = append(s.hidings, hiding{name: name, target: s.resolve(name), standIn: log.standIn})
		}
	}
}

// afterScheme is the rest of a URL that has a user or a query.
var afterScheme = lazy.Regexp(`://\S*[@?]\S*`)

func readGitLog(path string) gitLog {
	data, err := gitdir.ReadFile(path)
	if err != nil {
		info, err := os.Lstat(path)
		return gitLog{isSecret: err == nil && info.Mode().IsRegular()} // doubt hides
	}
	hasCredential := func(rest []byte) bool { return secret.InText(append([]byte("https"), rest...)) }
	cleaned := afterScheme.ReplaceAllFunc(data, func(rest []byte) []byte {
		if !hasCredential(rest) {
			return rest
		}
		if rest = userInURL.ReplaceAll(rest, []byte("://")); !hasCredential(rest) {
			return rest
		}
		return []byte("://hidden")
	})
	if bytes.Equal(cleaned, data) {
		return gitLog{}
	}
	return gitLog{isSecret: true, standIn: string(cleaned)}
}
