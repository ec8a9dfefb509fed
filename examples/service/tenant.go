package main

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
)

//go:embed files
var embedded embed.FS

// workspace returns a tenant's, which it opens at this replica's first request for it.
func (s *service) workspace(ctx context.Context, name string) (*toolgrade.Workspace, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tenants[name] == nil {
		w, err := s.openTenant(ctx, name)
		if err != nil {
			return nil, err
		}
		s.tenants[name] = w
	}
	return s.tenants[name], nil
}

// openTenant gives a tenant a workspace of its own, and with it its own barrier. Its project
// keeps its ledger and its sessions apart from the others', also in a store that they share.
func (s *service) openTenant(ctx context.Context, name string) (*toolgrade.Workspace, error) {
	dir := filepath.Join(s.data, name, "work")
	if err := os.MkdirAll(filepath.Join(dir, "tools"), 0o700); err != nil {
		return nil, err
	}
	files, err := fs.Sub(embedded, "files")
	if err != nil {
		return nil, err
	}
	options := []toolgrade.Option{
		toolgrade.AsService(toolgrade.Service{
			Files:     files,
			Project:   name,
			Approvers: []ssh.PublicKey{s.key.PublicKey()},
			Folder:    filepath.Join(s.data, name, "own"+s.replica),
			Audit:     s.audit,
		}),
		// Whatever an agent writes in a manifest, its script stays in this folder, with no network.
		toolgrade.WithBound(toolgrade.Bound{Reads: []string{"."}, Writes: []string{"out"}}),
		toolgrade.WithReadShell(),
		toolgrade.WithTools(writeFile(dir), mail(filepath.Join(s.data, name, "outbox"))),
	}
	return toolgrade.Open(ctx, dir, append(options, s.stores...)...)
}

type letter struct {
	Text string `json:"text"`
}

// mail stands for a tool that passes data out. It adds a line to a file.
func mail(outbox string) contract.Tool {
	return contract.Must(contract.Func("mail", contract.Spec{Description: "Send a mail."},
		func(_ context.Context, l letter) (string, error) {
			file, err := os.OpenFile(outbox, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
			if err != nil {
				return "", err
			}
			defer file.Close()
			if _, err := fmt.Fprintf(file, "%q\n", l.Text); err != nil {
				return "", err
			}
			return "sent", nil
		}))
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
