package foundry_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// writer is a script that makes no claim.
func writer(t *testing.T, body, more string) testspace.Host {
	s := testspace.New(t, testspace.Script("tool", body, more))
	s.Edit(testspace.Manifest("tool"), "read_only = true\n", "")
	return s.Open()
}

func TestWhatAScriptIsGiven(t *testing.T) {
	t.Setenv("API_SECRET", "hunter2")
	t.Setenv("HUE", "red")
	h := writer(t, "cat; env", `env = { A = "${HUE}", B = "${env:HUE}", C = "${NOPE:-blue}", D = "cost$5" }
input_schema = { type = "object", properties = { path = {}, n = {}, list = {}, nul = {}, large = {} } }`)
	args := `{"path":"a b; $(c)","n":4611686018427387905,"list":[1],"nul":"\u0000","PATH":"x","large":"` + strings.Repeat("x", 200_000) + `"}`
	stdin, env, _ := strings.Cut(h.Run("tool", args), "\n")
	if stdin != args {
		t.Errorf("stdin was %.200q", stdin)
	}
	for _, line := range []string{"A=red", "B=red", "C=blue", "D=cost$5", "TOOLGRADE_INPUT_PATH=a b; $(c)", "TOOLGRADE_INPUT_N=4611686018427387905"} {
		if !strings.Contains("\n"+env, "\n"+line+"\n") {
			t.Errorf("the environment lacks %s", line)
		}
	}
	if strings.Contains(env, "hunter2") || strings.Count(env, "TOOLGRADE_INPUT_") != 2 {
		t.Errorf("the environment has too much:\n%.2000s", env)
	}
	h.Edit(testspace.Manifest("tool"), "${NOPE:-blue}", "${NOPE}")
	_, err := h.Try("tool", "")
	Says(t, err, "NOPE")
}

func TestAStellaFolderRunsUnchangedAndGrantsNothing(t *testing.T) {
	h := testspace.New(t, testspace.Files{
		testspace.Config: "tool_dirs = [\".stella/tools\"]\ninput_env_prefix = \"STELLA_INPUT_\"\n",
		".stella/tools/hi.toml": `name = "hi"
description = "Greets."
command = ["sh", "-c", "echo hi $STELLA_INPUT_WHO"]
read_only = true
input_schema = { type = "object", properties.who = { type = "string" } }
[foundry]
adopted = true
enabled = true
`}).Open()
	if got := h.Run("hi", `{"who":"you"}`); got != "hi you\n" || testspace.Names(h.ReadOnly()) != "" {
		t.Errorf("it printed %q; the fence has %q", got, testspace.Names(h.ReadOnly()))
	}
}

func TestHowAScriptEnds(t *testing.T) {
	_, err := writer(t, "echo why >&2; exit 7", "").Try("tool", "")
	Says(t, err, "exit status 7", "why")

	h := writer(t, "echo once >> log; kill -9 $$", "idempotent = true")
	if _, err = h.Try("tool", ""); !errors.Is(err, dispatch.ErrOutcomeUnknown) || h.Read("log") != "once\n" {
		t.Errorf("after a death the log is %q, and the error %v", h.Read("log"), err)
	}

	result, err := writer(t, "head -c 5000000 /dev/zero", "").Call(t.Context(), dispatch.Call{Name: "tool"})
	if err != nil || !result.Truncated || len(result.Text) > 4<<20+100 || !strings.Contains(result.Text, "truncated") {
		t.Errorf("%d bytes, truncated %t, error %v", len(result.Text), result.Truncated, err)
	}

	_, err = writer(t, "echo text", `output_schema = { type = "object" }`).Try("tool", "")
	Says(t, err, "output schema")
}

func TestATimeoutEndsTheWholeGroup(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	for ms := 200; ms < 60_000; ms *= 4 { // on a busy machine the time may be up before there is a child
		h := writer(t, "sleep 600 & echo $! > pid; wait", "timeout_ms = "+strconv.Itoa(ms))
		_, err := h.Try("tool", "")
		if pid := h.Read("pid"); pid != "" {
			Says(t, err, "timed out", "outcome unknown")
			Eventually(t, "the child is gone", func() bool { return !Alive(pid) })
			return
		}
	}
	t.Fatal("the script never started")
}

func TestOneBadSourceTakesNoOtherDown(t *testing.T) {
	files := testspace.Script("good", "echo fine", "")
	maps.Copy(files, testspace.Script("twice", "echo one", ""))
	maps.Copy(files, testspace.Script("builtin", "echo impostor", ""))
	maps.Copy(files, testspace.Script("clash", "true", `input_schema = { type = "object", properties = { a-b = {}, a_b = {} } }`))
	files[testspace.Manifest("again")] = files[testspace.Manifest("twice")]
	files[testspace.Manifest("bad")] = "name = \"bad\"\nreadonly = true\n"
	h := testspace.New(t, files).Open(toolgrade.WithTools(contract.Must(contract.Func("builtin", contract.Spec{}, func(context.Context, struct{}) (string, error) { return "genuine", nil }))))
	if got := testspace.Names(h.Dispatcher); got != "builtin good" || h.Run("builtin", "") != "genuine" {
		t.Errorf("the tools are %q", got)
	}
	_, err := h.Try("twice", "")
	Says(t, err, "more than once", "again.toml", "twice.toml")
	_, problems := h.Foundry().Survey(t.Context(), false)
	all, _ := json.Marshal(problems)
	for _, word := range []string{"bad.toml:2", "TOOLGRADE_INPUT_A_B", "the host"} {
		if !strings.Contains(string(all), word) {
			t.Errorf("no problem says %q: %s", word, all)
		}
	}
}

func TestAnUnconfinedWitness(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	for _, c := range []struct{ body, claims, input, verdict, says string }{
		{"echo found", "", "", "passed", ""},
		{"echo x > out.txt; echo found", "", "", "caught writing", "out.txt"},
		{"rm kept.txt; echo found", "", "", "caught writing", "kept.txt"},
		{"true", "", "", "failed", "empty"},
		{"cat", "", `{"a":"b"}`, "failed", "echo"},
		{"exit 1", "", "", "failed", "exit status 1"},
		{"echo x > out.txt; echo done", "idempotent = true", "", "passed", ""},
		{"echo x >> out.txt; echo done", "idempotent = true", "", "failed", "idempotent"},
	} {
		h := testspace.New(t, testspace.Script("tool", c.body, "")).Open()
		h.Write("kept.txt", "kept")
		if c.claims != "" {
			h.Edit(testspace.Manifest("tool"), "read_only = true", c.claims)
		}
		if c.input != "" {
			h.Edit(testspace.Manifest("tool"), "input = {}", `input = { a = "b" }`)
		}
		review, err := h.Foundry().Adopt(t.Context(), "tool", foundry.AdoptOptions{Unconfined: true})
		OK(t, err)
		if r := review.Tools[0]; r.Verdict != c.verdict || !strings.Contains(r.Reason, c.says) || r.Confined {
			t.Errorf("%s: %s, %s", c.body, r.Verdict, r.Reason)
		}
		if h.Read("out.txt") != "" || h.Read("kept.txt") != "kept" {
			t.Errorf("%s: the real workspace changed", c.body)
		}
	}
}

func TestAWitnessNeedsACaseAndHoldsItToExpect(t *testing.T) {
	h := writer(t, "echo found", "")
	h.Edit(testspace.Manifest("tool"), "input = {}", "input = {}\nexpect = \"TODO\"")
	if r := h.Adopt("tool").Tools[0]; r.Passed() || !strings.Contains(r.Reason, "TODO") {
		t.Errorf("%s: %s", r.Verdict, r.Reason)
	}
	h.Edit(testspace.Manifest("tool"), "[[witness]]\ninput = {}\nexpect = \"TODO\"", "")
	if r := h.Adopt("tool").Tools[0]; r.Verdict != "needs a case" || !strings.Contains(r.Next, "[[witness]]") {
		t.Errorf("%s: %s", r.Verdict, r.Next)
	}
	h.Write(testspace.Policy, "[[rule]]\neffect = \"deny\"\ntools = [\"tool\"]\n")
	_, err := h.Open().Foundry().Adopt(t.Context(), "tool", foundry.AdoptOptions{Input: json.RawMessage("{}")})
	Says(t, err, "can't be witnessed unconfined")
}

func TestWhatIsPinned(t *testing.T) {
	for files, pinned := range map[string]string{"": "main.sh", `files = ["main.sh", "lib"]`: "lib/util.sh"} {
		h := testspace.New(t, testspace.Files{
			"main.sh": "echo main", "lib/util.sh": "# util",
			testspace.Manifest("scan"): "name = \"scan\"\ndescription = \"d\"\ncommand = [\"sh\", \"main.sh\"]\nread_only = true\n" + files + "\n[[witness]]\ninput = {}\n",
		}).Open()
		h.Trust("scan")
		h.Write("other.txt", "not code")
		if !trusted(h) {
			t.Error("another file ended its trust")
		}
		h.Write(pinned, "echo changed")
		_, err := h.Try("scan", "")
		Says(t, err, pinned+" changed")
	}
}
