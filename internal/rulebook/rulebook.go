// Package rulebook is what the rest of this module asks of a policy, beyond what a host needs.
//
// Package policy sets [Of] and [Compile]. So they are not among its public names, and a
// package that only asks whether a gate is a policy links no CEL.
package rulebook

import "github.com/toolgrade/toolgrade/gate"

// A Book is the rules of a policy, as they are at each call of a method.
type Book interface {
	// Defaults reports whether the answer to a call comes from the key default alone: no rule, limit,
	// mode or claim gives the same answer, in either file.
	Defaults(r gate.Request) bool

	// Forbids reports whether the tools of a deny rule match the name, whatever else that rule
	// asks for, and returns the rule's decision. While an edit is broken it is true of every tool.
	Forbids(name string) (gate.Decision, bool)

	// ReadsTyped reports whether a condition calls typed(). If none does, the policy has no use for the user's messages.
	ReadsTyped() bool

	// Topics returns what each rule and table speaks of.
	Topics() []Topic

	// Widening returns the call, if any, by which policy.Diff finds this policy wider than another.
	Widening(than gate.Gate) (gate.Request, bool)
}

// Of returns the book of a *policy.Policy, and nil for any other gate, even one that embeds a policy.
// The books of one policy are equal.
var Of = func(gate.Gate) Book { return nil }

// A Condition is a compiled `when` outside any policy: the scope of a grant. It sees what a rule's
// does, with the labels that tools have before any [[label]].
type Condition func(r gate.Request, principal string) bool

// Holds reports whether the condition is surely true of a call, made by the given
// principal or by none. One that fails does not hold, and nor does nil.
func (c Condition) Holds(r gate.Request, principal string) bool { return c != nil && c(r, principal) }

// Compile type-checks a condition. root is the workspace, for within().
var Compile func(root, source string) (Condition, error)
