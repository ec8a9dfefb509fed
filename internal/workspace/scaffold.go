package workspace

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// StarterPolicy is the policy that init writes.
//
//go:embed starter_policy.toml
var StarterPolicy string

const (
	projectLine = "project = %q # scopes the ledger, so that clones share adoptions\n"
	examples    = `
# Scripts are described in .toolgrade/tools/*.toml. An MCP server is a table like
# this one; run ` + "`toolgrade init`" + ` again after adding or changing one.
# [servers.NAME]
# command = ["npx", "-y", "@modelcontextprotocol/server-filesystem", "${workspace}"]
`
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// A Draft is a workspace's config as init would leave it. Nothing is written until it is saved.
type Draft struct {
	Config *Config
	Text   string

	places Places
	onDisk string // "" if there is no such file
	isNew  bool   // the file, or its project, is missing
}

// Draft reads the config, and supplies what is missing of it, its project included.
func (p Places) Draft() (*Draft, error) {
	d := &Draft{places: p}
	data, err := readText(filepath.Join(p.Root, File))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		data = []byte(examples)
	case err != nil:
		return nil, err
	default:
		d.onDisk = string(data)
	}
	// Before a line is added, so that an error names the line that the user sees.
	if d.Config, err = parse(data, false); err != nil {
		return nil, err
	}
	d.Text = string(data)
	if d.Config.Project != "" {
		return d, nil
	}
	d.isNew = true
	return d, d.Edit(fmt.Sprintf(projectLine, newProject(p.Root)) + d.Text)
}

// newProject returns a name that tells of the folder, and that no other project has.
func newProject(root string) string {
	name := notInName.ReplaceAllString(strings.ToLower(filepath.Base(root)), "-")
	name = name[:min(len(name), 40)] + "-" + strings.ToLower(rand.Text()[:8])
	return strings.TrimLeft(name, "-")
}

// Edit gives the draft another text, if that loads.
func (d *Draft) Edit(text string) error {
	config, err := Parse([]byte(text))
	if err != nil {
		return err
	}
	d.Config = config
	d.Text = text
	return nil
}

// TextLessProject returns the text without the line that init adds, which differs from one new draft to the next.
func (d *Draft) TextLessProject() string {
	return strings.TrimPrefix(d.Text, fmt.Sprintf(projectLine, d.Config.Project))
}

// Save writes what is missing of .toolgrade, and records the config, its code and the text of a policy as
// what the user has seen, so that its servers may start. It returns the files that were missing.
func (d *Draft) Save(code Code, shownPolicy string) (wrote []string, err error) {
	root := d.places.Root
	if err := os.MkdirAll(filepath.Join(root, ToolsDir), 0o755); err != nil {
		return nil, err
	}
	if d.Text != d.onDisk {
		if err := disk.Replace(filepath.Join(root, File), []byte(d.Text), 0o644); err != nil {
			return nil, err
		}
	}
	if d.isNew {
		wrote = append(wrote, File)
	}
	policy := filepath.Join(root, PolicyFile)
	if _, err := os.Lstat(policy); errors.Is(err, fs.ErrNotExist) {
		if err := disk.Replace(policy, []byte(StarterPolicy), 0o644); err != nil {
			return wrote, err
		}
		wrote = append(wrote, PolicyFile)
	}
	record := d.places.accepting(d.Config, code)
	record.Policy = &shownPolicy
	return wrote, d.places.save(record)
}
