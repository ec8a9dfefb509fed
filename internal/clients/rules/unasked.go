package rules

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/cmdline"
	"github.com/toolgrade/toolgrade/internal/text"
)

// plainReaders are among the programs that Claude Code runs with no prompt, on paths in its project.
var plainReaders = strings.Fields("cd ls cat head tail wc pwd echo grep true")

// LikelyUnasked reports whether Claude Code is expected to run a line with no prompt, by an allow rule or
// since it plainly reads. It is a guess, by which toolgrade only keeps out of the way: nothing is allowed by it.
func (r *Rules) LikelyUnasked(line string) bool {
	if slices.Contains(r.unasked, "*") || slices.Contains(r.unasked, strings.TrimSpace(line)) {
		return true
	}
	opensAFile := func(to *syntax.Redirect) bool { return to.Op != syntax.DplOut && to.Word.Lit() != "/dev/null" }
	opensNone := func(s *syntax.Stmt) bool { return !slices.ContainsFunc(s.Redirs, opensAFile) }
	return cmdline.Parse(line).IsOnlyCommands(opensNone, r.likelyUnasked)
}

func (r *Rules) likelyUnasked(words cmdline.Command) bool {
	var texts []string
	mayLeave := false
	for _, w := range words {
		if !w.IsKnown() && strings.ContainsAny(w.Text, "$`({") {
			return false
		}
		texts = append(texts, w.Text)
		isOutside := strings.HasPrefix(w.Text, "/") && !disk.Within(w.Text, r.dirs[0])
		isFromTop := isOutside || strings.HasPrefix(w.Text, "~")
		mayLeave = mayLeave || isFromTop || slices.Contains(strings.Split(w.Text, "/"), "..")
	}
	isPlain := slices.Contains(plainReaders, texts[0]) && !mayLeave
	return isPlain || text.MatchAny(r.unasked, strings.Join(texts, " "))
}
