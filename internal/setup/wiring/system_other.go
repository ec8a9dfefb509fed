//go:build !unix

package wiring

import (
	"io/fs"
	"os"
)

const hasStub = false

func inodeOf(string) uint64 { return 0 }

func inherit(staged string, old fs.FileInfo) error { return os.Chmod(staged, old.Mode()) }
