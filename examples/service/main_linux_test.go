package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "service" {
		main()
		return
	}
	os.Exit(m.Run())
}

// An installation is the service's program and its data folder. If the test is root's, they are nobody's.
type installation struct {
	program, data string
	user          *syscall.SysProcAttr
}

func install(t *testing.T) installation {
	testspace.Sandbox(t)
	dir, err := os.MkdirTemp("", "service-")
	testenv.OK(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	self, err := os.ReadFile("/proc/self/exe")
	testenv.OK(t, err)
	in := installation{program: filepath.Join(dir, "service"), data: filepath.Join(dir, "data")}
	testenv.OK(t, os.WriteFile(in.program, self, 0o755))
	testenv.OK(t, os.Mkdir(in.data, 0o700))
	if os.Getuid() == 0 {
		const nobody = 65534
		in.user = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		testenv.OK(t, os.Chmod(dir, 0o755))
		testenv.OK(t, os.Chown(in.data, nobody, nobody))
	}
	return in
}

// start runs the service with no home and no temporary folder.
func (in installation) start(t *testing.T, env ...string) (operator client, kill func()) {
	cmd := exec.Command(in.program, in.data)
	cmd.Dir, cmd.Env, cmd.Stderr = "/", append(env, "PATH=/usr/bin:/bin", "TMPDIR=/nonexistent"), os.Stderr
	cmd.SysProcAttr = in.user
	pipe, err := cmd.StdoutPipe()
	testenv.OK(t, err)
	testenv.OK(t, cmd.Start())
	t.Cleanup(func() {
		if cmd.ProcessState == nil {
			testenv.OK(t, cmd.Process.Signal(syscall.SIGTERM))
			testenv.OK(t, cmd.Wait())
		}
	})
	out := bufio.NewReader(pipe)
	_, err = fmt.Fscanln(out, &operator.url, &operator.token)
	testenv.OK(t, err)
	go io.Copy(io.Discard, out) //nolint:errcheck // it ends with the service
	return operator, func() {
		testenv.OK(t, cmd.Process.Kill())
		testenv.Says(t, cmd.Wait(), "killed")
	}
}

type client struct{ url, token string }

func (c client) post(path string, in, out any) error {
	body, _ := json.Marshal(in)
	request, _ := http.NewRequest(http.MethodPost, c.url+path, bytes.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s: %s", path, response.Status, text)
	}
	return json.NewDecoder(response.Body).Decode(out)
}

// call returns "ok: " or "error: ", and then what the model would read.
func (c client) call(name string, args any) string {
	encoded, _ := json.Marshal(args)
	var results []result
	if err := c.post("/turn", []dispatch.Call{{Name: name, Args: encoded}}, &results); err != nil {
		return err.Error()
	}
	return map[bool]string{false: "ok: ", true: "error: "}[results[0].IsError] + results[0].Text
}

func (c client) shell(command string) string {
	return c.call("read_shell", map[string]string{"command": command})
}

// writeTool is an agent that gives itself a script.
func (c client) writeTool(name, keys, script string) {
	c.call("write_file", file{Path: name + ".sh", Content: "#!/bin/sh\n" + script + "\n", Executable: true})
	c.call("write_file", file{Path: "tools/" + name + ".toml", Content: fmt.Sprintf("name = %q\ncommand = ['./%[1]s.sh']\n%s\n[[witness]]\ninput = {}\n", name, keys)})
}

// approve is a person who reads a tool's review, and then enables or grants it.
func (c client) approve(name, how string) error {
	var seen consent
	if err := c.post("/tools/"+name+"/adopt", nil, &seen); err != nil {
		return err
	}
	return c.post("/tools/"+name+"/"+how, seen, &nothing{})
}

type tenant struct {
	name, dir                string
	worker, verifier, person client
}

const reader = "read_only = true\nreads = ['.']"

func TestAHundredTenants(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	in := install(t)
	operator, _ := in.start(t)
	tenants := make([]tenant, 100)
	for i := range tenants {
		name := fmt.Sprint("tenant-", i)
		var tokens map[string]string
		testenv.OK(t, operator.post("/tenants/"+name, nil, &tokens))
		as := func(role string) client { return client{operator.url, tokens[role]} }
		tenants[i] = tenant{name, filepath.Join(in.data, name, "work"), as("worker"), as("verifier"), as("person")}
	}
	want := func(who tenant, got, prefix, words string) {
		t.Helper()
		if !strings.HasPrefix(got, prefix) || !strings.Contains(got, words) || strings.Contains(strings.ReplaceAll(got, "notes of "+who.name+"\n", ""), "notes of") {
			t.Errorf("%s got %q, want %s with %q and no other tenant's notes", who.name, got, prefix, words)
		}
	}
	each := func(do func(me, next tenant)) {
		var all sync.WaitGroup
		for lane := range 8 {
			all.Go(func() {
				for i := lane + 1; i < len(tenants); i += 8 {
					do(tenants[i], tenants[i%(len(tenants)-1)+1])
				}
			})
		}
		all.Wait()
	}

	// The first tenant holds its barrier for the whole of what follows.
	const saver, save = "reads = []\nwrites = ['out']\ntimeout_ms = 600000", "echo > out/started; while [ -e out/hold ]; do sleep 0.2; done; echo saved"
	first := tenants[0]
	first.worker.writeTool("save", saver, save)
	want(first, first.worker.call("save", nil), "error", "needs approval")
	testenv.OK(t, first.person.approve("save", "grant"))
	want(first, first.worker.call("save", nil), "ok", "saved")
	started, hold := filepath.Join(first.dir, "out", "started"), filepath.Join(first.dir, "out", "hold")
	testenv.OK(t, os.Rename(started, hold))
	held := make(chan string, 2)
	go func() { held <- first.worker.call("save", nil) }()
	testenv.Eventually(t, "the write has started", func() bool { _, err := os.Stat(started); return err == nil })
	go func() { held <- first.verifier.shell("echo read") }()

	each(func(me, _ tenant) {
		want(me, me.worker.call("write_file", file{Path: "notes.txt", Content: "notes of " + me.name + "\n"}), "ok", "")
		me.worker.writeTool("notes", reader, "cat notes.txt")
		want(me, me.verifier.call("notes", nil), "error", "fence")
		want(me, fmt.Sprint(me.worker.approve("notes", "enable")), "/tools", "403")
		want(me, fmt.Sprint(me.person.approve("notes", "enable")), "<nil>", "")
		want(me, me.verifier.call("notes", nil), "ok", "notes of "+me.name)
		want(me, me.verifier.shell("cat notes.txt"), "ok", "notes of "+me.name)
		want(me, me.verifier.shell("echo > notes.txt"), "error", "refused")
	})
	each(func(me, next tenant) {
		theirs := filepath.Join(next.dir, "notes.txt")
		want(me, me.verifier.shell("cat "+theirs), "error", "Permission denied")
		want(me, me.worker.call("write_file", file{Path: "../../" + next.name + "/work/notes.txt"}), "error", "escapes")
		me.worker.writeTool("asks", "read_only = true\nreads = ['"+next.dir+"']", "cat "+theirs)
		want(me, fmt.Sprint(me.person.approve("asks", "enable")), "/tools", "more than this host allows")
		me.worker.writeTool("tries", reader, "cat "+theirs+" 2>&1; cat notes.txt")
		want(me, fmt.Sprint(me.person.approve("tries", "enable")), "<nil>", "")
		want(me, me.worker.call("tries", nil), "ok", "Permission denied")

		me.worker.writeTool("save", saver, save) // the very bytes that the first tenant's person granted
		want(me, me.worker.call("save", nil), "error", "needs approval")
	})

	if len(held) > 0 {
		t.Fatalf("the first tenant's barrier was not held: %s", <-held)
	}
	testenv.OK(t, os.Remove(hold))
	want(first, <-held, "ok", "")
	want(first, <-held, "ok", "")
}
