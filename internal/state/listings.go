package state

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
)

// Listing is what a server of the workspace at root last listed to one kind of client.
func (f Folder) Listing(root, server, audience string) string {
	sum := sha256.Sum256([]byte(root + "\x00" + server + "\x00" + audience))
	return filepath.Join(f.dir, "listings", fmt.Sprintf("%x.json", sum))
}
