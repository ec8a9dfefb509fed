package clientrun

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/internal/state"
)

// A process is what the system tells of one.
type process struct {
	parent  int
	program string // the name of its executable, with no folder
	started string // differs between two processes that have had one id
}

var (
	// A client may start a server or a hook through these, and they are never the client.
	goBetweens = strings.Fields("sh ash bash dash zsh ksh mksh csh tcsh fish nu pwsh " +
		"busybox coreutils env nice nohup setsid stdbuf timeout")
	// These take in a process whose parent has ended, so the client is no longer to be found.
	adopters = strings.Fields("init systemd launchd tini docker-init dumb-init catatonit")
)

// findRun returns the id of the client's run: its process id and start, and the machine on
// which those mean something. The client is this process's nearest ancestor that is no go-between.
func findRun() (string, error) {
	here, err := machineID()
	if err != nil {
		return "", err
	}
	pid, p, err := findClient()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s-%d-%s", here, pid, p.started), nil
}

// machineID differs after a restart, and between containers that share a state folder.
func machineID() (string, error) {
	machine, err := describeMachine()
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(machine))), err
}

// keepForeign is how long an untouched record is kept, if its client can't be looked up from here.
const keepForeign = 30 * 24 * time.Hour

// prune removes the records of runs that have ended. What it can't remove does no harm.
func prune(folder state.Folder) {
	here, err := machineID()
	if err != nil {
		return
	}
	entries, _ := os.ReadDir(folder.Sessions())
	for _, entry := range entries {
		id := strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name()))
		if info, err := entry.Info(); err == nil && ended(id, here, info.ModTime()) {
			_ = os.Remove(filepath.Join(folder.Sessions(), entry.Name()))
		}
	}
}

// ended is true only if the run is surely over: to remove a live one's record would clear its labels.
func ended(id, here string, written time.Time) bool {
	parts := strings.Split(id, "-")
	if len(parts) != 3 || parts[0] != here {
		return time.Since(written) > keepForeign
	}
	pid, _ := strconv.Atoi(parts[1])
	p, err := describe(pid)
	if err != nil {
		return errors.Is(err, os.ErrNotExist)
	}
	return p.started != parts[2] // another process has been given its id
}
