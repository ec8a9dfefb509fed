//go:build unix

package disk

import "golang.org/x/sys/unix"

func identify(path string) identity {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return identity{failure: err.Error()}
	}
	return identityOf(&st)
}

func identityOf(st *unix.Stat_t) identity {
	return identity{
		dev:   uint64(st.Dev), //nolint:unconvert // its type differs between systems
		ino:   st.Ino,
		size:  st.Size,
		mode:  uint32(st.Mode), //nolint:unconvert // its type differs between systems
		mtime: st.Mtim.Nano(),
		ctime: st.Ctim.Nano(),
	}
}
