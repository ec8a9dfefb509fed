package hook

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/state"
)

// A book is where the hook tells the stub of the commands of one run of the client. Each file's name
// begins with the client's process id, which the stub has without starting a program.
//
// The page is in the state folder, which no tool can read. Each allowed call also has a mark, an empty
// file beside the stub. While there is a mark, the stub runs no command but through [Hook.RunLine].
// Nor does it while the page has an allowed call, so that the loss of either folder frees no command.
type book struct{ dir, marks, pid string }

func bookOf(folder state.Folder, stub, pid string) book {
	return book{dir: folder.BashCalls(), marks: filepath.Join(filepath.Dir(stub), "allowed"), pid: filepath.Base(pid)}
}

// lineFile is written by the stub: the shell, a newline, and the last line that it was given.
func (b book) lineFile() string { return filepath.Join(b.dir, b.pid+".line") }

// awaitsFile is there while the page has an allowed call, which the stub could not tell from the page.
func (b book) awaitsFile() string { return filepath.Join(b.dir, b.pid+".awaits") }

// A page has the latest commands of a run, oldest first.
type page struct {
	Run     string     `json:"run"`
	Project string     `json:"project"`
	Calls   []bashCall `json:"calls"`
	// Rewritten is set once a command has arrived that may have been an allowed one with another
	// text. No more are allowed in this run, since they can't be told from those that a person approves.
	Rewritten bool `json:"rewritten"`
}

// A bashCall is one that the hook has seen. It was left to the client unless it has Ran.
type bashCall struct {
	Agent    string    `json:"agent"`
	Command  string    `json:"command"`
	Time     time.Time `json:"time"`
	Prompted bool      `json:"prompted,omitzero"`

	Ran  *ran   `json:"ran,omitzero"`
	Mark string `json:"mark,omitzero"`
	// MayHaveCome is set once a command with another text has been taken for this one.
	MayHaveCome bool `json:"may_have_come,omitzero"`
}

// ran is the outcome of a clean run.
type ran struct {
	Start  start  `json:"start"`
	Output []byte `json:"output"` // both streams, which the client also sends to one file
	Status int    `json:"status"`
	EndDir string `json:"end_dir"`
}

const (
	// leftKept is more than the commands that a client has under way at once.
	leftKept = 32
	bookWait = 20 * time.Second
	maxPage  = 256 << 20
)

// update changes the page under a lock. One that is missing or damaged is empty: the marks say if it had anything.
func (b book) update(change func(*page) error) error {
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), bookWait)
	defer cancel()
	lock := flock.New(filepath.Join(b.dir, b.pid+".lock"))
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	path := filepath.Join(b.dir, b.pid+".json")
	var p page
	if data, err := limit.ReadFile(path, maxPage); err != nil || json.Unmarshal(data, &p) != nil {
		p = page{}
	}
	if err := change(&p); err != nil {
		return err
	}
	data, err := json.Marshal(p, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	if p.awaits() {
		return os.WriteFile(b.awaitsFile(), nil, 0o600)
	}
	_ = os.Remove(b.awaitsFile()) // there may be none
	return nil
}

// begin forgets the last line of an earlier process with this id, and the books of runs that have ended.
// Only old files go, since a client in another container may have an id that is not in use here.
func (b book) begin() {
	_ = os.Remove(b.lineFile())
	for _, dir := range []string{b.dir, b.marks} {
		entries, _ := os.ReadDir(dir) // what is left does no harm
		for _, entry := range entries {
			pid, _, _ := strings.Cut(entry.Name(), ".")
			info, err := entry.Info()
			if err == nil && time.Since(info.ModTime()) > time.Hour && !disk.Exists("/proc/"+pid) {
				_ = os.Remove(filepath.Join(dir, entry.Name()))
			}
		}
	}
}

// add notes a call that is left to the client.
func (p *page) add(call bashCall) {
	call.Time = time.Now()
	p.Calls = append(p.Calls, call)
	if oldest := slices.IndexFunc(p.Calls, bashCall.isLeft); len(p.Calls) > leftKept {
		p.Calls = slices.Delete(p.Calls, oldest, oldest+1)
	}
}

func (p *page) awaits() bool {
	return slices.ContainsFunc(p.Calls, func(call bashCall) bool { return !call.isLeft() })
}

func (c bashCall) isLeft() bool { return c.Ran == nil }

func (c bashCall) isRecent() bool { return time.Since(c.Time) < time.Minute }

// allow notes a call that has run clean. The hook may allow it only if this succeeds.
func (b book) allow(call bashCall) error {
	if err := os.MkdirAll(b.marks, 0o700); err != nil {
		return err
	}
	call.Time = time.Now()
	call.Mark = b.pid + "." + rand.Text()
	mark := filepath.Join(b.marks, call.Mark)
	err := b.update(func(p *page) error {
		if p.Project == "" || p.Rewritten {
			return errors.New("the notes on the client's commands have changed")
		}
		p.Calls = append(p.Calls, call)
		return os.WriteFile(mark, nil, 0o600)
	})
	if err != nil {
		_ = os.Remove(mark) // it would fail the command that a person then approves
	}
	return err
}

// endBefore forgets the calls that are over when an agent makes its next one, or the client prompts it.
//
// An agent's commands run one at a time, but for those that the client takes for reads. Such a one may rest on
// an allow, as when its file is outside the project, so a recent call stays. Any other allowed one that has not
// come was denied, or now rests on a person's answer. A call that was left must end too, since another hook
// could rewrite an allowed command to its text.
func (b book) endBefore(p *page, next bashCall) {
	_, last, _ := b.lastLine() // with none, no call is known to have come
	lastCame := time.Time{}
	if info, err := os.Stat(b.lineFile()); err == nil {
		lastCame = info.ModTime()
	}
	for i, call := range slices.Backward(p.Calls) {
		hasCome := call.isLeft() && call.Command == last.command && call.Time.Before(lastCame)
		// Where commands are rewritten, an allow that stayed would fail each of the agent's writers.
		mayStay := call.isLeft() || !p.Rewritten
		mayRunBeside := mayStay && !call.Prompted && call.Command != next.Command && call.isRecent()
		if hasCome || (call.Agent == next.Agent && !mayRunBeside) {
			b.remove(p, i)
		}
	}
}

func (b book) remove(p *page, i int) {
	if mark := p.Calls[i].Mark; mark != "" {
		_ = os.Remove(filepath.Join(b.marks, filepath.Base(mark))) // one that stays fails a command
	}
	p.Calls = slices.Delete(p.Calls, i, i+1)
}

// takeLost removes a mark whose call is not on the page, and reports whether there may have been one.
func (b book) takeLost(p *page) bool {
	entries, err := os.ReadDir(b.marks)
	for _, entry := range entries {
		hasIt := func(call bashCall) bool { return call.Mark == entry.Name() }
		if strings.HasPrefix(entry.Name(), b.pid+".") && !slices.ContainsFunc(p.Calls, hasIt) {
			_ = os.Remove(filepath.Join(b.marks, entry.Name()))
			return true
		}
	}
	return err != nil && !p.awaits()
}
