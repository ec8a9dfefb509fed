package script

import (
	"regexp"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/text"
)

// complaint is the form in which grep, rg, cat, wc and their like name a file that they could not open.
var complaint = regexp.MustCompile(`^[\w./-]+: (.+): [^:]+$`)

// passedOver returns the hidden files that a script complained of, if it gave an answer and
// complained of nothing else. A search goes on past such a file, and then exits with a failure.
// Without toolgrade it would have succeeded, so a workspace's .env must not fail each search.
func passedOver(cmd proc.Cmd, out proc.Output) (files []string) {
	if cmd.Confine == nil || len(out.Stdout) == 0 || out.Exit == nil || wasKilled(out.Exit) {
		return nil
	}
	for _, line := range text.Distinct(strings.Split(out.Stderr, "\n")) {
		match := complaint.FindStringSubmatch(line)
		if match == nil {
			return nil
		}
		if hidden, _ := cmd.Confine.Hides(disk.From(cmd.Dir, match[1])); !hidden { // in doubt, it stays a failure
			return nil
		}
		files = append(files, match[1])
	}
	return files
}

// passedOverNote ends the answer, so that no one takes it for one about those files too.
func passedOverNote(files []string) string {
	return "\n[not read, since they are hidden: " + strings.Join(files, ", ") + "]\n"
}
