package foundry_test

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// oneAtATime is a server whose tool gives its process id. While the file "fault" is there,
// a call blocks the server, deadlocks all its tools, or alone gets no answer.
const oneAtATime = `#!/bin/sh
while read -r line; do
	case $line in *'"id":'*) id=${line#*\"id\":}; id=${id%%[,\}]*} ;; *) continue ;; esac
	case $line in
	*'"initialize"'*) reply='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
	*'"tools/list"'*) reply='"result":{"tools":[{"name":"who","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
	*'"tools/call"'*)
		case $deadlocked$(cat fault 2>/dev/null) in
		block) sleep 600 ;;
		deadlock*) deadlocked=deadlock; continue ;;
		slow) continue ;;
		esac
		reply='"result":{"content":[{"type":"text","text":"process '$$'"}]}' ;;
	*) reply='"error":{"code":-32601,"message":"no such method"}' ;;
	esac
	echo '{"jsonrpc":"2.0","id":'"$id,$reply}"
done
`

func TestAReaderThatStopsAnsweringIsRestarted(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	testspace.Sandbox(t)
	for _, c := range []struct {
		name, fault string
		cancel      bool // the client gives up first
		timeouts    int
		restarts    bool
	}{
		{name: "blocked", fault: "block", timeouts: 1, restarts: true},
		{name: "blocked and cancelled", fault: "block", cancel: true, restarts: true},
		{name: "deadlocked", fault: "deadlock", timeouts: 2, restarts: true},
		{name: "one slow call", fault: "slow", timeouts: 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := testspace.New(t, testspace.Files{"server.sh": oneAtATime, testspace.Config: "[servers.s]\ncommand = [\"./server.sh\"]\ntimeout_ms = 2000\n"})
			log, err := os.Create(s.Path("../log"))
			OK(t, err)
			defer log.Close()
			h := s.Open(toolgrade.WithLogger(slog.New(slog.NewTextHandler(log, nil))))
			h.Trust("s__who")
			before := h.Run("s__who", "{}")

			s.Write("fault", c.fault)
			for range c.timeouts {
				_, err := h.Try("s__who", "{}")
				Says(t, err, "timed out")
			}
			if c.cancel {
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(time.Second, cancel)
				_, err := h.Call(ctx, dispatch.Call{Name: "s__who"})
				Says(t, err, "canceled")
				Eventually(t, "the reader has ended", func() bool { return !Alive(before[len("process "):]) })
			}
			OK(t, os.Remove(s.Path("fault")))

			restarted := h.Run("s__who", "{}") != before
			named := strings.Contains(s.Read("../log"), "restarted\" server=s unanswered=s__who")
			if restarted != c.restarts || named != c.restarts {
				t.Errorf("restarted: %t; the log has:\n%s", restarted, s.Read("../log"))
			}
		})
	}
}
