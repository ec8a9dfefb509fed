package disk

import (
	"errors"
	"syscall"
)

// Passing reports whether err may pass with no change to the file that it is about. What was
// read with such an error must not be kept under a [Stamp], or the failure would outlast its cause.
func Passing(err error) bool {
	passing := []error{
		syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EIO, syscall.EAGAIN, syscall.ETIMEDOUT, syscall.ESTALE,
	}
	for _, cause := range passing {
		if errors.Is(err, cause) {
			return true
		}
	}
	return false
}
