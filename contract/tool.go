package contract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/running"
	"github.com/toolgrade/toolgrade/internal/trust"
	"github.com/toolgrade/toolgrade/provenance"
)

// The failures that a dispatcher or its caller tells apart, with [errors.Is].
var (
	// ErrUnknownTool means that no tool has the name.
	ErrUnknownTool = errors.New("unknown tool")
	// ErrWithheld means that the tool did not run because it changed, was revoked or
	// expired, or because its trust could not be checked.
	ErrWithheld = errors.New("the tool is withheld")
	// ErrLost is for a [Handler] to wrap when it can't tell whether the call took
	// effect, as after a broken connection.
	ErrLost = errors.New("the connection to the tool was lost")
	// ErrWriteRefused means that a confined tool failed after the sandbox had refused it a write or a request.
	ErrWriteRefused = errors.New("the tool attempted a write or a request, which was refused")
)

// A Handler runs one call. The arguments are a JSON object that has passed the input
// schema; the handler must not change them. It should return soon after ctx ends,
// and not before its effects have stopped.
type Handler func(ctx context.Context, args json.RawMessage) (Result, error)

// A Tool is a contract together with its code. Holding a Trusted Tool is the
// guarantee that this very code was vouched for: the two can't be recombined.
type Tool struct{ b *binding }

type binding struct {
	contract ToolContract
	handler  Handler
	confined bool
	starts   []string
	check    func() error
}

// Bind gives a contract a handler. The result is Declared, whatever c was.
func Bind(c ToolContract, h Handler) Tool {
	return Tool{&binding{contract: ToolContract{def: c.def}, handler: h}}
}

func init() {
	trust.Seal = func(t Tool, terms trust.Terms[provenance.Provenance, Risk]) Tool {
		c := ToolContract{def: t.b.contract.def, patient: terms.Patient}
		s := standing{terms.Provenance, c.Risk()}
		if terms.Provenance.Level() == provenance.Trusted {
			s.risk = terms.Risk
		}
		c.vouch = &s
		// A reach is a fact only where it is both signed and enforced.
		if c.trusted() && terms.Confined {
			c.reach = Reach{NetworkReach(terms.Reach.Network), WriteReach(terms.Reach.Writes), terms.Reach.ReadsNothing}
		}
		return Tool{&binding{
			contract: c, handler: t.b.handler, confined: terms.Confined, starts: terms.Starts, check: terms.Check,
		}}
	}
}

// Contract returns the tool's contract.
func (t Tool) Contract() ToolContract {
	if t.b == nil {
		return ToolContract{}
	}
	return t.b.contract
}

// Confined reports whether the kernel holds each call: to reading or, for a tool that
// has `writes`, to those. The test for a read is [ToolContract.TrustedReadOnly].
func (t Tool) Confined() bool { return t.b != nil && t.b.confined }

// Starts returns the folders at which the tool may start a relative path, as its manifest or its
// server's entry shows them. It is nil where that names none.
func (t Tool) Starts() []string {
	if t.b == nil {
		return nil
	}
	return slices.Clone(t.b.starts)
}

// Reach returns its contract's.
func (t Tool) Reach() Reach { return t.Contract().Reach() }

// Check reports whether the tool still stands as its contract says. For a tool from
// the foundry it fails with [ErrWithheld] once the ledger or the code has moved on.
func (t Tool) Check() error {
	switch {
	case t.b == nil || t.b.handler == nil:
		return errors.New("the tool has no handler")
	case t.b.check != nil:
		return t.b.check()
	}
	return nil
}

// Run calls the handler if [Tool.Check] passes. It applies no schema, policy,
// timeout or barrier: that is a dispatcher's job.
//
// The context that a trusted read-only tool's handler gets is behind the fence: with it,
// Run and every dispatcher refuse a tool that is not trusted read-only.
func (t Tool) Run(ctx context.Context, args json.RawMessage) (Result, error) {
	if err := t.Check(); err != nil {
		return Result{}, err
	}
	if t.b.contract.TrustedReadOnly() {
		ctx = running.Fence(ctx)
	} else if running.Fenced(ctx) {
		err := fmt.Errorf("%s is refused: a read-only tool runs it, "+
			"and only trusted read-only tools pass the read-only fence", printable(t.b.contract.Name()))
		return Result{}, hint.Mark(err, running.ErrRefused)
	}
	result, err := t.b.handler(ctx, args)
	// Only the foundry's handlers check trust again, before they start anything. Any
	// other that says "withheld" or "not started" has run, and speaks of some other tool.
	saysItDidNotRun := errors.Is(err, ErrWithheld) || errors.Is(err, running.ErrNotStarted)
	if t.b.check == nil && saysItDidNotRun {
		err = hint.Unmark(err, ErrWithheld, running.ErrNotStarted)
	}
	return result, err
}
