// Package running holds what a handler's context says about the call that runs: that
// it is behind the read-only fence, and how much of its time is left. Both are plain
// data, so that packages that do not know the dispatcher can respect them.
package running

import (
	"context"
	"errors"
)

// ErrRefused is dispatch.ErrRefused. It is here because contract refuses calls too.
var ErrRefused = errors.New("the call is refused")

// ErrNotStarted is dispatch.ErrNotStarted. It is here because a server's handler knows what it never sent.
var ErrNotStarted = errors.New("the call did not start")

// ErrClosed marks the failure to reach a server that has been closed. Another may have taken its place.
var ErrClosed = errors.New("the server is closed")

// ErrSuspended marks the refusal of a call that was decided as a trusted read, and is now a Declared
// tool's. Nothing has run, so a dispatcher may decide on it anew.
var ErrSuspended = errors.New("the read is suspended")

type fenceKey struct{}

// Fence returns a context in which only trusted read-only tools may run. No context
// that derives from it can lift that.
func Fence(ctx context.Context) context.Context {
	if Fenced(ctx) {
		return ctx
	}
	return context.WithValue(ctx, fenceKey{}, true)
}

// Fenced reports whether ctx comes from the handler of a trusted read-only tool.
func Fenced(ctx context.Context) bool { return ctx.Value(fenceKey{}) != nil }

// VerifierKey is the key for which a call's context answers [Verifier], with a string.
type VerifierKey struct{}

// Verifier returns a name for whoever made a call from behind the read-only fence, or "" for any other
// caller. Such a one may be checking another's work, so a tool keeps apart what it stores for each.
func Verifier(ctx context.Context) string {
	name, _ := ctx.Value(VerifierKey{}).(string)
	return name
}
