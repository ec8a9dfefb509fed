//go:build unix

package script_test

import (
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestAnArgumentThatNothingExpandsIsRefused(t *testing.T) {
	const echoes = `echo "$1"`
	for _, c := range []struct{ keys, script, refusal string }{
		{`command = ["./say.sh", "$VAR"]`, echoes, "no shell reads"},
		{`command = ["sh", "say.sh", "--word=$VAR"]`, echoes, "no shell reads"},
		{`command = ["echo", "data/$VAR.csv"]`, "", "no shell reads"},
		{`command = ["./say.sh"]` + "\nenv.WORD = '$VAR'", `echo "$WORD"`, "no shell reads"},
		{`command = ["sh", "-c", "echo ${VAR:-none}"]`, "", "the argument is ignored"},

		{`command = ["sh", "-c", './say.sh "$VAR"']`, echoes, ""},
		{`command = ["env", "sh", "-c", 'eval echo $1', "sh", "$VAR"]`, "", ""},
		{`command = ["./say.sh", "$VAR"]`, `eval echo "$1"`, ""},
		{`command = ["./say.sh", "$VAR"]`, `sh -c "echo $1"`, ""},
		{`command = ["./say.sh", "$VAR"]`, `echo "$VAR"`, ""},
	} {
		t.Run(c.keys+" "+c.script, func(t *testing.T) {
			spell := strings.NewReplacer("VAR", "TOOLGRADE_INPUT_WORD").Replace
			const rest = "\nname = 'say'\ninput_schema = { type = 'object', properties.word.type = 'string' }\n"
			files := testspace.Script("say", spell(c.script), "")
			files[testspace.Manifest("say")] = spell(c.keys) + rest
			files[testspace.Policy] = "default = 'allow'"
			h := testspace.New(t, files).Open()
			said, called := h.Try("say", `{"word": "wren"}`)
			if c.refusal == "" {
				testenv.OK(t, called)
				if said != "wren\n" {
					t.Errorf("it said %q", said)
				}
				return
			}
			_, adopted := h.Foundry().Adopt(t.Context(), "say", foundry.AdoptOptions{Unconfined: true})
			for _, err := range []error{called, adopted} {
				testenv.Says(t, err, c.refusal)
				if next := hint.Terminal.Next(err); !strings.Contains(next, `["sh", "-c", `) {
					t.Errorf("the hint is %q", next)
				}
			}
		})
	}
}
