package main

import (
	"context"
	"embed"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
)

//go:embed files
var embedded embed.FS

// openTenant gives a tenant a workspace of its own, and with it its own ledger and barrier.
func openTenant(
	ctx context.Context, data, name string, approver ssh.PublicKey, audit io.Writer,
) (*toolgrade.Workspace, error) {
	dir := filepath.Join(data, name, "work")
	if err := os.MkdirAll(filepath.Join(dir, "tools"), 0o700); err != nil {
		return nil, err
	}
	files, err := fs.Sub(embedded, "files")
	if err != nil {
		return nil, err
	}
	return toolgrade.Open(ctx, dir,
		toolgrade.AsService(toolgrade.Service{
			Files:     files,
			Project:   name,
			Approvers: []ssh.PublicKey{approver},
			Folder:    filepath.Join(data, name, "own"),
			Audit:     audit,
		}),
		// Whatever an agent writes in a manifest, its script stays in this folder, with no network.
		toolgrade.WithBound(toolgrade.Bound{Reads: []string{"."}, Writes: []string{"out"}}),
		toolgrade.WithReadShell(),
		toolgrade.WithTools(writeFile(dir)),
	)
}

type file struct {
	Path       string `json:"path" jsonschema:"from the workspace"`
	Content    string `json:"content"`
	Executable bool   `json:"executable,omitempty"`
}

// writeFile is a built-in, so nothing confines it: it keeps to dir by itself.
func writeFile(dir string) contract.Tool {
	spec := contract.Spec{Description: "Write a file. A manifest in tools/ adds a tool."}
	return contract.Must(contract.Func("write_file", spec,
		func(_ context.Context, f file) (string, error) {
			root, err := os.OpenRoot(dir)
			if err != nil {
				return "", err
			}
			defer root.Close()
			mode := os.FileMode(0o600)
			if f.Executable {
				mode = 0o700
			}
			if err := root.WriteFile(f.Path, []byte(f.Content), mode); err != nil {
				return "", err
			}
			return "written", nil
		}))
}
