//go:build unix

package wiring

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestTheStub(t *testing.T) {
	slow(t)
	s := newScene(t, map[string]string{"noisy": "echo BASH_ENV ran"})
	home := s.path("it's home")
	stub := home + "/" + clients.StubInHome
	script := func(name, text string) {
		s.write(name, text)
		testenv.OK(t, os.Chmod(s.path(name), 0o755))
	}
	script("my-zsh", "#!/bin/sh\necho zsh \"$@\"")
	script("a program", "#!/bin/sh\nprintf '<%s>' \"$@\"")
	front := func(name string, how clients.Fronting, own ...string) []string {
		return append(client(name).Front(how), own...)
	}
	const bashLine = "eval 'echo hi' && pwd -P >| /dev/null"
	const line = `printf '%s|' "a b"`
	cases := []struct {
		words      []string
		env, input string
		with, gone string
	}{
		{words: []string{stub, "--hook"}, input: `{"hook_event_name":"PreToolUse"}`, with: "<hook><--state></s>"},
		{words: []string{stub, "--hook"}, env: "TOOLGRADE_HOME=/t", with: "<hook><--state></t>"},
		{words: []string{stub, hookCommand(stub)}, with: "<hook><--state></s><--prefixed>"},
		{
			words: []string{stub, `printf '%s|' '' 'it'"'"'s $HOME` + "\n'"},
			with:  "<start><--state></s><--client><claude><--><printf><%s|><><it's $HOME\n>", gone: "|it's $HOME\n|",
		},
		{words: []string{stub, "echo a"}, env: "CLAUDE_CODE_CHILD_SESSION=1", with: "a\n", gone: "a\n"},
		{words: []string{stub, "echo $0; echo b"}, with: "/bin/sh\nb\n", gone: "/bin/sh\nb\n"},
		{
			words: []string{stub, bashLine}, env: "CLAUDE_CODE_SHELL=" + s.path("my-zsh"),
			with: "zsh -c " + bashLine + "\n", gone: "zsh -c " + bashLine + "\n",
		},
		{
			words: front("cursor", clients.Fronting{}, "echo", "--", "a"),
			with:  "<start><--state></s><--client><cursor><-C><${workspaceFolder}><--><echo><--><a>", gone: "-- a\n",
		},
		{words: front(codex, clients.Fronting{Line: "echo *"}, "echo *", "b"), gone: "* b\n"},
		{words: front(codex, clients.Fronting{Line: line}, line, "c d"), gone: "a b|c d|"},
		{words: front(codex, clients.Fronting{OddNames: true}, "printenv", "a.b"), env: "a.b=1", gone: "1\n"},
	}
	run := func(words []string, env, input string) string {
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "BASH_ENV=" + s.path("noisy"), env}
		cmd.Stdin = strings.NewReader(input)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Errorf("%q: %v", words, err)
		}
		return string(out)
	}
	for _, shell := range []string{"#!/bin/sh", "#!/bin/bash -p"} {
		_, body, _ := strings.Cut(stubText(stub, s.path("a program"), "/s"), "\n")
		script("it's home/"+clients.StubInHome, shell+"\n"+body)
		for _, c := range cases {
			if c.env == "a.b=1" && shell == "#!/bin/sh" {
				continue
			}
			testenv.OK(t, os.Chmod(s.path("a program"), 0o755))
			if got := run(c.words, c.env, c.input); c.with != "" && got != c.with {
				t.Errorf("%s: %q printed %q", shell, c.words, got)
			}
			testenv.OK(t, os.Chmod(s.path("a program"), 0o644))
			if got := run(c.words, c.env, c.input); got != c.gone {
				t.Errorf("%s, with no program: %q printed %q", shell, c.words, got)
			}
		}
	}
	told := run([]string{stub, "--hook"}, "", `{"hook_event_name":"SessionStart"}`)
	if message, err := rawjson.Split([]byte(told)); err != nil || !strings.Contains(message.TextOf("systemMessage"), "is gone") {
		t.Errorf("at the start of a session it says %q", told)
	}
	testenv.OK(t, os.Remove(stub))
	for _, c := range cases {
		if c.words[0] != stub && run(c.words, c.env, "") != c.gone {
			t.Errorf("with no stub, %q does not run as before", c.words)
		}
	}
}

func TestTheStubStartsTheLinkOnPath(t *testing.T) {
	s := newScene(t, nil)
	self, err := os.Executable()
	testenv.OK(t, err)
	t.Setenv("PATH", s.dir)
	for leadsTo, want := range map[string]string{self: s.path("toolgrade"), "/bin/sh": self} {
		_ = os.Remove(s.path("toolgrade"))
		testenv.OK(t, os.Symlink(leadsTo, s.path("toolgrade")))
		s.apply(Hook(s.places.Root))
		if got := programOf(s.text("home/" + clients.StubInHome)); got != want {
			t.Errorf("the stub starts %s, and not %s", got, want)
		}
	}
}
