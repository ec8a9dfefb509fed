package policy_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/gate/policy"
)

func TestDiffSeesAnEditOfCommands(t *testing.T) {
	rule := func(effect, commands string) *policy.Policy {
		text := "[[rule]]\neffect = 'allow'\ntools = ['*']\ncommands = ['go *']\n" +
			"[[rule]]\neffect = '" + effect + "'\ntools = ['shell']\n" + commands
		p, err := policy.Parse(".", "policy.toml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	for _, edit := range [][3]string{
		{"allow", "commands = ['git status']", "commands = ['git *']"},
		{"allow", "commands = ['git status']", ""},
		{"deny", "commands = ['git *']", "commands = ['git push *']"},
		{"deny", "", "commands = ['git push *']"},
		{"ask", "commands = ['go *']", "commands = ['go run *']"},
	} {
		before := rule(edit[0], edit[1])
		if got := policy.Diff(before, rule(edit[0], edit[2])).Verdict; got == policy.Same || got == policy.Narrower {
			t.Errorf("%q is %v", edit, got)
		}
		if got := policy.Diff(before, rule(edit[0], edit[1])).Verdict; got != policy.Same {
			t.Errorf("no edit of %q is %v", edit[:2], got)
		}
	}
}
