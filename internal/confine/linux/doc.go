// Package linux holds the mechanics of confinement on Linux, on amd64 and arm64. Package
// confine is its only caller.
//
// Landlock refuses reads and writes of files. A seccomp filter refuses what Landlock
// leaves open, and shows each attempt to a supervisor in the host. [Kernel.Features]
// lists what differs between kernels.
//
// To start a process, a goroutine locks a thread, restricts that thread alone, forks from it and
// lets it die. While it lives, it shares the child's Landlock domain and the host's memory, so
// ptrace holds the child at its exec until the thread is gone. Where ptrace is refused, a shell
// waits on a pipe instead.
//
// A call that Landlock judges is only recorded: were the supervisor fooled, the kernel would still
// refuse. Any other call whose target is in the tool's memory never goes on, since the tool could
// change it: the supervisor opens the target, checks where it is, and acts on that descriptor. It
// knows a tool's processes by a random value of an unused resource limit, which they inherit and
// can't change.
//
// A call that waits for the supervisor fails with EINTR if a signal arrives just then, and its handler
// does not ask for a restart. Most programs try again; busybox's shell does not.
//
// Under Yama, unless the host is root, the supervisor can't read the calls of a process whose parent
// has ended, nor of any where kernel.yama.ptrace_scope is 2 or more. Such a process is held all the
// same, but each of its writes is reported, even in the scratch folder, and nothing is done for it.
package linux
