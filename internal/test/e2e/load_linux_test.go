package e2e_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// flood starts serve, and sends it pings until it stops reading them. It reads no answer.
func flood(t *testing.T) (cmd *exec.Cmd, in *os.File, out io.Reader, unsent string, pings int) {
	cmd = command(testspace.New(t, nil), "serve")
	theirs, in, err := os.Pipe()
	OK(t, err)
	defer theirs.Close()
	t.Cleanup(func() { in.Close() })
	cmd.Stdin = theirs
	out, err = cmd.StdoutPipe()
	OK(t, err)
	start(t, cmd)
	padding := strings.Repeat("x", 1000)
	for pings = 1; pings < 30_000; pings++ {
		line := fmt.Sprintf(`{"jsonrpc":"2.0","id":"%s%d","method":"ping"}`+"\n", padding, pings)
		OK(t, in.SetWriteDeadline(time.Now().Add(time.Second)))
		n, err := in.WriteString(line)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			OK(t, in.SetWriteDeadline(time.Time{}))
			return cmd, in, out, line[n:], pings
		}
		OK(t, err)
	}
	t.Fatalf("it has read %d pings whose answers no one reads", pings)
	return nil, nil, nil, "", 0
}

func TestAClientThatStopsReadingLosesNoAnswer(t *testing.T) {
	t.Parallel()
	_, in, out, unsent, pings := flood(t)
	go func() {
		_, _ = in.WriteString(unsent) // a failure shows as a missing answer
		in.Close()
	}()
	answered := map[string]bool{}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		has(t, lines.Text(), `"result":`)
		answered[member(lines.Text(), "id")] = true
	}
	if len(answered) != pings {
		t.Errorf("%d of %d pings were answered", len(answered), pings)
	}
}

func TestServeCanBeEndedWhileItsClientDoesNotRead(t *testing.T) {
	t.Parallel()
	cmd, _, _, _, _ := flood(t)
	OK(t, cmd.Process.Signal(syscall.SIGTERM))
	Eventually(t, "it has ended", func() bool { return !Alive(fmt.Sprint(cmd.Process.Pid)) })
}

func TestCallsGoOnWhenNeitherTheLogNorStderrTakesAnything(t *testing.T) {
	t.Parallel()
	s := testspace.New(t, testspace.Script("scan", "echo found", ""))
	OK(t, os.Mkdir(filepath.Join(s.Home, "audit.jsonl"), 0o700))
	cmd := command(s, "serve")
	stderr, err := cmd.StderrPipe()
	OK(t, err)
	w := dial(t, cmd, older)
	for range 1000 { // each logs a line, and together they fill the pipe
		has(t, w.call("absent", "{}"), "unknown tool")
	}
	has(t, w.call("scan", "{}"), "found")
	first, err := bufio.NewReader(stderr).ReadString('\n')
	OK(t, err)
	has(t, first, "missing from the audit log")
}

func TestMoreConnectionsThanDescriptorsWaitTheirTurn(t *testing.T) {
	t.Parallel()
	testspace.Sandbox(t)
	s := testspace.New(t, testspace.Script("scan", "sleep 0.05; echo found", ""))
	s.Open().Trust("scan")
	cmd := exec.Command("sh", "-c", "ulimit -n 160 && exec toolgrade serve --http 127.0.0.1:0")
	cmd.Dir, cmd.Env = s.Dir, command(s).Env
	url := listen(t, cmd)
	client := &http.Client{Timeout: Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}
	defer client.CloseIdleConnections()
	var calls sync.WaitGroup
	for range 200 {
		calls.Go(func() {
			if said, err := postCall(client, url, "scan"); err != nil || !strings.Contains(said, "found") {
				t.Errorf("%s, %v", said, err)
			}
		})
	}
	calls.Wait()
}

func postCall(client *http.Client, url, tool string) (string, error) {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"_meta":{`+
		`"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{}}}}`, tool, modern)
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {modern}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {tool},
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	said, err := io.ReadAll(response.Body)
	return string(said), err
}

// It lowers this process's limit, so it must not run beside other tests.
func TestAShortageOfDescriptorsDoesNotOutlastItself(t *testing.T) {
	testspace.Sandbox(t)
	s := testspace.New(t, testspace.Script("scan", "echo found", ""))
	h := s.Open()
	h.Trust("scan")
	var roomy syscall.Rlimit
	OK(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &roomy))
	for _, path := range []string{testspace.Config, testspace.Policy, testspace.Manifest("scan"), ".toolgrade/tools", "scan.sh"} {
		h.Run("scan", "{}")
		OK(t, os.Chtimes(s.Path(path), time.Now(), time.Now()))
		time.Sleep(50 * time.Millisecond) // a stat that is younger is never relied on
		OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: roomy.Max}))
		_, err := h.Try("scan", "{}")
		OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &roomy))
		Says(t, err, "too many open files")
		if _, err := testspace.Call(h.ReadOnly(), "scan", "{}"); err != nil {
			t.Fatalf("after %s could not be read: %v", path, err)
		}
	}
}

func TestAReadOnlyStateFolderCanBeRead(t *testing.T) {
	t.Parallel()
	s, digest := initialized(t)
	output(t, command(s, "enable", "scan", "--digest", digest))
	for _, locks := range []string{"kept", "deleted"} { // a backup or an image may leave them out
		cmd := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `
			[ "$1" = kept ] || rm "$TOOLGRADE_HOME"/*.lock "$TOOLGRADE_HOME"/audit.jsonl
			mount --bind -o ro "$TOOLGRADE_HOME" "$TOOLGRADE_HOME" || exit
			echo mounted
			toolgrade list && toolgrade explain scan && toolgrade audit && toolgrade call scan --read-only && ! toolgrade revoke scan`, "sh", locks)
		cmd.Dir, cmd.Env = s.Dir, command(s).Env
		out, err := cmd.CombinedOutput()
		if !strings.Contains(string(out), "mounted") {
			Missing(t, fmt.Sprintf("a mount namespace: %s", out))
		}
		has(t, fmt.Sprintf("%s\nended with %v", out, err), "trusted (confined)", "found", "read-only file system", "ended with <nil>")
	}
}

func TestOutputThatCannotBeWrittenIsNoSuccess(t *testing.T) {
	t.Parallel()
	s := testspace.New(t, testspace.Script("scan", "echo found", ""))
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	OK(t, err)
	defer full.Close()
	for _, args := range []string{"call scan", "list", "list --json", "audit", "audit --json", "approver list"} {
		var stderr strings.Builder
		cmd := command(s, strings.Fields(args)...)
		cmd.Stdout, cmd.Stderr = full, &stderr
		if err := cmd.Run(); err == nil || !strings.Contains(stderr.String(), "no space left") {
			t.Errorf("%s ended with %v: %s", args, err, &stderr)
		}
	}
}

func TestListAndCallAgreeInACopyBeforeInit(t *testing.T) {
	t.Parallel()
	s, digest := initialized(t)
	output(t, command(s, "enable", "scan", "--digest", digest))
	clone := &testspace.Space{Dir: s.Dir + "-copy", Home: s.Home}
	OK(t, os.CopyFS(clone.Dir, os.DirFS(s.Dir)))
	said, err := command(clone, "call", "scan").CombinedOutput()
	has(t, fmt.Sprint(string(said), err), "toolgrade init", "exit status 3")
	for _, args := range [][]string{{"list"}, {"list", "--json"}} {
		said, _ := command(clone, args...).Output()
		if strings.Contains(string(said), "enabled") || !strings.Contains(string(said), "withheld") {
			t.Errorf("%s says:\n%s", args, said)
		}
	}
	output(t, command(clone, "init"))
	has(t, output(t, command(clone, "call", "scan", "--read-only")), "found")
}
