//go:build !unix

package cli

import "os"

func polledStdin() (in *os.File, restore func()) { return os.Stdin, func() {} }
