package clients

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tailscale/hujson"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// The events at which Claude Code runs the hook. The first can remove a prompt in default
// mode; in plan mode it takes the second, for a tool that has no readOnlyHint.
const (
	PreToolUse        = "PreToolUse"
	PermissionRequest = "PermissionRequest"
)

var events = []string{PreToolUse, PermissionRequest}

func hookEntry(command string) []byte {
	return []byte(`{"matcher": "*", "hooks": [{"type": "command", "command": ` + string(rawjson.Quote(command)) + `}]}`)
}

func hasHook(f *File, event, command string) bool {
	entries, _ := rawjson.Elements(f.Object("hooks").Get(event)) // there may be none
	return slices.ContainsFunc(entries, func(entry []byte) bool { return SameJSON(entry, hookEntry(command)) })
}

// Hook has Claude Code run a command at each tool call. It goes in the user's own settings
// for the workspace, which are not committed: each teammate's setup is their own.
func (e *Edit) Hook(root, command string) error {
	f, w, err := e.open(claudeFilesAt(foldersOf(root)).local)
	if err != nil {
		return err
	}
	if w.Hook != command {
		if err := removeHook(f, w.Hook); err != nil {
			return err
		}
	}
	for _, event := range events {
		if hasHook(f, event, command) {
			continue
		}
		err := editHooks(f, event, func(list *hujson.Array, before hujson.Extra) {
			entry, _ := hujson.Parse(hookEntry(command)) // it is valid
			list.Elements = append(list.Elements, hujson.Value{BeforeExtra: before, Value: entry.Value})
		})
		if err != nil {
			return err
		}
	}
	w.Hook = command
	w.After = sum(f.Data)
	return nil
}

func removeHook(f *File, command string) error {
	for _, event := range events {
		if !hasHook(f, event, command) {
			continue
		}
		err := editHooks(f, event, func(list *hujson.Array, _ hujson.Extra) {
			isOurs := func(v hujson.Value) bool { return sameValue(v, hookEntry(command)) }
			list.Elements = slices.DeleteFunc(list.Elements, isOurs)
			if n := len(list.Elements); n > 0 && len(bytes.TrimSpace(list.Elements[n-1].AfterExtra)) == 0 {
				list.Elements[n-1].AfterExtra = nil // or hujson would write a comma after it
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// editHooks changes an event's list. change is given the white space that goes before a
// new element. What it leaves empty is removed.
func editHooks(f *File, event string, change func(list *hujson.Array, before hujson.Extra)) error {
	return f.edit(func(text []byte) ([]byte, error) {
		return editObject(text, nil, func(top object) error {
			hooks, err := top.child("hooks")
			if err != nil {
				return err
			}
			if hooks.get(event) == nil {
				hooks.add(event, &hujson.Array{})
			}
			list, ok := hooks.get(event).Value.(*hujson.Array)
			if !ok {
				return fmt.Errorf("hooks.%s is not an array", event)
			}
			var before hujson.Extra
			if n := len(list.Elements); n > 0 && len(bytes.TrimSpace(list.Elements[n-1].BeforeExtra)) == 0 {
				before = list.Elements[n-1].BeforeExtra
			}
			change(list, before)
			if len(list.Elements) == 0 {
				hooks.remove(event)
			}
			if len(hooks.Members) == 0 {
				top.remove("hooks")
			}
			return nil
		})
	})
}
