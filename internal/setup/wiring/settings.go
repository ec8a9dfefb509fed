package wiring

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/text"
)

const prefixVariable = "CLAUDE_CODE_SHELL_PREFIX"

// events are those at which Claude Code runs the hook.
var events = []string{"PreToolUse", "PermissionRequest", "SessionStart", "UserPromptSubmit"}

// IsStub reports whether a path is that of a stub, in any home folder.
func IsStub(path string) bool { return strings.HasSuffix(path, "/"+clients.StubInHome) }

func hookCommand(stub string) string { return text.Word(stub) + " --hook" }

func isHookCommand(command string) bool {
	stub, ok := strings.CutSuffix(command, " --hook")
	return ok && IsStub(strings.TrimSuffix(stub, "'"))
}

// handlers returns an event's hooks whose command matches, by the groups that they are in.
func (d *document) handlers(event string, matches func(command string) bool) map[*value][]*value {
	found := map[*value][]*value{}
	for _, group := range d.elements(d.get(d.top, "hooks", event)) {
		for _, handler := range d.elements(d.get(group, "hooks")) {
			if matches(d.textOf(d.get(handler, "command"))) {
				found[group] = append(found[group], handler)
			}
		}
	}
	return found
}

// hookedEvents returns those that have a hook whose command matches.
func (d *document) hookedEvents(matches func(command string) bool) []string {
	return slices.DeleteFunc(slices.Clone(events), func(event string) bool { return len(d.handlers(event, matches)) == 0 })
}

func (d *document) putHook(stub string) error {
	command := hookCommand(stub)
	hooked := d.hookedEvents(func(other string) bool { return other == command })
	group := `{"matcher": "*", "hooks": [{"type": "command", "command": ` + quote(command) + `}]}`
	for _, event := range events {
		if slices.Contains(hooked, event) {
			continue
		}
		if err := d.add([]string{"hooks", event}, '[', &draft{text: group}); err != nil {
			return err
		}
	}
	return nil
}

// takeOutHooks leaves whatever the user has put in a group beside ours.
func (d *document) takeOutHooks(matches func(command string) bool) {
	for _, event := range events {
		for group, handlers := range d.handlers(event, matches) {
			if len(handlers) == len(d.elements(d.get(group, "hooks"))) {
				d.remove(group)
				continue
			}
			for _, handler := range handlers {
				d.remove(handler)
			}
		}
		d.prune("hooks", event)
	}
}

func (d *document) prefix() *value { return d.get(d.top, "env", prefixVariable) }

func (d *document) putPrefix(stub string) error {
	switch prefix := d.prefix(); {
	case strings.Contains(stub, " -"):
		return errors.New(`the stub's path has " -" in it, which Claude Code would take for a flag`)
	case prefix == nil:
		return d.add([]string{"env"}, '{', d.pair(prefixVariable, quote(stub)))
	case !IsStub(d.textOf(prefix)):
		return fmt.Errorf("it %w", errTaken)
	case d.textOf(prefix) != stub:
		d.replace(prefix, quote(stub))
	}
	return nil
}
