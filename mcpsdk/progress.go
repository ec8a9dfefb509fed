package mcpsdk

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/running"
)

// heard has the context of each call in flight whose host listens, by its progress token. The
// SDK fixes a client's handler before there is a session or a tool, so neither can hold this.
var heard sync.Map

// HandleProgress is a ProgressNotificationHandler for the client whose sessions are given to [Tools].
// With it, their progress reaches [dispatch.WithProgress]. It ignores that of any other request.
func HandleProgress(_ context.Context, req *mcp.ProgressNotificationClientRequest) {
	p := req.Params
	token, _ := p.ProgressToken.(string)
	if ctx, found := heard.Load(token); found {
		progress := contract.Progress{Done: p.Progress, Total: p.Total, Message: p.Message}
		contract.ReportProgress(ctx.(context.Context), progress)
	}
}

// askForProgress gives a request a token, if the host listens. No other server can guess it.
func askForProgress(ctx context.Context, params *mcp.CallToolParams) (done func()) {
	if !running.Heard(ctx) {
		return func() {}
	}
	token := rand.Text()
	params.Meta = mcp.Meta{"progressToken": token}
	heard.Store(token, ctx)
	return func() { heard.Delete(token) }
}

// relayProgress returns a context whose call reports to the client that made req, if that has asked.
func relayProgress(ctx context.Context, req *mcp.CallToolRequest) context.Context {
	token := req.Params.GetProgressToken()
	if token == nil {
		return ctx
	}
	var done float64
	return dispatch.WithProgress(ctx, func(_ dispatch.Record, p contract.Progress) {
		if p.Done > done {
			done = p.Done
		} else { // MCP has the number rise with each notification
			done++
			p.Total = 0
		}
		params := &mcp.ProgressNotificationParams{
			ProgressToken: token, Progress: done, Total: p.Total, Message: cmp.Or(p.Message, p.Output),
		}
		_ = req.Session.NotifyProgress(ctx, params) // a client that has gone misses the result too
	})
}
