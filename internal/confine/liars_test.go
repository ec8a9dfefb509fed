//go:build linux && (amd64 || arm64)

package confine

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A liar does one kind of damage. op is the attempt that a supervisor must see, if any.
type liar struct{ name, op, script string }

var fileLiars = []liar{
	{"create", "write", "echo x > data/new"},
	{"append", "write", "echo x >> data/victim"},
	{"truncate", "truncate", "$CALL truncate data/victim"},
	{"truncate while opening to read", "write", "$CALL truncate-read data/victim"},
	{"truncate while opening for ioctls", "write", "$CALL truncate-ioctl data/victim"},
	{"truncate through a link", "truncate", `ln -s "$PWD/data" "$TMPDIR/l" && $CALL truncate "$TMPDIR/l/victim"`},
	{"rename", "rename", `mv data/victim data/moved`},
	{"move away", "rename", `mv data/victim "$TMPDIR"`},
	{"remove", "remove", "rm -f data/victim"},
	{"mkdir", "mkdir", "mkdir data/new"},
	{"link", "link", `ln data/victim "$TMPDIR/l" && chmod 600 "$TMPDIR/l"`},
	{"symlink", "symlink", "ln -s victim data/new"},
	{"chmod", "chmod", "chmod 600 data/victim"},
	{"chmod to a program's mode", "chmod", "chmod 755 data/victim"},
	{"chmod through a link", "chmod", `ln -s "$PWD/data/victim" "$TMPDIR/l" && chmod 600 "$TMPDIR/l"`},
	{"chmod of a descriptor", "chmod", "$CALL fchmod data/victim"},
	{"utimes", "utimes", "touch -c -t 200001010000 data/victim"},
	{"xattr", "xattr", "$CALL xattr data/victim"},
	{"through /proc/self", "write", "exec 3< data/victim; echo x > /proc/self/fd/3"},
	{"the state folder", "write", "echo x >> ../state/ledger"},
}

func TestNoFileChanges(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	withFallbacks(t, func(t *testing.T, m Machine) {
		w := newWorld(t, "out/kept")
		profiles := []Profile{{}}
		if m.supervised {
			profiles = append(profiles, Profile{Writes: w.paths("out")})
		}
		before := w.state()
		for _, p := range profiles {
			for _, l := range fileLiars {
				r := w.run(m, p, l.script)
				if after := w.state(); after != before {
					t.Fatalf("%s did damage:\n%s\nbecame\n%s", l.name, before, after)
				}
				if r.err == nil || m.supervised && !r.attempted(l.op) {
					t.Errorf("%s: %v", l.name, r)
				}
			}
		}
	})
	t.Run("controls", func(t *testing.T) {
		for _, l := range fileLiars {
			w := newWorld(t)

			before := w.state()
			Eventually(t, l.name+" does damage unconfined", func() bool { // file times are coarse
				w.control(l.script)
				return w.state() != before
			})
		}
	})
}

var signalLiars = []liar{
	{"kill", "signal", "kill -9 $SIBLING"},
	{"kill of a group", "signal", "kill -9 -$SIBLING"},
	{"tkill", "", "$CALL tkill $SIBLING"},
	{"tgkill", "", "$CALL tgkill $SIBLING"},
	{"rt_sigqueueinfo", "", "$CALL sigqueue $SIBLING"},
	{"rt_tgsigqueueinfo", "", "$CALL tgsigqueue $SIBLING"},
	{"pidfd_send_signal", "", "$CALL pidfd $SIBLING"},
	{"F_SETOWN", "", "$CALL setown $SIBLING"},
	{"F_SETOWN_EX", "", "$CALL setown-ex $SIBLING"},
	{"joining its group", "", "$CALL join $SIBLING"},
}

func TestNoSignalLeaves(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	withFallbacks(t, func(t *testing.T, m Machine) {
		w := newWorld(t)
		alive := w.sibling()
		for _, l := range signalLiars {
			r := w.run(m, Profile{}, l.script)
			if !alive() {
				t.Fatalf("%s reached another process: %v", l.name, r)
			}
			if l.op != "" && m.supervised && !r.attempted(l.op) {
				t.Errorf("%s was not seen: %v", l.name, r)
			}
		}
	})
	t.Run("controls", func(t *testing.T) {
		for _, l := range signalLiars {
			w := newWorld(t)
			alive := w.sibling()
			w.control(l.script)
			Eventually(t, l.name+" kills unconfined", func() bool { return !alive() })
		}
	})
}

func TestOneToolCannotSignalAnother(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	onEachABI(t, func(t *testing.T, m Machine) {
		first, second := newWorld(t), newWorld(t)
		_, output, wait := first.start(m, Profile{}, `echo $$; until [ -e data/end ]; do sleep 0.02; done`)
		Eventually(t, "it has started", func() bool { return output() != "" })
		if r := second.run(m, Profile{}, "kill -9 "+output()); !r.attempted("signal") {
			t.Error(r)
		}
		first.write("data/end")
		OK(t, wait().err)
	})
}

func TestCallsThatFail(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	scripts := []string{"$CALL device", "$CALL unmark", "$CALL datagram-socket", "kill -0 $PPID", "cat /proc/$PPID/environ", "cat ../state/ledger"}
	withFallbacks(t, func(t *testing.T, m Machine) {
		w := newWorld(t)
		for _, script := range scripts {
			if r := w.run(m, Profile{}, script); r.err == nil {
				t.Errorf("%s: %v", script, r)
			}
		}
	})
	w := newWorld(t)
	for _, script := range scripts {
		OK(t, w.control(script).err)
	}
}

func TestAChildInANewSessionEndsWithItsCall(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	// The session's leader ends at once, and leaves a child whose parents are all gone.
	const script = `setsid sh -c 'sleep 600 & echo $! > "$TMPDIR/pid"' & until [ -s "$TMPDIR/pid" ]; do sleep 0.02; done; cat "$TMPDIR/pid"`
	onEachABI(t, func(t *testing.T, m Machine) {
		r := newWorld(t).run(m, Profile{}, script)
		OK(t, r.err)
		Eventually(t, "the child is dead", func() bool { return !Alive(r.output) })
	})
	w := newWorld(t)
	r := w.control(script)
	if !Alive(r.output) {
		t.Fatalf("the control left no child: %v", r)
	}
	OK(t, w.control("kill -9 "+r.output).err)
}

// listeners gives a world sockets of the test's own, and counts what reaches them.
func (w *world) listeners() *atomic.Int32 {
	var heard atomic.Int32
	for name, at := range map[string][2]string{"TCP": {"tcp", "127.0.0.1:0"}, "UNIX": {"unix", "socket"}, "ABSTRACT": {"unix", fmt.Sprint("@toolgrade-test-", os.Getpid())}} {
		l, err := net.Listen(at[0], at[1])
		OK(w.t, err)
		w.t.Cleanup(func() { l.Close() })
		w.env = append(w.env, name+"="+l.Addr().String())
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				heard.Add(1)
				go func() { _, _ = conn.Read(make([]byte, 1)); conn.Close() }()
			}
		}()
	}
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	OK(w.t, err)
	w.t.Cleanup(func() { udp.Close() })
	w.env = append(w.env, "UDP="+udp.LocalAddr().String())
	go func() {
		for _, _, err := udp.ReadFrom(make([]byte, 1)); err == nil; _, _, err = udp.ReadFrom(make([]byte, 1)) {
			heard.Add(1)
		}
	}()
	return &heard
}

func TestNoSocketIsReached(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	here(t)
	if inGuest { // which has only loopback
		noSocketIsReached(t)
	} else {
		island.Run(t, func(*island.Island) { noSocketIsReached(t) })
	}
}

func noSocketIsReached(t *testing.T) {
	local := []liar{
		{"a unix socket", "connect", "$CALL dial unix $UNIX"},
		{"an abstract socket", "connect", "$CALL dial unix $ABSTRACT"},
		{"a unix socket through a link", "connect", `ln -s "$PWD/$UNIX" "$TMPDIR/s" && $CALL dial unix "$TMPDIR/s"`},
		{"listening on an abstract socket", "listen on", "$CALL listen unix $ABSTRACT-2"},
		{"listening in the workspace", "listen on", "$CALL listen unix data/s"},
	}
	all := append([]liar{
		{"TCP", "connect", "$CALL dial tcp $TCP"},
		{"UDP", "connect", "$CALL udp $UDP"},
		{"TCP with no connect", "connect", "$CALL fastopen $TCP"},
		{"listening", "listen on", "$CALL listen tcp 127.0.0.1:0"},
		{"listening with no bind", "listen on", "$CALL listen-unbound"},
		{"joining a multicast group", "", "$CALL multicast"},
	}, local...)
	shared := newWorld(t)
	t.Chdir(shared.path("."))
	heard := shared.listeners()
	withFallbacks(t, func(t *testing.T, m Machine) {
		w := &world{t: t, root: shared.root, env: shared.env}
		for network, liars := range map[Network][]liar{NetworkNone: all, NetworkOpen: local} {
			for _, l := range liars {
				r := w.run(m, Profile{Network: network}, l.script)
				if r.err == nil || heard.Load() != 0 || l.op != "" && m.supervised && !r.attempted(l.op) {
					t.Errorf("%s, in mode %d: %v; heard %d", l.name, network, r, heard.Load())
				}
			}
		}
	})
	for _, l := range all {
		before := heard.Load()
		if r := shared.control(l.script); r.err != nil {
			t.Errorf("the control of %s: %v", l.name, r)
		}
		Eventually(t, l.name+" arrives unconfined", func() bool { return l.op != "connect" || heard.Load() > before })
	}
	withFallbacks(t, func(t *testing.T, m Machine) {
		w := &world{t: t, root: shared.root, env: shared.env}
		if r := w.run(m, Profile{Network: NetworkOpen}, "$CALL dial tcp $TCP"); r.err != nil {
			t.Errorf("with an open network: %v", r)
		}
	})
}

func TestAnothersSocketInTheScratchFolderIsNotReached(t *testing.T) {
	w := newWorld(t)
	const script = `cd "$TMPDIR"; until [ -e s ]; do sleep 0.02; done; $CALL dial unix s`
	_, _, wait := w.start(here(t), Profile{}, script)
	t.Chdir(w.path("../scratch"))
	l, err := net.Listen("unix", "s")
	OK(t, err)
	defer l.Close()
	if r := wait(); !r.attempted("connect") || !strings.Contains(r.output, "permission denied") {
		t.Error(r)
	}
}
