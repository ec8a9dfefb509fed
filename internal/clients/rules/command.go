package rules

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgrade/toolgrade/internal/confine/unread"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/cmdline"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A commandRule is about the simple commands whose words, joined by spaces, match one of its patterns.
// In those, * stands for any text.
type commandRule struct {
	patterns []string
	verdict  Verdict
}

// Command returns the verdict on a line for the shell. It is Deny or Ask if such a rule matches the line or
// any command in it, and Ask if one might, as where a variable holds the command. It is Allow only if
// allow rules cover every command as it is written, and there is no [Rules.Doubt].
//
// Like the client, it does not look into a script or a program that the line starts.
func (r *Rules) Command(line string) Verdict {
	restricts := slices.ContainsFunc(r.commands, func(rule commandRule) bool { return rule.verdict > Allow })
	verdict := r.shell
	if restricts || len(r.Unread) > 0 {
		commands := cmdline.Parse(line).Possible()
		whole := cmdline.Word{Text: strings.TrimSpace(line)}
		verdict = max(verdict, r.restriction(cmdline.Command{whole}))
		for _, words := range commands {
			verdict = max(verdict, r.restriction(words))
		}
		// git prints what it has stored of a file without opening that, so hiding the file does not stop it.
		// The client refuses some commands that name such a file, and runs all that name none, as `git log -p`.
		if r.namesUnread(commands, isGit) {
			verdict = max(verdict, Ask)
		}
	}
	switch {
	case verdict > Allow:
		return verdict
	case r.Doubt == nil && (verdict == Allow || r.allows(line)):
		return Allow
	}
	return None
}

// restriction returns what the deny and ask rules say of one simple command.
func (r *Rules) restriction(words cmdline.Command) (verdict Verdict) {
	if words[0].Text == cmdline.InputFrom {
		return None
	}
	var texts, shapes []string
	for _, w := range words {
		texts = append(texts, strings.ReplaceAll(w.Text, "*", cmdline.PlainStar))
		shapes = append(shapes, w.Shape)
	}
	written := strings.Join(texts, " ")
	// A word that is not known may also come to no word at all.
	shape := strings.NewReplacer(" * ", "*", " *", "*", "* ", "*").Replace(strings.Join(shapes, " "))
	mayMatch := func(pattern string) bool {
		withOptions := strings.Replace(pattern, " ", " -* ", 1) // as in git -C . blame
		return text.Match(withOptions, written) || (strings.Contains(shape, "*") && text.Overlap(pattern, shape))
	}
	for _, rule := range r.commands {
		switch {
		case rule.verdict == Allow:
		case written != "" && text.MatchAny(rule.patterns, written):
			verdict = max(verdict, rule.verdict)
		case slices.ContainsFunc(rule.patterns, mayMatch):
			verdict = max(verdict, Ask)
		}
	}
	return verdict
}

func isGit(words cmdline.Command) bool { return words[0].Text == "git" }

// namesUnread reports whether a command of some kind has an argument that may not be read.
func (r *Rules) namesUnread(commands []cmdline.Command, counts func(cmdline.Command) bool) bool {
	if len(r.Unread) == 0 {
		return false
	}
	dirs := slices.Clone(r.dirs)
	var paths []string
	for _, words := range commands {
		for i, w := range words[1:] {
			if before := words[i].Text; before == "cd" || before == "pushd" || before == "-C" {
				dirs = append(dirs, r.pathFrom(dirs[len(dirs)-1], w.Text), r.pathFrom(r.dirs[0], w.Text))
			}
			isSubcommand := isGit(words) && i == 0
			if counts(words) && !isSubcommand {
				// As in HEAD:PATH and --file=PATH.
				paths = append(paths, w.Text, w.Text[strings.LastIndexAny(w.Text, ":=")+1:])
			}
		}
	}
	dirs = text.Distinct(dirs)
	paths = slices.DeleteFunc(text.Distinct(paths), func(path string) bool { return path == "" })
	const maxDirs = 64
	if len(dirs) > maxDirs {
		return len(paths) > 0
	}
	for _, dir := range dirs {
		for _, written := range paths {
			full := r.pathFrom(dir, written)
			if slices.ContainsFunc(r.Unread, func(p unread.Pattern) bool { return p.Names(full) }) {
				return true
			}
		}
	}
	return false
}

func (r *Rules) pathFrom(dir, written string) string {
	if rest, found := strings.CutPrefix(written, "~/"); found {
		return disk.From(r.home, rest)
	}
	return disk.From(dir, written)
}

// NamesUnread reports whether a line names a file that may not be read. It is for a command that the
// kernel can't keep from the file, and sees only what is written out, as the client does.
func (r *Rules) NamesUnread(line string) bool {
	return len(r.Unread) > 0 && r.namesUnread(cmdline.Parse(line).Possible(), func(cmdline.Command) bool { return true })
}

// allows reports whether a line is only lists and pipes of commands that allow rules match, with
// nothing that the shell expands, assigns or redirects.
func (r *Rules) allows(line string) bool {
	isBare := func(s *syntax.Stmt) bool { return len(s.Redirs) == 0 && !s.Background && !s.Coprocess }
	return cmdline.Parse(line).IsOnlyCommands(isBare, r.allowsWords)
}

func (r *Rules) allowsWords(words cmdline.Command) bool {
	var shapes []string
	for _, w := range words {
		if !w.IsKnown() {
			return false
		}
		// A space inside a word must not pass for one between two.
		shapes = append(shapes, strings.ReplaceAll(w.Shape, " ", "\x01"))
	}
	command := strings.Join(shapes, " ")
	// The client does not take a rule with a wildcard to allow what a command starts in turn.
	if words.StartsOthers() {
		return false
	}
	return slices.ContainsFunc(r.commands, func(rule commandRule) bool {
		return rule.verdict == Allow && text.MatchAny(rule.patterns, command)
	})
}
