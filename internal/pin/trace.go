package pin

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/node"
	"github.com/toolgrade/toolgrade/internal/pin/python"
)

// A Trace collects the files of code that Python and Node.js load during a witness, through
// any shell or launcher. The process writes the list itself, so it is evidence and no proof:
// it can only add to what is pinned. It is safe for concurrent use.
type Trace struct {
	began disk.Moment
	root  string

	mu    sync.Mutex
	logs  []traceLog
	files map[string]bool
	// missing are the files in installed packages that a process looked for, and that were not there.
	missing []string
}

// A traceLog is one process's list. It is held open, since its folder goes with the process.
type traceLog struct {
	file *os.File
	at   Place
}

// NewTrace returns an empty trace for a workspace. Call Close at its end.
func NewTrace(root string) *Trace {
	return &Trace{began: disk.Mark(), root: root, files: map[string]bool{}}
}

// Attach returns env with what makes a process report to the trace.
func (t *Trace) Attach(env []string, at Place) ([]string, error) {
	dir := filepath.Join(at.Scratch, ".trace")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	files := map[string][]byte{"trace.cjs": node.Tracer, "sitecustomize.py": python.Tracer, "loaded": nil}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	log, err := os.Open(filepath.Join(dir, "loaded"))
	if err != nil {
		return nil, err
	}
	t.collect()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.logs = append(t.logs, traceLog{file: log, at: at})
	env = prepend(env, "PYTHONPATH", dir, string(filepath.ListSeparator))
	return prepend(env, "NODE_OPTIONS", "--require "+strconv.Quote(filepath.Join(dir, "trace.cjs")), " "), nil
}

// collect reads what the processes have reported, and lets go of those that have ended.
func (t *Trace) collect() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.logs = slices.DeleteFunc(t.logs, func(l traceLog) bool {
		_, gone := os.Stat(l.at.Scratch)
		data, _ := io.ReadAll(io.LimitReader(l.file, limit.Message)) // what was read is evidence all the same
		for line := range strings.Lines(string(data)) {
			line, isMissing := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "missing ")
			switch path := filepath.Clean(line); {
			case isMissing:
				t.missing = append(t.missing, disk.Resolve(path))
			case disk.Within(path, l.at.Scratch):
			case disk.Within(path, l.at.Workspace):
				t.files[filepath.Join(t.root, disk.Short(l.at.Workspace, path))] = true
			default:
				t.files[path] = true
			}
		}
		return gone != nil && l.file.Close() == nil
	})
}

// loaded returns the files of code that were reported, and whether any process reported at all.
func (t *Trace) loaded() (files []string, traced bool) {
	t.collect()
	t.mu.Lock()
	defer t.mu.Unlock()
	for path := range t.files {
		if filepath.IsAbs(path) && gather.Head(path) != "" && gather.IsCode(path) {
			files = append(files, disk.Resolve(path))
		}
	}
	return files, t.files["traced"]
}

// sought returns the missing files that were looked for in installed packages.
func (t *Trace) sought() []string {
	t.collect()
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(slices.Values(t.missing))
}

// Close ends the trace.
func (t *Trace) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.logs {
		l.file.Close()
	}
	t.logs = nil
}
