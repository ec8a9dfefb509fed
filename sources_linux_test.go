package toolgrade_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestOnlyAReplacedServersProcessEnds(t *testing.T) {
	alive := filepath.Join(t.TempDir(), "alive")
	testenv.OK(t, syscall.Mkfifo(alive, 0o600))
	pipe, err := os.OpenFile(alive, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	testenv.OK(t, err)
	defer pipe.Close()
	replaced, kept := shop(), shop()
	replaced.Process.Env = map[string]string{"ALIVE": alive}
	kept.Name = "kept"
	kept.Process.Command = []string{"sh", "-c", "TOKEN=$$ exec ./shop.sh"}
	db := &database{Sources: toolgrade.Sources{Servers: []toolgrade.Server{replaced, kept}}}
	r := newReplica(t, testspace.Key(t), shopCode, toolgrade.Service{Sources: db.read})
	put := func(server string) string {
		text, err := testspace.Call(r.Dispatcher, server+"__put", "")
		testenv.OK(t, err)
		return text
	}
	put("shop")
	process := put("kept")

	db.Servers[0].Process.Env = map[string]string{"TOKEN": "anew"}
	r.reload()
	_, err = io.ReadAll(pipe) // which waits for the end of the process that holds it
	testenv.OK(t, err)
	if put("shop") != "in stock anew" || put("kept") != process {
		t.Errorf("they answer %q and %q; the second gave %q", put("shop"), put("kept"), process)
	}
}
