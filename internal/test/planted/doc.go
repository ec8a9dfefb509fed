// Package planted puts a made-up secret in every usual place, and looks for it by every route
// that needs no approval, with default settings. It needs only a POSIX shell, so .ci/vm runs it too.
package planted
