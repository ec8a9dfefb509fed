package state

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
)

// LastTools is what a server of the workspace at root last listed, for when it may not be started to list.
func (f Folder) LastTools(root, server string) string {
	sum := sha256.Sum256([]byte(root + "\x00" + server))
	return filepath.Join(f.dir, "last-tools", fmt.Sprintf("%x.json", sum))
}

// Listing is what a server of the workspace at root last listed to one kind of client.
func (f Folder) Listing(root, server, audience string) string {
	sum := sha256.Sum256([]byte(root + "\x00" + server + "\x00" + audience))
	return filepath.Join(f.dir, "listings", fmt.Sprintf("%x.json", sum))
}
