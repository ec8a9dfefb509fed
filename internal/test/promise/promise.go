// Package promise uses each Go name that the released manual shows, as a program that follows
// that manual would. It is only ever compiled: .ci/api does so against the release and against
// the checkout. Add a name here when a release's manual first shows it, and remove one only with
// its upgrade step in CHANGELOG.md.
package promise

import (
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/otelhook"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/foundry/ledger/ledgertest"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/manifest"
	"github.com/toolgrade/toolgrade/mcpingest"
	"github.com/toolgrade/toolgrade/mcpsdk"
)

// Open follows the released manual on services and the ledger.
func Open(ctx context.Context, files fs.FS, key ssh.Signer, keeper dispatch.GrantKeeper, log io.Writer) error {
	var store ledger.Store
	store, err := postgres.Open(ctx, "", postgres.WithStaleAfter(time.Second))
	if err != nil {
		return err
	}
	ask := func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
		return []dispatch.Answer{dispatch.No, dispatch.Once, dispatch.ForSession, dispatch.Always}[len(q.Answers)], nil
	}
	redact := func(_ context.Context, _ dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
		out.Result.Text, out.Result.Structured, out.Result.MCP, out.Result.Refused = "", nil, nil, nil
		return out, nil
	}
	w, err := toolgrade.Open(ctx, "",
		toolgrade.AsService(toolgrade.Service{
			Files: files, Gate: gate.Basic{}, Approvers: []ssh.PublicKey{key.PublicKey()},
			Project: "", Folder: "", Grants: keeper, Audit: log,
		}),
		toolgrade.WithBound(toolgrade.Bound{Reads: nil, Writes: nil, Hosts: nil, Env: nil}),
		toolgrade.WithLedger(store), toolgrade.WithApprover(dispatch.AnswerFunc(ask)), toolgrade.WithGrantKey(key),
		toolgrade.WithFilter(redact), toolgrade.WithAuditedArgs(), toolgrade.WithReadShell(), toolgrade.WithObserver(nil),
	)
	if err != nil {
		return err
	}
	var standings []foundry.Standing
	standings, problems := w.Foundry().Survey(ctx, false)
	if _, err := json.Marshal(standings); err != nil || problems[0].Message != "" {
		return w.ReloadTools()
	}
	_, err = w.Profile("")
	return err
}

// Call follows the released pages on the library and sessions.
func Call(ctx context.Context, d *dispatch.Dispatcher, server *mcp.Server, session *mcp.ClientSession) string {
	spec := contract.Spec{Delegates: true, Claims: contract.Claims{
		ReadOnly: contract.Yes, Idempotent: contract.Yes, Destructive: contract.No, OpenWorld: contract.No,
	}}
	tool := contract.Must(contract.Func("clock", spec, func(context.Context, struct{}) (string, error) { return "", nil }))
	_, _ = tool.Run(ctx, nil)
	_, _, _ = tool.Contract().TrustedReadOnly(), tool.Contract().TrustedIdempotent(), tool.Reach()
	_, _ = mcpsdk.Tools(ctx, "", session)
	_, _, _ = d.Add(tool), d.Remove(""), mcpsdk.Register(ctx, server, d)

	d = dispatch.From(ctx).ReadOnly().As("").InMode(gate.Plan).Only("").Within(gate.Limits{}).Session("").Isolated()
	_, _, _, _ = d.Tools(ctx), d.OpenAITools(ctx), d.OpenAIResponsesTools(ctx), d.AnthropicTools(ctx)
	_, err := d.WithApprover(nil).Call(ctx, dispatch.Call{})
	turn := d.Turn(ctx)
	turn.Offer(dispatch.Call{})
	return turn.Commit(nil)[0].Text() + d.Batch(ctx, nil)[0].Text() + dispatch.FailureOf(err).Hint
}

// The rest, which the manual only names.
var (
	_ = []error{
		dispatch.ErrRefused, dispatch.ErrInvalidArgs, dispatch.ErrOutcomeUnknown, dispatch.ErrResultWithheld,
		contract.ErrUnknownTool, contract.ErrWriteRefused,
	}
	_, _, _ = dispatch.New, otelhook.New, ledgertest.TestStore
	_, _, _ = manifest.Decode, manifest.Encode, policy.Diff
	_, _    = mcpingest.Decode, mcpingest.Advertise
	_, _    = contracttest.ArgumentsUnder, contracttest.RequestsFor
	_, _, _ = contracttest.CeilingHolds, contracttest.CeilingIsMonotone, contracttest.FenceHolds
	_, _    = contracttest.ClaimsAddNoPower, contracttest.AllowsNoMore
	_, _    = contracttest.LeavesUnchanged, contracttest.RunsAsOneByOne
)
