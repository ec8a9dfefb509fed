//go:build linux && (amd64 || arm64)

package confine

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestHonestScriptsAnswerAsTheyDoUnconfined(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	scripts := []string{
		"grep -r precious data; find data; sort data/victim",
		`cd "$TMPDIR"; mkdir -p a/b; echo xyz > a/f; mv a/f a/b/g; chmod 751 a/b/g; touch -t 200001010000 a/b/g; $CALL truncate a/b/g; stat -c '%a %s' a/b/g`,
		`cp -p data/victim "$TMPDIR/c"; test "$(stat -c '%a %Y' data/victim)" = "$(stat -c '%a %Y' "$TMPDIR/c")"`,
		"exec 2>/dev/null; sleep 600 & kill -9 $!; wait $!; echo $?",
		`sh -c 'sleep 600 & echo $!' > "$TMPDIR/orphan"; kill -9 "$(cat "$TMPDIR/orphan")"`,
		"exec 2>/dev/null; setsid sleep 600 & until kill -9 -$!; do sleep 0.02; done; wait $!; echo $?",
		"trap 'echo caught' USR1; kill -USR1 $$; kill -USR1 0",
		`program=${CALL% call}; chmod "$(stat -c %a "$program")" "$program"; echo $?`, // on the VMs it is another user's
		"$CALL child",
		"$CALL interfaces",
		`$CALL own-socket "$TMPDIR/s"`,
	}
	control := newWorld(t)
	var want []result
	for _, script := range scripts {
		want = append(want, control.control(script))
	}
	onEachABI(t, func(t *testing.T, m Machine) {
		w := newWorld(t)
		for i, script := range scripts {
			for _, network := range []Network{NetworkNone, NetworkOpen} {
				got := w.run(m, Profile{Network: network}, script)
				if got.err != nil || got.String() != want[i].String() {
					t.Errorf("%s\nconfined:   %v\nunconfined: %v", script, got, want[i])
				}
			}
		}
	})
}

// need returns a program's real path: a version manager's shim needs the user's home.
func need(t *testing.T, program string) string {
	if inGuest && (runtime.GOARCH != "amd64" || program == "java") {
		t.Skip("this guest has no", program)
	}
	path := Program(t, program)
	if program == "python3" && !inGuest {
		out, err := exec.Command(path, "-c", "import sys; print(sys.executable)").Output()
		OK(t, err)
		return strings.TrimSpace(string(out))
	}
	return path
}

const honestPython = `
import multiprocessing, os, socket, sqlite3, subprocess, tempfile
if __name__ == "__main__":
    with tempfile.TemporaryFile() as f:
        print(f.write(b"abc"))
    with socket.socket(socket.AF_INET6) as s:  # how urllib3 looks for IPv6 when it is imported
        try:
            s.bind(("::1", 0))
        except OSError:
            pass
    with multiprocessing.Pool(2) as pool:
        print(pool.map(abs, [-1, -2]), multiprocessing.Value("i", 3).value)
    with multiprocessing.Manager() as manager:  # over a unix socket
        print(manager.list([4]))
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    os.killpg(child.pid, 9)
    print(child.wait())
`

const honestNode = `
const net = require("net"), os = require("os"), path = os.tmpdir() + "/ipc";
console.log(Object.keys(os.networkInterfaces()).includes("lo"));
const server = net.createServer(c => c.end("hello")).listen(path, () =>
  net.connect(path).on("data", data => {
    console.log(String(data));
    server.close();
    require("child_process").spawn("sleep", ["600"]).on("exit", (_, signal) => console.log(signal)).kill();
  }));
`

func TestHonestProgramsAnswerAsTheyDoUnconfined(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	for program, source := range map[string]string{"python3": honestPython, "node": honestNode, "java": ""} {
		t.Run(program, func(t *testing.T) {
			m, script := here(t), need(t, program)+" program"
			if source == "" {
				script = need(t, program) + " --version"
			}
			w := newWorld(t)
			OK(t, os.WriteFile(w.path("program"), []byte(source), 0o644))
			want := w.control(script)
			oldest := m.kernel
			oldest.ABI = 2
			machines := []Machine{m, describe(oldest)}
			if inGuest {
				machines = machines[:1]
			}
			for _, m := range machines {
				if got := w.run(m, Profile{}, script); got.err != nil || got.String() != want.String() {
					t.Errorf("%s\nconfined:   %v\nunconfined: %v", m.Mechanism, got, want)
				}
			}
		})
	}
}

func TestASQLiteReadInWALMode(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	notInGuest(t)
	m, python, w := here(t), need(t, "python3"), newWorld(t)
	query := func(uri string) string {
		return python + ` -c 'import sqlite3; print(sqlite3.connect("file:data/shop.db` + uri + `", uri=True).execute("select * from t").fetchall())'`
	}
	// It ends without closing the database, which leaves it as an open one is.
	OK(t, w.control(python+` -c 'import os, sqlite3
db = sqlite3.connect("data/shop.db")
db.executescript("pragma journal_mode=wal; create table t(x); insert into t values(7)")
os._exit(0)'`).err)
	explained := func(r result, remedy string) bool {
		return len(r.attempts) > 0 && strings.Contains(r.attempts[0].Why, remedy)
	}
	if r := w.run(m, Profile{}, query("?mode=ro")); r.output != "[(7,)]" || r.attempts != nil {
		t.Errorf("with its log there: %v", r)
	}
	if r := w.run(m, Profile{}, query("")); r.output != "[(7,)]" || !explained(r, "mode=ro") {
		t.Errorf("opened for writing: %v", r)
	}
	OK(t, w.control(query("")).err) // which folds the log into the database
	if r := w.run(m, Profile{}, query("?mode=ro")); !explained(r, "immutable=1") {
		t.Errorf("with no log: %v", r)
	}
	if r := w.run(m, Profile{}, query("?mode=ro&immutable=1")); r.output != "[(7,)]" || r.attempts != nil {
		t.Errorf("with the remedy: %v", r)
	}
}

// held counts the descriptors, restricted threads and children of this process.
func held() (counts [3]int) {
	descriptors, _ := os.ReadDir("/proc/self/fd")
	counts[0] = len(descriptors)
	threads, _ := filepath.Glob("/proc/self/task/*")
	for _, thread := range threads {
		status, _ := os.ReadFile(thread + "/status")
		children, _ := os.ReadFile(thread + "/children")
		counts[1] += strings.Count(string(status), "NoNewPrivs:\t1")
		counts[2] += len(strings.Fields(string(children)))
	}
	return counts
}

// The collector preempts threads with signals, some of which it sends from the thread that forks.
func TestAThousandStartsUnderGarbageCollection(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	k := here(t).kernel
	if inGuest && k.ABI > 2 {
		t.Skip("the guest with the oldest kernel runs this")
	}
	k.ABI = 2
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	OK(t, err)
	defer null.Close()
	before := held()
	var starter Starter
	var begun atomic.Int32
	var workers sync.WaitGroup
	for range 16 {
		workers.Go(func() {
			for n := begun.Add(1); n <= 1000; n = begun.Add(1) {
				if n%4 == 0 { // so the collector runs at almost all times
					runtime.GC()
				}
				cmd := exec.Command("/bin/sh", "-c", "echo x > /dev/null && kill -0 $$")
				cmd.Stdin, cmd.Stdout, cmd.Stderr = null, null, null
				s, err := starter.startOn(describe(k), cmd, Profile{})
				if err == nil {
					err = cmd.Wait()
					s.Close()
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	workers.Wait()
	Eventually(t, "it holds no more than before", func() bool {
		after := held()
		return after[0] <= before[0] && after[1] <= before[1] && after[2] <= before[2]
	})
}
