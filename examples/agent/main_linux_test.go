package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

const want = `the worker is offered 3 of the tools
  a person is asked about {"command":"echo 8080 > port"}: the default is ask
    it wanted to write port
    with a yes, it can read and change anything in the workspace, any secret there included
  shell {"command":"ls"}: port
  shell {"command":"cat port"}: 80
  shell {"command":"echo 8080 > port"}:
  shell {"command":"cat port"}: 8080
the verifier is offered 2 of the tools
  get_port starts early
  get_port {}: 8080
  shell {"command":"rm port"}: shell is refused: only trusted read-only tools pass the read-only fence
`

func TestTheAgent(t *testing.T) {
	testspace.Sandbox(t)
	var out strings.Builder
	testenv.OK(t, run(t.Context(), &out))
	// One line lists the files that would run with no sandbox, which depend on the machine.
	before, rest, found := strings.Cut(out.String(), "    with a yes, it can change what later runs as you")
	_, after, _ := strings.Cut(rest, "\n")
	if diff := cmp.Diff(want, before+after); diff != "" || !found {
		t.Errorf("%s\nin\n%s", diff, &out)
	}
}
