package cmdline_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/format/cmdline"
)

func patterns(t testing.TB, sources ...string) (all []cmdline.Pattern) {
	for _, source := range sources {
		p, err := cmdline.ParsePattern(source)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, p)
	}
	return all
}

// areFound checks what a search of each line for the patterns gives: "sure", "maybe" or "no".
func areFound(t *testing.T, denied []cmdline.Pattern, want string, lines []string) {
	t.Helper()
	for _, line := range lines {
		got := "no"
		finding, found := cmdline.Parse(line).Find(denied)
		if found {
			got = map[bool]string{true: "sure", false: "maybe"}[finding.Sure]
		}
		if got != want {
			t.Errorf("%.80q is found: %s, and not %s: %s", line, got, want, finding.Why.Full)
		}
	}
}

func TestWhatAnAllowRuleAdmits(t *testing.T) {
	allowed := patterns(t, "git status *", "git commit *", "git diff *", "go test *", "make", "cat *", "cd *", "head *",
		"echo *", "printf *", "test *", "[ *", "set *", "command *", "eval *", "read *", "wait *", "say 'a b'")
	for want, lines := range map[bool][]string{
		true: {
			"git status", "  git   status -s\n", `"git" st\atus`, "make", "make; make", `say "a b"`, "git diff HEAD~1 HEAD@{1}",
			"go test ./... 2>&1 | head -50", "cd sub && go test -run 'A|B' ./... || echo \"failed: $?\"", "make >/dev/null 2>&1",
			"make &>/dev/null", "(cd a; make)", "{ make; }", "! make", "make &", "time go test", "cd a && time make", "make # it's so",
			"go test \\\n  ./...", "git diff -- *.go src/{a,b}.go ~/x", `git diff "$BASE" ${HEAD}`, "cat <(git diff) <notes.txt",
			"git commit -m \"$(cat <<'EOF'\nfix(a): don't run `rm` or $(this)\n\nMore.\nEOF\n)\"", "cat <<E\n$HOME\nE", "cat <<<a",
			"if [ -f go.mod ]; then go test; fi", `printf '%s\n' "$A"`, "set -euo pipefail; make", "command -v go", "echo a >&2",
			`git commit -m 'a; rm -rf $(x) > y'`, `echo $'a\tb'`, "make |& head", "git commit -m 'héllo ✓'", "wait",
		},
		false: {
			"", "# make", "git status && git push -f", "git status; rm a", "git status\nrm a", "git status | sh", "git status & rm a",
			"git statusx", "git", "make all", "'git status'", "say a b", "./git status", "git -C a status", "git $A", "$A status",
			"git stat*", "git sta[t]us", "git sta[\"t\"]us", "git {status,push}", "make $A", "make *", "git status $(rm a)", "git status `make`",
			"cat <(rm a)", "cat <<E\n$(rm a)\nE", "cat <<<$(rm a)", "A=1 make", "A=1; make", "export A=1", "for PATH in .; do make; done",
			"make() { rm a; }; make", "coproc make", "echo $((a))", "echo $[a]", "((a))", "[[ -v a ]]", "let a", "echo ${a[b]}", "echo ${a:=b}",
			"echo ${a@P}", "echo ${!a}", "echo ${a:b}", `echo $"a"`, "echo {$,}{a@P}", "echo {Z..a}'$(rm a)'", "echo @(a)",
			"make >a", "make >>a", "make &>a", "make >&a", "make >|a", "make <>a", "make >&3", "make >$A", "make > >(cat)", "{ make; } >a", ">a",
			"cat </dev/tcp/a.test/1", "cat <$A", "make {a}>/dev/null", "echo {a[b]}>/dev/null", "git 99999999999>/dev/null status",
			"echo &>/dev/null rm a", `echo $'\'; rm a #'`, "make | time make", "make |\ntime make", "eval make", "read PATH", "command rm a",
			"printf -v PATH .", "printf %n PATH", `printf "$A"`, "test -v 'a[$(rm a)]'", "[ $A ]", "set -k", "wait -p PATH",
			"make\r", "make\x00", "echo a # \\\nrm a", "echo $\\\n(rm a)", "cat <<E\nE\\\n\nrm a\nE", "echo $(cat <<E\nE)\nrm a\nE\n)", "echo 'a",
			"echo " + strings.Repeat("a", 200_000), strings.Repeat("(", 60_000), strings.Repeat("echo $(", 40) + "make" + strings.Repeat(")", 40),
		},
	} {
		for _, line := range lines {
			if why, isOutside := cmdline.Parse(line).Outside(allowed); isOutside == want {
				t.Errorf("that %.80q is allowed is not %t: %s", line, want, why.Full)
			}
		}
	}
}

func TestWhatADenyRuleFinds(t *testing.T) {
	denied := patterns(t, "git push *", "rm -rf *", "id", "npm publish --force *", "export *")
	for want, lines := range map[string][]string{
		"sure": {
			"git push", "ls && git push -f", "echo $(git push)", "echo `git push`", "cat <(git push)", "cat <<E\n$(git push)\nE", "f() { git push; }",
			"echo ${a:-$(git push)}", "echo $((a[$(git push)]))", "for a in b; do git push; done", "coproc git push", "time git push", "ls | time -v git push",
			`"g"i\t 'push'`, "/usr/bin/git push", "~/bin/git push", "git -C x push", "git -c a=b --no-pager push", "git --git-dir x push", "A=1 git push", "git push $A",
			"env git push", "env -u A B=1 git push", "env -S 'git push'", "sudo -u me git push", "sudo --user me git push", "timeout -k 1 5 git push",
			"timeout --signal KILL 5 git push", "timeout --foreground 5 git push", "nice -n 5 nohup git push", "command git push", "exec git push", "ls | xargs -n 1 git push",
			"sh -c 'git push'", "bash -o pipefail -lc 'ls; git push'", "bash -c 'A=1 git push'", "eval git push", `eval "git push"`, "trap 'git push' EXIT",
			"watch -n 1 'git push'", "ssh a.test git push", "su me -c 'git push'", "flock a -c 'git push'", `find . -exec git push \;`, "sudo sh -c 'env git push'",
			"rm -fr a", "rm -r -f a", "rm a -vrf", "id", "npm publish a --force", "export A=$B",
		},
		"maybe": {
			"$A", "git $A", `git "$A"`, "git pus?", "git {push,a}", "g?t push", `git $'\x70ush'`, "git -C $A status", "rm $A", "id $A", "timeout 5 $A", "sudo -u $A ls",
			"echo git push | sh", "sh <<E\ngit push\nE", "bash -s a", "bash <(echo a)", "source <(echo a)", ". /dev/stdin", `sh -c "ls $A"`, `eval "$A"`, "sudo -s",
			"echo push | xargs git", "xargs -I X git X", `find . -exec {} \;`, "alias a=b", "hash -p /usr/bin/git a", "echo ${a@P}", "PS4=a", "a='b[$(git push)]'; echo $((a))",
			"echo 'a", "ls\r", "echo ${a:-<(git push)}", `echo "${a:-'$(git push)'}"`, strings.Repeat("env ", 20) + "ls", "xargs " + strings.Repeat("--a b ", 20), "find " + strings.Repeat("-exec ", 20), strings.Repeat("a", 200_000),
		},
		"no": {
			"", "git status", "git pushx", "git stash push", "git commit -m push", "git -C x stash push", "echo git push", "echo 'git push'", "# git push", "cat <<'E'\n$(git push)\nE",
			"git add *.go", `git log "$A"`, `git -C "$A/b" status`, "rm a", "rm -f *.o", "rm -r a", "id -u", "npm publish", "sudo echo git push", "sudo -u me ls $A", "env",
			"ls | xargs -0 grep a", "xargs -I {} cp {} a", `find . -exec grep a {} +`, "sh a.sh", "bash --version", "source .venv/bin/activate", "command -v id",
			"for a in *.go; do wc $a >b; done", "echo $((a + 1))", `"$HOME/bin/tool" a`, "[ -f a ]", "cat <id", "make &&\\\n  make", "timeout 60 go test $A",
			"git commit -m \"$(cat <<'EOF'\ngit push\nEOF\n)\"",
		},
	} {
		areFound(t, denied, want, lines)
	}
}

func TestOrdinarySpellings(t *testing.T) {
	denied := patterns(t, "./deploy.sh *", "./deploy.py *", "make deploy *", "rm *", "git push *", "git reset --hard *",
		"kubectl delete *", "kubectl -n prod apply *", "npm publish *", "pip install *", "vercel *")
	for want, lines := range map[string][]string{
		"sure": {
			"make ENV=prod deploy", "make build deploy", "make -j 4 build deploy test", `make "$T" deploy`, `git -C "$D" push`,
			"bash deploy.sh", "bash deploy.sh -c a", "sh -x ./deploy.sh a", "bash -euo pipefail deploy.sh", "source deploy.sh", ". ./deploy.sh", `bash "$D/deploy.sh"`,
			"python3 -u deploy.py", "python -m pip install a", "uv run rm -r x", "uv -q run --with a rm x", "uv tool run vercel", "uv run python deploy.py",
			"poetry run git push", "npx -y vercel@latest", "npx -c 'git push'", "npm exec -- rm a", "pnpm -C a exec rm a", "bundle exec rm a", "conda run -n a rm b",
		},
		"maybe": {
			"git -C $D status", "git -C * status", "git -C {a,push}", `git -C "$@"`, `git -c -C "$A"`, `git -p "$A"`, `git reset -C "$A"`, `make -- -C "$A"`,
			`kubectl -n "$NS" apply`, `make test "$T"`, "uv run $A", "uv $A", `bash "$N.sh"`, "python *.py", `uv run --frozen "$A"`, "env A=$B go test", "$D/bin/lint", "$HOME$D/lint", "$HOME",
			"HOME='git push '; $HOME/a", `export HO"ME"=a; sh -c '$HOME/a'`, "IFS=/; $HOME/a", "for HOME in a; do $HOME/a; done",
		},
		"no": {
			`git -C "$PWD" status`, `git --no-pager -C "$A" -c "$B" log`, `git -C "$D" reset`, `kubectl -n "$NS" get pods`, `npm --prefix "$D" test`, `make -C "$D" test`,
			"$HOME/go/bin/staticcheck ./...", "JAVA_HOME=a ${HOME}/bin/a", "source $HOME/.cargo/env", "git -C $HOME/a status", `env A="$B" go test`,
			"make build", "bash test.sh deploy.sh", "cat deploy.sh", "uv run pytest $T", `uv run --python "$V" pytest`, "uv add rm", `npx eslint -c "$C"`,
			`python "$F"`, `bash "test_$N.sh"`, `bash -e -c ls "$A"`, "python -c rm", "npm test $A",
		},
	} {
		areFound(t, denied, want, lines)
	}
}

func TestADoubtNamesItsWordAndTheMend(t *testing.T) {
	for line, want := range map[string][2]string{
		`git -c "$A" -C swordfish$D status`: {"`$D` in `git -c … -C …` is", "double quotes"},
		"env A=swordfish$X go test":         {"`$X` is", "double quotes"},
		`git "$(echo swordfish)"`:           {"`$(…)` in `git …` is", ": spell it out"},
		`git "${A:-swordfish}"`:             {"`${…}` in", ": spell it out"},
		`sh -c "ls swordfish $A"`:           {"`$A` is", ": spell it out"},
		"echo swordfish | sh":               {"what `sh` is given to run is", ": spell it out"},
		"git p*":                            {"a wildcard", ": spell it out"},
		"xargs git":                         {"a word that xargs", ": spell it out"},
	} {
		finding, _ := cmdline.Parse(line).Find(patterns(t, "git push *"))
		if got := finding.Why.Brief; !strings.HasPrefix(got, want[0]) || !strings.Contains(got, want[1]) || strings.Contains(got, "swordfish") {
			t.Errorf("%q: %s", line, got)
		}
	}
}

// What goes into the proofs of a comparison holds of each line of a few words.
func TestComparisonsAgreeWithFind(t *testing.T) {
	if testing.Short() {
		t.Skip("it tries thousands of lines")
	}
	level := func(p cmdline.Pattern, line *cmdline.Line) int {
		finding, found := line.Find([]cmdline.Pattern{p})
		return len(slices.DeleteFunc([]bool{found, finding.Sure}, func(is bool) bool { return !is }))
	}
	for _, program := range []string{"make", "git", "uv", "python"} {
		all := patterns(t, "b *")
		for _, args := range []string{"*", "a *", "b *", "a b *", "b a *", "a b", "b", "-C a *", "-C a b *", "a -C *", "b -C a *", "-C a", "run *"} {
			all = append(all, patterns(t, program+" "+args)...)
		}
		texts := []string{program}
		for i := 0; strings.Count(texts[i], " ") < 3; i++ {
			for _, word := range []string{"a", "b", "-C", "run", `"$x"`, "$x"} {
				texts = append(texts, texts[i]+" "+word)
			}
		}
		var lines []*cmdline.Line
		for _, text := range texts {
			lines = append(lines, cmdline.Parse(text))
		}
		for _, p := range all {
			for _, q := range all {
				both, hasBoth := p.FoundBy(q)
				findsAll, utmost := p.FindsAllOf(q), level(q, cmdline.Parse(p.Utmost()))
				for i, line := range lines {
					found := level(q, line)
					if found == 0 {
						continue
					}
					if findsAll && level(p, line) < found {
						t.Fatalf("%s does not find all of %s: %s", p, q, texts[i])
					}
					if _, isOutside := line.Outside([]cmdline.Pattern{p}); !isOutside && (utmost == 0 || (hasBoth && level(both, line) < found)) {
						t.Fatalf("%s admits %s, in which %s is found: utmost %d, both %s", p, texts[i], q, utmost, both)
					}
				}
			}
		}
	}
}

func TestACallWithoutOneCommandMayRunAny(t *testing.T) {
	ls := patterns(t, "ls")
	for _, args := range []string{
		"", "{}", "[]", "{", `{"command": null}`, `{"command": ["ls"]}`, `{"command": "ls", "Command": "rm"}`, `{"command": "ls", "command": "rm"}`,
	} {
		line := cmdline.OfCall([]byte(args))
		_, isOutside := line.Outside(ls)
		if _, found := line.Find(patterns(t, "rm")); !found || !isOutside {
			t.Errorf("%s: found %t, outside %t", args, found, isOutside)
		}
	}
	if why, isOutside := cmdline.OfCall([]byte(`{"command": "l\u0073", "n": 1}`)).Outside(ls); isOutside {
		t.Error(why)
	}
}

func TestPatterns(t *testing.T) {
	for _, source := range []string{
		"", "git*", "git * push", "* push", "git status:*", "git status: *", "ls *.go", "ls ?", "ls ~", "ls $A", "ls {a,b}", "a; b", "a;", "a &", "a | b", "a && b",
		"a >b", "a # b", "A=1 a", "time a", "if", "'a", "''", "a\nb", "eval *", "source a", "export *", "printf -v *", "command ls", "a * *",
		"git\u00a0push *", "git push \u2013force *", "rm \u2212r *", "say “a”", "r\u200bm *",
	} {
		if p, err := cmdline.ParseAllowing(source); err == nil {
			t.Errorf("%q is read as %+v", source, p)
		}
	}
	for _, source := range []string{"*", "a", "a *", `a '*'`, `a "it's" '' *`, `\time *`, "'a:' *", "[ *", "'A=1' b", "command -v *", "cat 'a–b'", `cat a\ é`} {
		p, err := cmdline.ParseAllowing(source)
		if err != nil {
			t.Fatal(err)
		}
		if again := patterns(t, p.String())[0]; !again.Covers(p) || !p.Covers(again) {
			t.Errorf("%q is spelt %s", source, p)
		}
		for _, example := range p.Examples("other") {
			line := cmdline.Parse(example)
			_, isOutside := line.Outside([]cmdline.Pattern{p})
			if finding, _ := line.Find([]cmdline.Pattern{p}); isOutside || !finding.Sure {
				t.Errorf("%q does not match its example %q", source, example)
			}
		}
	}
}

func TestWhatIsLoggedHasNoData(t *testing.T) {
	for line, want := range map[string]string{
		"git push -f https://me:swordfish@a.test main":  "`git push -f …` matches no pattern",
		"ls && mysql -pswordfish":                       "`mysql …` matches no pattern",
		"ls swordfish >swordfish":                       "`ls …` redirects into a file",
		"A=swordfish ls":                                "`ls` sets a variable",
		"A=swordfish":                                   "the command sets a variable",
		"ls <<swordfish":                                "shells differ on how to read the command",
		"ls; echo swordfish --token=swordfish --silent": "`echo … --silent` matches no pattern",
	} {
		why, _ := cmdline.Parse(line).Outside(patterns(t, "ls *"))
		if why.Brief != want || !strings.Contains(why.Full, "swordfish") {
			t.Errorf("%q: %+v", line, why)
		}
	}
}

func TestSuggestions(t *testing.T) {
	for line, want := range map[string][]string{
		"git add . && git commit -m swordfish; git add a": {"git add *", "git commit *"},
		"npm run build -- a | tail -5":                    {"npm run build *", "tail *"},
		"touch swordfish":                                 {"touch *"},
		"make":                                            {"make"},
		"git -C a commit":                                 nil,
		"go run ./a":                                      nil,
		"sh -c ls":                                        nil,
		"sudo ls":                                         nil,
		"python3 a.py":                                    nil,
		"pipenv run ls":                                   nil,
		"ls >a":                                           nil,
	} {
		got := cmdline.Parse(line).Suggest()
		if _, isOutside := cmdline.Parse(line).Outside(patterns(t, got...)); !slices.Equal(got, want) || isOutside != (want == nil) {
			t.Errorf("%q: %q", line, got)
		}
	}
}
