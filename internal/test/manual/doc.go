// Package manual tests the manual: its links lead somewhere, and its Go runs. The transcripts of the
// command are run by TestTheCommandsInTheDocs, in package e2e.
package manual
