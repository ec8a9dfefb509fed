package main

import (
	"os"
	"os/exec"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
)

func confined() {
	echo := must(exec.LookPath("echo"))
	const manifest = `name = "echo"
command = ["echo", "found"]
read_only = true
`
	s := newSpace("confined", map[string]string{"tools/echo.toml": manifest})
	s.trust("echo")
	w := s.open()
	defer w.Close()

	null := must(os.OpenFile(os.DevNull, os.O_RDWR, 0))
	defer null.Close()
	trivial := func() *exec.Cmd {
		cmd := exec.Command(echo, "found")
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = null, null, null, []string{}
		return cmd
	}
	var starter confine.Starter
	defer starter.Close()
	rules := confine.Profile{State: s.home, Scratch: must(os.MkdirTemp(tmp, ""))}
	output := func(name string, args ...string) func() {
		return func() {
			cmd := exec.Command(name, args...)
			cmd.Env = proc.Env(rules.Scratch, true) // as a tool has it: with LANG, echo loads a locale
			must(cmd.Output())
		}
	}
	contenders := []func(){
		func() { check(trivial().Run()) },
		func() {
			cmd := trivial()
			defer must(starter.Start(cmd, rules)).Close()
			check(cmd.Wait())
		},
		output(echo, "found"),
		calling(w.ReadOnly(), dispatch.Call{Name: "echo"}),
	}
	if !lacks("bwrap") {
		wrapped := output("bwrap",
			"--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp", "--unshare-all", "--die-with-parent",
			echo, "found")
		contenders = append(contenders, wrapped)
	}
	t := measure(contenders...)
	report("a confined start / a bare one", t[1], t[0], "at most 1.85")
	report("the whole governed call / bare", t[3], t[2], "at most 2.4")
	if len(t) > 4 {
		report("the whole governed call / bubblewrap", t[3], t[4], "under 1")
	}
}
