//go:build linux && (amd64 || arm64)

package linux

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

// A process that runs for long can guess the tag. In another's group, its kill(0) would reach that group.
func TestTheTagLetsNoProcessJoinAGroup(t *testing.T) {
	group := unix.Getpgrp() // its own, so that nothing changes if the call goes through
	if session, _ := unix.Getsid(0); session == unix.Getpid() {
		t.Skip("the kernel lets no leader of a session set its group")
	}
	installed := make(chan error, 1)
	result := make(chan error, 1)
	go doom(func() {
		err := noNewPrivileges()
		if err == nil {
			_, err = filterKind{Kernel: Kernel{ABI: MinABI}}.install()
		}
		installed <- err
		result <- unix.Setpgid(0, int(groupTag())<<32|group)
	}, func() {})
	if err := <-installed; err != nil {
		t.Skip(err)
	}
	if err := <-result; !errors.Is(err, unix.EPERM) {
		t.Errorf("setpgid gave %v", err)
	}
}
