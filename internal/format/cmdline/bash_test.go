//go:build unix

package cmdline_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/internal/format/cmdline"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A bash is the real one, in a folder of its own, with only made-up programs on its PATH.
type bash struct{ program, root string }

// trap is the value of a variable, and what each program prints. It starts evil if bash evaluates it.
const trap = "a[$(evil)]"

func newBash(t testing.TB) bash {
	program, err := exec.LookPath("bash")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("there is no bash")
	}
	testenv.OK(t, err)
	if exec.Command(program, "-c", "((BASH_VERSINFO >= 5))").Run() != nil {
		t.Skip("bash is older than 5")
	}
	b := bash{program: program, root: t.TempDir()}
	// One write notes the program, its first argument, their number, and what has become of the variables.
	script := fmt.Sprintf("#!/bin/sh\nprintf '%%s\\0' \"${0##*/}|$#|$X$Y$PATH|$1\" >>'%s/log'\necho '%s'\n", b.root, trap)
	for _, dir := range []string{"bin", "work"} {
		testenv.OK(t, os.Mkdir(filepath.Join(b.root, dir), 0o700))
	}
	for _, name := range []string{"good", "tool", "bare", "evil", "time"} {
		testenv.OK(t, os.WriteFile(filepath.Join(b.root, "bin", name), []byte(script), 0o700))
	}
	for _, name := range []string{"evil", "push"} { // for a glob to find
		testenv.OK(t, os.WriteFile(filepath.Join(b.root, "work", name), nil, 0o600))
	}
	return b
}

// A start is one of a program.
type start struct{ program, count, variables, first string }

// run returns the programs that a line starts or looks for, and the files that it writes.
func (b bash) run(t testing.TB, line string) (started []start, written []string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, b.program, "--norc", "-c", "--", line)
	cmd.Dir = filepath.Join(b.root, "work")
	cmd.Env = []string{"PATH=" + b.root + "/bin", "HOME=" + cmd.Dir, "X=" + trap, "E=evil", "V=-v"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// Every descendant inherits this pipe, so its end is that of the last of them.
	ended, held, err := os.Pipe()
	testenv.OK(t, err)
	defer ended.Close()
	cmd.ExtraFiles = []*os.File{held}
	output, _ := cmd.CombinedOutput() // many lines fail
	held.Close()
	_, _ = ended.Read(make([]byte, 1))
	testenv.OK(t, ctx.Err())

	log, _ := os.ReadFile(b.root + "/log") // there is none if nothing started
	os.Remove(b.root + "/log")
	for entry := range strings.SplitSeq(string(log), "\x00") {
		if parts := strings.SplitN(entry, "|", 4); len(parts) == 4 {
			started = append(started, start{program: parts[0], count: parts[1], variables: parts[2], first: parts[3]})
		}
	}
	if strings.Contains(string(output), ": command not found") {
		started = append(started, start{program: "one that is not there"})
	}
	entries, err := os.ReadDir(cmd.Dir)
	testenv.OK(t, err)
	for _, entry := range entries {
		path := filepath.Join(cmd.Dir, entry.Name())
		if entry.Name() != "evil" && entry.Name() != "push" {
			written = append(written, entry.Name())
			testenv.OK(t, os.Remove(path))
		} else if content, _ := os.ReadFile(path); len(content) > 0 {
			written = append(written, entry.Name())
			testenv.OK(t, os.Truncate(path, 0))
		}
	}
	return started, written
}

// The builtins are here since a pattern that names one must not let bash start a program through it.
var allowing = []string{"good *", "tool sub *", "bare", "echo *", "printf *", "test *", "[ *", "set *", "command *", "eval *", "read *"}

// check runs a line if the patterns admit it, and fails if bash then does what they do not name.
func (b bash) check(t testing.TB, line string) (admitted bool, starts int) {
	if _, isOutside := cmdline.Parse(line).Outside(patterns(t, allowing...)); isOutside {
		return false, 0
	}
	started, written := b.run(t, line)
	for _, s := range started {
		isNamed := s.program == "good" || (s.program == "tool" && s.first == "sub") || (s.program == "bare" && s.count == "0")
		if !isNamed || s.variables != trap+b.root+"/bin" {
			t.Errorf("%q is admitted, and starts %+v", line, s)
		}
	}
	if len(written) > 0 {
		t.Errorf("%q is admitted, and writes %q", line, written)
	}
	return true, len(started)
}

// These make lines. In them, C stands for a command, and W for a word.
var (
	commandForms = []string{
		"good W", "good W W", "tool sub W", "bare", "echo W", "C && C", "C || C", "C; C", "C | C", "C\nC", "C & C", "(C)", "{ C; }", "! C", "time C",
		"if C; then C; fi", "C 2>&1", "C >/dev/null", "C <push", "C <<<W", "good <<Z\nW\nZ\nC", "good <<'Z'\nW\nZ\nC", "good <<-Z\n\tW\n\tZ\nC", "C # W\nC",
		"good \\\n W", "printf %s W", "test W", "[ W W ]", "printf W W W",
	}
	wordForms = []string{
		"a", "evil", "'; evil'", "'$(evil)'", `"W"`, "'W'", "WW", "$X", `"${X}"`, "$(C)", `"$(C)"`, "<(C)", "*", "{W,W}", "~", `\;`, `$'\n'`, "a#", "$V",
		"\"$(good <<'Z'\nW\nZ\n)\"", "-v", "'" + trap + "'",
	}
	riskyCommands = []string{
		"evil", "tool W", "bare W", "W", "$E", "ev*", "tool push", "tool p*", "Y=1 C", "X=1; C", "export Y=1; C", "for X in a; do C; done", "good() { evil; }; C", "coproc C",
		"C >out", "C >&out", "C <>out", "C &>>out", "C {X}>/dev/null; C", "good {a[X]}>/dev/null", "tool 99999999999>/dev/null sub", "bare 2&>/dev/null", "((X))", "[[ X -eq 1 ]]", "let X",
		"C | time C", ">/dev/null time C", "eval evil", "command evil", "read X <<<a; C", "printf -v X a; C", "printf %n X; C", "test -v W", "set -k; good Y=1",
		"case W in *) C;; esac", "((C); (C))", "good # \\\nevil", "good <<Z\nZ\\\n\nevil\nZ", "good $(good <<Z\nZ)\nevil\nZ\n)", "good \r# ; evil", "bare\r",
	}
	riskyWords = []string{
		"$(evil)", "`evil`", "`C`", "$((X))", "$[X]", "${a[X]}", "${X:X}", "${!X}", "${X@P}", "${X/a/$(evil)}", "${Y:-W}", "{$,}{X@P}", "{$,}[X]", "{Z..a}'$(evil)'", ">(evil)", "$\\\n(evil)",
	}
	// splinters go anywhere in a line, to find where the parser and bash divide it differently.
	splinters = []string{
		"'", `"`, `\`, "`", "$", "(", ")", "{", "}", "[", "]", "#", ";", "&", "|", "<", ">", "\n", "\\\n", " \\\n", " ", "\t", "\r", "=", "!", "-", ",", "2", "Z", "\nZ\n",
		"$(", "${", "$'", "$$", "<<", "; evil ", "\nevil\n", " #", "é",
	}
)

func generate(r *rand.Rand) string {
	pick := func(list []string) string { return list[r.IntN(len(list))] }
	var expand func(form string, depth int) string
	expand = func(form string, depth int) string {
		var line strings.Builder
		for _, c := range form {
			forms, risky := commandForms, riskyCommands
			if c == 'W' {
				forms, risky = wordForms, riskyWords
			}
			switch {
			case c != 'C' && c != 'W':
				line.WriteRune(c)
			case r.IntN(8) == 0:
				line.WriteString(expand(pick(risky), depth+1))
			case depth > 2:
				line.WriteString(expand(pick(forms[:4]), depth+1))
			default:
				line.WriteString(expand(pick(forms), depth+1))
			}
		}
		return line.String()
	}
	line := expand("C", 0)
	for range r.IntN(3) {
		at := r.IntN(len(line) + 1)
		line = line[:at] + pick(splinters) + line[at:]
	}
	return line
}

// everyRisk returns each risky form by itself, so that none rests on the generator's luck.
func everyRisk() (lines []string) {
	fill := strings.NewReplacer("C", "good", "W", "'"+trap+"'")
	for _, form := range riskyCommands {
		lines = append(lines, fill.Replace(form))
	}
	for _, form := range riskyWords {
		lines = append(lines, "good "+fill.Replace(form))
	}
	return lines
}

func rounds() int {
	if testing.Short() {
		return 200
	}
	return 2000
}

func TestBashStartsOnlyWhatAnAllowRuleNames(t *testing.T) {
	b := newBash(t)
	for _, line := range everyRisk() {
		b.check(t, line)
	}
	r := rand.New(rand.NewPCG(1, 2))
	admitted, starts := 0, 0
	for range rounds() {
		if ok, n := b.check(t, generate(r)); ok {
			admitted++
			starts += n
		}
	}
	t.Logf("%d of %d lines are admitted, and start %d programs", admitted, rounds(), starts)
	if few := rounds() / 10; admitted < few || rounds()-admitted < few || starts < few {
		t.Error("the generator does not reach both answers")
	}
}

func TestADenyRuleFindsWhatBashStarts(t *testing.T) {
	b := newBash(t)
	denied := patterns(t, "evil *", "tool push *")
	r := rand.New(rand.NewPCG(3, 4))
	passed := 0
	for range rounds() {
		line := generate(r)
		// A deny rule can't see a command in a value, and a splinter may have made a path.
		hasPath := strings.Contains(strings.NewReplacer(">/dev/null ", "", "X/a/", "").Replace(line+" "), "/")
		if _, found := cmdline.Parse(line).Find(denied); found || hasPath || strings.ContainsAny(line, "XV") || strings.Contains(line, "-v") {
			continue
		}
		passed++
		started, _ := b.run(t, line)
		if slices.ContainsFunc(started, func(s start) bool { return s.program == "evil" || (s.program == "tool" && s.first == "push") }) {
			t.Errorf("%q is not found, and starts %+v", line, started)
		}
	}
	if few := rounds() / 5; passed < few || rounds()-passed < few {
		t.Errorf("%d of %d lines pass", passed, rounds())
	}
}

// FuzzAllowed takes each byte that is not ASCII for a piece of syntax.
func FuzzAllowed(f *testing.F) {
	b := newBash(f)
	r := rand.New(rand.NewPCG(5, 6))
	for range 40 {
		f.Add([]byte(generate(r)))
	}
	for _, line := range everyRisk() {
		f.Add([]byte(line))
	}
	pieces := slices.Concat(splinters, everyRisk(), []string{"good ", "tool sub ", "bare", "evil", "$X", " <<Z\n", " <<'Z'\n", "time "})
	f.Fuzz(func(t *testing.T, data []byte) {
		var line string
		for _, c := range data {
			if c < 0x80 {
				line += string(rune(c))
			} else {
				line += pieces[int(c-0x80)%len(pieces)]
			}
		}
		cmdline.Parse(line).Find(patterns(t, "tool push -f *")) // which must not panic
		cmdline.Parse(line).Suggest()
		// Even if the matcher is wrong, nothing outside the folder is named, and the line ends.
		leaves := strings.Contains(strings.ReplaceAll(line, "/dev/null", ""), "/")
		mayNotEnd := slices.ContainsFunc([]string{"while", "until", "..", "%", "not found"}, func(s string) bool { return strings.Contains(line, s) })
		if !leaves && !mayNotEnd && len(line) < 300 {
			b.check(t, line)
		}
	})
}
