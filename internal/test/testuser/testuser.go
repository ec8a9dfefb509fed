// Package testuser runs the command as a person would, in an environment that is made from nothing.
package testuser

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolgrade/toolgrade/internal/cli"
	"github.com/toolgrade/toolgrade/internal/test/agents"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// Main runs a package's tests with the command on PATH, in a folder that comes first. Under -short it runs none.
func Main(m *testing.M) {
	testscript.Main(testenv.SlowSuite{M: m}, map[string]func(){"toolgrade": func() { os.Exit(cli.Main()) }})
}

// A User has a home folder, and a project.
type User struct {
	T       *testing.T
	Home    string
	Dir     string   // the project's folder
	Cwd     string   // where they start programs, if that is not Dir
	Env     []string // added to HOME, the test's PATH and the island's certificate, or in place of those
	Program string   // the command
}

// New returns a user whose home folder is ../home from a project with these files.
func New(t *testing.T, files map[string]string) *User {
	top := testenv.Folder(t, nil)
	u := &User{T: t, Home: filepath.Join(top, "home"), Dir: filepath.Join(top, "project"), Program: "toolgrade"}
	for name, text := range files {
		u.Write(name, text)
	}
	return u
}

// Path returns the full path of a name that is absolute, or relative to the project.
func (u *User) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(u.Dir, name)
}

// Has reports whether there is such a file.
func (u *User) Has(name string) bool {
	_, err := os.Lstat(u.Path(name))
	return err == nil
}

// Read returns a file's text, or "" if there is no such file.
func (u *User) Read(name string) string {
	data, _ := os.ReadFile(u.Path(name))
	return string(data)
}

// Write writes a file, and its folders. A new one that starts with #! is executable.
func (u *User) Write(name, text string) {
	u.T.Helper()
	testenv.WriteText(u.T, u.Path(name), text)
}

// Edit replaces the first old in a file, which must have one.
func (u *User) Edit(name, old, new string) {
	u.T.Helper()
	if !strings.Contains(u.Read(name), old) {
		u.T.Fatalf("%s lacks %q:\n%s", name, old, u.Read(name))
	}
	u.Write(name, strings.Replace(u.Read(name), old, new, 1))
}

// Key returns the file of the key that init or setup has made.
func (u *User) Key() string { return filepath.Join(u.Home, ".local/state/toolgrade/approver_key") }

// Environ returns the user's whole environment. Where a name comes twice, the later value counts.
func (u *User) Environ() []string {
	own := []string{"HOME=" + u.Home, "PATH=" + os.Getenv("PATH"), "SSL_CERT_FILE=" + os.Getenv("SSL_CERT_FILE")}
	return append(own, u.Env...)
}

// Command returns a program, to be run as the user.
func (u *User) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = cmp.Or(u.Cwd, u.Dir)
	cmd.Env = u.Environ()
	return cmd
}

// Session returns a run of a client as the user.
func (u *User) Session(steps []agents.Step) agents.Session {
	return agents.Session{Dir: cmp.Or(u.Cwd, u.Dir), Env: u.Environ(), Steps: steps}
}

// Run runs a program that must succeed, and returns its standard output.
func (u *User) Run(program string, args ...string) string {
	u.T.Helper()
	var stderr bytes.Buffer
	cmd := u.Command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		u.T.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// Toolgrade is [User.Run] for the command.
func (u *User) Toolgrade(args ...string) string {
	u.T.Helper()
	return u.Run(u.Program, args...)
}

// Plan returns the digest of what setup would do.
func (u *User) Plan(flags ...string) (digest string) {
	u.T.Helper()
	var plan struct{ Digest string }
	out := u.Toolgrade(append([]string{"setup", "--json"}, flags...)...)
	testenv.OK(u.T, json.Unmarshal([]byte(out), &plan))
	return plan.Digest
}

// Setup runs setup as a script would: once for the plan, and once with the plan's digest.
func (u *User) Setup(flags ...string) (summary string) {
	u.T.Helper()
	return u.Toolgrade(append([]string{"setup", "--digest", u.Plan(flags...)}, flags...)...)
}
