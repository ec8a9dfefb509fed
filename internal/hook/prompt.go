package hook

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/clientrun"
	"github.com/toolgrade/toolgrade/internal/rulebook"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/words"
)

const promptSubmit = "UserPromptSubmit"

// notePrompt adds a prompt to the run's words, if a policy has use for them and the user typed it.
//
// The client sends this event for text that a model or a stranger wrote too, and may not say whose it is.
// Such text must never count, or an injection could name its own target. So a doubt leaves the prompt out.
func (c *call) notePrompt() error {
	if !slices.ContainsFunc(c.policies, func(p *policy.Policy) bool { return rulebook.Of(p).ReadsTyped() }) {
		return nil
	}
	sourceIsUser := c.source == "user" || c.source == "sdk" // the second is `claude -p`
	sourceIsOther := c.source != "" && !sourceIsUser
	if sourceIsOther || c.agent != "" {
		return nil
	}
	if !sourceIsUser && isRelayed(c.message) {
		return nil
	}
	c.session = clientrun.Join(c.State)
	if !sourceIsUser && c.mayBeScheduled() {
		return c.session.AddWords(gate.Words(words.Lost))
	}
	return c.session.AddWords(gate.WordsOf(c.message))
}

// isRelayed reports whether a prompt is framed as the client frames a task's notification, a
// channel's event, or a message from another agent or session.
func isRelayed(prompt string) bool {
	const (
		opening = `^\s*(<[a-z-]+[\s>]|\[[A-Z]{2}|Another Claude session|A peer session)`
		tag     = `<(channel|[a-z]+(-[a-z]+)+)[\s>]`
	)
	return regexp.MustCompile(opening + "|" + tag).MatchString(prompt)
}

// schedulers are the tools by which a model sends itself a prompt later. That has no frame.
var schedulers = []string{"CronCreate", "ScheduleWakeup"}

// mayBeScheduled reports whether a prompt may have been scheduled: in this run, in a
// conversation that it has resumed, or in the file where the client keeps lasting schedules.
func (c *call) mayBeScheduled() bool {
	for use := range c.session.Load().Uses() {
		if server, local := toolname.Split(use.Name); server == toolname.Client && slices.Contains(schedulers, local) {
			return true
		}
	}
	// Even one that lists no task counts, since a task is taken out of it as it fires.
	for _, dir := range []string{c.project, c.Root} {
		if _, err := os.Lstat(filepath.Join(dir, ".claude", "scheduled_tasks.json")); !errors.Is(err, fs.ErrNotExist) {
			return true
		}
	}
	return mayHaveScheduled(c.transcript)
}

// mayHaveScheduled reports whether a conversation's file has a call of a scheduler, or can't be read.
func mayHaveScheduled(transcript string) bool {
	file, err := os.Open(transcript)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) // a new conversation has no file yet
	}
	defer file.Close()
	lines := bufio.NewReader(file)
	for {
		line, err := lines.ReadBytes('\n')
		for _, name := range schedulers {
			if bytes.Contains(line, []byte(`"name":"`+name+`","input":`)) {
				return true
			}
		}
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
	}
}
