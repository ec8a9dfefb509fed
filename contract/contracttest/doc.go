// Package contracttest holds rapid generators and laws for property tests of gates, policies, built-ins and
// a host's own code. A law is a property to give to [rapid.Check]. Start with one that your gate must keep:
//
//	rapid.Check(t, contracttest.FenceHolds(myGate, "verifier", contracttest.RequestsFor(myGate)))
//
// The laws of a gate are [CeilingHolds], [CeilingIsMonotone], [FenceHolds], [ClaimsAddNoPower], [AllowsNoMore],
// [FlowHolds] and [BudgetHolds]. [LeavesUnchanged] is for a built-in, and [RunsAsOneByOne] and [QuestionsWait]
// are for code around a dispatcher. A law that no case puts to the test fails, and says why.
//
// From strict to lenient, a gate's answers are deny, ask every time, ask and allow. A gate that panics denies, as
// it does in a dispatcher. A failure is cut down to the arguments, principals and calls that it needs.
//
// # What a law tries
//
// Beside rapid's random cases, each law tries fixed ones that no seed changes. For a gate they are a search. It
// varies the tool's standing, the mode, the chain of principals, each argument, the earlier calls, what the user
// typed and the time, and looks closer wherever an answer changes. The values are those that the gate mentions,
// and their neighbours: 19 and 21 for 20, or src/x and src/../x for src.
//
// A policy mentions what is in its rules, principals and labels, also as a field of your gate. A gate in Go mentions
// the constants and JSON fields in its Decide, in what that names in its package, and in the function that states
// the law. One that has its values from elsewhere says them as a [Mentioner].
//
// With [RequestsFor] a law varies all of that, and with [Requests] all but the names that you give. With a generator
// of your own, or a filtered one, it takes 2,000 fixed requests and varies only what they leave open:
// arguments of {}, a nil session, and then a zero time.
//
// # What is not enforced
//
// A law that passes is no proof. A search is bounded by a count of decisions, and never by time: about 130,000
// with a policy and 260,000 without. It can miss a fault that needs several rare values at once, a value that is
// computed or written in another package, or a certain order of requests to a gate that keeps state. A law that is
// applied only once, as a step of a larger property, tries just its random case. To compare two policies by proof,
// use policy.Diff.
package contracttest
