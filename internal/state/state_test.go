package state_test

import (
	"os"
	"runtime"
	"testing"
	"time"

	"testing/synctest"

	"github.com/toolgrade/toolgrade/internal/state"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestSettingTheClockBackRevivesNothing(t *testing.T) {
	folder := state.At(t.TempDir())
	var deadline time.Time
	synctest.Test(t, func(t *testing.T) {
		clock := &state.Clock{Folder: folder}
		deadline = time.Now().Add(time.Hour)
		if !clock.Now(deadline).Before(deadline) {
			t.Error("the deadline has passed at once")
		}
		time.Sleep(2 * time.Hour)
		clock.Now(deadline)
	})
	synctest.Test(t, func(t *testing.T) { // whose clock starts at the same moment as the first one's
		restarted := &state.Clock{Folder: folder}
		if restarted.Now(deadline).Before(deadline) {
			t.Error("a deadline that had passed is ahead again")
		}
	})
}

func TestMakeClosesTheFolder(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a folder has no mode")
	}
	dir := t.TempDir()
	testenv.OK(t, os.Chmod(dir, 0o755))
	testenv.OK(t, state.At(dir).Make())
	info, err := os.Stat(dir)
	testenv.OK(t, err)
	if info.Mode().Perm() != 0o700 {
		t.Errorf("its mode is %v", info.Mode())
	}
	testenv.OK(t, os.Chmod(dir, 0o777|os.ModeSticky))
	testenv.Says(t, state.At(dir).Make(), "shared with other users")
}
