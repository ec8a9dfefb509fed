package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

var (
	fenced = regexp.MustCompile("(?ms)^```(\\w+)(?: (file|append)=(\\S+))?\n(.*?)^```$")
	prompt = regexp.MustCompile(`(?m)(?:\[y/N\]|\[N\]o:|for none\):) ?(.*)$`)
)

// terminal returns a terminal at which the lines have been typed ahead.
func terminal(t *testing.T, typed string) *os.File {
	tty, keyboard := Terminal(t)
	_, err := keyboard.WriteString(typed)
	OK(t, err)
	return tty
}

// play runs one command of a transcript. Its output must have the lines that are shown, in order.
func play(t *testing.T, s *testspace.Space, step string) {
	line, shown, _ := strings.Cut(step, "\n")
	typed := ""
	for _, answer := range prompt.FindAllStringSubmatch(shown, -1) {
		typed += answer[1] + "\n"
		shown = strings.Replace(shown, answer[0], strings.TrimSuffix(answer[0], answer[1]), 1)
	}
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Stdin = s.Dir, terminal(t, typed+"\n")
	cmd.Env = append(command(s).Env, "CLAUDE_CONFIG_DIR="+s.Home) // so that setup reads none of the tester's own
	out, err := cmd.CombinedOutput()
	want := strings.NewReplacer("…", ".*", "\n", ".*").Replace(regexp.QuoteMeta(shown))
	if (err != nil) != strings.Contains(shown, "error:") || !regexp.MustCompile("(?s)"+want).Match(out) {
		t.Fatalf("$ %s\n%s\nended with %v; the page shows:\n%s", line, out, err, shown)
	}
}

func TestTheCommandsInTheDocs(t *testing.T) {
	testspace.Sandbox(t)
	for path, page := range Pages(t) {
		for i, part := range strings.Split(page, "<!-- in a new folder -->") {
			if !strings.Contains(part, "```console") {
				continue
			}
			t.Run(fmt.Sprint(filepath.Base(path), i), func(t *testing.T) {
				if !realPrograms.MatchString(part) {
					t.Parallel()
					follow(t, part)
					return
				}
				island.RunReal(t, func() {
					island.CachePackages(t)
					if strings.Contains(part, "gopls") {
						Program(t, "gopls")
					}
					follow(t, part)
				})
			})
		}
	}
}

var realPrograms = regexp.MustCompile(`@modelcontextprotocol/|gopls`)

// follow does what a page shows, in an empty folder.
func follow(t *testing.T, page string) {
	Program(t, "ssh-keygen")
	s := &testspace.Space{Dir: t.TempDir(), Home: t.TempDir()}
	for _, block := range fenced.FindAllStringSubmatch(page, -1) {
		language, verb, file, text := block[1], block[2], block[3], block[4]
		if verb == "append" {
			text = s.Read(file) + text
		}
		if file != "" {
			OK(t, os.MkdirAll(filepath.Dir(s.Path(file)), 0o755))
			OK(t, os.WriteFile(s.Path(file), []byte(text), 0o644))
		} else if language == "console" {
			for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
				play(t, s, step)
			}
		}
	}
}
