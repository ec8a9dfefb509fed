// Bench measures toolgrade beside its peers, and prints each ratio from one run, with its target if it has one:
//
//	go run -C internal/test/bench . [GROUP...]
//
// It needs Linux with a sandbox. A row is skipped, and says so, if a program that it needs is not on PATH: bwrap, srt
// of @anthropic-ai/sandbox-runtime (which needs bwrap, socat and rg), supergateway, mcp-proxy, npx or git.
//
// # Method
//
// The sides of a row take turns, for 21 rounds, or 5 where the work is long. A turn repeats its work for 30 ms or
// more, and each time is the median of the turns. The first runs, which fill caches, are not counted.
//
// What a confined call costs depends on the machine: it has a rule for each toolchain and each neighbour of a
// secret, and takes the stats by which a new secret is hidden at the next call. So a long PATH makes it dearer, and
// so does running as root, for whom parts of /etc are hidden too. A call within two seconds of the last reuses its
// Landlock rules, as these do; any other makes them anew.
//
// # Groups
//
// decide: one decision among 1,000 rules, beside cel-go, Cedar and OPA. Each engine gets the same rules in its best
// form, with its input prepared, and must first give the same answers. Then `policy diff` of 1,000 rules in four
// shapes, each at the slowest of three edits, beside loading both policies.
//
// builtin: a governed call of a built-in, without the audit log and with it, beside decoding its arguments,
// validating them and calling its handler.
//
// batch: 16 trusted reads that each sleep for 50 ms, in one batch, beside one.
//
// sessions: a new session beside an Open and its Close, and the heap that idle sessions hold. If
// TOOLGRADE_TEST_POSTGRES names a database, it counts round trips on the wire, for calls that take turns on two
// replicas, with the ledger in the same database.
//
// confined: a confined start of echo beside a bare one. Then a whole governed call of it, beside a bare start that
// gets the tool's environment, so that both load a locale, and beside bubblewrap with a read-only root.
//
// shell: go vet with a warm cache, git status and grep, in a copy of this project, by read_shell beside bash. In
// read_shell each open waits for the supervisor.
//
// sandboxes: read_shell of true, from a Go host and by `toolgrade call`, beside bash under bubblewrap and under srt,
// each with read-only files and no network.
//
// secrets: a confined call of echo among 20,000 hidden files, two to a folder, beside one among 2,000.
//
// large: the same among 200,000 committed files, ten to a folder, beside git status there. The first call of a
// process lists every folder, as `toolgrade call` must each time; a later one lists only those that have changed.
//
// egress: a confined start with egress beside one without, and `toolgrade call` of such a tool beside srt. Then a
// request on a kept TLS connection to a service on loopback, beside Go's ReverseProxy, and the host's peak memory
// while curl moves 1 GB each way.
//
// serve: a small call of a trusted read through `serve --server`, with the audit log on, beside the server directly.
// Both ends are the official Go SDK, over stdio. A relay that only copies bytes shows the least that a proxy costs,
// and a raw client shows the same without the cost of the SDK's.
//
// proxies: that call over HTTP, beside supergateway and mcp-proxy, each after 2,000 calls to warm it. Since
// supergateway listens on every interface, this runs only in a network namespace with nothing but loopback:
//
//	unshare -rn sh -c 'ip link set lo up && go run -C internal/test/bench . proxies'
//
// inspect, ledger and growth: how time and memory grow from 500 tools to 5,000, from 10,000 entries to 100,000, and
// from 1,000 calls through serve to 100,000.
//
// pinned: a call of a tool with 20,000 pinned files, once the kernel watches them, beside a tool with one.
//
// hook: the hook's answer, with 200 tools and a ledger of 10,000 entries, beside a Go program that does nothing and
// is built in the same way. It is asked about a server's tool, and about a Bash command that names a file and is not
// tried. Then the same after 100,000 calls and with a ~/.claude.json of 20 MB, and through sh and the stub, as
// Claude Code starts it.
//
// servers: five enabled npx servers, which are filesystem twice, memory, sequential-thinking and everything. A write
// and then a read of filesystem are beside the sum of each alone. The time from starting serve to its first list is
// beside that of those servers, all started at once by npx from its cache; it is the median of three starts.
//
// setup: `setup --json` and then `setup --digest`, beside starting five npx servers in turn, as the median of three
// runs with their packages cached. They are those above, with @cyanheads/git-mcp-server for the second filesystem.
//
// For the last two, npm must be able to fetch those packages once.
package main
