//go:build unix

package wiring

import (
	"os"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

const (
	mcpFile      = "p/.mcp.json"
	codexFile    = "p/.codex/config.toml"
	settingsFile = "p/.claude/" + localSettingsName
)

// released returns a project as the earlier release's setup left it, and the files from before that.
func released(t *testing.T) (s scene, before map[string]string) {
	s = newScene(t, nil)
	stored := func(name string) string {
		data, err := os.ReadFile("testdata/release/" + name)
		testenv.OK(t, err)
		return string(data)
	}
	record := strings.TrimPrefix(s.places.State.SetupProgress(s.places.Root), s.dir)
	undo := strings.ReplaceAll(stored("undo.json"), `"DIR/`, `"`+s.dir+"/")
	s.write(record, undo)
	r, err := loadOldRecord(s.places)
	testenv.OK(t, err)
	for _, name := range []string{mcpFile, codexFile} {
		s.write(name, string(r.Content.Wiring[s.path(name)].Before))
	}
	before = s.snapshot()
	delete(before, record)
	s.write(mcpFile, stored("mcp.json"))
	s.write(codexFile, stored("config.toml"))
	s.write(settingsFile, stored("settings.json"))
	return s, before
}

func (s scene) old() map[string]OldEntry {
	w := s.open()
	defer w.Close()
	list, err := w.Old()
	testenv.OK(s, err)
	byName := map[string]OldEntry{}
	for _, e := range list {
		byName[e.Client.Name+" "+e.Name] = e
	}
	return byName
}

func TestUndoOfTheEarlierRelease(t *testing.T) {
	s, before := released(t)
	s.undo()
	s.is(before)

	s, before = released(t)
	testenv.OK(t, os.Rename(s.path("p"), s.path("moved")))
	s.in("moved").undo()
	testenv.OK(t, os.Rename(s.path("moved"), s.path("p")))
	s.is(before)
}

func TestTokensInTheEarlierReleasesEntriesAreKept(t *testing.T) {
	s, before := released(t)
	edit := func(name, old, with, wasOld, wasWith string) {
		s.replace(name, old, with)
		before["/"+name] = strings.Replace(before["/"+name], wasOld, wasWith, 1)
	}
	for name, secrets := range map[string][]string{
		mcpFile:   {"sk-madeup1234567890abcdefXYZ", "madeupKEY2234567890b"},
		codexFile: {"madeupPASS1234567890", "madeupKEY3234567890c"},
	} {
		for _, secret := range secrets {
			edit(name, secret, "renewed-"+secret[8:12], secret, "renewed-"+secret[8:12])
		}
	}
	edit(mcpFile, `{"API_KEY"`, `{"NEW": "added", "API_KEY"`, `"${OTHER}"`, "\"${OTHER}\",\n        \"NEW\": \"added\"")
	edit(codexFile, "env = { ", "env = { NEW = 'added', ", "Y323\"\n", "Y323\"\nNEW = 'added'\n")
	edit(codexFile, "= 20", "= 30", "= 20", "= 30")
	if restored := string(s.old()["claude db"].Restored); !strings.Contains(restored, `"API_KEY": "renewed-`) {
		t.Errorf("it would be restored as %s", restored)
	}
	s.undo()
	s.is(before)
}

func TestMovingOverFromTheEarlierRelease(t *testing.T) {
	slow(t)
	s, before := released(t)
	s.git("init", "-q")
	s.git("add", ".mcp.json")
	s.git("commit", "-qm", "x")
	old := s.old()
	if len(old) != 5 || !old["claude fs"].Committed || old["codex cx"].Committed || old["codex toolgrade"].Restored != nil {
		t.Fatalf("%v", old)
	}
	_, err := s.try(Want{
		Clients: clients.All,
		Parts:   []Part{Hook(s.places.Root), s.part(KindFront, codex, 0, "cx"), s.part(KindAdded, codex, 0, "toolgrade")},
		Restore: []OldEntry{old["claude fs"], old["codex cx"], old["codex toolgrade"]},
	})
	testenv.OK(t, err)
	s.has(mcpFile, `["serve", "--server", "db"`)
	s.has(mcpFile, `"--token"`)
	s.has(codexFile, "/bin/sh")
	if left := s.old(); len(left) != 2 || strings.Contains(s.text(settingsFile), "toolgrade hook") {
		t.Errorf("it left %v, and %s", left, s.text(settingsFile))
	}
	r, err := loadOldRecord(s.places)
	testenv.OK(t, err)
	if f := r.Content.Wiring[s.path(mcpFile)]; len(r.Content.Wiring) != 1 || f.Before != nil || len(f.Entries) != 2 {
		t.Errorf("the old record still has %v", r.Content.Wiring)
	}
	s.undo()
	testenv.OK(t, os.RemoveAll(s.path("p/.git")))
	s.is(before)
}
