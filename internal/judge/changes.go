package judge

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/text"
)

// changes says, field by field and file by file, how s differs from what was adopted.
func (j *Judge) changes(adopted ledger.Item, s Subject) []string {
	was, ok := ReadRecord(adopted)
	if !ok {
		return []string{"it changed"}
	}
	if s.Build.Err != nil {
		return []string{s.Build.Err.Error()}
	}
	changes := append(s.DefinitionChanges(was.Spec), j.RecipeChanges(was.Run, s.Build)...)
	if len(changes) == 0 {
		return []string{"the files that its command names changed"}
	}
	return changes
}

// DefinitionChanges says how the subject's definition differs from one that was recorded.
func (s Subject) DefinitionChanges(was []byte) []string {
	spec, _ := s.Contract.Spec().MarshalJSON() // contract.New has encoded it before
	return differences("", was, []byte(s.Vars.Redact(string(spec))))
}

// changesSinceSigned says how a Declared tool differs from its signed definition.
func (s Subject) changesSinceSigned() []string {
	switch signed := s.Definition.Signed; {
	case signed == nil:
		return []string{"this tool was added"}
	case signed.ApproverRemoved:
		return []string{"the approver who pinned it was removed"}
	}
	s.Contract = s.Definition.Listed
	if changes := s.DefinitionChanges(s.Definition.Signed.Tool.Record); len(changes) > 0 {
		return changes
	}
	return []string{"its definition changed"}
}

// RecipeChanges says how a build differs from a recipe that was recorded.
func (j *Judge) RecipeChanges(old Recipe, b *Build) (changes []string) {
	now := b.Recipe
	if old.Summary != nil && now.Summary != nil {
		changes = j.codeChanges(old.Summary, b.Code)
	}
	old.Summary = nil
	now.Summary = nil
	return append(differences("", encode(old), encode(now)), changes...)
}

func (j *Judge) codeChanges(old *pin.Summary, now *pin.Code) (changes []string) {
	if now.Unpinned != nil {
		return []string{now.Unpinned.Error()}
	}
	release := func(p *pin.Package) string {
		if p == nil {
			return "none"
		}
		return strings.TrimSuffix(p.Name+"@"+p.Version, "@")
	}
	switch {
	case release(old.Package) != release(now.Package):
		changes = append(changes, "its package changed from "+release(old.Package)+" to "+release(now.Package))
	case old.Rules != now.Rules:
	case old.Package != nil && (*old.Package != *now.Package || old.Installed != now.Installed):
		changes = append(changes, "the files of "+release(now.Package)+", or of its dependencies, changed")
	}
	if old.Rules != now.Rules {
		changes = append(changes, "the rules by which its code is found changed")
	}
	if old.Tree != now.Summary.Tree && (old.Rules == now.Rules || old.Package == nil) {
		changes = append(changes, j.Store.Changes(old.Tree, cmp.Or(now.Tree, &pin.Tree{}))...)
	}
	for _, word := range slices.Sorted(maps.Keys(old.Outside)) {
		if sum, ok := now.Summary.Outside[word]; ok && sum != old.Outside[word] {
			changes = append(changes, word+", which is installed outside the workspace, changed")
		}
	}
	return changes
}

func differences(path string, was, now []byte) (changes []string) {
	if bytes.Equal(rawjson.Canonical(was), rawjson.Canonical(now)) {
		return nil
	}
	a, errA := rawjson.Split(was)
	b, errB := rawjson.Split(now)
	wasLeaf := errA != nil && was != nil
	isLeaf := errB != nil && now != nil
	if wasLeaf || isLeaf {
		same := 0
		for same < min(len(was), len(now)) && was[same] == now[same] {
			same++
		}
		show := func(v []byte) string {
			if len(v) > 200 && same > 40 {
				return "…" + text.Clip(string(bytes.ToValidUTF8(v[same-40:], nil)), 200)
			}
			return cmp.Or(text.Clip(string(v), 200), "absent")
		}
		return []string{fmt.Sprintf("%s changed from %s to %s", path, show(was), show(now))}
	}
	var keys []string
	for _, m := range slices.Concat(a, b) {
		keys = append(keys, m.Key)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		at := path + "." + key
		if path == "" || path == "process" || path == "extra" {
			at = key
		}
		changes = append(changes, differences(at, a.Get(key), b.Get(key))...)
		if len(changes) > 50 {
			break
		}
	}
	if len(changes) == 0 {
		return []string{path + " changed"}
	}
	return changes
}
