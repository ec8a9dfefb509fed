package workspace

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// StarterPolicy is the policy that init writes.
//
//go:embed starter_policy.toml
var StarterPolicy string

// SchemaLine begins the first line of each file that init writes. It points an editor to [SchemasDir].
// Taplo reads it before the first key, and Tombi only if a blank line follows.
const SchemaLine = "#:schema ./schemas/"

const (
	projectLine = "project = %q # scopes the ledger, so that clones share adoptions\n"
	examples    = SchemaLine + `config.json


# Scripts are described in .toolgrade/tools/*.toml. For an editor's help, begin each
# with "#:schema ../schemas/manifest.json" and a blank line.

# An MCP server is a table like this one;
# run ` + "`toolgrade init`" + ` again after adding or changing one.
# [servers.NAME]
# command = ["npx", "-y", "@modelcontextprotocol/server-filesystem", "${workspace}"]
`
)

var (
	notInName  = lazy.Regexp(`[^a-z0-9]+`)
	schemaHead = lazy.Regexp(`^(#:.*\n)+(\r?\n)?`) // editors' directives, which must stay first
)

// A Draft is a workspace's config as init would leave it. Nothing is written until it is saved.
type Draft struct {
	Config *Config
	Text   string // of [File]
	Local  string // of [LocalFile], or "" for none

	places Places
}

// Draft reads the config, and supplies what is missing of it, its project included.
func (p Places) Draft() (*Draft, error) {
	data, err := readText(p.Path(File))
	if errors.Is(err, fs.ErrNotExist) {
		data = []byte(examples)
	} else if err != nil {
		return nil, err
	}
	local, err := readText(p.Path(LocalFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// Before a line is added, so that an error names the line that the user sees.
	written, err := parse(data, false)
	if err != nil {
		return nil, err
	}
	text := string(data)
	if written.Project == "" {
		head := schemaHead.FindString(text)
		text = head + fmt.Sprintf(projectLine, p.newProject()) + text[len(head):]
	}
	d := &Draft{places: p}
	return d, d.Edit(text, string(local))
}

// newProject returns a name that tells of the folder, and that no other project has. If setup
// has tried the workspace under one, it is that, so that what was adopted then still counts.
func (p Places) newProject() string {
	if tried, err := p.OnTrial().Load(); err == nil {
		return tried.Project
	}
	name := notInName.ReplaceAllString(strings.ToLower(filepath.Base(p.Main)), "-")
	name = name[:min(len(name), 40)] + "-" + strings.ToLower(rand.Text()[:8])
	return strings.TrimLeft(name, "-")
}

// Edit gives the draft other texts, if they load.
func (d *Draft) Edit(text, local string) error {
	config, err := Parse([]byte(text))
	if err != nil {
		return err
	}
	if err := config.addLocal([]byte(local)); err != nil {
		return err
	}
	d.Config = config
	d.Text = text
	d.Local = local
	return nil
}

// At returns the same draft, to be saved in other places.
func (d Draft) At(p Places) *Draft {
	d.places = p
	return &d
}

// Save writes what is missing of .toolgrade, and records the config, its code and the text of a policy as
// what the user has seen, so that its servers may start. It returns the files that were missing.
func (d *Draft) Save(code Code, shownPolicy string) (wrote []string, err error) {
	p := d.places
	policy, err := p.ReadPolicy()
	if err != nil {
		return nil, err
	}
	if p.trial != "" {
		policy = shownPolicy
	} else if err := os.MkdirAll(p.Path(ToolsDir), 0o755); err != nil {
		return nil, err
	}
	for _, file := range [][2]string{{PolicyFile, policy}, {LocalFile, d.Local}, {File, d.Text}} {
		name, text := file[0], file[1]
		onDisk, err := readText(p.Path(name))
		isMissing := errors.Is(err, fs.ErrNotExist)
		isNeeded := text != "" || name != LocalFile
		mustBeMade := isMissing && isNeeded
		if string(onDisk) == text && !mustBeMade {
			continue
		}
		if err := disk.Replace(disk.Resolve(p.Path(name)), []byte(text), 0o644); err != nil {
			return wrote, err
		}
		if isMissing {
			wrote = append(wrote, name)
		}
	}
	slices.Sort(wrote)
	record := p.accepting(d.Config, code)
	record.Policy = &shownPolicy
	return wrote, p.save(record)
}
