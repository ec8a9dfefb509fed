package shell_test

import (
	"os"
	"testing"

	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestACallThatRootCouldMakeIsReported(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	testenv.Program(t, "chroot")
	testenv.Program(t, "setpriv")
	p := newProject(t, testspace.Files{})
	for command, clean := range map[string]bool{
		"chroot . true":               false,
		"setpriv --clear-groups true": false,
		"perl -e '$> = 4321'":         false,
		"perl -e '$> = 0'":            true,
	} {
		if out := p.try(shell.Request{Command: command + " 2>/dev/null || true"}); out.Clean != clean {
			t.Errorf("%s: %+v", command, out)
		}
	}
}
