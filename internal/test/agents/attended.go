package agents

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// An Answer is what the user says to every question of an attended run.
type Answer bool

// The answers.
const (
	Yes Answer = true
	No  Answer = false
)

// AttendClaude runs Claude Code as its SDK does, with a user who answers. Prompted is then true
// only for a step that they were asked about.
func AttendClaude(t testing.TB, mode string, answer Answer, s Session) Run {
	t.Helper()
	m := ClaudeModel(t, s.Steps)
	args := []string{
		"-p", "--permission-mode", mode, "--verbose", "--input-format", "stream-json", "--output-format", "stream-json",
		"--permission-prompt-tool", "stdio",
	}
	d := dialogue{
		client: "claude", args: append(args, s.Flags...), env: ClaudeEnv(m), model: m,
		opening: `{"type":"user","message":{"role":"user","content":"go"}}`,
	}
	d.results = func(request []byte) []string {
		results, _ := ClaudeResults(request)
		return results
	}
	d.react = func(line []byte) reaction {
		var message struct {
			Type    string
			ID      string `json:"request_id"`
			Request struct {
				Subtype string
				Input   json.RawMessage
			}
		}
		_ = json.Unmarshal(line, &message) // what does not fit is no question
		if message.Type != "control_request" {
			return reaction{isLast: message.Type == "result"}
		}
		response := `{"behavior":"deny","message":"the user said no"}`
		switch {
		case message.Request.Subtype == "elicitation":
			response = answer.elicited()
		case answer == Yes:
			response = fmt.Sprintf(`{"behavior":"allow","updatedInput":%s}`, message.Request.Input)
		}
		const reply = `{"type":"control_response","response":{"subtype":"success","request_id":%q,"response":%s}}`
		return reaction{reply: fmt.Sprintf(reply, message.ID, response), isQuestion: true}
	}
	return d.run(t, s)
}

// AttendCodex runs Codex as its editor extension does, with a user who answers.
func AttendCodex(t testing.TB, answer Answer, s Session) Run {
	t.Helper()
	m := CodexModel(t, s.Steps)
	args := append([]string{"app-server"}, CodexFlags(m)...)
	d := dialogue{
		client: "codex", args: append(args, s.Flags...), model: m, results: CodexResults,
		opening: `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"1"}}}`,
	}
	d.react = func(line []byte) reaction {
		var message struct {
			ID, Error json.RawMessage
			Method    string
			Result    struct{ Thread struct{ ID string } }
		}
		_ = json.Unmarshal(line, &message) // what does not fit is no question
		switch {
		case message.Method != "" && message.ID != nil:
			return reaction{reply: fmt.Sprintf(`{"id":%s,"result":%s}`, message.ID, answer.elicited()), isQuestion: true}
		case message.Error != nil || message.Method == "turn/completed":
			return reaction{isLast: true}
		case string(message.ID) == "1":
			return reaction{reply: `{"method":"initialized"}` + "\n" + `{"id":2,"method":"thread/start","params":{}}`}
		case string(message.ID) == "2":
			const turn = `{"id":3,"method":"turn/start","params":{"threadId":%q,"input":[{"type":"text","text":"go"}]}}`
			return reaction{reply: fmt.Sprintf(turn, message.Result.Thread.ID)}
		}
		return reaction{}
	}
	return d.run(t, s)
}

func (a Answer) elicited() string {
	if a == Yes {
		return `{"action":"accept","content":{}}`
	}
	return `{"action":"decline"}`
}

// A dialogue is a client's protocol with its user interface, in lines of JSON.
type dialogue struct {
	client    string
	args, env []string
	model     *Model
	opening   string
	react     func(line []byte) reaction
	results   func(request []byte) []string
}

type reaction struct {
	reply              string
	isQuestion, isLast bool
}

func (d dialogue) run(t testing.TB, s Session) Run {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(Program(t, d.client), d.args...)
	cmd.Dir = s.Dir
	cmd.Env = append(d.env, s.Env...)
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Minute
	in, err := cmd.StdinPipe()
	testenv.OK(t, err)
	out, err := cmd.StdoutPipe()
	testenv.OK(t, err)
	testenv.OK(t, cmd.Start())

	r := Run{Prompted: make([]bool, len(s.Steps)), Questions: make([][]string, len(s.Steps))}
	var output strings.Builder
	fmt.Fprintln(in, d.opening)
	lines := bufio.NewScanner(out)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		fmt.Fprintln(&output, lines.Text())
		next := d.react(lines.Bytes())
		if n := len(d.results(d.model.LastRequest())); next.isQuestion && n < len(s.Steps) {
			r.Prompted[n] = true
			r.Questions[n] = append(r.Questions[n], lines.Text())
		}
		if next.reply != "" {
			fmt.Fprintln(in, next.reply)
		}
		if next.isLast {
			in.Close()
		}
	}
	err = cmd.Wait()
	r.Output = output.String()
	r.Request = d.model.LastRequest()
	r.Results = d.results(r.Request)
	if err != nil || len(r.Results) != len(s.Steps) {
		t.Fatalf("%s: %v; %d steps gave the results %q\n%.4000s%s", cmd, err, len(s.Steps), r.Results, r.Output, &stderr)
	}
	return r
}
