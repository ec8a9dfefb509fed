package shell_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/pin/shell"
)

func TestTheCommandsOfAText(t *testing.T) {
	for text, want := range map[string]string{
		`echo "item #1"; ./a # ./b`:       "[[echo] [item #1]] [[./a]]",
		`exec env A=1 ./a "$(./b)"`:       "[[./b]] exec [[./a] [?]]",
		`X=a; f() { X=b; }; ./$X.{sh,py}`: "[[./a.sh ./a.py ./b.sh ./b.py]]",
		`"$(dirname "$0")"/a ${Y:-b}`:     "[[dirname] [?]] [[?/a] [? b]]",
		"cat a | sh <<E\n./b\nE":          "[[cat] [a]] [[sh]]<[[cat] [a] [./b\n]]",
		"./a \\\r\n b\r\n":                "[[./a] [b]]",
		`./a "${(%):-%x}" "${.sh.file}"`:  "[[./a] [?] [?]]",
		"./a\nif":                         "[[./a]] fault",
	} {
		commands, err := shell.Commands(text, shell.NewScope())
		var parts []string
		for _, c := range commands {
			if c.Exec {
				parts = append(parts, "exec")
			}
			part := fmt.Sprint(c.Words)
			if c.Input != nil && c.Words[0][0] == "sh" {
				part += fmt.Sprint("<", c.Input)
			}
			parts = append(parts, part)
		}
		if err != nil {
			parts = append(parts, "fault")
		}
		if got := strings.ReplaceAll(strings.Join(parts, " "), shell.Unknown, "?"); got != want {
			t.Errorf("%q is read as %q; want %q", text, got, want)
		}
	}
}

func TestWhetherAProgramRunsOnlyLast(t *testing.T) {
	for text, want := range map[string]bool{
		"set -e; cd src\ngrep -r a .\n":        true,
		"exec /usr/bin/grep -r a .":            true,
		"set -o pipefail; grep -r a . | sort":  true,
		"set -e; grep -r a web; grep -r a src": false,
		"set -e; grep -r a web; echo done":     false,
		"grep -r a web && echo found":          false,
		"for d in a b; do grep -r a $d; done":  false,
		"echo $(grep -r a web)":                false,
		"echo a":                               false,
	} {
		if got := shell.RunsOnlyLast(text, "grep"); got != want {
			t.Errorf("%q: %t", text, got)
		}
	}
}
